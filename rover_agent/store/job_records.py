"""The store's records of the collections and marks that jobs keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rover_agent.evidence import Box
from rover_agent.geometry import Floats


class CollectionKey(NamedTuple):
    namespace: str
    kind: str
    name: str


@dataclass(frozen=True)
class Exemplar:
    """A reference picture or phrase."""

    # What it is an example of.
    key: str
    # A picture's source, or the phrase itself.
    source: str
    # Empty for a phrase.
    digest: str = ""
    file_state: str | None = None
    box: Box | None = None
    id: int = 0


@dataclass(frozen=True)
class ProductRecord:
    key: str
    details: Mapping[str, Any]
    retired: bool = False


@dataclass(frozen=True, eq=False)
class MarkRecord:
    kind: str
    details: Mapping[str, Any]
    signature: Floats | None


@dataclass(frozen=True, eq=False)
class MarkSummary:
    """What marks are compared by. It is much cheaper to read than the marked object."""

    id: int
    source_id: int
    captured_at: float
    details: Mapping[str, Any]
    signature: Floats | None
