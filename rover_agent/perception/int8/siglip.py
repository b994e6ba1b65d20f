"""SigLIP's image tower, and the end of its pooling head, as int8 graphs."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from torch import Tensor, nn
from transformers import SiglipVisionModel
from transformers.models.siglip.modeling_siglip import (
    SiglipEncoderLayer,
    SiglipMLP,
    SiglipMultiheadAttentionPoolingHead,
)

from rover_agent.perception.int8.graphs import Graph
from rover_agent.perception.int8.linear import (
    Linear,
    fit,
    in_float,
    in_int8,
    normalised,
    normalised_in_int8,
    recording_inputs,
    token_by_token,
)

# After this share of the depth, a block's last layer stays in float. Those layers turn a few
# tokens into very large ones, and a small error there changes every patch.
_LATE_DEPTH = 0.6

_Samples = Mapping[nn.Module, Sequence[Tensor]]


def export_tower(model: SiglipVisionModel, photos: Sequence[Tensor]) -> bytes:
    """Return an ONNX file of the tower, fitted to `photos`.

    It takes pixels (1, 3, side, side) of any side, and the embeddings of a blank image of that
    side. Like those, its output is (1, patches, width).
    """
    blocks = cast(list[SiglipEncoderLayer], list(model.encoder.layers))
    layers = [
        layer
        for block in blocks
        for layer in (block.self_attn.q_proj, block.self_attn.out_proj, *_layers_of(block.mlp))
    ]
    with recording_inputs(layers) as samples:
        for pixels in photos:
            model(pixels, interpolate_pos_encoding=True)

    graph = Graph()
    patching = model.embeddings.patch_embedding
    width = patching.out_channels
    patches = graph.op("Conv", "pixels", patching.weight, strides=patching.stride)
    patches = graph.op("Reshape", patches, np.array([1, width, -1]))
    states = graph.op("Add", graph.op("Transpose", patches, perm=[0, 2, 1]), "offsets")
    for number, block in enumerate(blocks):
        states = _with_attention(graph, states, block, samples)
        is_late = number / len(blocks) > _LATE_DEPTH
        states = _with_mlp(graph, states, block.layer_norm2, block.mlp, samples, is_late)
    shapes: dict[str, list[int | str]] = {
        "pixels": [1, 3, "side", "side"],
        "offsets": [1, "patches", width],
    }
    return graph.serialised(shapes, normalised(graph, states, model.post_layernorm))


def export_head(head: SiglipMultiheadAttentionPoolingHead, pooled: Tensor) -> bytes:
    """Return an ONNX file of `PoolingHead.projected`, fitted to values (regions, width)."""
    projection = head.attention.out_proj
    with recording_inputs(_layers_of(head.mlp)) as samples:
        head.mlp(head.layernorm(projection(pooled)))
    graph = Graph()
    states = in_int8(graph, "pooled", Linear.of(projection), [pooled])
    states = _with_mlp(graph, states, head.layernorm, head.mlp, samples, ends_in_float=False)
    return graph.serialised({"pooled": [1, "regions", pooled.shape[1]]}, states)


def _layers_of(mlp: SiglipMLP) -> tuple[nn.Linear, nn.Linear]:
    if mlp.config.hidden_act != "gelu_pytorch_tanh":
        raise NotImplementedError(mlp.config.hidden_act)
    return mlp.fc1, mlp.fc2


def _with_attention(graph: Graph, states: str, block: SiglipEncoderLayer, samples: _Samples) -> str:
    attention = block.self_attn
    # Attention only averages each head's values, so they can be prepared for the last layer.
    output = attention.out_proj
    last = fit(Linear.of(output), samples[output], within=attention.head_dim)
    values = last.preparing(Linear.of(attention.v_proj))
    joined = Linear.of(attention.q_proj, attention.k_proj, values)
    parts = normalised_in_int8(graph, states, block.layer_norm1, joined, samples[attention.q_proj])
    mixed = graph.op("MultiHeadAttention", *graph.split(parts, 3), num_heads=attention.num_heads)
    return graph.op("Add", states, token_by_token(graph, mixed, last))


def _with_mlp(
    graph: Graph,
    states: str,
    norm: nn.LayerNorm,
    mlp: SiglipMLP,
    samples: _Samples,
    ends_in_float: bool,
) -> str:
    wide = normalised_in_int8(graph, states, norm, Linear.of(mlp.fc1), samples[mlp.fc1])
    wide = graph.op("FastGelu", wide)
    if ends_in_float:
        update = in_float(graph, wide, Linear.of(mlp.fc2))
    else:
        update = in_int8(graph, wide, Linear.of(mlp.fc2), samples[mlp.fc2])
    return graph.op("Add", states, update)
