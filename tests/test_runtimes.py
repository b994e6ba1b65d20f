"""Batches, the int8 path's checks, and what loads no model."""

import json

import pytest
import torch
from PIL import Image

from rover_agent import RoverError
from rover_agent.perception.batching import Batches
from rover_agent.perception.int8 import sessions
from rover_agent.perception.int8.graphs import Graph, quantised
from tests.fakes import LEFT, picture
from tests.helpers import run_python

CPU = torch.device("cpu")


def test_a_batch_shrinks_when_memory_runs_out():
    batches, tried = Batches(CPU), []
    batches.size, room = 8, 3

    def model(pixels):
        tried.append(len(pixels))
        if len(pixels) > room:
            raise torch.OutOfMemoryError
        return pixels[:, 0].tolist()

    def run():
        images = [Image.new("L", (1 + n, 2 + n // 9)) for n in range(10)]
        return list(batches.run(images, lambda i: torch.full((1, i.height), i.width), model))

    assert (run(), tried) == ([*range(1, 11)], [8, 4, 2, 2, 2, 2, 1, 1])
    room = 0
    with pytest.raises(RoverError, match="no memory left"):
        run()


def test_photos_go_to_a_model_in_batches_and_a_bad_one_stops_nothing(memory, encoder):
    sizes = []
    encoder.batches, encoder.encode_many = (
        Batches(CPU),
        lambda many: sizes.append(len(many)) or [*map(encoder.encode, many)],
    )
    encoder.batches.size = 4
    photos = [picture(cup=LEFT, serial=n) for n in range(9)]
    report = memory.remember([*photos[:4], b"cut off", *photos[4:]])
    assert (len(report.added), len(report.failed), sizes) == (9, 1, [1, 1, 3, 4])
    assert len(memory.find("cup", 20)) == 9


@pytest.mark.parametrize(("factor", "is_used"), [(2.0, True), (-1.0, False), (None, False)])
def test_an_export_is_checked_once_and_torch_is_the_fallback(
    factor, is_used, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("ROVER_RUNTIME", "int8")
    exports = []

    def export(photos):
        exports.append(graph := Graph())
        return graph.serialised([1, 4, 3], graph.op("Mul", "pixels", factor))

    part = sessions.Part("double", "print", lambda _: torch.rand(1, 4, 3), lambda x: 2 * x, export)
    assert [bool(sessions.int8_runner(part, CPU)) for _ in range(2)] == [is_used] * 2
    if is_used:
        assert len(exports) == 1 and sessions.describe_runtime("double").startswith("int8")
        sessions.record_of("print").with_suffix(".onnx").write_bytes(b"cut off")
        assert sessions.int8_runner(part, CPU)(torch.ones(1, 4, 3)).sum() == 24


def test_mended_rounding_beats_plain_rounding():
    random = torch.Generator().manual_seed(0)
    weight, mix, free = (
        torch.randn(*shape, generator=random) for shape in ((8, 96), (12, 96), (500, 12))
    )
    inputs = free @ mix
    plain, mended = (
        (inputs @ (whole * scales[:, None] - weight).T).norm()
        for whole, scales in (quantised(weight), quantised(weight, inputs))
    )
    assert mended < 0.7 * plain


def test_help_info_and_unchanged_files_load_no_model(memory, tmp_path):
    (folder := tmp_path / "many").mkdir()
    for number in range(1000):
        picture((32, 32)).save(folder / f"{number}.png")
    memory.remember(folder)
    code = (
        "import sys; from rover_agent.cli.app import app; m = ['-m', sys.argv[1]]\n"
        "for words in (['--help'], ['info', *m], ['remember', sys.argv[2], *m]):\n"
        "    app(words, standalone_mode=False)\n"
        "print(sorted({'torch', 'transformers', 'onnxruntime'} & {*sys.modules}))"
    )
    *_, summary, loaded = run_python(code, tmp_path / "memory", folder).splitlines()
    assert (summary[:23], json.loads(loaded)) == ("0 added, 1000 unchanged", [])
