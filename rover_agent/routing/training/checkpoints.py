"""A run's folder: the checkpoint to resume from, and the finished weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from rover_agent.errors import RoverError
from rover_agent.routing.trained import FILE_NAME, Architecture, read_tensors, write_tensors
from rover_agent.routing.training.examples import Example
from rover_agent.routing.training.settings import Settings

_PARTS = ("weights", "reference", "optimiser")


@dataclass
class State:
    # Each finished step's mean loss (SFT) or mean reward (GRPO).
    history: dict[str, list[float]] = field(default_factory=lambda: {"sft": [], "grpo": []})
    weights: dict[str, Tensor] = field(default_factory=dict)
    # The SFT model's weights, from the start of GRPO.
    reference: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Tensor] = field(default_factory=dict)


class RunFolder:
    def __init__(self, folder: Path, settings: Settings, examples: Sequence[Example]) -> None:
        self._final, self._checkpoint = folder / FILE_NAME, folder / "checkpoint.safetensors"
        self._architecture = settings.model_dump(include=set(Architecture.model_fields))
        # These may change on resuming, as after running out of memory.
        recipe = settings.model_dump_json(exclude={"micro_batch_size", "save_every", "precision"})
        digest = hashlib.sha256(recipe.encode())
        for example in examples:
            digest.update(example.model_dump_json().encode())
        self._run = digest.hexdigest()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as fault:
            raise RoverError(
                f"{folder} cannot be made ({fault.strerror}). Give another."
            ) from fault

    def _read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, facts = read_tensors(path)
        if facts.get("run") != self._run:
            raise RoverError(
                f"{path.parent} holds a run with other examples or settings. "
                "Give a new folder, or the same examples and settings to resume."
            )
        return tensors, facts

    def finished(self) -> dict[str, list[float]] | None:
        return self._read(self._final)[1]["history"] if self._final.exists() else None

    def resume(self) -> State:
        if not self._checkpoint.exists():
            return State()
        tensors, facts = self._read(self._checkpoint)
        state = State(facts["history"])
        for key, value in tensors.items():
            part, _, name = key.partition("/")
            getattr(state, part)[name] = value
        return state

    def save(self, state: State) -> None:
        tensors = {f"{p}/{name}": v for p in _PARTS for name, v in getattr(state, p).items()}
        write_tensors(self._checkpoint, tensors, {"run": self._run, "history": state.history})

    def finish(self, state: State) -> None:
        facts = {
            "run": self._run,
            "architecture": self._architecture,
            "history": state.history,
            "steps_trained": sum(map(len, state.history.values())),
        }
        write_tensors(self._final, state.weights, facts)
        self._checkpoint.unlink(missing_ok=True)
