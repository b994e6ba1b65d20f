"""Images, folders and videos as a series of shots."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from PIL import Image

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.media.discovery import Skipped, as_items, discover
from rover_agent.media.exposures import Exposed, Exposure, exposed_file, exposed_pixels, picture_of
from rover_agent.media.levels import Stretch
from rover_agent.media.sampling import sampled
from rover_agent.media.sources import Source, describe, one_source, path_text
from rover_agent.media.video import VideoFile
from rover_agent.memory import Session

# Only the end of a video counts it as done, whatever its header says.
_ALMOST_DONE = 0.999


@dataclass(frozen=True)
class Taken:
    source: Source
    image: Image.Image
    size: tuple[int, int]
    frame: int | None = None
    time: float | None = None
    # The samples behind `image`, if they have more than 8 bits.
    exposure: Exposure | None = None

    @classmethod
    def of(cls, source: Source, exposed: Exposed) -> "Taken":
        image = picture_of(exposed)
        exposure = exposed if isinstance(exposed, Exposure) else None
        return cls(source, image, image.size, exposure=exposure)

    def in_range(self, shared: Stretch | None) -> "Taken":
        """With the levels that the shots it is compared with have."""
        if self.exposure is None or shared in (None, self.exposure.own_range):
            return self
        image = self.exposure.picture(shared)
        source = Source.of_image(image) if isinstance(self.source, _Pixels) else self.source
        return replace(self, source=source, image=image)

    def range_to_share(self) -> Stretch | None:
        return self.exposure.range_to_share() if self.exposure else None


@dataclass(frozen=True)
class _Pixels(Source):
    """An array or a PIL image. Its `data` has only 8 bits."""

    exposure: Exposure | None = None


def _is_pixels(item: object) -> bool:
    return isinstance(item, Image.Image) or hasattr(item, "__array__")


def _pixels(item: object) -> Source:
    exposed = exposed_pixels(item)
    source = Source.of_image(picture_of(exposed))
    if isinstance(exposed, Exposure):
        return _Pixels(source.name, data=source.data, exposure=exposed)
    return source


def _read(source: Source) -> Taken:
    if isinstance(source, _Pixels) and source.exposure:
        return Taken.of(source, source.exposure)
    read = replace(source, data=source.read())
    return Taken.of(read, exposed_file(read.read(), source.name))


def one_shot(item: object, session: Session) -> Taken:
    """One image. If it cannot be found, it comes from the memory."""
    try:
        source = _pixels(item) if _is_pixels(item) else one_source(item, session.access)
    except RoverError:
        is_name = isinstance(item, str) or path_text(item) is not None
        known = session.remembered(item) if is_name else None
        if known is None:
            raise
        return remembered_shot(known.record.name, session)
    return _read(source)


def remembered_shot(name: str, session: Session) -> Taken:
    """From the bytes that were remembered if they can be had, else from the reduced copy."""
    if original := session.original(name):
        with suppress(BadImage):  # it may need an extra that is not installed here
            return Taken.of(Source(name, is_remembered=True), exposed_file(original, name))
    return Taken(*session.opened(name, as_remembered=True))


def listed(sources: object, session: Session) -> list[Source | Failure]:
    found: list[Source | Failure] = []
    for item in as_items(sources):
        if _is_pixels(item):
            try:
                found.append(_pixels(item))
            except BadImage as fault:
                found.append(Failure(source=describe(item), reason=str(fault)))
            continue
        entries = [e for e in discover(item, session.access) if not isinstance(e, Skipped)]
        known = (path_text(item) or "").strip() and session.remembered(item)
        if known and isinstance(entries[0], Failure):
            entries = [Source(known.record.name, is_remembered=True)]
        found += entries
    return found


def shots_of(
    sources: Sequence[Source | Failure],
    session: Session,
    fps: float,
    progress: Progress | None = None,
) -> Iterator[Taken | Failure]:
    """`progress` is called once each shot has been dealt with, and may raise to stop the rest."""
    for done, source in enumerate(sources):
        name = source.source if isinstance(source, Failure) else source.name
        for shot, share in _shots_with_shares(source, session, fps):
            yield shot
            if progress is not None and share is not None:
                progress(done + share, len(sources), name)
        if progress is not None:
            progress(done + 1, len(sources), name)


def _shots_with_shares(
    source: Source | Failure, session: Session, fps: float
) -> Iterator[tuple[Taken | Failure, float | None]]:
    """A frame comes with the share of its video that lies before it."""
    if isinstance(source, Failure):
        yield source, None
        return
    try:
        if source.is_remembered:
            yield remembered_shot(source.name, session), None
        elif source.path is not None and source.is_footage():
            video = VideoFile(source.name, source.path)
            duration = video.facts().duration
            for frame in sampled(video.frames(), fps):
                image = frame.load()
                share = min(round(frame.time / duration, 3), _ALMOST_DONE) if duration else 0.0
                yield Taken(source, image, image.size, frame.position, frame.time), share
        else:
            yield _read(source), None
    except BadImage as fault:
        yield Failure(source=source.name, reason=str(fault)), None
