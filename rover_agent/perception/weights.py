"""Reading a model's safetensors files without torch, and only as far as they are used."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from rover_agent.errors import RoverError
from rover_agent.geometry import Floats
from rover_agent.perception.hub import how_to_repair, model_folder, read_config

_WHOLE_FILE = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
# How many values of each tensor enter a fingerprint.
_SAMPLED_VALUES = 64


@dataclass(frozen=True)
class StoredTensor:
    """One tensor of an open file. Its values are read when they are asked for, as float32."""

    name: str
    # The tensor in the mapped file, of which a slice reads only its own pages.
    sliceable: Any
    # The same file, not mapped: a copy out of a mapping would be in memory twice.
    unmapped: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sliceable.get_shape())

    def whole(self) -> Floats:
        return np.asarray(self.unmapped.get_tensor(self.name), np.float32)

    def row(self, index: int) -> Floats:
        return np.asarray(self.sliceable[index : index + 1], np.float32)[0, ...]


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
            sample = tensors[name].row(0).flatten()[:_SAMPLED_VALUES]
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
            tensors |= _opened(file)
        except FileNotFoundError as fault:
            raise RoverError(f"{file} is missing. {how_to_repair(model)}") from fault
        except (OSError, SafetensorError) as fault:
            raise RoverError(f"{file} is damaged. {how_to_repair(model)}") from fault
    return tensors


def _opened(file: Path) -> dict[str, StoredTensor]:
    mapped = safe_open(file, "numpy")
    unmapped = safe_open(file, "numpy", backend="pread")
    slices = {name: mapped.get_slice(name) for name in mapped.keys()}  # noqa: SIM118
    if any(tensor.get_dtype() == "BF16" for tensor in slices.values()):
        import_module("ml_dtypes")  # it gives NumPy that type, but is slow to import
    return {name: StoredTensor(name, tensor, unmapped) for name, tensor in slices.items()}
