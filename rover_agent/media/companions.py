"""Files that a camera saves beside a photo: its raw version, and a Live Photo's clip."""

from collections.abc import Iterable
from pathlib import Path

from rover_agent.errors import BadImage
from rover_agent.media.decode import RAW_SUFFIXES
from rover_agent.media.signatures import holds_image
from rover_agent.media.video import VideoFile

_CAMERA_SUFFIXES = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
_CLIP_SUFFIXES = frozenset({".mov", ".mp4", ".mp"})
# A Live Photo lasts about three seconds. A longer video of that name is a film with a cover.
_LONGEST_CLIP_SECONDS = 4.5


def companions(paths: Iterable[Path]) -> set[Path]:
    """Those of `paths` that show the same moment as a photo among them."""
    paths = list(paths)
    photos = {_shot(path): path for path in paths if path.suffix.lower() in _CAMERA_SUFFIXES}
    return {
        path
        for path in paths
        if (photo := photos.get(_shot(path))) and _can_accompany(path) and holds_image(photo)
    }


def has_companion_ending(name: str) -> bool:
    return Path(name).suffix.lower() in RAW_SUFFIXES | _CLIP_SUFFIXES


def _shot(path: Path) -> tuple[Path, str]:
    # Google names the two parts of a motion photo X.MP.jpg and X.MP.
    return path.parent, path.stem.casefold().removesuffix(".mp")


def _can_accompany(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in RAW_SUFFIXES or (suffix in _CLIP_SUFFIXES and _is_brief(path))


def _is_brief(path: Path) -> bool:
    try:
        duration = VideoFile(str(path), path).facts().duration
    except BadImage:  # reading it as a video will explain the fault
        return False
    return duration is not None and duration <= _LONGEST_CLIP_SECONDS
