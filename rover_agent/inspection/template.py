"""Comparing a shot with a template of the same part. Tuned with benchmarks/inspection.py."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, align, levels
from rover_agent.media.decode import reduced

_WORKING_SIDE = 2048
_MIN_LIKENESS = 0.45
# Edges wander by a pixel or so between two shots.
_SLACK_PIXELS, _SPOT_PIXELS, _SPOT_FILL = 2, 1.5, 0.5
_FAINTEST, _EDGE_SHARE, _NOISE_MARGIN = 0.12, 0.8, 5.0


@dataclass(frozen=True)
class Comparison:
    # 1 is the threshold.
    heat: Floats
    fits: bool


def _same_tones(template: Floats, shot: Floats, covered: Mask) -> Floats:
    """Each channel gets the shot's gain and offset, judged by quantiles that no defect moves."""
    shares = np.linspace(0.05, 0.95, 19)
    toned = template.copy()
    for channel in range(3):
        own, wanted = (np.quantile(x[..., channel][covered][::7], shares) for x in (template, shot))
        gain = float(np.clip(np.ptp(wanted) / np.ptp(own), 0.5, 2)) if np.ptp(own) > 0.05 else 1.0
        toned[..., channel] = gain * template[..., channel] + np.median(wanted - gain * own)
    return toned


def compare(shot: Image.Image, template: Image.Image) -> Comparison:
    shot = reduced(shot, _WORKING_SIDE)
    template = template.resize(shot.size, Image.Resampling.LANCZOS)
    alignment = align(shot, template, any_pose=True)
    seen = levels(shot)
    expected, covered = alignment.apply(levels(template))
    expected = _same_tones(expected, seen, covered)
    reach = (2 * _SLACK_PIXELS + 1,) * 2 + (1,)

    def beyond(values: Floats, others: Floats) -> Floats:
        low, high = ndimage.minimum_filter(others, reach), ndimage.maximum_filter(others, reach)
        return np.asarray(np.maximum(low - values, values - high).clip(min=0).max(axis=2))

    # Both ways, or a thin line that is missing would hide in its own surroundings.
    excess = np.maximum(beyond(seen, expected), beyond(expected, seen)) * covered
    clear = max(_FAINTEST, _NOISE_MARGIN * float(np.quantile(excess[covered], 0.9)))
    # Beside an edge, only a difference as strong as the edge counts in full.
    edges = ndimage.morphological_gradient(expected, (7, 7, 1)).max(axis=2)
    share = np.minimum(excess / np.maximum(clear, _EDGE_SHARE * edges), 1)
    share = np.where(share > 0.3, share, share / 2)
    spots = ndimage.gaussian_filter(share, _SPOT_PIXELS)
    is_plain = max(float(seen.std()), float(expected.std())) < 0.05
    return Comparison(
        spots / _SPOT_FILL,
        alignment.likeness >= _MIN_LIKENESS or is_plain or float(np.quantile(excess, 0.95)) < 0.02,
    )
