"""Which model reads a memory's text, if any does."""

import logging
import os
import threading
from functools import cache
from importlib.util import find_spec

from rover_agent.errors import RoverError
from rover_agent.perception.hub import DEFAULT_READER, model_name
from rover_agent.perception.protocols import Reader

_OFF = "off"
_NO_EXTRA = "Reading text needs the text extra: pip install 'rover-agent[text]'."
_OPENING = threading.Lock()

_log = logging.getLogger("rover_agent")


@cache
def _shared_reader(name: str) -> Reader:
    from rover_agent.perception.ocr import RapidReader
    from rover_agent.perception.ocr_files import ocr_files

    if not has_text_extra():
        raise RoverError(_NO_EXTRA)
    return RapidReader(name, ocr_files(name))


@cache
def _default_reader() -> Reader | None:
    """Nobody asked for it, so all else goes on without it. It is tried once in a process."""
    try:
        return _shared_reader(DEFAULT_READER)
    except RoverError as fault:
        _log.warning("Text is not read. %s", fault)
        return None


def has_text_extra() -> bool:
    return find_spec("rapidocr") is not None


class ReaderChoice:
    """What `reader=`, `read=` and ROVER_READER ask for. The model loads on first use."""

    def __init__(self, reader: str | os.PathLike[str] | Reader | None, read: bool = True) -> None:
        if not read and reader is not None:
            raise RoverError("`read=False` turns off the `reader`. Give only one of them.")
        chosen = reader or os.environ.get("ROVER_READER") or None
        self.is_off = not read or (isinstance(chosen, str) and chosen.lower() == _OFF)
        self._chosen = model_name(chosen) if isinstance(chosen, str | os.PathLike) else chosen

    @property
    def name(self) -> str:
        if self._chosen is None:
            return DEFAULT_READER
        return self._chosen if isinstance(self._chosen, str) else self._chosen.name

    def opened(self) -> Reader | None:
        """None if reading is off or the default cannot be had. Another's faults are raised."""
        if self.is_off:
            return None
        with _OPENING:
            if self._chosen is None:
                return _default_reader() if has_text_extra() else None
            return _shared_reader(self._chosen) if isinstance(self._chosen, str) else self._chosen

    def remedy(self) -> str:
        """Return a sentence that says how pictures that have not been read can be."""
        if self.is_off:
            return "Reading is turned off."
        if self._chosen is None and not has_text_extra():
            return f"{_NO_EXTRA} Then `sync` reads them."
        return "`sync` reads them."
