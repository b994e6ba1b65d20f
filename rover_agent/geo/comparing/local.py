"""An edit against a reference that changes a part of the picture: place and extent."""

from rover_agent.geo.changes import is_redrawn
from rover_agent.geo.comparing.kinds import other_kind
from rover_agent.geo.comparing.limits import SETTINGS
from rover_agent.geo.comparing.pair import ChangePair
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import largest_part, share_of
from rover_agent.geo.scene import Undecidable
from rover_agent.media.alignment import Mask, correlation, detail


def loosely(pair: ChangePair, min_agreement: float) -> Measurement:
    """Return whether it is the same kind of change, in about the same place and extent."""
    if not pair.made.any():
        return Measurement(False, 0.0, "share", "Nothing has changed.", pair.wanted)
    missed = pair.missed
    in_place = 1 - share_of(pair.elsewhere, pair.made)
    covered = 1 - share_of(missed, pair.wanted)
    ratio = int(pair.made.sum()) / int(pair.wanted.sum())
    agreement = min(in_place, covered)
    reason = (
        f"{in_place:.0%} of the change is where the reference has it. It covers {covered:.0%} "
        f"of the reference's, at {ratio:.0%} of its size."
    )
    margin = agreement - min_agreement
    if min_agreement >= 0.5:  # a task that asks for less asks for nothing else
        if (wrong := other_kind(pair) or _nothing_left(pair)) is not None:
            return wrong
        stray = largest_part(pair.elsewhere) / int(pair.made.sum())
        margin = min(
            margin,
            max(in_place, covered) - SETTINGS.nested,
            SETTINGS.max_stray - stray,
            min(ratio, 1 / ratio) - 1 / SETTINGS.max_ratio,
        )
    if margin >= 0 and _is_all_new_and_unlike(pair):
        raise Undecidable("Both are new throughout, so their places agree whatever they show.")
    if margin >= 0:
        return Measurement(True, agreement, "share", reason, pair.made)
    is_doubtful = margin > -SETTINGS.doubt
    if in_place >= SETTINGS.nested and _may_be_incidental(pair, missed):
        is_doubtful = True
    holds = None if is_doubtful else False
    return Measurement(holds, agreement, "share", reason, pair.elsewhere | missed)


def _is_all_new_and_unlike(pair: ChangePair) -> bool:
    expected = pair.scene.expected
    if not is_redrawn(expected.change) or expected.change.mask.mean() < 0.4:
        return False
    truth = detail(expected.after.pixels.mean(axis=2))
    drawn = detail(pair.scene.after.pixels.mean(axis=2))
    return correlation(truth[pair.wanted], drawn[pair.wanted]) < SETTINGS.min_detail


def _may_be_incidental(pair: ChangePair, missed: Mask) -> bool:
    """A real later picture has changes that nobody asked for, scattered all over it."""
    if not is_redrawn(pair.scene.expected.change):
        return False
    large = SETTINGS.max_stray * int(pair.wanted.sum())
    return largest_part(missed) < large < int(missed.sum())


def rest_is_kept(pair: ChangePair) -> Measurement:
    """Return whether the edit leaves alone what the reference leaves alone."""
    if not pair.wanted.any():
        raise Undecidable("The edit has no data where the reference has its change.")
    if (wrong := _nothing_left(pair)) is not None:
        return wrong
    stray = largest_part(pair.elsewhere) / max(int(pair.wanted.sum()), int(pair.made.sum()))
    if stray <= SETTINGS.max_stray:
        if _erases_much(pair):
            reason = "It removes something that the reference keeps, which may be what is meant."
            return Measurement(None, stray, "share", reason, pair.erased)
        reason = "It leaves alone nearly all that the reference leaves alone."
        return Measurement(True, stray, "share", reason)
    if is_redrawn(pair.scene.change):
        raise Undecidable("The whole picture was drawn anew, so what was kept cannot be told.")
    area = pair.scene.area_in_words(pair.elsewhere.sum())
    reason = f"It changes {area} that the reference leaves alone."
    return Measurement(False, stray, "share", reason, pair.elsewhere)


def _nothing_left(pair: ChangePair) -> Measurement | None:
    share = share_of(pair.erased, pair.left_over)
    if share < SETTINGS.max_erased or not _erases_much(pair):
        return None
    reason = f"It also changes {share:.0%} of such ground as the reference leaves."
    return Measurement(False, share, "share", reason, pair.erased)


def _erases_much(pair: ChangePair) -> bool:
    return bool(pair.erased.sum() > SETTINGS.close_apart * pair.wanted.sum())
