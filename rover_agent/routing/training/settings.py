"""A training recipe, from TOML.

A run's folder is recognised by a digest of these fields, in this order.
"""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rover_agent.errors import RoverError
from rover_agent.files import explain_invalid, read_text
from rover_agent.limits import MAX_RECIPE_BYTES, MAX_RECIPE_LINE_CHARACTERS, too_deep
from rover_agent.perception.hub import model_name
from rover_agent.routing.trained import Architecture


class _Stage(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sft(_Stage):
    """Supervised fine-tuning, which teaches the examples' own replies."""

    epochs: float = Field(default=1, ge=0)
    # The highest learning rate.
    rate: float = Field(default=5e-4, gt=0)
    # The share of the steps in which the rate rises to that.
    warmup: float = Field(default=0.1, ge=0, lt=1)


class Grpo(_Stage):
    """Group relative policy optimisation, which favours the drawn replies that are right."""

    epochs: float = Field(default=0.1, ge=0)
    # The highest learning rate.
    rate: float = Field(default=2e-5, gt=0)
    # How many replies are drawn for each example.
    samples: int = Field(default=4, ge=2)
    # The weight of the KL divergence from the SFT model.
    beta: float = Field(default=0.04, ge=0)
    # The length at which a drawn reply is cut off.
    max_tokens: int = Field(default=256, ge=1)


class Settings(Architecture):
    """A whole recipe. The defaults suit a small model on a laptop."""

    # Examples in a step, over all processes.
    batch_size: int = Field(default=4, ge=1)
    # Examples in one SFT pass of one process.
    micro_batch_size: int = Field(default=2, ge=1)
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    seed: int = 0
    # Steps between checkpoints.
    save_every: int = Field(default=10, ge=1)
    sft: Sft = Sft()
    grpo: Grpo = Grpo()

    @model_validator(mode="after")
    def _something_learns(self) -> Self:
        if self.tune == "plugin" and not self.plugin:
            raise ValueError('with tune = "plugin" and plugin = false, nothing would learn')
        if not self.sft.epochs and not self.grpo.epochs:
            raise ValueError("one of sft.epochs and grpo.epochs must be above 0")
        return self


def _recipe(path: Path) -> dict[str, object]:
    text = read_text(path, MAX_RECIPE_BYTES)
    # The parser's work grows with the square of a dotted key's length.
    for number, line in enumerate(text.split("\n"), start=1):
        if len(line) > MAX_RECIPE_LINE_CHARACTERS:
            raise RoverError(
                f"{path}, line {number} has over {MAX_RECIPE_LINE_CHARACTERS:,} characters. "
                "Shorten it."
            )
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep(str(path)) from None
    except tomllib.TOMLDecodeError as fault:
        raise RoverError(f"{path} is not valid TOML ({fault}). Correct it.") from None


def read_settings(path: Path | None, **overrides: str | None) -> Settings:
    """Return the recipe at `path`, or the default one, with each override that is not None."""
    values = _recipe(path) if path else {}
    values |= {name: value for name, value in overrides.items() if value is not None}
    try:
        settings = Settings.model_validate(values)
    except ValidationError as fault:
        raise RoverError(f"{path or 'The options'}: {explain_invalid(fault)}.") from None
    return settings.model_copy(update={"model": model_name(settings.model)})
