"""An edit against a reference whose very outline is asked for, as a buffer's is."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import is_redrawn
from rover_agent.geo.comparing.limits import SETTINGS
from rover_agent.geo.comparing.local import loosely
from rover_agent.geo.comparing.pair import ChangePair
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import Overlap, largest_part, overlap_of
from rover_agent.media.alignment import Mask


def closely(pair: ChangePair) -> Measurement:
    """Return whether it has about the reference's outline, with no part added or missing."""

    def is_close(found: Overlap) -> bool:
        alone = max(_largest_apart(pair.made, pair.wanted), _largest_apart(pair.wanted, pair.made))
        return (
            found.iou >= SETTINGS.close_iou
            and found.largest_mistake <= SETTINGS.close_mistake
            and not _is_tilted(pair, found)
            and alone <= SETTINGS.close_apart * int(pair.wanted.sum())
        )

    return _by_outline(pair, is_close)


def _is_tilted(pair: ChangePair, found: Overlap) -> bool:
    """Another level has too much everywhere, or too little. A slope has both."""
    solid = ndimage.binary_opening(found.wrong, np.ones((5, 5)))
    lesser = min((solid & pair.made).sum(), (solid & pair.wanted).sum())
    return bool(lesser > SETTINGS.close_apart * pair.wanted.sum())


def exactly(pair: ChangePair) -> Measurement:
    """Return whether the change has the reference's very outline."""
    return _by_outline(pair, lambda found: found.reaches(SETTINGS.exact_iou))


def _by_outline(pair: ChangePair, accepts: Callable[[Overlap], bool]) -> Measurement:
    loose = loosely(pair, 0.5)
    change = pair.scene.expected.change
    # Faint paint fades into ground of its own colour, so only clear changes are asked for.
    is_clear = change.strength > np.median(change.strength[pair.wanted]) / 2
    found = overlap_of(pair.made, pair.wanted, pair.scene.valid & (is_clear | ~pair.wanted))
    if loose.holds is False or found is None:
        return loose
    holds: bool | None = accepts(found)
    if is_redrawn(change):  # its outline has other changes in it, so it can only raise doubt
        has_gap = largest_part(pair.missed) > SETTINGS.close_apart * pair.wanted.sum()
        holds = None if has_gap else loose.holds
    reason = f"The change overlaps the reference's {found.in_words()}."
    return Measurement(holds, found.iou, "IoU", reason, pair.made if holds else found.wrong)


def _largest_apart(mask: Mask, other: Mask) -> int:
    """The pixels in the largest part of `mask` that does not touch `other`."""
    touching = ndimage.binary_propagation(mask & ndimage.maximum_filter(other, 5), mask=mask)
    return largest_part(mask & ~touching)
