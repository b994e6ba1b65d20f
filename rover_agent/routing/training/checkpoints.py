"""A run's folder: the checkpoint to resume from, and the finished weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from rover_agent.errors import RoverError
from rover_agent.routing.trained import (
    FILE_NAME,
    FIRST_CONVENTIONS,
    Architecture,
    read_tensors,
    write_tensors,
)
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.settings import Settings

_CHECKPOINT_NAME = "checkpoint.safetensors"
# These may change on resuming, as after running out of memory.
_CHANGEABLE_SETTINGS = {"micro_batch_size", "save_every", "precision"}

# Under "sft", each finished step's mean loss. Under "grpo", each one's mean reward.
TrainingHistory = dict[str, list[float]]


@dataclass
class Checkpoint:
    """All that a run needs to go on."""

    history: TrainingHistory = field(default_factory=lambda: {"sft": [], "grpo": []})
    weights: dict[str, Tensor] = field(default_factory=dict)
    # The SFT model's weights, from the start of GRPO.
    reference: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Tensor] = field(default_factory=dict)

    def groups(self) -> dict[str, dict[str, Tensor]]:
        """Return the groups of tensors, each under the prefix that its names have in the file."""
        return {"weights": self.weights, "reference": self.reference, "optimiser": self.optimiser}


def _unstated(settings: Settings) -> set[str]:
    """A run with the conventions of format 1 is recorded as that format did, without them."""
    has_them = settings.model_dump(include=set(FIRST_CONVENTIONS)) == FIRST_CONVENTIONS
    return set(FIRST_CONVENTIONS) if has_them else set()


def _run_digest(settings: Settings, examples: Sequence[Example]) -> str:
    recipe = settings.model_dump_json(exclude=_CHANGEABLE_SETTINGS | _unstated(settings))
    digest = hashlib.sha256(recipe.encode())
    for example in examples:
        digest.update(example.model_dump_json(exclude_none=True).encode())
    return digest.hexdigest()


class RunFolder:
    """The files of one run. Those of a run with other settings or examples are refused.

    Its `settings` are the given ones, except that a run of format 1 goes on as it began.
    """

    def __init__(self, folder: Path, settings: Settings, examples: Sequence[Example]) -> None:
        self._final_file = folder / FILE_NAME
        self._checkpoint_file = folder / _CHECKPOINT_NAME
        chosen = settings.model_dump(include=set(FIRST_CONVENTIONS), exclude_unset=True)
        if chosen.items() <= FIRST_CONVENTIONS.items():
            as_before = settings.model_copy(update=FIRST_CONVENTIONS)
            if self._stored_digest() == _run_digest(as_before, examples):
                settings = as_before
        self.settings = settings
        stated = set(Architecture.model_fields) - _unstated(settings)
        self._architecture = settings.model_dump(include=stated)
        self._digest = _run_digest(settings, examples)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as fault:
            raise RoverError(
                f"{folder} cannot be made ({fault.strerror}). Give another."
            ) from fault

    def _stored_digest(self) -> object:
        files = [file for file in (self._final_file, self._checkpoint_file) if file.exists()]
        return read_tensors(files[0])[1].get("run") if files else None

    def _read(self, path: Path) -> tuple[dict[str, Tensor], TrainingHistory]:
        tensors, metadata = read_tensors(path)
        if metadata.get("run") != self._digest:
            raise RoverError(
                f"{path.parent} holds a run with other examples or settings. "
                "Give a new folder, or the same examples and settings to resume."
            )
        return tensors, metadata["history"]

    def finished(self) -> TrainingHistory | None:
        """Return the run's history if it has finished, and None if not."""
        if not self._final_file.exists():
            return None
        _, history = self._read(self._final_file)
        return history

    def resume(self) -> Checkpoint:
        """Return the last checkpoint, or an empty one for a new run."""
        if not self._checkpoint_file.exists():
            return Checkpoint()
        tensors, history = self._read(self._checkpoint_file)
        checkpoint = Checkpoint(history)
        groups = checkpoint.groups()
        for key, tensor in tensors.items():
            prefix, _, name = key.partition("/")
            groups[prefix][name] = tensor
        return checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        """Write a checkpoint in place of the last one."""
        tensors = {}
        for prefix, group in checkpoint.groups().items():
            for name, tensor in group.items():
                tensors[f"{prefix}/{name}"] = tensor
        metadata = {"run": self._digest, "history": checkpoint.history}
        write_tensors(self._checkpoint_file, tensors, metadata)

    def finish(self, checkpoint: Checkpoint) -> None:
        """Write the checkpoint's weights as the finished plug-in, and remove its file."""
        metadata = {
            "run": self._digest,
            "architecture": self._architecture,
            "history": checkpoint.history,
            "steps_trained": sum(len(steps) for steps in checkpoint.history.values()),
        }
        write_tensors(self._final_file, checkpoint.weights, metadata)
        self._checkpoint_file.unlink(missing_ok=True)
