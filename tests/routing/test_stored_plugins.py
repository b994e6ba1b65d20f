"""Plug-ins and checkpoints of each format must load, and give the same results, for good.

Each fixture was written by the release that brought its format. It holds a `finished` run, the
same run `interrupted` after its first GRPO step, and what they gave. The first also has the image
and the random model of width 8 that all of them use.
"""

import json
import shutil
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState

from rover_agent.routing.decoding import generate
from rover_agent.routing.trained import FILE_NAME, load_trained, read_tensors
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.settings import Settings
from rover_agent.routing.training.trainer import train

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("plugin_*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def expected(request, tmp_path, monkeypatch):
    """The stored files name their model and their image by relative paths."""
    copy = shutil.copytree(FIXTURES[0], tmp_path / "copy")
    monkeypatch.chdir(shutil.copytree(request.param, copy, dirs_exist_ok=True))
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    AcceleratorState._reset_state(reset_partial_state=True)
    return json.loads(Path("expected.json").read_bytes())


def test_a_stored_plug_in_keeps_its_fingerprint_and_its_results(expected):
    example = Example.model_validate(expected["example"])
    trained = load_trained("finished", torch.device("cpu"))
    assert trained.fingerprint == expected["fingerprint"]
    transcriber = Transcriber(trained.policy, None)
    transcript = transcriber.with_reply(example)
    (space,) = trained.policy.embed([transcript]).spaces
    torch.testing.assert_close(space, torch.tensor(expected["sifts"]), atol=1e-4, rtol=0)
    (log_probabilities,) = trained.policy([transcript])
    assert log_probabilities.tolist() == pytest.approx(expected["log_probabilities"], abs=1e-4)
    reply = generate(trained.policy, transcriber.prompt(example), 8)
    assert reply.transcript.reply_ids == expected["reply_ids"]


def test_a_stored_checkpoint_resumes_to_the_same_plug_in(expected):
    example = Example.model_validate(expected["example"])
    statuses = []

    def record(done, total, status):
        statuses.append(status.split()[0])

    train([example], Settings.model_validate(expected["settings"]), Path("interrupted"), record)
    assert statuses == ["Encoding", "GRPO"]
    weights, metadata = read_tensors(Path("interrupted") / FILE_NAME)
    expected_weights, expected_metadata = read_tensors(Path("finished") / FILE_NAME)
    assert metadata["run"] == expected_metadata["run"]
    assert metadata["architecture"] == expected_metadata["architecture"]
    assert metadata["history"] == expected_metadata["history"]
    torch.testing.assert_close(weights, expected_weights, atol=1e-4, rtol=0)
