"""A task with its edits, before it is written."""

from dataclasses import dataclass, field
from typing import Any

from common.geo_held_out.painting import Array


@dataclass(frozen=True)
class PaintedTask:
    """The writer adds two edits: the unchanged input, and the first right one as a JPEG."""

    category: str
    instruction: str
    input: Array
    reference: Array
    # Each question with its check.
    rubric: dict[str, dict[str, Any]]
    right: dict[str, Array]
    wrong: dict[str, Array]
    fields: dict[str, Any] = field(default_factory=dict)
    # By the file names that the checks use.
    masks: dict[str, Array] = field(default_factory=dict)
    elevation: Array | None = None
