"""Linear layers in an ONNX graph, in float or in int8.

Plain dynamic int8 wrecks a transformer's states, because a few channels and a few tokens are far
larger than the rest. So channels are centred, smoothed and rotated, and tokens are scaled one by
one.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from rover_agent.perception.int8.graphs import Graph, quantised

# Channels are mixed in groups of this many. Larger groups cost more time than they gain.
_ROTATED_CHANNELS = 32
_TINY = 1e-6
_LAST_AXIS = np.array([-1])
# A token's largest magnitude becomes this many steps from the middle of a byte.
_STEP = np.float32(1 / 127)
_MIDDLE = np.uint8(128)


class Linear(NamedTuple):
    # (outputs, inputs) and (outputs,)
    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, *layers: "nn.Linear | Linear") -> "Linear":
        """One layer that gives the outputs of all these, one after the other."""
        weights = [layer.weight for layer in layers]
        return cls(torch.cat(weights), torch.cat([layer.bias for layer in layers]))


class RoundedLayer(NamedTuple):
    """A layer in integers. Its inputs must first be centred, divided by `smoothing` and rotated."""

    centre: Tensor
    smoothing: Tensor
    # Each group of as many channels as it has rows is multiplied by it.
    rotation: Tensor
    # (inputs, outputs), with a scale for each output.
    integers: Tensor
    scales: Tensor
    bias: Tensor

    def preparing(self, earlier: Linear) -> Linear:
        """Return the layer before this one, changed to give its outputs smoothed and rotated."""
        weight = _rotated_rows(earlier.weight.T / self.smoothing, self.rotation).T
        return Linear(weight, _rotated_rows(earlier.bias / self.smoothing, self.rotation))


@contextmanager
def recording_inputs(layers: Iterable[nn.Module]) -> Iterator[dict[nn.Module, list[Tensor]]]:
    """Note what the layers are given meanwhile: a (tokens, width) tensor for each call."""
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def note(layer: nn.Module, arguments: Sequence[Tensor]) -> None:
        seen[layer].append(arguments[0].flatten(0, -2).half())

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        yield seen


def normalised(graph: Graph, states: str, norm: nn.LayerNorm) -> str:
    return graph.op("LayerNormalization", states, norm.weight, norm.bias, epsilon=norm.eps)


def in_float(graph: Graph, states: str, layer: Linear) -> str:
    return graph.op("Add", graph.op("MatMul", states, layer.weight.T.contiguous()), layer.bias)


def in_int8(graph: Graph, states: str, layer: Linear, samples: Sequence[Tensor]) -> str:
    """Add a layer on states (1, tokens, width). `samples` are inputs that it has been given."""
    fitted = fit(layer, samples)
    states = _rotated(graph, graph.op("Mul", states, 1 / fitted.smoothing), fitted)
    return token_by_token(graph, states, fitted)


def normalised_in_int8(
    graph: Graph, states: str, norm: nn.LayerNorm, layer: Linear, samples: Sequence[Tensor]
) -> str:
    """Add a norm and the layer after it. The norm leaves tokens alike, so they share a scale."""
    fitted = fit(layer, samples, centred=True)
    gain = norm.weight / fitted.smoothing
    shift = (norm.bias - fitted.centre) / fitted.smoothing
    states = graph.op("LayerNormalization", states, gain, shift, epsilon=norm.eps)
    return all_at_once(graph, _rotated(graph, states, fitted), fitted)


def token_by_token(graph: Graph, prepared: str, fitted: RoundedLayer) -> str:
    """Add a fitted layer that rounds each token of its input on a scale of its own."""
    highest = graph.op("ReduceMax", prepared, _LAST_AXIS)
    lowest = graph.op("ReduceMin", prepared, _LAST_AXIS)
    peaks = graph.op("Max", highest, graph.op("Neg", lowest), _TINY)
    levels = graph.op("QuantizeLinear", graph.op("Div", prepared, peaks), _STEP, _MIDDLE)
    operands = (levels, fitted.integers, _STEP, fitted.scales, _MIDDLE)
    product = graph.op("Mul", graph.op("MatMulIntegerToFloat", *operands), peaks)
    return graph.op("Add", product, fitted.bias)


def all_at_once(graph: Graph, prepared: str, fitted: RoundedLayer) -> str:
    """Add a fitted layer that rounds all of its input on one scale, which is quicker."""
    no_zero_point = ""
    operands = (prepared, fitted.integers, fitted.scales, no_zero_point, fitted.bias)
    return graph.op("DynamicQuantizeMatMul", *operands)


def fit(
    layer: Linear, samples: Sequence[Tensor], *, centred: bool = False, within: int | None = None
) -> RoundedLayer:
    """Round a layer to suit sample inputs. Channels are mixed only `within` runs of so many."""
    inputs = torch.cat(list(samples)).float()
    width = inputs.shape[1]
    centre = inputs.mean(dim=0) if centred else torch.zeros(width)
    inputs -= centre
    smoothing = _channel_smoothing(inputs, layer.weight)
    rotation = _rotation(within or width)
    weight = _rotated_rows(layer.weight * smoothing, rotation)
    prepared = _rotated_rows(inputs / smoothing, rotation)
    integers, scales = quantised(weight, prepared)
    # The bias also takes up what rounding shifts on average.
    drift = (weight - integers * scales[:, None]) @ prepared.mean(dim=0)
    bias = layer.bias + layer.weight @ centre + drift
    return RoundedLayer(centre, smoothing, rotation, integers.T.contiguous(), scales, bias)


def _channel_smoothing(inputs: Tensor, weight: Tensor) -> Tensor:
    """(width,): what evens out each channel's size in a typical token and in the weights."""
    tokens = nn.functional.normalize(inputs, dim=1)
    input_size = tokens.square().mean(dim=0).sqrt()
    # A channel that the samples never woke may wake on another photo.
    input_size = input_size.clamp(min=0.05 * float(input_size.mean()) + _TINY)
    weight_size = weight.square().mean(dim=0).sqrt().clamp(min=_TINY)
    return (input_size / weight_size).sqrt()


def _rotation(width: int) -> Tensor:
    """A Hadamard matrix, which spreads a large channel over its group."""
    size = math.gcd(width, _ROTATED_CHANNELS)
    return torch.tensor(hadamard(size) / size**0.5, dtype=torch.float32)


def _rotated_rows(rows: Tensor, rotation: Tensor) -> Tensor:
    return (rows.reshape(-1, len(rotation)) @ rotation).reshape(rows.shape)


def _rotated(graph: Graph, states: str, fitted: RoundedLayer) -> str:
    groups = graph.op("Reshape", states, np.array([-1, len(fitted.rotation)]))
    mixed = graph.op("MatMul", groups, fitted.rotation)
    return graph.op("Reshape", mixed, np.array([1, -1, len(fitted.centre)]))
