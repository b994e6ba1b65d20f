"""The detector's ResNet as an int8 graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rover_agent.perception.int8.graphs import Graph, quantised

# An activation's range leaves out this share of the samples at each end, and is then widened.
_CLIPPED_SHARE = 1e-5
_HEADROOM = 1.15
# About how many values set a range, and how many patches guide a convolution's rounding.
_RANGE_SAMPLES = 2_000_000
_ROUNDING_SAMPLES = 8000
# All that a pixel can be after ImageNet's normalisation, either way from zero.
_PIXEL_REACH = 2.7
_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class _Activation:
    """A quantised tensor in the graph, and its float values for the sample photos."""

    name: str
    scale: np.float32
    zero: np.uint8
    # (photos, channels, height, width)
    samples: Tensor

    @property
    def operands(self) -> tuple[str, np.float32, np.uint8]:
        return self.name, self.scale, self.zero


def _range(samples: Tensor) -> tuple[np.float32, np.uint8]:
    """The scale and zero point. A range that starts at 0 also does the work of a ReLU."""
    stride = 1 + samples.numel() // _RANGE_SAMPLES * 2  # odd, so as to meet every column
    values = samples.flatten()[::stride].numpy()
    low, high = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]) * _HEADROOM
    low = min(low, 0)
    high = max(high, 0)
    scale = max(high - low, 1e-6) / 255
    return np.float32(scale), np.uint8(round(-low / scale))


def _folded(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that does the work of both layers."""
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight * (norm.running_var + _NORM_EPSILON).rsqrt()
    weight = conv.weight * gain[:, None, None, None]
    bias = norm.bias - norm.running_mean * gain
    return weight, bias


def _sample_patches(samples: Tensor, conv: nn.Conv2d) -> Tensor:
    """(patches, inputs of the kernel): some of what the convolution sees."""
    assert not isinstance(conv.padding, str)
    positions = samples[:, 0].numel()
    stride = max(1, round((positions / _ROUNDING_SAMPLES) ** 0.5))
    patches = functional.unfold(samples, conv.kernel_size, conv.dilation, conv.padding, stride)
    return patches.transpose(1, 2).flatten(0, 1)


def _convolved(
    graph: Graph, source: _Activation, conv: nn.Conv2d, norm: nn.BatchNorm2d, *, rectified: bool
) -> _Activation:
    assert not isinstance(conv.padding, str)
    weight, bias = _folded(conv, norm)
    result = functional.conv2d(
        source.samples, weight, bias, conv.stride, conv.padding, conv.dilation
    )
    if rectified:
        result = result.relu()
    integers, weight_scales = quantised(weight.flatten(1), _sample_patches(source.samples, conv))

    # A channel of nearly no weights would overflow its 32-bit bias.
    source_scale = float(source.scale)
    overflows = bias.abs() / (weight_scales * source_scale) > 2**30
    integers[overflows] = 0
    weight_scales[overflows] = bias.abs()[overflows] / source_scale / 2**24
    integer_bias = (bias / (weight_scales * source_scale)).round().to(torch.int32)

    weight_zeros = np.zeros(len(weight_scales), np.int8)
    scale, zero = _range(result)
    name = graph.op(
        "QLinearConv",
        *source.operands,
        integers.reshape(weight.shape),
        weight_scales,
        weight_zeros,
        scale,
        zero,
        integer_bias,
        strides=conv.stride,
        pads=[*conv.padding, *conv.padding],
        dilations=conv.dilation,
    )
    return _Activation(name, scale, zero, result)


def _quantised_pixels(graph: Graph, photos: Sequence[Tensor]) -> _Activation:
    scale = np.float32(_PIXEL_REACH / 127)
    zero = np.uint8(128)
    name = graph.op("QuantizeLinear", "pixels", scale, zero)
    return _Activation(name, scale, zero, torch.cat(list(photos)))


def _max_pooled(graph: Graph, source: _Activation) -> _Activation:
    name = graph.op("MaxPool", source.name, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    samples = functional.max_pool2d(source.samples, kernel_size=3, stride=2, padding=1)
    return _Activation(name, source.scale, source.zero, samples)


def _bottleneck(graph: Graph, source: _Activation, block: Any) -> _Activation:
    branch = _convolved(graph, source, block.conv1, block.bn1, rectified=True)
    branch = _convolved(graph, branch, block.conv2, block.bn2, rectified=True)
    branch = _convolved(graph, branch, block.conv3, block.bn3, rectified=False)
    shortcut = source
    if block.downsample is not None:
        conv = block.downsample[0]
        norm = block.downsample[1]
        shortcut = _convolved(graph, source, conv, norm, rectified=False)
    total = (shortcut.samples + branch.samples).relu()
    scale, zero = _range(total)
    name = graph.op("QLinearAdd", *shortcut.operands, *branch.operands, scale, zero)
    return _Activation(name, scale, zero, total)


def export_resnet(resnet: Any, photos: Sequence[Tensor]) -> bytes:
    """Return an ONNX file of a timm bottleneck ResNet, fitted to `photos`.

    Like each photo, its input is (1, 3, height, width). Its output is the last feature map.
    """
    graph = Graph()
    features = _quantised_pixels(graph, photos)
    features = _convolved(graph, features, resnet.conv1, resnet.bn1, rectified=True)
    features = _max_pooled(graph, features)
    for stage in (resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4):
        for block in stage:
            features = _bottleneck(graph, features, block)
    result = graph.op("DequantizeLinear", *features.operands)
    return graph.serialised({"pixels": [1, 3, "height", "width"]}, result)
