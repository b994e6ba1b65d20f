"""Interleaved SFT, then GRPO, in one process or several."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.func import functional_call

from rover_agent.errors import RoverError, missing_extra
from rover_agent.memory import VisualMemory
from rover_agent.perception.runtime import pick_device
from rover_agent.routing.backbones import inference_dtype
from rover_agent.routing.decoding import generate_all
from rover_agent.routing.policy import Policy
from rover_agent.routing.trained import build_policy, restore, trainable
from rover_agent.routing.training.checkpoints import Checkpoint, RunFolder, TrainingHistory
from rover_agent.routing.training.examples import Example, is_right
from rover_agent.routing.training.features import Transcriber
from rover_agent.routing.training.losses import advantages, grpo_loss, sft_loss
from rover_agent.routing.training.optimisation import (
    linear_decay,
    load_moments,
    moments_of,
    warm_cosine_decay,
)
from rover_agent.routing.training.settings import Grpo, Settings, Sft
from rover_agent.routing.training.supplying import Supplier

if TYPE_CHECKING:
    from accelerate import Accelerator

_MAX_GRADIENT_NORM = 1.0

# Called with the steps done, their total, and a line that says what is happening.
StepProgress = Callable[[int, int | None, str], None]


def train(
    examples: Sequence[Example],
    settings: Settings,
    folder: Path,
    progress: StepProgress,
    memory: VisualMemory | None = None,
) -> TrainingHistory | None:
    """Train a policy on the examples, or resume its run in `folder`, and save it there.

    The first process returns each step's loss or reward, and any other returns None. `memory`
    supplies the boxes that the examples do not hold, and by default a temporary one does.
    """
    accelerator = _start_accelerator(settings)
    run = RunFolder(folder, settings, examples)
    history = run.finished()
    if history is None:
        policy = _initial_policy(run.settings, accelerator)
        with Supplier(memory) as supplier:
            transcriber = Transcriber(policy, folder / "features", supplier)
            trainer = Trainer(policy, transcriber, run.settings, accelerator)
            history = trainer.run(examples, run, progress)
    return history if accelerator.is_main_process else None


def _start_accelerator(settings: Settings) -> Accelerator:
    with missing_extra("train"):
        from accelerate import Accelerator, PartialState
        from accelerate.utils import parse_flag_from_env

    # Unless it is told that there is only a CPU, accelerate runs each process on its own.
    cpu = pick_device().type == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU")
    device = PartialState(cpu=cpu).device
    if settings.precision == "auto":
        bf16 = inference_dtype(device) == torch.bfloat16
    else:
        bf16 = settings.precision == "bf16"
    accelerator = Accelerator(cpu=cpu, mixed_precision="bf16" if bf16 else "no")
    if settings.batch_size % accelerator.num_processes:
        raise RoverError(
            f"batch_size must be a multiple of the {accelerator.num_processes} processes."
        )
    return accelerator


def _initial_policy(settings: Settings, accelerator: Accelerator) -> Policy:
    """Frozen weights have the run's precision, and those that learn are always float32."""
    torch.manual_seed(settings.seed)  # every process starts from the same weights
    dtype = torch.bfloat16 if accelerator.mixed_precision == "bf16" else torch.float32
    policy = build_policy(settings, accelerator.device, dtype)
    for weight in trainable(policy).values():
        weight.data = weight.data.float()
    return policy


class _BatchMember(NamedTuple):
    # Its index in the whole batch, over all processes.
    place: int
    example: Example


