"""Comparing a shot with a template of the same part."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, align, levels
from rover_agent.media.decode import reduced

# No defect is large enough to move these quantiles.
_TONE_QUANTILES = np.linspace(0.05, 0.95, 19)
_TONE_SAMPLE_STEP = 7


@dataclass(frozen=True)
class TemplateSettings:
    """Set by `benchmarks/inspection.py --vary`. Levels and their differences run from 0 to 1."""

    # Larger shots are reduced to this many pixels along their longer side.
    working_side: int = 2048
    # The template's contrast may be multiplied or divided by up to this, to match the shot.
    most_gain: float = 2.0
    # Levels that vary less than this are a plain surface, which gives no gain and no alignment.
    plain_spread: float = 0.05
    # Edges wander by this many pixels between two shots.
    slack_pixels: int = 2
    # The faintest difference that counts in full.
    faintest: float = 0.12
    # In a noisy shot, it is this many times the difference at `noise_quantile`.
    noise_margin: float = 5.0
    noise_quantile: float = 0.9
    # Within a window of this many pixels around an edge, it is a share of the edge's strength.
    edge_window: int = 7
    edge_share: float = 0.8
    # A difference of up to this share of a full one counts half.
    weak_share: float = 0.3
    # Differences are blurred by this many pixels, and are a defect where `spot_fill` is left.
    spot_pixels: float = 1.5
    spot_fill: float = 0.5
    # The shot shows the template's view if the alignment has this likeness,
    least_likeness: float = 0.45
    # or if this share of its pixels differs by less than `same_level`.
    same_share: float = 0.95
    same_level: float = 0.02


TEMPLATE_SETTINGS = TemplateSettings()


@dataclass(frozen=True)
class TemplateDifference:
    # (height, width), in multiples of the threshold.
    heat: Floats
    # If not, the shot is of another part or view, and `heat` means nothing.
    is_aligned: bool


def compare(shot: Image.Image, template: Image.Image) -> TemplateDifference:
    """Align the template to the shot, match its tones, and return where the two still differ."""
    settings = TEMPLATE_SETTINGS
    shot = reduced(shot, settings.working_side)
    template = template.resize(shot.size, Image.Resampling.LANCZOS)
    alignment = align(shot, template, any_pose=True)
    seen = levels(shot)
    expected, covered = alignment.apply(levels(template))
    expected = _with_tones_of(expected, seen, covered)

    # Both ways, or a thin line that is missing would hide in its own surroundings.
    excess = np.maximum(_excess(seen, expected), _excess(expected, seen)) * covered
    is_aligned = (
        alignment.likeness >= settings.least_likeness
        or max(float(seen.std()), float(expected.std())) < settings.plain_spread
        or float(np.quantile(excess, settings.same_share)) < settings.same_level
    )
    return TemplateDifference(_heat(excess, expected, covered), is_aligned)


def _with_tones_of(template: Floats, shot: Floats, covered: Mask) -> Floats:
    """The template, with the shot's gain and offset in each channel."""
    most_gain = TEMPLATE_SETTINGS.most_gain
    toned = template.copy()
    for channel in range(3):
        own = _tones(template[..., channel], covered)
        wanted = _tones(shot[..., channel], covered)
        gain = 1.0
        if np.ptp(own) > TEMPLATE_SETTINGS.plain_spread:
            gain = float(np.clip(np.ptp(wanted) / np.ptp(own), 1 / most_gain, most_gain))
        offset = np.median(wanted - gain * own)
        toned[..., channel] = gain * template[..., channel] + offset
    return toned


def _tones(channel: Floats, covered: Mask) -> Floats:
    return np.asarray(np.quantile(channel[covered][::_TONE_SAMPLE_STEP], _TONE_QUANTILES))


def _excess(values: Floats, others: Floats) -> Floats:
    """How far each pixel lies outside the range of `others` near it, in its worst channel."""
    side = 2 * TEMPLATE_SETTINGS.slack_pixels + 1
    lowest = ndimage.minimum_filter(others, (side, side, 1))
    highest = ndimage.maximum_filter(others, (side, side, 1))
    outside = np.maximum(lowest - values, values - highest)
    return np.asarray(outside.clip(min=0).max(axis=2))


def _heat(excess: Floats, expected: Floats, covered: Mask) -> Floats:
    settings = TEMPLATE_SETTINGS
    noise = float(np.quantile(excess[covered], settings.noise_quantile))
    above_noise = max(settings.faintest, settings.noise_margin * noise)
    window = (settings.edge_window, settings.edge_window, 1)
    edges = ndimage.morphological_gradient(expected, window).max(axis=2)
    full_difference = np.maximum(above_noise, settings.edge_share * edges)
    share = np.minimum(excess / full_difference, 1)
    share = np.where(share > settings.weak_share, share, share / 2)
    return np.asarray(ndimage.gaussian_filter(share, settings.spot_pixels) / settings.spot_fill)
