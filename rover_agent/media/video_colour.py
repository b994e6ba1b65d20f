"""A decoded frame's colours as 8-bit sRGB, whatever its matrix, range, gamut and transfer curve."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, Colorspace
from numpy.typing import NDArray

from rover_agent.geometry import Floats

Pixels = NDArray[np.uint8]


# The numbers are those of ITU-T H.273, which files and FFmpeg share.
class Transfer(IntEnum):
    PQ = 16
    HLG = 18


class Primaries(IntEnum):
    UNSPECIFIED = 2
    BT2020 = 9
    DISPLAY_P3 = 12


class Matrix(IntEnum):
    BT709 = 1
    UNSPECIFIED = 2
    BT601 = 6
    BT2020 = 9


@dataclass(frozen=True)
class ToneMapping:
    """Light is measured in units of reference white, which ITU-R BT.2408 puts at 203 nits."""

    white_nits: float = 203.0
    pq_peak_nits: float = 10_000.0
    hlg_peak_nits: float = 1_000.0
    hlg_gamma: float = 1.2
    # Light up to here is kept as it is. All that is brighter shares the levels that are left.
    knee: float = 0.85


_TONES = ToneMapping()
_DEEP_LEVELS = 2**16
_STRIP_ROWS = 32
_LARGEST_STANDARD_DEFINITION = (1279, 576)
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
# From linear light in each gamut to linear sRGB.
_TO_SRGB: dict[int, list[list[float]]] = {
    Primaries.BT2020: [
        [1.6605, -0.5876, -0.0729],
        [-0.1246, 1.1329, -0.0083],
        [-0.0182, -0.1006, 1.1188],
    ],
    Primaries.DISPLAY_P3: [
        [1.2249, -0.2249, 0.0],
        [-0.0421, 1.0421, 0.0],
        [-0.0196, -0.0786, 1.0982],
    ],
}


def srgb_pixels(frame: VideoFrame, transfer: int, primaries: int) -> Pixels:
    """(height, width, 3). `transfer` and `primaries` are as the frame's stream states them."""
    is_hdr = transfer in (Transfer.PQ, Transfer.HLG)
    if is_hdr and primaries == Primaries.UNSPECIFIED:
        primaries = Primaries.BT2020
    needs_mapping = is_hdr or primaries in _TO_SRGB
    converted = frame.to_ndarray(
        format="rgb48le" if needs_mapping else "rgb24",
        src_colorspace=_assumed_matrix(frame, primaries),
        src_color_range=frame.color_range,
        # Older PyAV releases ignore the source's settings unless the target's differ from them.
        dst_colorspace=Colorspace.DEFAULT,
        dst_color_range=ColorRange.JPEG,
    )
    if not needs_mapping:
        return np.asarray(converted, np.uint8)
    signal = np.asarray(converted, np.uint16)
    pixels = np.empty(signal.shape, np.uint8)
    # Strips stay in the processor's cache, and a 4K frame is never held as floats.
    for top in range(0, len(signal), _STRIP_ROWS):
        rows = slice(top, top + _STRIP_ROWS)
        light = _light_table(transfer).take(signal[rows])
        if transfer == Transfer.HLG:
            light = _hlg_display_light(light)
        if primaries in _TO_SRGB:
            light = light @ np.array(_TO_SRGB[primaries], np.float32).T
        if is_hdr:
            light = _with_highlights_compressed(light)
        levels = light.clip(0, 1) * (_DEEP_LEVELS - 1)
        pixels[rows] = _srgb_table().take(levels.astype(np.uint16))
    return pixels


def _assumed_matrix(frame: VideoFrame, primaries: int) -> int | None:
    """What players assume for a frame that states no matrix. None keeps the frame's own."""
    if frame.colorspace != Matrix.UNSPECIFIED:
        return None
    if primaries == Primaries.BT2020:
        return Matrix.BT2020.value
    width, height = _LARGEST_STANDARD_DEFINITION
    is_high_definition = frame.width > width or frame.height > height
    return Colorspace.ITU709 if is_high_definition else Colorspace.ITU601


@cache
def _light_table(transfer: int) -> Floats:
    """Linear light for each 16-bit level. The curves of PQ and HLG are from ITU-R BT.2100."""
    signal = np.linspace(0, 1, _DEEP_LEVELS)
    if transfer == Transfer.PQ:
        root = signal ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        light = ratio ** (1 / 0.1593017578125) * _TONES.pq_peak_nits / _TONES.white_nits
    elif transfer == Transfer.HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return light.astype(np.float32)


@cache
def _srgb_table() -> Pixels:
    light = np.linspace(0, 1, _DEEP_LEVELS)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray((255 * signal).round(), np.uint8)


def _hlg_display_light(scene: Floats) -> Floats:
    """HLG records the scene's light, and leaves it to the display to add contrast."""
    luminance = scene @ _BT2020_LUMINANCE
    gain = luminance ** (_TONES.hlg_gamma - 1) * (_TONES.hlg_peak_nits / _TONES.white_nits)
    return np.asarray(scene * gain[..., None])


def _with_highlights_compressed(light: Floats) -> Floats:
    """A pixel's channels are scaled together, so that a bright colour keeps its hue."""
    knee = _TONES.knee
    brightest = np.maximum(light[..., 0], light[..., 1])
    brightest = np.maximum(brightest, light[..., 2]).clip(min=knee)
    excess = (brightest - knee) / (1 - knee)
    compressed = knee + (1 - knee) * excess / (1 + excess)
    return np.asarray(light * (compressed / brightest)[..., None])
