"""Everyday names, and their text vectors."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np

from rover_agent.files import replace_atomically
from rover_agent.geometry import Floats
from rover_agent.perception.hub import cache_folder
from rover_agent.perception.protocols import Encoder

# Vectors for the default encoder ship with the package: they take a laptop a minute to compute.
SHIPPED_VECTORS = Path(__file__).with_name("name_vectors")
BODY_PARTS = frozenset({"face", "hand", "foot", "hair"})
PEOPLE = frozenset({"person", "child", "crowd"})
_BACKDROP_HEADING = "# Ground and backdrop"


def _lines() -> list[str]:
    text = Path(__file__).with_name("vocabulary.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line]


@cache
def everyday_names() -> tuple[str, ...]:
    """Return the names of common things, which label objects and compete with a query."""
    return tuple(line for line in _lines() if not line.startswith("#"))


@cache
def backdrop_names() -> frozenset[str]:
    """Return the everyday names of what things stand on or against, such as "floor" and "sky"."""
    lines = _lines()
    following = lines[lines.index(_BACKDROP_HEADING) + 1 :]
    return frozenset(takewhile(lambda line: not line.startswith("#"), following))


def vectors_file_name(encoder: Encoder, names: Sequence[str]) -> str:
    """Return the name of the file that holds this encoder's vectors for these names."""
    key = "\n".join([encoder.fingerprint, *names])
    digest = hashlib.sha256(key.encode()).hexdigest()
    return f"{digest[:16]}.npy"


def phrase_vectors(encoder: Encoder, phrases: Sequence[str]) -> Floats:
    """Return `encoder.embed_text(phrases)`. They may hold a user's words, so none is written."""
    with suppress(OSError):
        return np.asarray(np.load(SHIPPED_VECTORS / vectors_file_name(encoder, phrases)))
    return np.asarray(encoder.embed_text(phrases))


def name_vectors(encoder: Encoder, names: Sequence[str]) -> Floats:
    """Return `encoder.embed_text(names)`, which is kept on disk in float16."""
    file_name = vectors_file_name(encoder, names)
    cached = cache_folder() / "name_vectors" / file_name
    for path in (SHIPPED_VECTORS / file_name, cached):
        with suppress(OSError, ValueError, EOFError):
            return np.asarray(np.load(path), np.float32)
    vectors = encoder.embed_text(names).astype(np.float16)
    buffer = io.BytesIO()
    np.save(buffer, vectors)
    with suppress(OSError):  # a read-only cache only costs time
        replace_atomically(cached, buffer.getvalue())
    return vectors.astype(np.float32)
