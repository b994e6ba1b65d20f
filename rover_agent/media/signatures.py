"""Telling videos from images by their content.

FFmpeg is told each file's format and never left to probe it, since a playlist would make it open
other files. No format that is named here refers to another file.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from rover_agent.errors import BadImage
from rover_agent.media import gif
from rover_agent.media.decode import looks_like_image
from rover_agent.memory_files import open_user_file

# A file with one of these endings is meant as a video, even if it is too damaged to show it.
VIDEO_SUFFIXES = frozenset(
    {
        *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".ogv"),
        *(".m2ts", ".m2t", ".mpg", ".mpeg", ".vob", ".m2v", ".m1v", ".mxf", ".dv"),
        *(".wmv", ".flv", ".f4v", ".rmvb", ".y4m", ".ivf"),
        *(".h264", ".264", ".hevc", ".h265", ".265", ".mjpeg", ".mjpg"),
    }
)
# Videos share these with TypeScript, Go and sound files, so the ending alone says nothing.
SHARED_VIDEO_SUFFIXES = frozenset({".ts", ".mts", ".mod", ".tod", ".asf", ".ogg", ".rm"})

HEAD_BYTES = 4096
# HEIC, AVIF, camera raw and sound files use MP4's container too.
_OTHER_BRANDS = (b"hei", b"hev", b"avi", b"mif", b"msf", b"crx", b"M4A", b"M4B", b"M4P")
_SOUND_SUFFIXES = (".wma", ".ra")
# FFmpeg's name for each format, and how its files begin.
_SIGNATURES = {
    "matroska": rb"\x1a\x45\xdf\xa3",
    "avi": rb"RIFF....AVI ",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "flv": rb"FLV\x01",
    "ogg": rb"OggS.*(\x80theora|OVP80)",
    "mxf": rb"\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02",
    "rm": rb"\.RMF\0",
    "dv": rb"\x1f\x07\0[\x3f\xbf]",
    "ivf": rb"DKIF\0",
    "yuv4mpegpipe": rb"YUV4MPEG2 ",
    # Some surveillance recorders put a header of their own first.
    "mpeg": rb"(IMKH.{36})?\0\0\x01\xba",
    "mpegvideo": rb"\0\0\x01\xb3",
    "m4v": rb"\0\0\x01\xb0",
    # A start code, and soon a parameter set.
    "hevc": rb"(?=\0{2,3}\x01[^\0]).*\0\0\x01\x40\x01..\xff\xff",
    "h264": rb"(?=\0{2,3}\x01[^\0]).*\0\0\x01[\x27\x47\x67][\x2c\x42\x4d\x58\x64\x6e\x7a\xf4]",
}
# A piece of a stream may begin anywhere, so these have only their ending to go by.
_HEADLESS_FORMATS = {
    ".h264": "h264",
    ".264": "h264",
    ".hevc": "hevc",
    ".h265": "hevc",
    ".265": "hevc",
    ".mpg": "mpeg",
    ".mpeg": "mpeg",
    ".vob": "mpeg",
}
# Plain, with a camcorder's time code before each packet, and with a broadcast's checksum after it.
_TRANSPORT_STRIDES = (188, 192, 204)
_TRANSPORT_TIME_CODE_BYTES = 4
_FEWEST_TRANSPORT_PACKETS = 4


def holds_image(path: Path) -> bool:
    if os.path.isfile(path):
        with suppress(OSError, BadImage), open_user_file(path) as file:
            return looks_like_image(file.read(32))
    return False


def video_format(path: Path) -> str | None:
    """FFmpeg's name for the file's container, if it is a supported video."""
    if os.path.isfile(path):
        with suppress(OSError, BadImage), open_user_file(path) as file:
            return _format_of(file, path.suffix.lower())
    return None


def _format_of(file: BinaryIO, suffix: str) -> str | None:
    head = file.read(HEAD_BYTES)
    if head[4:8] == b"ftyp":
        return None if head[8:].startswith(_OTHER_BRANDS) else "mov"
    if head[4:8] in (b"moov", b"mdat", b"wide", b"free", b"skip") and suffix in VIDEO_SUFFIXES:
        return "mov"
    if head.startswith(b"GIF8"):
        return "gif" if gif.is_animated(file) else None
    if head.startswith(b"\xff\xd8\xff") and suffix in (".mjpeg", ".mjpg"):
        return "mjpeg"
    if suffix in _SOUND_SUFFIXES:
        return None
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    if not head or looks_like_image(head):
        return None
    if packets := transport_packets(head):
        starts_whole = packets.start in (0, _TRANSPORT_TIME_CODE_BYTES)
        if starts_whole or suffix in VIDEO_SUFFIXES | SHARED_VIDEO_SUFFIXES:
            return "mpegts"
    return _HEADLESS_FORMATS.get(suffix)


def transport_packets(head: bytes) -> range | None:
    """Where the packets of an MPEG transport stream begin, if these bytes are one."""
    for stride in _TRANSPORT_STRIDES:
        for sync in re.finditer(rb"\x47", head[:stride]):
            starts = range(sync.start(), len(head) - 3, stride)
            # Each has the sync byte, and says that it carries something.
            if len(starts) >= _FEWEST_TRANSPORT_PACKETS and all(
                head[start] == 0x47 and head[start + 3] & 0x30 for start in starts
            ):
                return starts
    return None
