"""Images, folders and videos as a series of shots."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.geometry import Floats
from rover_agent.media.discovery import Skipped, as_items, discover
from rover_agent.media.exposures import Exposed, Exposure, exposed_file, exposed_pixels, picture_of
from rover_agent.media.levels import Stretch
from rover_agent.media.sampling import sampled
from rover_agent.media.sources import Source, describe, is_pixels, one_source, path_text
from rover_agent.media.video import VideoFile
from rover_agent.memory import Session
from rover_agent.perception.feeding import in_batches

# Only the end of a video counts it as done, whatever its header says.
_ALMOST_DONE = 0.999


@dataclass(frozen=True)
class Shot:
    """One picture of a part: a photo, or a frame of a video."""

    source: Source
    image: Image.Image
    # The full size. `image` is smaller if it is the memory's reduced copy.
    size: tuple[int, int]
    frame: int | None = None
    time: float | None = None
    # The samples behind `image`, if they have more than 8 bits.
    exposure: Exposure | None = None
    # The range that `image` shows, if that is not the exposure's own.
    levels: Stretch | None = None
    # The surface model's patches of `image`, if they were made as part of a batch.
    patches: Floats | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, source: Source, exposed: Exposed) -> "Shot":
        image = picture_of(exposed)
        exposure = exposed if isinstance(exposed, Exposure) else None
        return cls(source, image, image.size, exposure=exposure)

    def in_range(self, shared: Stretch | None) -> "Shot":
        """This shot with the levels of those that it is compared with. Bytes stay as they are."""
        if self.exposure is None or shared in (None, self.levels or self.exposure.own_range):
            return self
        image = self.exposure.picture(shared)
        source = Source.of_image(image) if isinstance(self.source, _DeepPixels) else self.source
        return replace(self, source=source, image=image, levels=shared, patches=None)

    def range_to_share(self) -> Stretch | None:
        """A range for other shots of the same part, or None if this one has only 8 bits."""
        return self.exposure.range_to_share() if self.exposure else None


@dataclass(frozen=True, kw_only=True)
class _DeepPixels(Source):
    """An array or a PIL image of more than 8 bits, of which `data` keeps only 8."""

    exposure: Exposure


def _source_of_pixels(pixels: object) -> Source:
    exposed = exposed_pixels(pixels)
    source = Source.of_image(picture_of(exposed))
    if isinstance(exposed, Exposure):
        return _DeepPixels(source.name, data=source.data, exposure=exposed)
    return source


def _read(source: Source) -> Shot:
    if isinstance(source, _DeepPixels):
        return Shot.of(source, source.exposure)
    data = source.read()
    return Shot.of(replace(source, data=data), exposed_file(data, source.name))


def one_shot(item: object, session: Session) -> Shot:
    """The shot for one image. If the image cannot be found, it comes from the memory."""
    if is_pixels(item):
        return _read(_source_of_pixels(item))
    try:
        source = one_source(item, session.access)
    except RoverError:
        is_name = isinstance(item, str) or path_text(item) is not None
        known = session.remembered(item) if is_name else None
        if known is None:
            raise
        return remembered_shot(known.record.name, session)
    return _read(source)


def remembered_shot(name: str, session: Session) -> Shot:
    """The shot for a remembered image: its original if that can be had, else its reduced copy."""
    if original := session.original(name):
        with suppress(BadImage):  # it may need an extra that is not installed here
            return Shot.of(Source(name, is_remembered=True), exposed_file(original, name))
    source, image, size = session.opened(name, as_remembered=True)
    return Shot(source, image, size)


def list_sources(items: object, session: Session) -> list[Source | Failure]:
    """The photos and videos that one item or several stand for, and a failure for each bad one."""
    found: list[Source | Failure] = []
    for item in as_items(items):
        found += _sources_of(item, session)
    return found


def _sources_of(item: object, session: Session) -> list[Source | Failure]:
    if is_pixels(item):
        try:
            return [_source_of_pixels(item)]
        except BadImage as fault:
            return [Failure(source=describe(item), reason=str(fault))]
    found = [entry for entry in discover(item, session.access) if not isinstance(entry, Skipped)]
    is_name = bool((path_text(item) or "").strip())
    known = session.remembered(item) if is_name else None
    if known is not None and isinstance(found[0], Failure):
        return [Source(known.record.name, is_remembered=True)]
    return found


class Batching(NamedTuple):
    """How shots are gathered for a model that takes several at once."""

    size: int
    # Takes the shots of a batch, and returns them with what the model made of them.
    prepare: Callable[[Sequence[Shot]], Sequence[Shot]]


class _Step(NamedTuple):
    """What to deal with next, and the progress to report after that."""

    # A source is a photo that is yet to be read. None is the end of a video.
    item: Source | Shot | Failure | None
    name: str
    done: float | None


def read_shots(
    sources: Sequence[Source | Failure],
    session: Session,
    fps: float = 1,
    progress: Progress | None = None,
    batching: Batching | None = None,
) -> Iterator[Shot | Failure]:
    """Each photo, and `fps` frames of each second of video, or the failure to read them.

    `progress` is called once each shot has been dealt with, and may raise to stop the rest.
    """
    size, prepare = batching or Batching(1, list)
    for steps in in_batches(_steps(sources, fps), partial(_with_photo_read, session), size):
        shots = iter(prepare([step.item for step in steps if isinstance(step.item, Shot)]))
        for item, name, done in steps:
            if isinstance(item, Shot):
                yield next(shots)
            elif isinstance(item, Failure):
                yield item
            if progress is not None and done is not None:
                progress(done, len(sources), name)


def _steps(sources: Sequence[Source | Failure], fps: float) -> Iterator[_Step]:
    for done, source in enumerate(sources):
        if isinstance(source, Failure):
            yield _Step(source, source.source, done + 1)
        elif source.is_remembered or source.path is None or not source.is_footage():
            yield _Step(source, source.name, done + 1)
        else:
            yield from _frame_steps(source, fps, done)
            yield _Step(None, source.name, done + 1)


def _frame_steps(source: Source, fps: float, done: int) -> Iterator[_Step]:
    """A frame adds to `done` the share of its video that lies before it."""
    assert source.path is not None
    try:
        video = VideoFile(source.name, source.path)
        duration = video.facts().duration
        for frame in sampled(video.frames(), fps):
            image = frame.load()
            share = min(round(frame.time / duration, 3), _ALMOST_DONE) if duration else 0.0
            shot = Shot(source, image, image.size, frame.position, frame.time)
            yield _Step(shot, source.name, done + share)
    except BadImage as fault:
        yield _Step(Failure(source=source.name, reason=str(fault)), source.name, None)


def _with_photo_read(session: Session, step: _Step) -> _Step:
    source = step.item
    if not isinstance(source, Source):
        return step
    try:
        shot = remembered_shot(source.name, session) if source.is_remembered else _read(source)
    except BadImage as fault:
        return step._replace(item=Failure(source=source.name, reason=str(fault)))
    return step._replace(item=shot)
