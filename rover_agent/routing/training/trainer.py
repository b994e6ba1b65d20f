"""Interleaved SFT, then GRPO, in one process or several."""

import math
import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call

from rover_agent.errors import RoverError, missing_extra
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.backbones import inference_dtype
from rover_agent.routing.decoding import generate
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import build_policy, restore, trainable
from rover_agent.routing.training.checkpoints import RunFolder
from rover_agent.routing.training.examples import Example, is_right
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.losses import advantages, grpo_loss, sft_loss
from rover_agent.routing.training.settings import Settings

# Called with the steps done, their total, and a line that says what is happening.
Progress = Callable[[int, int | None, str], None]
History = dict[str, list[float]]

_MAX_GRADIENT_NORM = 1.0


def train(
    examples: Sequence[Example], settings: Settings, folder: Path, progress: Progress
) -> History | None:
    """Resumes a run in `folder`. Processes other than the first return None."""
    with missing_extra("train"):
        from accelerate import Accelerator, PartialState
        from accelerate.utils import parse_flag_from_env

    run = RunFolder(folder, settings, examples)
    # Unless it is told that there is only a CPU, accelerate runs each process on its own.
    cpu = pick_device().type == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU")
    device = PartialState(cpu=cpu).device
    half = settings.precision == "bf16" or (
        settings.precision == "auto" and inference_dtype(device) == torch.bfloat16
    )
    accelerator = Accelerator(cpu=cpu, mixed_precision="bf16" if half else "no")
    if settings.batch_size % accelerator.num_processes:
        raise RoverError(
            f"batch_size must be a multiple of the {accelerator.num_processes} processes."
        )
    if (history := run.finished()) is None:
        torch.manual_seed(settings.seed)  # every process starts from the same weights
        policy = build_policy(settings, device, torch.bfloat16 if half else torch.float32)
        for weight in trainable(policy).values():
            weight.data = weight.data.float()
        transcriber = Transcriber(policy, folder / "features")
        history = Trainer(policy, transcriber, settings, accelerator).run(examples, run, progress)
    return history if accelerator.is_main_process else None


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)


