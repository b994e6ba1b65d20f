"""Batches, the int8 path's checks, and what loads no model."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from PIL import Image

from rover_agent import RoverError
from rover_agent.perception.batching import Batches, halving
from rover_agent.perception.detection_heads import corners_of
from rover_agent.perception.detr import DetrDetector, detr_pixels
from rover_agent.perception.int8 import sessions
from rover_agent.perception.int8.graphs import Graph, quantised
from rover_agent.perception.lanes import lanes
from tests.fakes import LEFT, picture
from tests.helpers import run_python

CPU = torch.device("cpu")


def test_a_batch_shrinks_when_memory_runs_out():
    batches = Batches(CPU)
    batches.size = 8
    room = 3
    tried = []

    def pixels_of(image):
        return torch.full((1, image.height), image.width)

    def model(pixels):
        tried.append(len(pixels))
        if len(pixels) > room:
            raise torch.OutOfMemoryError
        return pixels[:, 0].tolist()

    def run():
        images = [Image.new("L", (1 + n, 2 + n // 9)) for n in range(10)]
        return list(batches.run(images, pixels_of, model))

    assert run() == list(range(1, 11))
    assert tried == [8, 4, 2, 2, 2, 2, 1, 1]
    room = 0
    with pytest.raises(RoverError, match="no memory left"):
        run()


def test_photos_go_to_a_model_in_batches_and_a_bad_one_stops_nothing(memory, encoder):
    sizes = []

    def encode_many(images):
        sizes.append(len(images))
        return [encoder.encode(image) for image in images]

    encoder.encode_many = encode_many
    encoder.batches = Batches(CPU)
    encoder.batches.size = 4
    photos = [picture(cup=LEFT, serial=n) for n in range(9)]
    report = memory.remember([*photos[:4], b"cut off", *photos[4:]])
    assert len(report.added) == 9
    assert len(report.failed) == 1
    assert sizes == [1, 1, 3, 4]
    assert len(memory.find("cup", 20)) == 9


@pytest.mark.parametrize(("factor", "is_used"), [(2.0, True), (-1.0, False), (None, False)])
def test_an_export_is_checked_once_and_torch_is_the_fallback(
    factor, is_used, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("ROVER_RUNTIME", "int8")
    exports = []

    def export(photos):
        graph = Graph()
        exports.append(graph)
        return graph.serialised({"pixels": [1, 4, 3]}, graph.op("Mul", "pixels", factor))

    layers = sessions.Exportable(
        name="double",
        fingerprint="print",
        sample=lambda photo: (torch.rand(1, 4, 3),),
        in_torch=lambda pixels: 2 * pixels,
        export=export,
    )
    for _ in range(2):
        assert bool(sessions.int8_runner(layers, CPU)) == is_used
    if is_used:
        assert len(exports) == 1
        assert sessions.describe_runtime("double").startswith("int8")
        sessions.record_of("print").with_suffix(".onnx").write_bytes(b"cut off")
        assert sessions.int8_runner(layers, CPU)(torch.ones(1, 4, 3)).sum() == 24


def test_mended_rounding_beats_plain_rounding():
    random = torch.Generator().manual_seed(0)
    weight = torch.randn(8, 96, generator=random)
    mix = torch.randn(12, 96, generator=random)
    inputs = torch.randn(500, 12, generator=random) @ mix

    def output_error(integers, scales):
        return (inputs @ (integers * scales[:, None] - weight).T).norm()

    plain = output_error(*quantised(weight))
    mended = output_error(*quantised(weight, inputs))
    assert mended < 0.7 * plain


def test_help_info_and_unchanged_files_load_no_model(memory, tmp_path):
    folder = tmp_path / "many"
    folder.mkdir()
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
    assert summary.startswith("0 added, 1000 unchanged")
    assert json.loads(loaded) == []


def test_regions_are_read_in_halves_when_memory_runs_out():
    done = []

    def work(items):
        if len(items) > 2 or "huge" in items:
            raise torch.OutOfMemoryError
        done.extend(items)

    halving(work, range(7))
    assert done == list(range(7))
    with pytest.raises(RoverError, match="no memory left"):
        halving(work, ["small", "huge"])


def test_a_lane_has_one_core_and_other_threads_keep_theirs():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with lanes(2) as pool, ThreadPoolExecutor(1) as others:
            assert set(pool.map(lambda _: torch.get_num_threads(), range(8))) == {1}
            assert others.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(threads)


def test_detr_with_a_backbone_of_transformers_own(tmp_path, monkeypatch):
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    monkeypatch.setenv("ROVER_RUNTIME", "torch")
    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5}
    model = DetrForObjectDetection(
        DetrConfig(backbone_config=backbone, id2label={0: "cup"}, **sizes)
    ).eval()
    model.save_pretrained(tmp_path)
    image = picture(cup=LEFT)
    with torch.no_grad():
        expected = corners_of(model(detr_pixels(image)).pred_boxes)[0]
    found = DetrDetector(str(tmp_path), "cpu").propose(image)
    assert torch.allclose(torch.from_numpy(found.boxes), expected, atol=1e-4)
