"""SigLIP's image tower as an int8 graph.

Plain dynamic int8 wrecks the patch vectors, because a few channels and a few tokens are far larger
than the rest. So channels are centred and smoothed from sample photos, and each token is scaled
by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from transformers import SiglipVisionModel
from transformers.models.siglip.modeling_siglip import SiglipEncoderLayer

from rover_agent.perception.int8.graphs import Graph, quantised

# How much of a channel's size is moved from the activations into the weights, as in SmoothQuant.
_SMOOTHING = 0.5
# The blocks before this share of the depth stay in float, since their errors grow on the way.
_EARLY_DEPTH = 0.25
# So does the last layer of each block after this share, whose inputs have the worst outliers.
_LATE_DEPTH = 0.6


def export_siglip(model: SiglipVisionModel, photos: Sequence[Tensor]) -> bytes:
    """Return an ONNX file of the tower, fitted to `photos`.

    Like each photo, its input is (1, 3, side, side). Its output is (1, patches, width).
    """
    if model.config.hidden_act != "gelu_pytorch_tanh":
        raise NotImplementedError(model.config.hidden_act)
    blocks = cast(list[SiglipEncoderLayer], list(model.encoder.layers))
    graph = Graph()
    writer = _BlockWriter(graph, _layer_inputs(model, blocks, photos))
    states = _embedded(graph, model, photos[0])
    for number, block in enumerate(blocks):
        states = writer.block(states, block, depth=number / len(blocks))
    result = _normalised(graph, states, model.post_layernorm)
    return graph.serialised(photos[0].shape, result)


def _layer_inputs(
    model: SiglipVisionModel, blocks: Sequence[SiglipEncoderLayer], photos: Sequence[Tensor]
) -> dict[nn.Module, list[Tensor]]:
    """What the linear layers are given: a (patches, width) tensor for each photo."""
    seen: dict[nn.Module, list[Tensor]] = defaultdict(list)

    def note(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        batch = arguments[0]
        seen[layer].append(batch[0].half())

    with ExitStack() as hooks:
        for block in blocks:
            attention = block.self_attn
            # The keys and the values have the same input as the queries.
            for layer in (attention.q_proj, attention.out_proj, block.mlp.fc1, block.mlp.fc2):
                hooks.enter_context(layer.register_forward_pre_hook(note))
        for pixels in photos:
            model(pixels, interpolate_pos_encoding=True)
    return seen


def _embedded(graph: Graph, model: SiglipVisionModel, photo: Tensor) -> str:
    """From `pixels` to (1, patches, width)."""
    patching = model.embeddings.patch_embedding
    # For a blank image, only the bias and the position embeddings are left.
    offsets = model.embeddings(torch.zeros_like(photo), interpolate_pos_encoding=True)
    patches = graph.op("Conv", "pixels", patching.weight, strides=patching.stride)
    patches = graph.op("Reshape", patches, np.array([1, patching.out_channels, -1]))
    patches = graph.op("Transpose", patches, perm=[0, 2, 1])
    return graph.op("Add", patches, offsets)


def _normalised(graph: Graph, states: str, norm: nn.LayerNorm) -> str:
    return graph.op("LayerNormalization", states, norm.weight, norm.bias, epsilon=norm.eps)


class _BlockWriter:
    """Adds transformer blocks to a graph. States are named tensors of (1, patches, width)."""

    def __init__(self, graph: Graph, layer_inputs: dict[nn.Module, list[Tensor]]) -> None:
        self._graph = graph
        self._layer_inputs = layer_inputs

    def block(self, states: str, block: SiglipEncoderLayer, depth: float) -> str:
        graph = self._graph
        attention = block.self_attn
        is_early = depth < _EARLY_DEPTH
        is_late = depth > _LATE_DEPTH

        layers = [attention.q_proj, attention.k_proj, attention.v_proj]
        queries, keys, values = self._linear(states, layers, block.layer_norm1, in_float=is_early)
        mixed = graph.op("MultiHeadAttention", queries, keys, values, num_heads=attention.num_heads)
        (update,) = self._linear(mixed, [attention.out_proj], None, in_float=is_early)
        states = graph.op("Add", states, update)

        (wide,) = self._linear(states, [block.mlp.fc1], block.layer_norm2, in_float=is_early)
        wide = graph.op("FastGelu", wide)
        (update,) = self._linear(wide, [block.mlp.fc2], None, in_float=is_early or is_late)
        return graph.op("Add", states, update)

    def _linear(
        self, states: str, layers: Sequence[nn.Linear], norm: nn.LayerNorm | None, *, in_float: bool
    ) -> list[str]:
        """Several linear layers on one input, which `norm` normalises first."""
        samples = self._layer_inputs.pop(layers[0])
        if in_float:
            return _float_layers(self._graph, states, layers, norm)
        return _int8_layers(self._graph, states, layers, norm, torch.cat(samples).float())


def _float_layers(
    graph: Graph, states: str, layers: Sequence[nn.Linear], norm: nn.LayerNorm | None
) -> list[str]:
    if norm is not None:
        states = _normalised(graph, states, norm)
    results = []
    for layer in layers:
        product = graph.op("MatMul", states, layer.weight.T.contiguous())
        results.append(graph.op("Add", product, layer.bias))
    return results


def _int8_layers(
    graph: Graph,
    states: str,
    layers: Sequence[nn.Linear],
    norm: nn.LayerNorm | None,
    samples: Tensor,
) -> list[str]:
    # samples: (tokens, width), as the layers receive them
    centre = torch.zeros(samples.shape[1]) if norm is None else samples.mean(dim=0)
    centred = samples - centre
    smoothing = _channel_smoothing(centred, layers)
    if norm is None:
        states = graph.op("Mul", states, 1 / smoothing)
    else:
        scale = norm.weight / smoothing
        shift = (norm.bias - centre) / smoothing
        states = graph.op("LayerNormalization", states, scale, shift, epsilon=norm.eps)
    peaks = _token_peaks(graph, states)
    states = graph.op("Div", states, peaks)

    mean = centred.mean(dim=0)
    results = []
    for layer in layers:
        integers, scales = quantised(layer.weight * smoothing, centred / smoothing)
        # The bias also takes up what rounding shifts on average.
        drift = layer.weight @ mean - (integers * scales[:, None]) @ (mean / smoothing)
        bias = layer.bias + layer.weight @ centre + drift
        product = graph.op("DynamicQuantizeMatMul", states, integers.T.contiguous(), scales)
        product = graph.op("Mul", product, peaks)
        results.append(graph.op("Add", product, bias))
    return results


def _channel_smoothing(centred: Tensor, layers: Sequence[nn.Linear]) -> Tensor:
    """(width,): each input channel is divided by this, and its weights are multiplied by it."""
    sizes = centred.abs()  # (tokens, width)
    within_token = sizes / sizes.amax(dim=1, keepdim=True).clamp(min=1e-6)
    input_reach = (sizes.amax(dim=0) * within_token.amax(dim=0)).sqrt().clamp(min=1e-3)
    weights = torch.cat([layer.weight for layer in layers])
    weight_reach = weights.abs().amax(dim=0).clamp(min=1e-6)
    return input_reach**_SMOOTHING / weight_reach ** (1 - _SMOOTHING)


def _token_peaks(graph: Graph, states: str) -> str:
    """(1, patches, 1): the largest magnitude in each token."""
    last_axis = np.array([-1])
    highest = graph.op("ReduceMax", states, last_axis)
    lowest = graph.op("ReduceMin", states, last_axis)
    return graph.op("Max", highest, graph.op("Neg", lowest), 1e-6)