class Trainer:
    """Gradients are averaged by hand: a batch without events leaves the plug-in unused, and
    processes sample replies of different lengths, neither of which suits a DDP wrapper."""

    def __init__(
        self, policy: Policy, transcriber: Transcriber, settings: Settings, accelerator: Any
    ) -> None:
        self._policy, self._transcriber = policy, transcriber
        self._settings, self._accelerator = settings, accelerator
        self._weights = trainable(policy)

    def run(self, examples: Sequence[Example], folder: RunFolder, progress: Progress) -> History:
        settings, accelerator, state = self._settings, self._accelerator, folder.resume()
        self._check(examples, progress)
        if state.weights:
            restore(self._policy, state.weights)
        state.weights = self._weights
        for stage, plan in (("sft", settings.sft), ("grpo", settings.grpo)):
            steps = math.ceil(plan.epochs * len(examples) / settings.batch_size)
            history = state.history[stage]
            if len(history) == steps:
                continue
            optimiser = torch.optim.AdamW(self._weights.values(), plan.rate)
            if history:
                _load_moments(optimiser, state.optimiser)
            if stage == "grpo":
                fixed = state.reference or self._weights
                state.reference = {
                    n: fixed[n].detach().to(w, copy=True) for n, w in self._weights.items()
                }
            for step in range(len(history), steps):
                batch = self._batch(examples, stage, step)
                if stage == "sft":
                    figure = self._sft_gradients(batch)
                else:
                    figure = self._grpo_gradients(batch, state.reference, step)
                optimiser.param_groups[0]["lr"] = plan.rate * self._schedule(stage, step, steps)
                history.append(self._update(optimiser, figure))
                due = len(history) % settings.save_every == 0 or len(history) == steps
                if due and accelerator.is_main_process:
                    state.optimiser = _moments(optimiser)
                    folder.save(state)
                name = "SFT loss" if stage == "sft" else "GRPO reward"
                progress(len(history), steps, f"{name} {history[-1]:.3f}")
        if accelerator.is_main_process:
            folder.finish(state)
        accelerator.wait_for_everyone()
        return state.history

    def _check(self, examples: Sequence[Example], progress: Progress) -> None:
        """Fills the feature cache, and finds a bad example before hours are spent."""
        if self._settings.plugin and not any("<obj>" in e.question + e.reasoning for e in examples):
            raise RoverError(
                "No example grounds an object, so the plug-in would stay untrained. "
                "Add <obj>...</obj><box>[...]</box> patterns to the reasoning."
            )
        own = examples[self._accelerator.process_index :: self._accelerator.num_processes]
        for done, example in enumerate(own, start=1):
            self._transcriber.with_reply(example)
            progress(done, len(own), "Encoding images")
        self._accelerator.wait_for_everyone()

    def _batch(
        self, examples: Sequence[Example], stage: str, step: int
    ) -> list[tuple[int, Example]]:
        """This process's share, with each example's place in the batch. It depends on the step
        alone, so a resumed run is the run that was interrupted."""
        size, batch = self._settings.batch_size, []
        for place in range(self._accelerator.process_index, size, self._accelerator.num_processes):
            epoch, at = divmod(step * size + place, len(examples))
            order = _shuffled(len(examples), f"{self._settings.seed} {stage} {epoch}")
            batch.append((place, examples[order[at]]))
        return batch

    def _schedule(self, stage: str, step: int, steps: int) -> float:
        if stage == "grpo":
            return 1 - step / steps
        warmup = math.floor(self._settings.sft.warmup * steps)
        if step < warmup:
            return (step + 1) / warmup
        return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

    def _backward(self, loss: Tensor) -> None:
        if loss.requires_grad:  # it does not if only the plug-in learns and nothing was routed
            self._accelerator.backward(loss)

    def _sft_gradients(self, batch: Sequence[tuple[int, Example]]) -> float:
        total, size = 0.0, self._settings.micro_batch_size
        for start in range(0, len(batch), size):
            part = [
                self._transcriber.with_reply(example) for _, example in batch[start : start + size]
            ]
            with self._accelerator.autocast():
                loss = sft_loss(self._policy(part)) * len(part) / len(batch)
            self._backward(loss)
            total += loss.item()
        return total

    def _grpo_gradients(
        self, batch: Sequence[tuple[int, Example]], reference: dict[str, Tensor], step: int
    ) -> float:
        plan, rewards = self._settings.grpo, []
        for place, example in batch:
            seed = random.Random(f"{self._settings.seed} {step} {place}").getrandbits(63)
            sampler, prompt = torch.Generator().manual_seed(seed), self._transcriber.prompt(example)
            with self._accelerator.autocast():
                drawn = [
                    generate(self._policy, prompt, plan.max_tokens, sampler)
                    for _ in range(plan.samples)
                ]
                group = [sample.transcript for sample in drawn]
                with torch.no_grad():
                    fixed = functional_call(self._policy, reference, (group,))
            earned = [float(is_right(sample.text, example)) for sample in drawn]
            with self._accelerator.autocast():
                loss = grpo_loss(
                    self._policy(group), fixed, advantages(torch.tensor(earned)), plan.beta
                )
            self._backward(loss / len(batch))
            rewards += earned
        return fmean(rewards)

    def _update(self, optimiser: torch.optim.Optimizer, figure: float) -> float:
        """Takes the step, and returns `figure` averaged over the processes."""
        accelerator = self._accelerator
        for weight in self._weights.values():
            own = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = accelerator.reduce(own, "mean")
        norm = torch.nn.utils.clip_grad_norm_(list(self._weights.values()), _MAX_GRADIENT_NORM)
        if not norm.isfinite():
            raise RoverError("Training diverged. Lower the rate, and start in a new folder.")
        optimiser.step()
        optimiser.zero_grad()
        return float(accelerator.reduce(torch.tensor(figure, device=accelerator.device), "mean"))


def _moments(optimiser: torch.optim.Optimizer) -> dict[str, Tensor]:
    held = optimiser.state_dict()["state"]
    return {f"{index}/{name}": value for index in held for name, value in held[index].items()}


def _load_moments(optimiser: torch.optim.Optimizer, moments: dict[str, Tensor]) -> None:
    state = optimiser.state_dict()
    for key, value in moments.items():
        index, _, name = key.partition("/")
        state["state"].setdefault(int(index), {})[name] = value
    optimiser.load_state_dict(state)
