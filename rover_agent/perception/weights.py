"""Reading a model's safetensors files without torch, and only as far as they are used."""

import hashlib
import json
import math
import mmap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats, Ints
from rover_agent.perception.hub import how_to_repair, model_folder, read_config

_WHOLE_FILE = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
# A file starts with the length of its JSON header, in this many bytes.
_LENGTH_BYTES = 8
# How many values of each tensor enter a fingerprint.
_SAMPLED_VALUES = 64
# NumPy has no bfloat16, and ml_dtypes takes a second to import. It is a float32's upper half.
_BFLOAT16 = "BF16"
_DTYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    _BFLOAT16: "<u2",
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "i1",
    "U64": "<u8",
    "U32": "<u4",
    "U16": "<u2",
    "U8": "u1",
    "BOOL": "?",
}


@dataclass(frozen=True)
class StoredTensor:
    """One tensor of a mapped file. The library's own readers would copy all of it."""

    content: mmap.mmap
    # Where its values start, in bytes.
    offset: int
    shape: tuple[int, ...]
    # As the file spells it, such as "F32".
    dtype: str

    def whole(self) -> Floats:
        """Return it in float32. If that is how it is stored, this is a view of the file."""
        return self._as_floats(self._view())

    def rows(self, indexes: Ints) -> Floats:
        """Return a float32 copy of these rows."""
        return self._as_floats(self._view()[indexes])

    def first_values(self, count: int) -> Floats:
        """Return up to `count` values of the first row, in float32."""
        return self._as_floats(self._view()[:1].reshape(-1)[:count])

    def _view(self) -> NDArray[Any]:
        count = math.prod(self.shape)
        values = np.frombuffer(self.content, _DTYPES[self.dtype], count, self.offset)
        return values.reshape(self.shape)

    def _as_floats(self, stored: NDArray[Any]) -> Floats:
        if self.dtype == _BFLOAT16:
            return np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return np.require(stored, np.float32, ["ALIGNED"])


def stored_tensors(model: str) -> dict[str, StoredTensor]:
    """Return the tensors that transformers would load for a hub name or a folder, by name."""
    folder = model_folder(model)
    if (folder / _WHOLE_FILE).exists() or not (folder / _SHARD_INDEX).exists():
        return _tensors_of([folder / _WHOLE_FILE], model)
    shards = set(read_config(model, _SHARD_INDEX).get("weight_map", {}).values())
    return _tensors_of((folder / shard for shard in shards), model)


def weights_fingerprint(model: str, preprocessing: str) -> str:
    """Return a short hash of a model's weights, and of a text that describes its preprocessing.

    It is made from a sample of every tensor, so a hub name and a copy of its folder agree.
    """
    tensors = _tensors_of(model_folder(model).glob("*.safetensors"), model)
    digest = hashlib.sha256(preprocessing.encode())
    for name in sorted(tensors):
        if tensors[name].shape:
            sample = tensors[name].first_values(_SAMPLED_VALUES)
            # Rounded, so that a copy saved in bfloat16 agrees too.
            digest.update(_rounded_to_bfloat16(sample).tobytes())
    return digest.hexdigest()[:16]


def _rounded_to_bfloat16(values: Floats) -> Floats:
    """To the nearest, and from halfway to the even one, as torch does."""
    bits = values.view(np.uint32)
    is_odd = (bits >> 16) & 1
    return np.asarray((bits + 0x7FFF + is_odd) & 0xFFFF0000).view(np.float32)


def _tensors_of(files: Iterable[Path], model: str) -> dict[str, StoredTensor]:
    tensors: dict[str, StoredTensor] = {}
    for file in files:
        try:
            tensors |= _mapped(file)
        except FileNotFoundError as fault:
            raise RoverError(f"{file} is missing. {how_to_repair(model)}") from fault
        except (OSError, SafetensorError) as fault:
            raise RoverError(f"{file} is damaged. {how_to_repair(model)}") from fault
    return tensors


def _mapped(file: Path) -> dict[str, StoredTensor]:
    # Opening checks the header, and that the tensors fill the file exactly.
    with safe_open(file, "numpy") as checked:
        names = checked.keys()
    with file.open("rb") as opened:
        content = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    header = json.loads(content[_LENGTH_BYTES:header_end])
    tensors = {}
    for name in names:
        entry = header[name]
        if entry["dtype"] not in _DTYPES:
            raise RoverError(
                f"{file} holds numbers of the type {entry['dtype']}, which cannot be read. "
                "Save the model in float32, float16 or bfloat16."
            )
        offset = header_end + entry["data_offsets"][0]
        tensors[name] = StoredTensor(content, offset, tuple(entry["shape"]), entry["dtype"])
    return tensors
