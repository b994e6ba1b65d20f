"""The one exception type that callers need to catch, and its internal kinds."""

from collections.abc import Iterator
from contextlib import contextmanager


class RoverError(Exception):
    """An expected failure. The message names the cause and the remedy."""


class BadImage(RoverError):
    """One source's fault, which a batch survives. A fault of the models or the store ends it."""


class Disconnected(RoverError):
    """The database server went away. The transaction under way may or may not have committed."""


class NoMemory(RoverError):
    """The place that was named holds no memory."""


class ReadOnly(RoverError):
    """The memory cannot be changed."""


class NotYetErased(RoverError):
    """Something is forgotten, but a reader of the memory keeps its bytes on the disk."""


@contextmanager
def missing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as fault:
        raise RoverError(
            f"This needs the package {fault.name}. In rover-agent's checkout, run: "
            f'pip install ".[{extra}]"'
        ) from fault
