"""Reading the text and the barcodes of remembered pictures, and keeping them."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Progress
from rover_agent.media.access import Access
from rover_agent.media.decode import decode
from rover_agent.media.video import Footage
from rover_agent.memory.pictures import best_pixels
from rover_agent.perception.barcodes import scan
from rover_agent.perception.lines import Line
from rover_agent.perception.protocols import Reader
from rover_agent.search.backend import Backend
from rover_agent.search.text import holds
from rover_agent.store.records import Filters, SourceRecord
from rover_agent.store.text_records import UnreadFrame
from rover_agent.video.footage import unchanged_footage

# Scanning fewer pictures than this for barcodes is over before a progress bar would help.
_MANY_TO_SCAN = 100

_log = logging.getLogger("rover_agent")


def not_read(count: int) -> str:
    """Return the sentence that goes with any answer about text, while pictures are unread."""
    if count == 1:
        return "1 picture has not been read, so its text is unknown."
    return f"{count:,} pictures have not been read, so their text is unknown."


def warn_of_unread(count: int, remedy: str) -> None:
    """For an answer that is a plain list, and so has no other way to say what it may lack."""
    if count:
        logging.getLogger("rover_agent.unread").warning("%s %s", not_read(count), remedy)


def _is_pattern(line: Line, code: Line) -> bool:
    return len(line.text) <= 2 and holds(code.box, line.box)


@dataclass(frozen=True)
class Reading:
    """Only the namespace's own pictures are read, since the result is stored."""

    backend: Backend
    namespace: str
    access: Access

    def follow(
        self, sources: Collection[str], progress: Progress | None = None, *, with_text: bool = True
    ) -> None:
        """Read these sources' pictures that have not been. A glanced one waits for its look."""
        if not sources or not self.backend.store.lines.can_be_kept:
            return
        looked_at = Filters(sources=tuple(sources), glanced=False)
        unread = self.backend.store.lines.unread(self.namespace, looked_at)
        reader = self.backend.reader.opened() if unread and with_text else None
        pending = [frame for frame in unread if reader or not frame.is_scanned]
        is_slow = reader is not None or len(pending) >= _MANY_TO_SCAN
        for done, name in enumerate(self._read(pending, reader), start=1):
            if progress is not None and is_slow:
                progress(done, len(pending), name)

    def _read(self, frames: Sequence[UnreadFrame], reader: Reader | None) -> Iterator[str]:
        """Yield each picture's source once it is done."""
        store = self.backend.store
        for name, own in groupby(frames, lambda frame: frame.source):
            record = store.sources.get(self.namespace, name)
            if record is None:  # it has just been forgotten
                continue
            footage = self._footage(name)
            for frame in own:
                try:
                    found = self._lines(frame, record, footage, reader)
                except RoverError as fault:
                    _log.warning("%s was not read: %s", name, fault)
                else:
                    store.lines.put(frame.id, found, with_text=reader is not None)
                yield name

    def _footage(self, name: str) -> Footage | None:
        """None for a photo, and for a video whose file cannot be had."""
        store = self.backend.store
        if store.recordings.get(self.namespace, name) is not None:
            with suppress(BadImage):
                return unchanged_footage(store, self.namespace, name, self.access)
        return None

    def _lines(
        self,
        frame: UnreadFrame,
        record: SourceRecord,
        footage: Footage | None,
        reader: Reader | None,
    ) -> list[Line]:
        if frame.position is None:
            if reader is not None:
                copied = self.backend.store.lines.of_copy(self.namespace, record.digest)
                if copied is not None:
                    return copied
            image, size = best_pixels(self.backend.store, frame.id, record, self.access)
        else:
            image, size = self._video_frame(frame, footage)
        codes = scan(image)
        words = reader.read(image) if reader else ()
        # A code's pattern may pass for a character or two.
        found = [
            *codes,
            *(one for one in words if not any(_is_pattern(one, code) for code in codes)),
        ]
        return [line.scaled(image.size, size) for line in found]

    def _video_frame(
        self, frame: UnreadFrame, footage: Footage | None
    ) -> tuple[Image.Image, tuple[int, int]]:
        """From the file if the stored copy is smaller, and the frame's full size."""
        if (pixels := self.backend.store.objects.pixels(frame.id)) is None:
            raise RoverError("It has just been forgotten.")
        preview = decode(pixels.preview, frame.source)
        if footage is not None and preview.size != pixels.size:
            with suppress(BadImage):
                return footage.picture_at(frame.position or 0, frame.time or 0), pixels.size
        return preview, pixels.size
