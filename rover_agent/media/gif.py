"""The blocks of a GIF file. Decoders do not say when one ends early."""

import os
from collections.abc import Iterator
from enum import Enum, auto
from typing import BinaryIO

_HEADER_BYTES = 13
_HEADER_FLAGS = 10
_DESCRIPTOR_BYTES = 9
_APPLICATION_LABEL = b"\xff"
_LOOP_NAME = b"\x0bNETSCAPE2.0"


class _Block(Enum):
    PICTURE = auto()
    LOOP = auto()
    OTHER = auto()
    END = auto()


def is_animated(file: BinaryIO) -> bool:
    """Whether it has several pictures, or was cut off where more were to come."""
    pictures = 0
    promises_more = False
    for block in _blocks(file):
        if block is _Block.END:
            return False
        promises_more = promises_more or block is _Block.LOOP or pictures > 0
        if block is _Block.PICTURE:
            pictures += 1
        if pictures > 1:
            return True
    return promises_more


def is_whole(file: BinaryIO) -> bool:
    return _Block.END in _blocks(file)


def _blocks(file: BinaryIO) -> Iterator[_Block]:
    """Each block that begins in the file, up to its end or to bytes that are no block."""
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    if len(header) < _HEADER_BYTES:
        return
    _skip_palette(file, header[_HEADER_FLAGS])
    while introducer := file.read(1):
        match introducer:
            case b",":
                yield _Block.PICTURE
                descriptor = file.read(_DESCRIPTOR_BYTES)
                if len(descriptor) < _DESCRIPTOR_BYTES:
                    return
                _skip_palette(file, descriptor[-1])
                file.read(1)  # the width of the first code
                _skip_data(file)
            case b"!":
                label = file.read(1)
                start = file.tell()
                loops = label == _APPLICATION_LABEL and file.read(len(_LOOP_NAME)) == _LOOP_NAME
                yield _Block.LOOP if loops else _Block.OTHER
                file.seek(start)
                _skip_data(file)
            case b";":
                yield _Block.END
                return
            case b"\0":  # some encoders pad between blocks
                continue
            case _:
                return


def _skip_palette(file: BinaryIO, flags: int) -> None:
    if flags & 0x80:
        colours = 2 << (flags & 0x07)
        file.seek(3 * colours, os.SEEK_CUR)


def _skip_data(file: BinaryIO) -> None:
    while length := int.from_bytes(file.read(1)):
        file.seek(length, os.SEEK_CUR)
