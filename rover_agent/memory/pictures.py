"""Remembered pixels: previews, crops, contact sheets, and originals where they can be had."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Evidence, scaled_box
from rover_agent.geometry import Mask
from rover_agent.media.access import Access
from rover_agent.media.decode import PREVIEW_SIDE, decode, reduced
from rover_agent.media.drawing import Panel, contact_sheet
from rover_agent.media.filenames import path_of
from rover_agent.media.signatures import video_format
from rover_agent.perception.masks import outline
from rover_agent.search.finder import Finder
from rover_agent.store.records import Filters, SourceRecord, StoredObject
from rover_agent.store.store import Store
from rover_agent.store.video_records import Recording, Sample
from rover_agent.video.footage import unchanged_footage

_MAX_PANELS = 100


@dataclass(frozen=True)
class Picture:
    """A photo or a frame. `image` may be smaller than `size`, which boxes refer to."""

    image: Image.Image
    size: tuple[int, int]
    # The frame's own seconds into its recording. None for a photo.
    time: float | None = None


def best_pixels(
    store: Store, frame_id: int, record: SourceRecord, access: Access
) -> tuple[Image.Image, tuple[int, int]]:
    """The original if it can still be had, else the reduced copy; and the full size."""
    if (pixels := store.objects.pixels(frame_id)) is None:
        raise _just_forgotten(record)
    if original := pixels.original or _unchanged_file(record, access):
        with suppress(BadImage):  # it may need an extra that is not installed here
            return decode(original, record.name), pixels.size
    return decode(pixels.preview, record.name), pixels.size


def _just_forgotten(record: SourceRecord) -> RoverError:
    return RoverError(f"{record.name} has just been forgotten. Remember it again.")


def original_bytes(
    store: Store, frame_id: int, record: SourceRecord, access: Access
) -> bytes | None:
    """Those that the memory keeps, or else those of the file if it has not changed."""
    pixels = store.objects.pixels(frame_id)
    if pixels is not None and pixels.original:
        return pixels.original
    return _unchanged_file(record, access)


def _unchanged_file(record: SourceRecord, access: Access) -> bytes | None:
    path = path_of(record.name)
    if not video_format(path):
        with suppress(RoverError):
            data = access.read(path)
            if hashlib.sha256(data).hexdigest() == record.digest:
                return data
    return None


def _at_stored_view(hit: Evidence, found: StoredObject) -> Evidence:
    """Only its place and moment change. What the search said of it stays."""
    view = found.evidence(hit.score)
    place = {"box": view.box, "frame": view.frame, "time": view.time, "seen_at": view.seen_at}
    return hit.model_copy(update=place)


class Gallery:
    """Draws evidence from the stored reduced copies, so it works after the files have gone."""

    def __init__(self, finder: Finder, access: Access) -> None:
        self._finder = finder
        self._store = finder.backend.store
        self._access = access

    def preview(self, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
        if (pixels := self._store.objects.pixels(found.frame_id)) is None:
            raise RoverError(f"{found.source} has just been forgotten. Search again.")
        return decode(pixels.preview, found.source), pixels.size

    def best(self, found: StoredObject) -> tuple[Image.Image, tuple[int, int]]:
        """The original of an object's photo if it can still be had, else its preview."""
        if found.frame is None:
            for namespace in self._finder.namespaces:
                record = self._store.sources.get(namespace, found.source)
                in_frame = Filters(frame_ids=(found.frame_id,))
                if record and len(self._store.objects.ids(namespace, in_frame)):
                    return best_pixels(self._store, found.frame_id, record, self._access)
        return self.preview(found)

    def photo(self, namespace: str, record: SourceRecord, *, is_full: bool) -> Picture:
        frame_ids = self._store.objects.frame_ids(namespace, Filters(sources=(record.name,)))
        if not frame_ids:
            raise _just_forgotten(record)
        if is_full:
            return Picture(*best_pixels(self._store, frame_ids[0], record, self._access))
        if (pixels := self._store.objects.pixels(frame_ids[0])) is None:
            raise _just_forgotten(record)
        return Picture(decode(pixels.preview, record.name), pixels.size)

    def frame(self, name: str, recording: Recording, time: float, *, is_full: bool) -> Picture:
        """The sampled frame that is in view then. Without its file, the nearest stored one."""
        recordings = self._store.recordings
        sample = recordings.sample_at(recording.source_id, time)
        stored = recordings.preview_near(recording.source_id, time)
        # Summarising drops samples, so the last one may be long past.
        is_stale = sample is not None and time - sample.time > 1 / recording.fps
        if sample and stored and is_stale and abs(stored[0].time - time) < time - sample.time:
            sample = stored[0]
        is_stored = stored is not None and stored[0] == sample
        needs_file = is_full or not is_stored
        if sample and needs_file and (image := self._from_file(name, sample)):
            shown = image if is_full else reduced(image, PREVIEW_SIDE)
            return Picture(shown, recording.size, sample.time)
        if stored is None:
            raise RoverError(f"No frame of {name} is stored, and its file cannot be read.")
        nearest, preview = stored
        return Picture(decode(preview, name), recording.size, nearest.time)

    def crop(self, hit: Evidence) -> Image.Image:
        found = self.held(hit)
        preview, size = self.preview(found)
        x0, y0, x1, y1 = scaled_box(found.percept.box, size, preview.size)
        return preview.crop((x0, y0, x1 + 1, y1 + 1))

    def sheet(self, evidence: Sequence[Evidence]) -> Image.Image:
        panels: dict[tuple[str, int | None], Panel] = {}
        for hit in evidence:
            found = self.held(hit)
            from_file = None
            if hit.frame != found.frame and (hit.source, hit.frame) not in panels:
                from_file = self._frame_from_file(hit)
                if from_file is None:
                    hit = _at_stored_view(hit, found)
            key = (hit.source, hit.frame)
            if key not in panels:
                if len(panels) == _MAX_PANELS:
                    raise RoverError(f"A sheet holds up to {_MAX_PANELS} images. Show fewer.")
                preview, size = self.preview(found)
                picture = preview if from_file is None else from_file.resize(preview.size)
                panels[key] = Panel(picture, size, [])
            panels[key].evidence.append(hit)
        return contact_sheet(list(panels.values()))

    def outline(self, hit: Evidence) -> Mask:
        """Which pixels of its full-size picture a hit covers."""
        found = self.held(hit)
        image, size = self.best(found)
        if hit.frame != found.frame:
            if (from_file := self._frame_from_file(hit)) is None:
                raise RoverError(
                    f"Frame {hit.frame} of {hit.source} is not stored, and the video cannot be "
                    "read. Outline a hit of `find`, whose frame is stored."
                )
            image = from_file
        return outline(self._finder.backend.perceiver.segmenter, image, size, hit.box)

    def held(self, hit: Evidence) -> StoredObject:
        """The stored object behind a hit, which must still be there."""
        found = self._finder.cited([hit.id]).get(hit.id)
        if found is None or found.source != hit.source:
            raise RoverError(
                f"Evidence #{hit.id} in {hit.source} is not in this memory: the image "
                "was forgotten or has changed. Search again."
            )
        return found

    def _frame_from_file(self, hit: Evidence) -> Image.Image | None:
        """A sighting between the stored views can be shown only while its video is there."""
        return self._from_file(hit.source, Sample(hit.frame or 0, hit.time or 0))

    def _from_file(self, name: str, sample: Sample) -> Image.Image | None:
        for namespace in self._finder.namespaces:
            with suppress(BadImage):
                footage = unchanged_footage(self._store, namespace, name, self._access)
                return footage.picture_at(sample.position, sample.time)
        return None
