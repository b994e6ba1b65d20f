"""Telling videos from images by their content."""

import os
from contextlib import suppress
from pathlib import Path

from PIL import Image

from rover_agent.media.decode import looks_like_image
from rover_agent.memory_files import is_memory_file, open_user_file

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"})
# HEIC, AVIF, camera raw and sound files use MP4's container too.
_OTHER_BRANDS = (b"hei", b"hev", b"avi", b"mif", b"msf", b"crx", b"M4A", b"M4B", b"M4P")


def holds_image(path: Path) -> bool:
    if os.path.isfile(path) and not is_memory_file(path):
        with suppress(OSError), open_user_file(path) as file:
            return looks_like_image(file.read(32))
    return False


def video_format(path: Path) -> str | None:
    """FFmpeg's name for the file's container, if it is a supported video."""
    if not os.path.isfile(path) or is_memory_file(path):
        return None
    with suppress(OSError, ValueError, EOFError, IndexError, Image.DecompressionBombError):
        with open_user_file(path) as file:
            head = file.read(12)
        if head[4:8] == b"ftyp":
            return None if head[8:].startswith(_OTHER_BRANDS) else "mov"
        if head[4:8] in (b"moov", b"mdat", b"wide") and path.suffix.lower() in VIDEO_SUFFIXES:
            return "mov"
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            return "matroska"
        if head.startswith(b"RIFF") and head.endswith(b"AVI "):
            return "avi"
        if head.startswith(b"GIF8"):
            with Image.open(path, formats=["GIF"]) as image:
                return "gif" if getattr(image, "is_animated", False) else None
    return None
