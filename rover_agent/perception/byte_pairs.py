"""A large byte-pair tokenizer, of which only the part that a text can use is ever built.

`tokenizers` takes over a second and 400 MB to build SigLIP 2's 256,000 tokens and 580,000 merges.
But a merge can apply only if its result occurs in the text, so the others make no difference.
"""

import gc
import hashlib
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from rover_agent.files import replace_atomically
from rover_agent.perception.hub import cache_folder

_BYTE_TOKENS = tuple(f"<0x{byte:02X}>" for byte in range(256))


class BytePairs:
    """The contents of a `tokenizer.json`, as arrays that need no parsing."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        # All of the file but the vocabulary and the merges.
        self._description = json.loads(arrays["description"].tobytes())
        # The tokens in sorted order, each padded to one length, and their ids.
        self._keys = arrays["keys"].view(f"S{arrays['keys'].shape[1]}")[:, 0]
        self._ids = arrays["ids"]
        # (merges, 3): the ids of the left part, the right part and the result.
        self._merges = arrays["merges"]
        letters = json.loads(arrays["letters"].tobytes())
        self._speller = self._built(self._vocabulary(letters), merges=[])
        self._speller.no_padding()
        self._speller.no_truncation()

    def tokenizer_for(self, texts: Sequence[str]) -> Tokenizer:
        """Return a tokenizer that gives these texts the same ids as the whole one would."""
        pieces: set[str] = set()
        for text in texts:
            # The text as the merges meet it: normalised, and with unknown letters as bytes.
            spelled = "".join(self._speller.encode(text).tokens)
            for start in range(len(spelled)):
                longest = spelled[start : start + self._keys.itemsize]
                pieces.update(accumulate(longest))
        vocabulary = self._vocabulary(pieces)
        tokens = {number: token for token, number in vocabulary.items()}
        is_known = np.zeros(self._ids.max() + 1, bool)
        is_known[list(tokens)] = True
        reachable = self._merges[is_known[self._merges[:, 2]]]
        usable = reachable[is_known[reachable].all(axis=1)]
        merges = [(tokens[left], tokens[right]) for left, right, _ in usable.tolist()]
        return self._built(vocabulary, merges)

    def _vocabulary(self, pieces: Iterable[str]) -> dict[str, int]:
        """The ids of those pieces that are tokens, and of the tokens that any text may need."""
        added = [token["content"] for token in self._description["added_tokens"]]
        unknown = self._description["model"].get("unk_token") or ""
        wanted = [*pieces, *added, unknown, *_BYTE_TOKENS]
        keys = np.array([_key(piece) for piece in wanted])
        places = self._keys.searchsorted(keys.astype(self._keys.dtype)).clip(max=len(self._ids) - 1)
        found = np.flatnonzero(self._keys[places] == keys)
        return {wanted[row]: int(self._ids[places[row]]) for row in found}

    def _built(self, vocabulary: dict[str, int], merges: list[tuple[str, str]]) -> Tokenizer:
        model = self._description["model"] | {"vocab": vocabulary, "merges": merges}
        return Tokenizer.from_str(json.dumps(self._description | {"model": model}))


def read_byte_pairs(file: Path) -> BytePairs | None:
    """Return the tokenizer in a `tokenizer.json`, or None if it is of another kind.

    The file is parsed once, and its arrays are kept in the cache.
    """
    with file.open("rb") as opened:
        digest = hashlib.file_digest(opened, "sha256").hexdigest()
    cached = cache_folder() / "tokenizers" / f"{digest[:16]}.safetensors"
    with suppress(OSError, SafetensorError, ValueError, KeyError):
        return BytePairs(load_file(cached))
    description = _parsed(file.read_bytes())
    model = description["model"]
    has_affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if model.get("type") != "BPE" or has_affixes:
        return None
    arrays = _as_arrays(description)
    with suppress(OSError):  # a read-only cache only costs time
        replace_atomically(cached, save(arrays))
    return BytePairs(arrays)


def _as_arrays(description: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """It takes the vocabulary and the merges out of `description`."""
    ids = description["model"].pop("vocab")
    ids.update({token["content"]: token["id"] for token in description["added_tokens"]})
    merges = _numbered(description["model"].pop("merges"), ids)
    keys = np.array([_key(token) for token in ids])
    order = keys.argsort()
    return {
        "description": _as_bytes(description),
        "letters": _as_bytes([token for token in ids if len(token) == 1]),
        "keys": keys[order, None].view(np.uint8),
        "ids": np.array(list(ids.values()), np.int32)[order],
        "merges": merges,
    }


def _key(token: str) -> bytes:
    """With an end mark, since NumPy would drop a token's own trailing zero bytes."""
    return token.encode() + b"."


def _as_bytes(value: object) -> NDArray[np.uint8]:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _parsed(content: bytes) -> dict[str, Any]:
    """Each merge is a list, and collecting garbage among them would take most of the time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return dict(json.loads(content))
    finally:
        if was_collecting:
            gc.enable()


def _numbered(merges: Sequence[str | Sequence[str]], ids: dict[str, int]) -> NDArray[np.int32]:
    # Older files write a merge as one string, with a space between its parts.
    pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in merges)
    numbers = (ids[token] for left, right in pairs for token in (left, right, left + right))
    return np.fromiter(numbers, np.int32).reshape(-1, 3)