class Trainer:
    """Runs both stages on a policy, as one of the processes that share each batch.

    Gradients are averaged by hand: a batch without events leaves the plug-in unused, and
    processes sample replies of different lengths, neither of which suits a DDP wrapper.
    """

    def __init__(
        self, policy: Policy, transcriber: Transcriber, settings: Settings, accelerator: Accelerator
    ) -> None:
        self._policy = policy
        self._transcriber = transcriber
        self._settings = settings
        self._accelerator = accelerator
        self._weights = trainable(policy)

    def run(
        self, examples: Sequence[Example], folder: RunFolder, progress: StepProgress
    ) -> TrainingHistory:
        """Take the steps that the folder's checkpoint lacks, save, and return the history."""
        checkpoint = folder.resume()
        self._check_examples(examples, progress)
        if checkpoint.weights:
            restore(self._policy, checkpoint.weights)
        checkpoint.weights = self._weights
        self._run_stage("sft", self._settings.sft, examples, checkpoint, folder, progress)
        self._run_stage("grpo", self._settings.grpo, examples, checkpoint, folder, progress)
        if self._accelerator.is_main_process:
            folder.finish(checkpoint)
        self._accelerator.wait_for_everyone()
        return checkpoint.history

    def _check_examples(self, examples: Sequence[Example], progress: StepProgress) -> None:
        """Fills the feature cache, and finds a bad example before hours are spent."""
        accelerator = self._accelerator
        grounded = any("<obj>" in example.question + example.reasoning for example in examples)
        if self._settings.plugin and not grounded:
            raise RoverError(
                "No example grounds an object, so the plug-in would stay untrained. "
                "Add <obj>...</obj><box>[...]</box> patterns to the reasoning."
            )
        own_share = examples[accelerator.process_index :: accelerator.num_processes]
        for done, example in enumerate(own_share, start=1):
            self._transcriber.with_reply(example)
            progress(done, len(own_share), "Encoding images")
        accelerator.wait_for_everyone()

    def _run_stage(
        self,
        stage: str,
        plan: Sft | Grpo,
        examples: Sequence[Example],
        checkpoint: Checkpoint,
        folder: RunFolder,
        progress: StepProgress,
    ) -> None:
        steps = math.ceil(plan.epochs * len(examples) / self._settings.batch_size)
        history = checkpoint.history[stage]
        if len(history) == steps:
            return
        optimiser = torch.optim.AdamW(self._weights.values(), plan.rate)
        if history:
            load_moments(optimiser, checkpoint.optimiser)
        if stage == "grpo":
            checkpoint.reference = self._frozen_copy(checkpoint.reference or self._weights)

        # Runs of format 1, which are in original pixels, shuffled each example on its own.
        is_grouped = stage == "sft" and self._settings.coordinates != "original"
        groups = _by_images(examples) if is_grouped else [[example] for example in examples]
        in_order = lru_cache(maxsize=2)(partial(self._shuffled, groups, stage))
        for step in range(len(history), steps):
            batch = self._batch(in_order, len(examples), step)
            if stage == "sft":
                metric_name = "SFT loss"
                metric = self._sft_gradients(batch)
                rate_share = warm_cosine_decay(step, steps, self._settings.sft.warmup)
            else:
                metric_name = "GRPO reward"
                metric = self._grpo_gradients(batch, checkpoint.reference, step)
                rate_share = linear_decay(step, steps)
            self._update(optimiser, plan.rate * rate_share)
            history.append(self._mean_over_processes(metric))

            done = step + 1
            save_is_due = done % self._settings.save_every == 0 or done == steps
            if save_is_due and self._accelerator.is_main_process:
                checkpoint.optimiser = moments_of(optimiser)
                folder.save(checkpoint)
            progress(done, steps, f"{metric_name} {history[-1]:.3f}")

    def _frozen_copy(self, source: dict[str, Tensor]) -> dict[str, Tensor]:
        """A copy of `source`, on the device of the weights that learn."""
        return {
            name: source[name].detach().to(weight, copy=True)
            for name, weight in self._weights.items()
        }

    def _shuffled(self, groups: list[list[Example]], stage: str, epoch: int) -> list[Example]:
        chance = random.Random(f"{self._settings.seed} {stage} {epoch}")
        return [example for group in chance.sample(groups, len(groups)) for example in group]

    def _batch(
        self, in_order: Callable[[int], list[Example]], count: int, step: int
    ) -> list[_BatchMember]:
        """This process's share of a step's batch.

        `in_order` gives an epoch's `count` examples. The batch depends on the step alone, so
        a resumed run is the run that was interrupted.
        """
        size = self._settings.batch_size
        batch = []
        for place in range(self._accelerator.process_index, size, self._accelerator.num_processes):
            epoch, index = divmod(step * size + place, count)
            batch.append(_BatchMember(place, in_order(epoch)[index]))
        return batch

    def _sft_gradients(self, batch: Sequence[_BatchMember]) -> float:
        """Accumulates the batch's gradients, and returns its mean loss."""
        size = self._settings.micro_batch_size
        total = 0.0
        for start in range(0, len(batch), size):
            members = batch[start : start + size]
            transcripts = [self._transcriber.with_reply(member.example) for member in members]
            with self._accelerator.autocast():
                loss = sft_loss(self._policy(transcripts)) * len(members) / len(batch)
            self._backward(loss)
            total += loss.item()
        return total

    def _grpo_gradients(
        self, batch: Sequence[_BatchMember], reference: dict[str, Tensor], step: int
    ) -> float:
        """Accumulates the batch's gradients, and returns its mean reward."""
        all_rewards = []
        for place, example in batch:
            seed = random.Random(f"{self._settings.seed} {step} {place}").getrandbits(63)
            sampler = torch.Generator().manual_seed(seed)
            loss, rewards = self._group_loss(example, reference, sampler)
            self._backward(loss / len(batch))
            all_rewards += rewards
        return fmean(all_rewards)

    def _group_loss(
        self, example: Example, reference: dict[str, Tensor], sampler: torch.Generator
    ) -> tuple[Tensor, list[float]]:
        """Draws a group of replies to the example, and returns their loss and their rewards."""
        plan = self._settings.grpo
        prompt = self._transcriber.prompt(example)
        ground = self._transcriber.grounder(example)
        with self._accelerator.autocast():
            prompts = [prompt] * plan.samples
            replies = generate_all(self._policy, prompts, plan.max_tokens, sampler, ground)
            group = [reply.transcript for reply in replies]
            with torch.no_grad():
                under_reference = functional_call(self._policy, reference, (group,))
        rewards = [float(is_right(reply.text, example)) for reply in replies]
        advantage = advantages(torch.tensor(rewards))
        with self._accelerator.autocast():
            loss = grpo_loss(self._policy(group), under_reference, advantage, plan.beta)
        return loss, rewards

    def _backward(self, loss: Tensor) -> None:
        if loss.requires_grad:  # it does not if only the plug-in learns and nothing was routed
            self._accelerator.backward(loss)

    def _update(self, optimiser: torch.optim.Optimizer, rate: float) -> None:
        """Averages the processes' gradients, and takes a step at the learning rate `rate`."""
        weights = list(self._weights.values())
        for weight in weights:
            gradient = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self._accelerator.reduce(gradient, "mean")
        norm = torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        if not norm.isfinite():
            raise RoverError("Training diverged. Lower the rate, and start in a new folder.")
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()

    def _mean_over_processes(self, metric: float) -> float:
        own = torch.tensor(metric, device=self._accelerator.device)
        return float(self._accelerator.reduce(own, "mean"))


def _by_images(examples: Sequence[Example]) -> list[list[Example]]:
    """Neighbours with the same images stay together, so that they share a pass over those."""
    return [list(group) for _, group in groupby(examples, lambda example: example.images)]
