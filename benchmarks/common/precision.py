"""Giving a peer the fastest precision that this machine has."""

import time
import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, Module

_TIMED_RUNS = 4
# A precision whose outputs have a lower mean cosine with float32's has broken the model.
_MIN_AGREEMENT = 0.95

# Runs a network on a sample input of the given type, and returns (rows, width).
Trial = Callable[[Module, torch.dtype], Tensor]


class Precision(NamedTuple):
    name: str
    network: Module
    # The type in which the network takes its input.
    dtype: torch.dtype


def _candidates(network: Module, with_int8: bool) -> list[Precision]:
    found = [
        Precision("float32", network, torch.float32),
        Precision("bfloat16", deepcopy(network).bfloat16(), torch.bfloat16),
    ]
    if with_int8 and next(network.parameters()).device.type == "cpu":
        with warnings.catch_warnings(action="ignore"):  # it is deprecated, with no stock successor
            quantised = torch.ao.quantization.quantize_dynamic(network, {Linear})
        found.append(Precision("int8", quantised, torch.float32))
    return found


def _seconds(work: Callable[[], Tensor]) -> float:
    times = []
    for _ in range(_TIMED_RUNS):
        start = time.perf_counter()
        work().cpu()
        times.append(time.perf_counter() - start)
    return min(times)


@torch.inference_mode()
def fastest_precision(network: Module, trial: Trial, *, with_int8: bool = True) -> Precision:
    """The quickest of float32, bfloat16 and torch's own int8 that keeps the network's outputs."""
    exact = trial(network, torch.float32)
    sound = []
    for candidate in _candidates(network, with_int8):
        output = trial(candidate.network, candidate.dtype).float()
        if torch.cosine_similarity(output, exact, dim=-1).mean() >= _MIN_AGREEMENT:
            sound.append(candidate)
    return min(sound, key=lambda one: _seconds(partial(trial, one.network, one.dtype)))


def product_rate(dtype: torch.dtype, device: torch.device, side: int = 2048) -> float:
    """The operations a second of a large matrix product."""
    matrix = torch.rand(side, side, dtype=dtype, device=device)
    return 2 * side**3 / _seconds(lambda: matrix @ matrix)


def fastest_float(device: torch.device) -> torch.dtype:
    return max(torch.float32, torch.bfloat16, key=lambda dtype: product_rate(dtype, device, 512))
