"""Noticing that a video was cut off, in the formats whose decoders take that for its end."""

import os
import re
import struct
from collections.abc import Callable
from typing import BinaryIO
from uuid import UUID

from rover_agent.media import gif
from rover_agent.media.signatures import HEAD_BYTES, transport_packets

_TRANSPORT_PACKET_BYTES = 188
_PACK_START = b"\0\0\x01\xba"
# A packet's start code and its length, which is under 64 KB.
_PROGRAM_PACKET = re.compile(rb"\0\0\x01[\xbb-\xef](..)", re.DOTALL)
_PROGRAM_TAIL_BYTES = 2**17
_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
# The file's size and its flags, from the start of those properties.
_ASF_SIZE_AND_FLAGS = struct.Struct("<40xQ40xI")
_ASF_BROADCAST_FLAG = 1
_FLV_TAG_HEADER_BYTES = 11


def ends_abruptly(file: BinaryIO, kind: str) -> bool:
    """`kind` is the file's format, as `video_format` names it."""
    is_whole = _CHECKS.get(kind)
    return is_whole is not None and not is_whole(file)


def _size(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)


def _ends_with_transport_packet(file: BinaryIO) -> bool:
    packets = transport_packets(file.read(HEAD_BYTES))
    if packets is None:
        return False
    rest = (_size(file) - packets.start) % packets.step
    return rest == 0 or rest >= _TRANSPORT_PACKET_BYTES


def _ends_with_program_packet(file: BinaryIO) -> bool:
    file.seek(max(_size(file) - _PROGRAM_TAIL_BYTES, 0))
    tail = file.read()
    end = max(tail.rfind(_PACK_START), 0)
    while packet := _PROGRAM_PACKET.search(tail, end):
        end = packet.end() + int.from_bytes(packet[1])
    return end <= len(tail)


def _has_stated_asf_size(file: BinaryIO) -> bool:
    head = file.read(HEAD_BYTES)
    start = head.find(_ASF_FILE_PROPERTIES)
    if not 0 <= start <= len(head) - _ASF_SIZE_AND_FLAGS.size:
        return True
    stated, flags = _ASF_SIZE_AND_FLAGS.unpack_from(head, start)
    return bool(flags & _ASF_BROADCAST_FLAG or stated <= _size(file))


def _ends_with_flv_tag(file: BinaryIO) -> bool:
    """Each tag states its length in its header, and again after its end."""
    end = file.seek(-4, os.SEEK_END)
    length = int.from_bytes(file.read(4))
    file.seek(max(end - length, 0))
    return int.from_bytes(file.read(4)[1:]) + _FLV_TAG_HEADER_BYTES == length


_CHECKS: dict[str, Callable[[BinaryIO], bool]] = {
    "gif": gif.is_whole,
    "mpegts": _ends_with_transport_packet,
    "mpeg": _ends_with_program_packet,
    "asf": _has_stated_asf_size,
    "flv": _ends_with_flv_tag,
}
