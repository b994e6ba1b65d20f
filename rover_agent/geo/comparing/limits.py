"""The limits within which an edit's change is the reference's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChangeComparisonSettings:
    """Each verdict records these. Set by `benchmarks/geo.py --vary`."""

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
