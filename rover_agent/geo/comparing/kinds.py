"""Ways in which a change is of another kind than the reference's, wherever it lies."""

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import is_redrawn, smoothed
from rover_agent.geo.comparing.limits import SETTINGS
from rover_agent.geo.comparing.pair import ChangePair
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import part_sizes, share_of
from rover_agent.geo.scene import Scene
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask


def other_kind(pair: ChangePair) -> Measurement | None:
    """Return a no if the change has other colours, lacks a half, or is in pieces."""
    return _other_colour(pair) or _missing_half(pair) or _broken(pair)


def _other_colour(pair: ChangePair) -> Measurement | None:
    if pair.any_colour:
        return None
    expected = pair.scene.expected
    painted = _near_wanted(pair, expected.after.pixels)
    shift = painted - _near_wanted(pair, expected.before.pixels)
    of_kind = _goes_towards(pair.scene, painted, shift)
    # New houses are lighter here and darker there, even in the reference.
    own_share = share_of(_goes_towards(expected, painted, shift), pair.wanted)
    share = min(share_of(of_kind, pair.made) / max(own_share, 0.01), 1)
    if share >= SETTINGS.min_kind:
        return None
    reason = f"{1 - share:.0%} of the change is of another kind than the reference's."
    return Measurement(False, share, "share", reason, pair.made & ~of_kind)


def _near_wanted(pair: ChangePair, pixels: Floats) -> Floats:
    """For each pixel, the mean of `pixels` in the nearest part of the reference's change."""
    weights = pair.wanted[..., None].astype(np.float32)
    mean = smoothed(pixels * weights, 3) / np.maximum(smoothed(weights, 3), 1e-6)
    return np.asarray(mean[pair.nearest])


def _goes_towards(scene: Scene, painted: Floats, shift: Floats) -> Mask:
    """Where the edit comes nearer to the colours `painted`, or changes along `shift`."""
    old = smoothed(scene.before.pixels, 1)
    new = smoothed(scene.after.pixels, 1)
    way_to_go = np.linalg.norm(painted - old, axis=2)
    has_approached = np.linalg.norm(painted - new, axis=2) < (1 - SETTINGS.approach) * way_to_go
    lengths = np.linalg.norm(new - old, axis=2) * np.linalg.norm(shift, axis=2)
    goes_same_way = ((new - old) * shift).sum(axis=2) > SETTINGS.same_way * lengths
    return np.asarray(has_approached | goes_same_way)


def _missing_half(pair: ChangePair) -> Measurement | None:
    """A river that moves leaves its old bed. One that only takes the new one has widened."""
    if pair.any_colour or is_redrawn(pair.scene.expected.change):
        return None
    wanted_step = _brightening(pair.scene.expected)
    made_step = _brightening(pair.scene)
    for sign in (1, -1):
        # Paint on a pattern is also lighter here and darker there, but not in solid areas.
        half = pair.wanted & (sign * wanted_step > SETTINGS.clear_step)
        half = ndimage.binary_opening(half, np.ones((5, 5)))
        made = pair.made & (sign * made_step > SETTINGS.clear_step / 2)
        if SETTINGS.two_way < share_of(half, pair.wanted) < 1 - SETTINGS.two_way:
            share = int(made.sum()) / int(half.sum())
            if share < 1 / (2 * SETTINGS.max_ratio):
                reason = "It makes one half of the change: what should come, or what should go."
                return Measurement(False, share, "share", reason, half)
    return None


def _brightening(scene: Scene) -> Floats:
    return np.asarray((scene.after.pixels - scene.before.pixels).mean(axis=2))


def _broken(pair: ChangePair) -> Measurement | None:
    """A no where lines that the reference draws whole, such as rivers, lie in pieces."""
    broad = ndimage.binary_opening(pair.wanted, np.ones((SETTINGS.line_width,) * 2))
    if broad.sum() > 0.2 * pair.wanted.sum() or is_redrawn(pair.scene.expected.change):
        return None
    pieces = _pieces(pair.made)
    if pieces <= SETTINGS.max_pieces * _pieces(pair.wanted):
        return None
    reason = "Its lines are in pieces, where the reference's are whole."
    return Measurement(False, pieces, "pieces", reason, pair.made)


def _pieces(mask: Mask) -> float:
    """The number of equal pieces that would be as broken up as `mask`. Specks hardly count."""
    sizes = part_sizes(mask, 5).astype(float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())
