"""An elevation model has no look of its own: it may come back as greys, tints or relief."""

import numpy as np

from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation, detail

_WHITE = 0.8


def rendered_like(
    drawn: Floats, *, greys: Floats, heights: Floats, relief: Floats, valid: Mask, has_snow: bool
) -> Floats:
    """Return the bare ground as the picture `drawn` renders it, without its water or snow."""
    is_covered = drawn[..., 2] - drawn[..., 0] >= 0.08
    if has_snow:
        is_covered |= drawn.min(axis=2) > _WHITE
    bare = valid & ~is_covered
    if bare.mean() <= 0.2 * valid.mean():
        bare = valid
    shaded = np.where(valid[..., None], _coloured_by(relief, drawn, bare), drawn)
    if correlation(detail(relief)[bare], detail(drawn.mean(axis=2))[bare]) > 0.5:
        return shaded
    tinted = np.where(valid[..., None], _coloured_by(heights, drawn, bare), drawn)
    looks = [greys, tinted, shaded]
    errors = [float(np.median(np.abs(look - drawn).max(axis=2)[bare])) for look in looks]
    errors[0] -= 0.01  # the plain greys win a close contest
    return looks[int(np.argmin(errors))]


def _coloured_by(values: Floats, drawn: Floats, bare: Mask) -> Floats:
    """The colours that `drawn` mostly gives each level of `values`, on the `bare` ground."""
    sampled_values = values[bare][::3]
    sampled_colours = drawn[bare][::3]
    order = np.argsort(sampled_values)
    groups = np.array_split(order, min(32, max(len(order), 1)))
    steps = [np.median(sampled_values[group]) for group in groups]
    colours = np.array([np.median(sampled_colours[group], axis=0) for group in groups])
    painted = np.stack([np.interp(values, steps, channel) for channel in colours.T], axis=-1)
    return painted.astype(np.float32)
