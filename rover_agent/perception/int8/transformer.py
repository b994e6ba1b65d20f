"""SigLIP's image tower as an int8 graph.

Plain dynamic int8 wrecks the patch vectors, because a few channels and a few tokens are far larger
than the rest. So channels are centred and evened out from sample photos, and each token is scaled
by itself.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rover_agent.perception.int8.graphs import Graph, quantised, watching

_EVENING = 0.5
# These stay in float: the early blocks, whose errors grow on the way, and the late blocks' last
# layers, whose inputs have the worst outliers.
_EARLY, _LATE = 0.25, 0.6


def _projections(
    graph: Graph, x: str, layers: Sequence[Any], samples: Tensor, norm: Any = None
) -> list[str]:
    """Several linear layers on one input, which `norm` normalises first."""
    centre = samples.mean(dim=0) if norm else torch.zeros(samples.shape[1])
    centred = samples - centre
    typical = (centred / centred.abs().amax(dim=1, keepdim=True).clamp(min=1e-6)).abs()
    reach = torch.cat([layer.weight for layer in layers]).abs().amax(dim=0).clamp(min=1e-6)
    usual = (centred.abs().amax(dim=0) * typical.amax(dim=0)).sqrt().clamp(min=1e-3)
    evening = usual**_EVENING / reach ** (1 - _EVENING)
    if norm:
        scale, shift = norm.weight / evening, (norm.bias - centre) / evening
        x = graph.op("LayerNormalization", x, scale, shift, epsilon=norm.eps)
    else:
        x = graph.op("Mul", x, 1 / evening)
    last = np.array([-1])
    peak = graph.op(
        "Max", graph.op("ReduceMax", x, last), graph.op("Neg", graph.op("ReduceMin", x, last)), 1e-6
    )
    x, results = graph.op("Div", x, peak), []
    for layer in layers:
        weights, scales = quantised(layer.weight * evening, centred / evening)
        product = graph.op("DynamicQuantizeMatMul", x, weights.T.contiguous(), scales)
        # The bias also takes up what rounding shifts on average.
        mean = centred.mean(dim=0)
        drift = layer.weight @ mean - (weights * scales[:, None]) @ (mean / evening)
        bias = layer.bias + layer.weight @ centre + drift
        results.append(graph.op("Add", graph.op("Mul", product, peak), bias))
    return results


def export_siglip(model: Any, photos: Sequence[Tensor]) -> bytes:
    """From (1, 3, side, side) pixels to (1, patches, width) states."""
    tower, seen = getattr(model, "vision_model", model), defaultdict(list)
    if tower.config.hidden_act != "gelu_pytorch_tanh":
        raise NotImplementedError(tower.config.hidden_act)
    layers = tower.encoder.layers
    watched = [
        linear
        for one in layers
        for linear in (one.self_attn.q_proj, one.self_attn.out_proj, one.mlp.fc1, one.mlp.fc2)
    ]
    with watching(watched, lambda module, given, _: seen[module].append(given[0][0].half())):
        for pixels in photos:
            model(pixels, interpolate_pos_encoding=True)

    def projected(x: str, linears: Sequence[Any], in_float: bool, norm: Any = None) -> list[str]:
        samples = torch.cat(seen.pop(linears[0])).float()
        if not in_float:
            return _projections(graph, x, linears, samples, norm)
        if norm:
            x = graph.op("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)
        products = (graph.op("MatMul", x, one.weight.T.contiguous()) for one in linears)
        return [graph.op("Add", y, one.bias) for y, one in zip(products, linears, strict=True)]

    graph, patching = Graph(), tower.embeddings.patch_embedding
    blank = tower.embeddings(torch.zeros_like(photos[0]), interpolate_pos_encoding=True)
    x = graph.op("Conv", "pixels", patching.weight, strides=patching.stride)
    x = graph.op("Reshape", x, np.array([1, patching.out_channels, -1]))
    x = graph.op("Add", graph.op("Transpose", x, perm=[0, 2, 1]), blank)
    for number, layer in enumerate(layers):
        attention, mlp, depth = layer.self_attn, layer.mlp, number / len(layers)
        is_early, inputs = depth < _EARLY, (attention.q_proj, attention.k_proj, attention.v_proj)
        heads = projected(x, inputs, is_early, layer.layer_norm1)
        mixed = graph.op("MultiHeadAttention", *heads, num_heads=tower.config.num_attention_heads)
        x = graph.op("Add", x, *projected(mixed, [attention.out_proj], is_early))
        wide = graph.op("FastGelu", *projected(x, [mlp.fc1], is_early, layer.layer_norm2))
        x = graph.op("Add", x, *projected(wide, [mlp.fc2], is_early or depth > _LATE))
    norm = tower.post_layernorm
    return graph.serialised(
        photos[0].shape, graph.op("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)
    )
