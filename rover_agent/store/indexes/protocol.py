"""What a search asks of one namespace's index."""

from typing import Protocol

from rover_agent.geometry import Floats, Ints


class Index(Protocol):
    def size(self) -> int: ...

    def search(self, query: Floats, count: int, allowed: Ints | None) -> list[int]:
        """The ids whose rows have the largest inner products with `query`, best first."""

    def save_if_due(self) -> None: ...

    def save(self) -> None: ...
