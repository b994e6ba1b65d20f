import json
import socket
import subprocess
import sys
from statistics import fmean

import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState

from rover_agent import RoverError
from rover_agent.routing.backbones import SmolVlm
from rover_agent.routing.trained import FILE_NAME, load_trained, read_tensors
from rover_agent.routing.training.checkpoints import RunFolder
from rover_agent.routing.training.evaluation import attempts_at, measures
from rover_agent.routing.training.examples import Example, write_examples
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.settings import Settings, read_settings
from rover_agent.routing.training.supplying import Supplier
from rover_agent.routing.training.trainer import Trainer, train
from tests.fakes import LEFT, picture
from tests.helpers import ROOT

CPU = torch.device("cpu")
BOX = "<obj>it</obj><box>[20, 60, 80, 140]</box>"


@pytest.fixture(autouse=True)
def _fresh_accelerator(monkeypatch, fake_models):
    AcceleratorState._reset_state(reset_partial_state=True)
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")


@pytest.fixture
def examples(photos):
    return [
        Example(images=[str(photos / name)], question="What?", reasoning=BOX, answer=answer)
        for name, answer in (("desk.png", "a"), ("shelf.png", "b"))
    ]


def quiet(*progress):
    pass


def settings_for(model, sft=4, grpo=2, save_every=1, **more):
    return Settings(
        model=model,
        batch_size=2,
        save_every=save_every,
        sft={"epochs": sft, "rate": 1e-2},
        grpo={"epochs": grpo, "max_tokens": 6},
        **more,
    )


def weights_in(folder):
    return read_tensors(folder / FILE_NAME)[0]


@pytest.mark.parametrize(
    ("kind", "tune", "precision", "learns"),
    [
        ("smolvlm", "plugin", "fp32", set()),
        ("qwen", "lora", "bf16", {"backbone.language"}),
        ("qwen", "full", "fp32", {"backbone.language", "backbone.head"}),
    ],
)
def test_each_way_of_tuning_lowers_the_loss(
    tiny_vlms, examples, tmp_path, kind, tune, precision, learns
):
    settings = settings_for(tiny_vlms[kind], sft=6, grpo=1, tune=tune, precision=precision)
    history = train(examples, settings, tmp_path / "run", quiet)
    assert history["sft"][-1] < history["sft"][0]
    saved = weights_in(tmp_path / "run")
    plugin = {"plugin.link", "plugin.sift_block", "plugin.weave_block"}
    assert {".".join(name.split(".")[:2]) for name in saved} == plugin | learns
    loaded = dict(load_trained(tmp_path / "run", CPU).policy.named_parameters())
    assert all(torch.equal(loaded[name], value) for name, value in saved.items())


def test_a_trained_model_grounds_and_answers_by_itself(tiny_vlms, examples, tmp_path, monkeypatch):
    encoded = []
    encode = SmolVlm.encode_image

    def counted(backbone, image):
        encoded.append(image)
        return encode(backbone, image)

    monkeypatch.setattr(SmolVlm, "encode_image", counted)
    settings = settings_for(
        tiny_vlms["smolvlm"], sft=150, grpo=0, save_every=999, tune="full", boxes="model"
    )
    train(examples, settings, tmp_path / "run", quiet)
    assert len(encoded) == 2
    policy = load_trained(tmp_path / "run", CPU).policy
    scores = measures(list(attempts_at(policy, Transcriber(policy, None), examples, 60)))
    assert scores["answer_accuracy"] == scores["grounding_accuracy"] == scores["consistency"] == 1


@pytest.mark.parametrize("kind", ["smolvlm", "qwen"])
def test_a_model_learns_to_answer_from_what_the_memory_supplies(tiny_vlms, memory, tmp_path, kind):
    """The examples hold no box, so the memory supplies them in training too."""

    def example(serial, box):
        path = tmp_path / f"{serial}.png"
        picture(serial=serial, **({"cup": box} if box else {})).save(path)
        answer = "y" if box else "n"
        return Example(images=[str(path)], question="?", reasoning="<obj>cup</obj>", answer=answer)

    settings = settings_for(tiny_vlms[kind], sft=120, grpo=0, save_every=999, tune="full")
    train([example(0, LEFT), example(1, None)], settings, tmp_path / "run", quiet, memory)
    policy = load_trained(tmp_path / "run", CPU).policy
    transcriber = Transcriber(policy, None, Supplier(memory))
    seen, unseen = attempts_at(policy, transcriber, [example(2, LEFT), example(3, None)], 40)
    assert seen.text == "<obj>cup</obj><box>[20, 60, 80, 140]</box> <answer>y</answer>"
    assert unseen.text == "<obj>cup</obj><box>not seen</box> <answer>n</answer>"


