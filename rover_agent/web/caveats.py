"""The memory logs what a plain list may lack. The page has to show that beside the list."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Handler):
    """It hears only its own thread, since other requests log too."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._thread = threading.get_ident()
        self.sentences: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        sentence = record.getMessage()
        if record.thread == self._thread and sentence not in self.sentences:
            self.sentences.append(sentence)


@contextmanager
def logged_caveats() -> Iterator[list[str]]:
    """Yield a list that collects the memory's warnings."""
    logger = logging.getLogger("rover_agent")
    collector = _Collector()
    logger.addHandler(collector)
    try:
        yield collector.sentences
    finally:
        logger.removeHandler(collector)
