"""DETR's transformer as a graph. Its feed-forward layers are most of the work, and are in int8."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rover_agent.perception.int8.graphs import Graph
from rover_agent.perception.int8.linear import (
    Linear,
    all_at_once,
    fit,
    in_float,
    normalised,
    recording_inputs,
)


def export_transformer(
    detr: Any, run: Callable[..., Tensor], inputs: Sequence[Sequence[Tensor]]
) -> bytes:
    """Return an ONNX file of a `DetrModel`'s transformer, fitted to `run` on each of `inputs`.

    It takes the ResNet's features and their positions, each (1, cells, its own width), and gives
    (1, queries, width).
    """
    if detr.config.activation_function != "relu":
        raise NotImplementedError(detr.config.activation_function)
    blocks = [*detr.encoder.layers, *detr.decoder.layers]
    layers = [layer for block in blocks for layer in (block.mlp.fc1, block.mlp.fc2)]
    with recording_inputs(layers) as samples:
        for features, positions in inputs:
            run(features, positions)

    graph = Graph()
    projection = detr.input_projection
    cells = in_float(graph, "features", Linear(projection.weight.flatten(1), projection.bias))
    for block in detr.encoder.layers:
        placed = graph.op("Add", cells, "positions")
        update = _attended(graph, block.self_attn, placed, placed, cells)
        cells = _updated(graph, cells, update, block.self_attn_layer_norm)
        cells = _fed_forward(graph, cells, block, samples)
    queries = _decoded(graph, detr, cells, samples)
    shapes: dict[str, list[int | str]] = {
        "features": [1, "cells", projection.in_channels],
        "positions": [1, "cells", projection.out_channels],
    }
    return graph.serialised(shapes, queries)


def _decoded(
    graph: Graph, detr: Any, cells: str, samples: Mapping[nn.Module, Sequence[Tensor]]
) -> str:
    placed_cells = graph.op("Add", cells, "positions")
    query_positions = detr.query_position_embeddings.weight[None]
    queries = graph.op("Identity", torch.zeros_like(query_positions))
    for block in detr.decoder.layers:
        placed = graph.op("Add", queries, query_positions)
        update = _attended(graph, block.self_attn, placed, placed, queries)
        queries = _updated(graph, queries, update, block.self_attn_layer_norm)
        placed = graph.op("Add", queries, query_positions)
        update = _attended(graph, block.encoder_attn, placed, placed_cells, cells)
        queries = _updated(graph, queries, update, block.encoder_attn_layer_norm)
        queries = _fed_forward(graph, queries, block, samples)
    return normalised(graph, queries, detr.decoder.layernorm)


def _attended(graph: Graph, attention: Any, queries: str, keys: str, values: str) -> str:
    mixed = graph.op(
        "MultiHeadAttention",
        in_float(graph, queries, Linear.of(attention.q_proj)),
        in_float(graph, keys, Linear.of(attention.k_proj)),
        in_float(graph, values, Linear.of(attention.v_proj)),
        num_heads=attention.q_proj.out_features // attention.head_dim,
    )
    return in_float(graph, mixed, Linear.of(attention.o_proj))


def _fed_forward(
    graph: Graph, states: str, block: Any, samples: Mapping[nn.Module, Sequence[Tensor]]
) -> str:
    mlp = block.mlp
    # Smoothing passes through a ReLU, but a rotation would not.
    second = fit(Linear.of(mlp.fc2), samples[mlp.fc2], within=1)
    first = fit(second.preparing(Linear.of(mlp.fc1)), samples[mlp.fc1], within=1)
    wide = all_at_once(graph, graph.op("Mul", states, 1 / first.smoothing), first)
    update = all_at_once(graph, graph.op("Relu", wide), second)
    return _updated(graph, states, update, block.final_layer_norm)


def _updated(graph: Graph, states: str, update: str, norm: nn.LayerNorm) -> str:
    return normalised(graph, graph.op("Add", states, update), norm)