def test_grpo_raises_the_reward(tiny_vlms, photos, tmp_path):
    """The right answer is "1", but SFT has taught it only as one reply among four."""
    image = [str(photos / "desk.png")]
    vague = [Example(images=image, question=f"{BOX}?", answer=answer) for answer in "1234"]
    first = Settings(
        model=tiny_vlms["smolvlm"],
        tune="full",
        micro_batch_size=4,
        save_every=99,
        sft={"epochs": 50, "rate": 1e-2},
        grpo={"epochs": 0},
    )
    train(vague, first, tmp_path / "sft", quiet)
    policy = load_trained(tmp_path / "sft", CPU).policy
    policy.backbone.language.requires_grad_(True)
    second = Settings(
        batch_size=2,
        save_every=99,
        sft={"epochs": 0},
        grpo={"epochs": 100, "rate": 1e-3, "max_tokens": 6},
    )
    trainer = Trainer(policy, Transcriber(policy, tmp_path / "sft"), second, Accelerator())
    exact = vague[:1]
    folder = RunFolder(tmp_path / "grpo", second, exact)
    rewards = trainer.run(exact, folder, quiet)["grpo"]
    assert fmean(rewards[:3]) < 0.5
    assert fmean(rewards[-5:]) > 0.8


@pytest.mark.parametrize(("stage", "sft_left", "grpo_left"), [("SFT", 3, 2), ("GRPO", 0, 1)])
def test_a_resumed_run_ends_with_the_same_weights(
    tiny_vlms, examples, tmp_path, stage, sft_left, grpo_left
):
    steps = []

    def record(done, total, status):
        steps.append(status.split()[0])

    def interrupt(done, total, status):
        if status.startswith(stage):
            raise KeyboardInterrupt

    settings = settings_for(tiny_vlms["smolvlm"])
    train(examples, settings, tmp_path / "whole", quiet)
    with pytest.raises(KeyboardInterrupt):
        train(examples, settings, tmp_path / "resumed", interrupt)
    with pytest.raises(RoverError, match="no trained plug-in"):
        load_trained(tmp_path / "resumed" / "checkpoint.safetensors", CPU)
    train(examples, settings, tmp_path / "resumed", record)
    assert steps.count("SFT") == sft_left
    assert steps.count("GRPO") == grpo_left
    torch.testing.assert_close(weights_in(tmp_path / "resumed"), weights_in(tmp_path / "whole"))
    with pytest.raises(RoverError, match="other examples or settings"):
        train(examples[:1], settings, tmp_path / "resumed", quiet)


def test_two_processes_train_what_one_does(tiny_vlms, examples, tmp_path, monkeypatch):
    write_examples(tmp_path / "examples.jsonl", examples)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("batch_size = 2\n[sft]\nepochs = 3\n[grpo]\nepochs = 1\nmax_tokens = 4\n")
    settings = read_settings(recipe, model=tiny_vlms["smolvlm"])
    alone = train(examples, settings, tmp_path / "one", quiet)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += ["--master-addr", "127.0.0.1", "--master-port", str(port)]
    command += ["-m", "rover_agent", "train", "examples.jsonl"]
    command += ["--config", recipe, "--model", tiny_vlms["smolvlm"], "-o", "two", "--json"]
    printed = subprocess.run(
        command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, timeout=300
    ).stdout
    assert json.loads(printed)["sft_loss"] == pytest.approx(alone["sft"], abs=1e-4)
    torch.testing.assert_close(
        weights_in(tmp_path / "two"), weights_in(tmp_path / "one"), atol=2e-4, rtol=0
    )


@pytest.mark.parametrize(
    ("reasoning", "complaint"),
    [("No boxes.", "stay untrained"), (BOX.replace("140", "999"), "outside its images")],
)
def test_examples_that_would_teach_nothing_are_refused(
    tiny_vlms, examples, tmp_path, reasoning, complaint
):
    changed = [example.model_copy(update={"reasoning": reasoning}) for example in examples]
    with pytest.raises(RoverError, match=complaint):
        train(changed, settings_for(tiny_vlms["smolvlm"]), tmp_path / "run", quiet)


def test_the_papers_recipe_is_valid_and_a_typo_is_not(tmp_path):
    paper = read_settings(ROOT / "examples" / "recipes" / "paper-7b.toml")
    assert (paper.batch_size, paper.grpo.samples, paper.grpo.beta) == (64, 4, 0.04)
    (tmp_path / "typo.toml").write_text("[sft]\nepoch = 2")
    with pytest.raises(RoverError, match=r"sft\.epoch: "):
        read_settings(tmp_path / "typo.toml")


@pytest.mark.weights
def test_real_weights_train(examples, tmp_path):
    settings = Settings(
        batch_size=1, sft={"epochs": 2}, grpo={"epochs": 1, "samples": 2, "max_tokens": 4}
    )
    losses = train(examples[:1], settings, tmp_path / "run", quiet)["sft"]
    assert losses[1] < losses[0]
