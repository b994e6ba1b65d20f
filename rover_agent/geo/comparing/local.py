"""An edit against a reference that changes a part of the picture: kind, place and extent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from rover_agent.geo.changes import (
    EIGHT_NEIGHBOURS,
    difference,
    foreign_colours,
    is_redrawn,
    main_change,
    smoothed,
    without_specks,
)
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import Overlap, largest_part, overlap_of, part_sizes, share_of
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geo.wording import Half
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation, detail


@dataclass(frozen=True)
class ChangeComparisonSettings:
    """How two changes are compared. Set by `benchmarks/geo.py --vary`."""

    # A pixel changes in kind if it comes this share of the way to the reference's colour.
    approach: float = 0.3
    # Or if the cosine between its change of colour and the reference's is above this.
    same_way: float = 0.85
    # This share of the edit's change must be of that kind, relative to the reference's own.
    min_kind: float = 0.55
    # "In the same place" reaches until the area has grown by this factor, within these bounds
    # in pixels, and takes no more than `max_taken` of the rest of the picture.
    growth: float = 2.0
    min_reach: float = 4
    max_reach: float = 20
    max_taken: float = 0.1
    # One of the two changes must lie in the other's place by this share.
    nested: float = 0.75
    # Shares this far below their limit are undecided.
    doubt: float = 0.08
    # The edit may change this many times more, or less, than the reference.
    max_ratio: float = 3.0
    # One part of the change that is elsewhere may be this share of it.
    max_stray: float = 0.3
    # The IoU that is asked of a stated height, and of a construction such as a buffer.
    close_iou: float = 0.7
    exact_iou: float = 0.85
    # At a stated height, one mistake may be this share of the area, and less if it lies apart.
    close_mistake: float = 0.2
    close_apart: float = 0.05
    # If this share of the reference's change is lighter and as much darker, the edit needs both.
    two_way: float = 0.25
    # A pixel is lighter or darker by this much.
    clear_step: float = 0.1
    # What the reference leaves of the changed ground counts in parts of this share of the picture.
    min_left_over: float = 0.001
    # A part is erased if this share of it changes, and an edit may erase `max_erased` of them.
    whole: float = 0.85
    max_erased: float = 0.6
    # Where a real reference is new throughout, the edit's detail must correlate this well with it.
    min_detail: float = 0.3
    # A change is made of lines if an opening of this many pixels leaves little of it.
    line_width: int = 9
    # Lines are broken if they have this many times the reference's pieces.
    max_pieces: float = 2.5


SETTINGS = ChangeComparisonSettings()


class ChangePair:
    """What the edit in `scene` changed, beside what the reference changed.

    With `any_colour`, the change is a mark whose colour the task leaves open. With `side`, only
    that half of it is compared.
    """

    def __init__(self, scene: Scene, *, any_colour: bool = False, side: Half | None = None) -> None:
        self._scene = scene
        self._any_colour = any_colour
        self.wanted = main_change(scene.expected.change) & scene.valid
        self.made = main_change(scene.change) & ~self._lesser_changes()
        self._distance, nearest = ndimage.distance_transform_edt(~self.wanted, return_indices=True)
        self._nearest = tuple(nearest)
        self._within = _half(self.wanted, side)
        self.wanted &= self._within
        self.made &= self._within

    def _lesser_changes(self) -> Mask:
        """Where a real reference differs a little from the input, and the edit does likewise."""
        scene = self._scene
        if not is_redrawn(scene.expected.change):
            return np.zeros(scene.shape, bool)
        from_reference = difference(scene.reference.pixels, scene.after.pixels)
        return np.asarray(~self.wanted & (from_reference < scene.change.strength / 2))

    @cached_property
    def reach(self) -> float:
        """How far from the reference's change the edit's may lie, in pixels."""
        area = float(self.wanted.mean())
        added = min((SETTINGS.growth - 1) * area, SETTINGS.max_taken * (1 - area))
        reach = np.quantile(self._distance[::2, ::2], min(area + added, 1))
        return float(np.clip(reach, SETTINGS.min_reach, SETTINGS.max_reach))

    @cached_property
    def elsewhere(self) -> Mask:
        """What the edit changed, away from the reference's change."""
        return np.asarray(self.made & (self._distance > self.reach))

    @cached_property
    def _left_over(self) -> Mask:
        """Ground of the kind that the reference changes, which it leaves: the rest of a lake."""
        pixels = self._scene.before.pixels
        is_like = ~foreign_colours(pixels, pixels[self.wanted], min_share=0.02)
        is_left = ~ndimage.maximum_filter(self._scene.expected.change.mask, 3)
        solid = ndimage.binary_opening(is_like & is_left & self._within, EIGHT_NEIGHBOURS)
        return without_specks(solid, SETTINGS.min_left_over)

    @cached_property
    def _erased(self) -> Mask:
        """The parts of what is left over that the edit has changed from end to end."""
        parts, count = ndimage.label(self._left_over)
        changed = ndimage.mean(self.made, parts, range(count + 1)) if count else [0]
        return np.asarray(self._left_over & (np.array(changed) > SETTINGS.whole)[parts])

    def _nothing_left(self) -> Measurement | None:
        share = share_of(self._erased, self._left_over)
        if share < SETTINGS.max_erased:
            return None
        reason = f"It also changes {share:.0%} of such ground as the reference leaves."
        return Measurement(False, share, "share", reason, self._erased)

    def _near_wanted(self, pixels: Floats) -> Floats:
        """For each pixel, the mean of `pixels` in the nearest part of the reference's change."""
        weights = self.wanted[..., None].astype(np.float32)
        mean = smoothed(pixels * weights, 3) / np.maximum(smoothed(weights, 3), 1e-6)
        return np.asarray(mean[self._nearest])

    @cached_property
    def _targets(self) -> tuple[Floats, Floats]:
        """The colour that the reference paints near each pixel, and its change of colour there."""
        expected = self._scene.expected
        painted = self._near_wanted(expected.after.pixels)
        return painted, painted - self._near_wanted(expected.before.pixels)

    def _of_its_kind(self, scene: Scene) -> Mask:
        painted, shift = self._targets
        old = smoothed(scene.before.pixels, 1)
        new = smoothed(scene.after.pixels, 1)
        way_to_go = np.linalg.norm(painted - old, axis=2)
        has_approached = np.linalg.norm(painted - new, axis=2) < (1 - SETTINGS.approach) * way_to_go
        lengths = np.linalg.norm(new - old, axis=2) * np.linalg.norm(shift, axis=2)
        goes_same_way = ((new - old) * shift).sum(axis=2) > SETTINGS.same_way * lengths
        return np.asarray(has_approached | goes_same_way)

    def _wrong_kind(self) -> Measurement | None:
        if self._any_colour:
            return None
        of_kind = self._of_its_kind(self._scene)
        # New houses are lighter here and darker there, even in the reference.
        own_share = share_of(self._of_its_kind(self._scene.expected), self.wanted)
        share = min(share_of(of_kind, self.made) / max(own_share, 0.01), 1)
        if share >= SETTINGS.min_kind:
            return None
        reason = f"{1 - share:.0%} of the change is of another kind than the reference's."
        return Measurement(False, share, "share", reason, self.made & ~of_kind)

    def _missing_half(self) -> Mask:
        """A river that moves leaves its old bed. One that only takes the new one has widened."""
        nothing = np.zeros_like(self.wanted)
        if self._any_colour or is_redrawn(self._scene.expected.change):
            return nothing
        wanted_step = _brightening(self._scene.expected)
        made_step = _brightening(self._scene)
        for sign in (1, -1):
            # Paint on a pattern is also lighter here and darker there, but not in solid areas.
            half = self.wanted & (sign * wanted_step > SETTINGS.clear_step)
            half = ndimage.binary_opening(half, np.ones((5, 5)))
            made = self.made & (sign * made_step > SETTINGS.clear_step / 2)
            is_large = SETTINGS.two_way < share_of(half, self.wanted) < 1 - SETTINGS.two_way
            if is_large and made.sum() < half.sum() / (2 * SETTINGS.max_ratio):
                return np.asarray(half)
        return nothing

    def _is_broken(self) -> bool:
        """Whether lines that the reference draws whole, such as rivers, lie in pieces."""
        broad = ndimage.binary_opening(self.wanted, np.ones((SETTINGS.line_width,) * 2))
        if broad.sum() > 0.2 * self.wanted.sum() or is_redrawn(self._scene.expected.change):
            return False
        return _pieces(self.made) > SETTINGS.max_pieces * _pieces(self.wanted)

    def loosely(self, min_agreement: float) -> Measurement:
        """Return whether it is the same kind of change, in about the same place and extent."""
        if not self.made.any():
            return Measurement(False, 0.0, "share", "Nothing has changed.", self.wanted)
        missed = self.wanted & (ndimage.distance_transform_edt(~self.made) > self.reach)
        in_place = 1 - share_of(self.elsewhere, self.made)
        covered = 1 - share_of(missed, self.wanted)
        ratio = int(self.made.sum()) / int(self.wanted.sum())
        agreement = min(in_place, covered)
        reason = (
            f"{in_place:.0%} of the change is where the reference has it. It covers {covered:.0%} "
            f"of the reference's, at {ratio:.0%} of its size."
        )
        margin = agreement - min_agreement
        if min_agreement >= 0.5:  # a task that asks for less asks for nothing else
            if (wrong := self._wrong_kind() or self._nothing_left()) is not None:
                return wrong
            if (half := self._missing_half()).any():
                reason = "It makes one half of the change: what should come, or what should go."
                return Measurement(False, agreement, "share", reason, half)
            if self._is_broken():
                reason = "Its lines are in pieces, where the reference's are whole."
                return Measurement(False, agreement, "share", reason, self.made)
            stray = largest_part(self.elsewhere) / int(self.made.sum())
            margin = min(
                margin,
                max(in_place, covered) - SETTINGS.nested,
                SETTINGS.max_stray - stray,
                min(ratio, 1 / ratio) - 1 / SETTINGS.max_ratio,
            )
        if margin >= 0 and self._is_all_new_and_unlike():
            raise Undecidable("Both are new throughout, so their places agree whatever they show.")
        if margin >= 0:
            return Measurement(True, agreement, "share", reason, self.made)
        is_doubtful = margin > -SETTINGS.doubt
        if in_place >= SETTINGS.nested and self._may_be_incidental(missed):
            is_doubtful = True
        holds = None if is_doubtful else False
        return Measurement(holds, agreement, "share", reason, self.elsewhere | missed)

    def _is_all_new_and_unlike(self) -> bool:
        expected = self._scene.expected
        if not is_redrawn(expected.change) or expected.change.mask.mean() < 0.4:
            return False
        truth = detail(expected.after.pixels.mean(axis=2))
        drawn = detail(self._scene.after.pixels.mean(axis=2))
        return correlation(truth[self.wanted], drawn[self.wanted]) < SETTINGS.min_detail

    def _may_be_incidental(self, missed: Mask) -> bool:
        """A real later picture has changes that nobody asked for, scattered all over it."""
        if not is_redrawn(self._scene.expected.change):
            return False
        large = SETTINGS.max_stray * int(self.wanted.sum())
        return largest_part(missed) < large < int(missed.sum())

    def closely(self) -> Measurement:
        """Return whether it has about the reference's outline, with no part added or missing."""

        def is_close(found: Overlap) -> bool:
            alone = max(
                _largest_apart(self.made, self.wanted), _largest_apart(self.wanted, self.made)
            )
            return (
                found.iou >= SETTINGS.close_iou
                and found.largest_mistake <= SETTINGS.close_mistake
                and alone <= SETTINGS.close_apart * int(self.wanted.sum())
            )

        return self._by_outline(is_close)

    def exactly(self) -> Measurement:
        """Return whether the change has the reference's very outline."""
        return self._by_outline(lambda found: found.reaches(SETTINGS.exact_iou))

    def _by_outline(self, accepts: Callable[[Overlap], bool]) -> Measurement:
        loose = self.loosely(0.5)
        change = self._scene.expected.change
        # Faint paint fades into ground of its own colour, so only clear changes are asked for.
        is_clear = change.strength > np.median(change.strength[self.wanted]) / 2
        found = overlap_of(self.made, self.wanted, self._scene.valid & (is_clear | ~self.wanted))
        if loose.holds is False or found is None or is_redrawn(change):
            return loose
        holds = accepts(found)
        reason = f"The change overlaps the reference's {found.in_words()}."
        return Measurement(holds, found.iou, "IoU", reason, self.made if holds else found.wrong)

    def rest_is_kept(self) -> Measurement:
        """Return whether the edit leaves alone what the reference leaves alone."""
        if not self.wanted.any():
            raise Undecidable("The edit has no data where the reference has its change.")
        if (wrong := self._nothing_left()) is not None:
            return wrong
        stray = largest_part(self.elsewhere) / max(int(self.wanted.sum()), int(self.made.sum()))
        if stray <= SETTINGS.max_stray:
            if self._erased.sum() > SETTINGS.close_apart * self.wanted.sum():
                reason = (
                    "It removes something that the reference keeps, which may be what is meant."
                )
                return Measurement(None, stray, "share", reason, self._erased)
            reason = "It leaves alone nearly all that the reference leaves alone."
            return Measurement(True, stray, "share", reason)
        if is_redrawn(self._scene.change):
            raise Undecidable("The whole picture was drawn anew, so what was kept cannot be told.")
        area = self._scene.area_in_words(self.elsewhere.sum())
        reason = f"It changes {area} that the reference leaves alone."
        return Measurement(False, stray, "share", reason, self.elsewhere)


def _half(mask: Mask, side: Half | None) -> Mask:
    """The picture on one side of the middle of `mask`, or all of it."""
    if side is None or not mask.any():
        return np.ones_like(mask)
    rows, columns = np.mgrid[: mask.shape[0], : mask.shape[1]]
    along: np.ndarray = {"north": -rows, "south": rows, "west": -columns, "east": columns}[side]
    return np.asarray(along >= np.median(along[mask]))


def _brightening(scene: Scene) -> Floats:
    return np.asarray((scene.after.pixels - scene.before.pixels).mean(axis=2))


def _pieces(mask: Mask) -> float:
    """The number of equal pieces that would be as broken up as `mask`. Specks hardly count."""
    sizes = part_sizes(mask, 5).astype(float)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _largest_apart(mask: Mask, other: Mask) -> int:
    """The pixels in the largest part of `mask` that does not touch `other`."""
    touching = ndimage.binary_propagation(mask & ndimage.maximum_filter(other, 5), mask=mask)
    return largest_part(mask & ~touching)
