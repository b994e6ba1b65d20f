"""Plug-ins and checkpoints of format 1 must load, and give the same results, for good.

The fixture was written by the release that brought the format. It holds a random model of width
8, a `finished` run, the same run `interrupted` after its first GRPO step, and what they gave.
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

FIXTURE = Path(__file__).parents[1] / "fixtures" / "plugin_1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_bytes())
EXAMPLE = Example.model_validate(EXPECTED["example"])


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    """The stored files name their model and their image by relative paths."""
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    AcceleratorState._reset_state(reset_partial_state=True)


def test_a_stored_plug_in_keeps_its_fingerprint_and_its_results():
    trained = load_trained("finished", torch.device("cpu"))
    assert trained.fingerprint == EXPECTED["fingerprint"]
    transcriber = Transcriber(trained.policy, None)
    transcript = transcriber.with_reply(EXAMPLE)
    (space,) = trained.policy.embed([transcript]).spaces
    torch.testing.assert_close(space, torch.tensor(EXPECTED["sifts"]), atol=1e-4, rtol=0)
    (log_probabilities,) = trained.policy([transcript])
    assert log_probabilities.tolist() == pytest.approx(EXPECTED["log_probabilities"], abs=1e-4)
    reply = generate(trained.policy, transcriber.prompt(EXAMPLE), 8)
    assert reply.transcript.reply_ids == EXPECTED["reply_ids"]


def test_a_stored_checkpoint_resumes_to_the_same_plug_in():
    statuses = []

    def record(done, total, status):
        statuses.append(status.split()[0])

    train([EXAMPLE], Settings.model_validate(EXPECTED["settings"]), Path("interrupted"), record)
    assert statuses == ["Encoding", "GRPO"]
    weights, metadata = read_tensors(Path("interrupted") / FILE_NAME)
    expected_weights, expected_metadata = read_tensors(Path("finished") / FILE_NAME)
    assert metadata["run"] == expected_metadata["run"]
    assert metadata["architecture"] == expected_metadata["architecture"]
    assert metadata["history"] == expected_metadata["history"]
    torch.testing.assert_close(weights, expected_weights, atol=1e-4, rtol=0)
