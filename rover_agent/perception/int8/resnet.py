"""The detector's ResNet as an int8 graph. Its transformer is a small part, and stays in torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rover_agent.perception.int8.graphs import Graph, quantised

_CLIPPED_SHARE, _ROUNDING_SAMPLES = 1e-5, 8000


@dataclass(frozen=True)
class _Value:
    """A quantised tensor in the graph, and its float values for the sample photos."""

    name: str
    scale: np.float32
    zero: np.uint8
    samples: Tensor

    @property
    def parts(self) -> tuple[str, np.float32, np.uint8]:
        return self.name, self.scale, self.zero


def _range(samples: Tensor) -> tuple[np.float32, np.uint8]:
    """A range that starts at 0 also does the work of a ReLU."""
    flat = samples.flatten()[:: 1 + samples.numel() // 2_000_000 * 2].numpy()
    low, high = np.quantile(flat, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]) * 1.15
    scale = max(max(high, 0) - min(low, 0), 1e-6) / 255
    return np.float32(scale), np.uint8(round(-min(low, 0) / scale))


def _convolved(graph: Graph, x: _Value, conv: Any, norm: Any, *, rectified: bool) -> _Value:
    gain = norm.weight * (norm.running_var + 1e-5).rsqrt()
    weight, bias = conv.weight * gain[:, None, None, None], norm.bias - norm.running_mean * gain
    result = functional.conv2d(x.samples, weight, bias, conv.stride, conv.padding, conv.dilation)
    result = result.relu() if rectified else result
    step = max(1, round((x.samples[:, 0].numel() / _ROUNDING_SAMPLES) ** 0.5))
    patches = functional.unfold(x.samples, conv.kernel_size, conv.dilation, conv.padding, step)
    weights, scales = quantised(weight.flatten(1), patches.transpose(1, 2).flatten(0, 1))
    # A channel of nearly no weights would overflow its bias.
    tiny = bias.abs() / (scales * float(x.scale)) > 2**30
    weights[tiny], scales[tiny] = 0, bias.abs()[tiny] / float(x.scale) / 2**24
    scale, zero = _range(result)
    name = graph.op(
        "QLinearConv",
        *(
            *x.parts,
            weights.reshape(weight.shape),
            scales,
            np.zeros(len(scales), np.int8),
            scale,
            zero,
        ),
        (bias / (scales * float(x.scale))).round().to(torch.int32),
        strides=conv.stride,
        pads=conv.padding * 2,
        dilations=conv.dilation,
    )
    return _Value(name, scale, zero, result)


def export_resnet(body: Any, photos: Sequence[Tensor]) -> bytes:
    """A timm bottleneck ResNet, from (1, 3, height, width) pixels to its last feature map."""
    graph, pixels = Graph(), torch.cat(list(photos))
    scale, zero = np.float32(2.7 / 127), np.uint8(128)  # all that normalised pixels can be
    x = _Value(graph.op("QuantizeLinear", "pixels", scale, zero), scale, zero, pixels)
    x = _convolved(graph, x, body.conv1, body.bn1, rectified=True)
    pooled = graph.op("MaxPool", x.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = _Value(pooled, x.scale, x.zero, functional.max_pool2d(x.samples, 3, 2, 1))
    for block in (*body.layer1, *body.layer2, *body.layer3, *body.layer4):
        y = _convolved(graph, x, block.conv1, block.bn1, rectified=True)
        y = _convolved(graph, y, block.conv2, block.bn2, rectified=True)
        y = _convolved(graph, y, block.conv3, block.bn3, rectified=False)
        if block.downsample is not None:
            x = _convolved(graph, x, block.downsample[0], block.downsample[1], rectified=False)
        scale, zero = _range(total := (x.samples + y.samples).relu())
        x = _Value(graph.op("QLinearAdd", *x.parts, *y.parts, scale, zero), scale, zero, total)
    return graph.serialised([1, 3, "height", "width"], graph.op("DequantizeLinear", *x.parts))
