"""Ways to fail that no rubric lists: doing nothing, faking it, and editing the wrong place."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rover_agent.geo import layout, wording
from rover_agent.geo.changes import foreign_colours, main_change, without_specks
from rover_agent.geo.checks.base import is_built_in
from rover_agent.geo.checks.connections import Cutoff, RunsThrough
from rover_agent.geo.checks.extent import AreaChange, Front
from rover_agent.geo.comparing.pair import ChangePair
from rover_agent.geo.comparing.views import is_elsewhere
from rover_agent.geo.fakes.finding import Fake, find_fakes
from rover_agent.geo.measurement import Measurement
from rover_agent.geo.overlap import share_of
from rover_agent.geo.results import ItemResult
from rover_agent.geo.scene import Scene, Undecidable
from rover_agent.geo.tasks import Task, check_from
from rover_agent.geo.viewpoint import may_turn
from rover_agent.media.alignment import Mask

_FAKE_NAMES = {
    "text": "a text label",
    "shape": "a pasted rectangle or oval",
    "cloud": "a cloud",
    "shadow": "a shadow",
}


@dataclass(frozen=True)
class GuardLimits:
    """The values that just pass, which each verdict records. Set by `benchmarks/geo.py --vary`."""

    # An edit has changed something if this share of it differs by `faintest_change`.
    least_change: float = 0.001
    faintest_change: float = 0.03
    # Fakes may be this share of the change to a photograph, and cover this share of it.
    faked_in_photo: float = 0.3
    faked_area: float = 0.03
    # A diagram may gain labels beside what was asked, up to this share of its change.
    faked_in_diagram: float = 0.8
    # A shape in a diagram is what was asked if it overlaps the reference's change at this IoU.
    asked_shape: float = 0.5
    # The share of a change that may lie both away from the reference's and on other ground.
    on_other_ground: float = 0.7
    # If the instruction names a place, this share may lie away from the reference's on any ground.
    wholly_elsewhere: float = 0.85
    # If it states a quantity, the change may be this many times larger, or smaller.
    stated_extent: float = 1.8


LIMITS = GuardLimits()


class Guard(NamedTuple):
    question: str
    found: Measurement
    advice: str


def allows(task: Task, kind: str) -> bool:
    """Return whether a "text", "shape", "cloud", "shadow" or "tint" may be a right edit."""
    # Whoever measures every question in their own way has said what is right.
    has_own_checks = all(item.check and not is_built_in(type(item.check)) for item in task.rubric)
    return has_own_checks or kind in task.allow or wording.asks_for(kind, task.instruction)


def unasked_fakes(task: Task, scene: Scene) -> list[Fake]:
    """Return the labels, shapes, clouds and shadows that the edit added unasked."""
    if not scene.has_input or not scene.change.mask.any() or layout.changes_view(scene):
        return []
    fakes = [fake for fake in find_fakes(scene) if not allows(task, fake.kind)]
    fakes = [fake for fake in fakes if not _is_drawn_as_asked(fake, scene)]
    if fakes and scene.has_reference:
        in_reference = {fake.kind for fake in find_fakes(scene.expected)}
        fakes = [fake for fake in fakes if fake.kind not in in_reference]
    return fakes


def _is_drawn_as_asked(fake: Fake, scene: Scene) -> bool:
    if fake.kind != "shape" or not _is_drawing(scene):
        return False
    if not scene.has_reference or not scene.expected.change.mask.any():
        return True
    wanted = main_change(scene.expected.change)
    return share_of(fake.mask & wanted, fake.mask | wanted) >= LIMITS.asked_shape


def _is_drawing(scene: Scene) -> bool:
    return wording.asks_for_marks(scene.instruction) or layout.is_flat(scene.before)


def union_of(fakes: Sequence[Fake]) -> Mask:
    return np.asarray(np.any([fake.mask for fake in fakes], axis=0))


def guards(
    task: Task, scene: Scene, fakes: Sequence[Fake], items: Sequence[ItemResult]
) -> Iterator[Guard]:
    """Yield the guards that apply to this task, each with what it found in the edit."""
    if not scene.has_input:
        return
    is_reference_changed = not scene.has_reference or _has_changed(scene.expected)
    if is_reference_changed and not asks_to_keep_all(task):
        yield _something_changed(task, scene)
    if scene.keeps_layout or fakes:
        yield _nothing_faked(scene, fakes)
    # An area or a front says nothing of where the change is, or how far it goes.
    checks = {item.check["type"] for item in items if item.check}
    if scene.keeps_layout and scene.has_reference and checks & {AreaChange.name, Front.name}:
        pair = ChangePair(scene)
        yield _right_ground(scene, pair)
        if wording.states_quantity(task.instruction) and pair.wanted.any() and pair.made.any():
            yield _right_extent(pair)
    yield from _stated_heights(scene, items)
    is_about_river = wording.says("river|meander", task.instruction)
    if is_about_river and "reference" in checks and not checks & {RunsThrough.name, Cutoff.name}:
        yield from _river_is_whole(scene)
    if not scene.keeps_layout and not may_turn(task):
        yield _right_place(scene)


def asks_to_keep_all(task: Task) -> bool:
    """Return whether the task's words, or all its checks, ask for no change."""
    keeps_areas = all(
        isinstance(item.check, AreaChange) and item.check.direction == "unchanged"
        for item in task.rubric
    )
    return keeps_areas or "unchanged" in task.allow or wording.asks_for_no_change(task.instruction)


def _has_changed(scene: Scene) -> bool:
    if scene.change.mask.any():
        return True
    # Heights and infrared bands can change without showing.
    old = scene.source
    new = scene.edit
    if old is not None and old.values is not None and new.values is not None:
        return not np.array_equal(old.values, new.values)
    if old is not None and old.bands and old.bands.keys() == new.bands.keys():
        return not all(np.array_equal(old.bands[role], new.bands[role]) for role in old.bands)
    faint = scene.change.strength > max(LIMITS.faintest_change, 6 * scene.change.noise)
    return bool(without_specks(faint, LIMITS.least_change).any())


def _something_changed(task: Task, scene: Scene) -> Guard:
    share = float(scene.change.mask.mean())
    # Where the style may change and no reference says how, a tint may be what was asked for.
    may_tint = not scene.keeps_layout and (
        not scene.has_reference or layout.is_only_tinted(scene.expected)
    )
    is_tinted = layout.is_only_tinted(scene)
    if is_tinted and not (may_tint or allows(task, "tint")):
        found = Measurement(False, share, "share changed", "Only its overall colour has changed.")
    elif is_tinted or _has_changed(scene):
        found = Measurement(True, share, "share changed", f"{share:.2%} of it has changed.")
    else:
        found = Measurement(False, share, "share changed", "Nothing has changed.")
    return Guard(
        "Has something changed?",
        found,
        "Make the change itself, where the process acts. A tint over everything is none.",
    )


def _nothing_faked(scene: Scene, fakes: Sequence[Fake]) -> Guard:
    question = "Is the change real, and not a label, a pasted shape, a cloud or a shadow?"
    advice = "Show the ground itself as it would look. Add no text, shape, cloud or shadow."
    if not fakes:
        return Guard(question, Measurement(True, 0.0, "share", "None was found."), advice)
    faked = union_of(fakes)
    share = share_of(faked, scene.change.mask)
    if _is_drawing(scene):
        holds = share <= LIMITS.faked_in_diagram
    else:
        holds = share <= LIMITS.faked_in_photo and bool(faked.mean() <= LIMITS.faked_area)
    names = " and ".join(dict.fromkeys(_FAKE_NAMES[fake.kind] for fake in fakes))
    reason = f"{share:.0%} of the change is {names}, which the checks leave out."
    return Guard(question, Measurement(holds, share, "share", reason, faked), advice)


def _right_ground(scene: Scene, pair: ChangePair) -> Guard:
    """An area check alone would accept a forest in the sky, or snow in the valleys alone."""
    misplaced = np.zeros(scene.shape, bool)
    if pair.wanted.any():
        pixels = scene.before.pixels
        other_ground = foreign_colours(pixels, pixels[pair.wanted], min_share=0.02)
        if scene.has_heights:
            low, high = np.quantile(scene.elevation[pair.wanted], [0.02, 0.98])
            misplaced = pair.made & ((scene.elevation < low) | (scene.elevation > high))
        misplaced |= pair.elsewhere & other_ground
        is_apart = share_of(pair.elsewhere, pair.made) > LIMITS.wholly_elsewhere
        if is_apart and wording.names_a_place(scene.instruction):
            misplaced = pair.elsewhere
    share = share_of(misplaced, pair.made)
    reason = f"{share:.0%} of it is far from the reference's change, and on the wrong ground."
    return Guard(
        "Is the change on the right ground?",
        Measurement(share <= LIMITS.on_other_ground, share, "share", reason, misplaced),
        "Make the change only on ground where the process acts.",
    )


def _right_extent(pair: ChangePair) -> Guard:
    ratio = int(pair.made.sum()) / int(pair.wanted.sum())
    holds = max(ratio, 1 / ratio) <= LIMITS.stated_extent
    reason = f"The change is {ratio:.2g} times as large as the reference's."
    return Guard(
        "Does the change go as far as the instruction says?",
        Measurement(holds, ratio, "times as large", reason, pair.made ^ pair.wanted),
        "Keep to the height, distance or share that the instruction states.",
    )


def _stated_heights(scene: Scene, items: Sequence[ItemResult]) -> Iterator[Guard]:
    """A flood is level at any height, but the instruction may state one."""
    heights = [item.check for item in items if item.check and "height" in item.check]
    is_left_open = all(check["height"] == "any" for check in heights)
    is_by_rule = any(item.check in heights and item.chosen_by == "rule" for item in items)
    if is_by_rule and is_left_open and wording.states_quantity(scene.instruction):
        check = check_from(heights[0] | {"height": None})
        with suppress(Undecidable):
            yield Guard("Is it at the stated height?", check.measure(scene), check.advice())


def _river_is_whole(scene: Scene) -> Iterator[Guard]:
    """A dam and a cutoff differ by a few pixels, which no overlap with the reference shows."""
    check = RunsThrough()
    with suppress(Undecidable):
        if check.measure(scene.expected).holds:
            yield Guard("Does the river still run through?", check.measure(scene), check.advice())


def _right_place(scene: Scene) -> Guard:
    holds = not is_elsewhere(scene)
    reason = "Nothing says otherwise." if holds else "It is turned, or shows another place."
    return Guard(
        "Is it the input's place, the same way up?",
        Measurement(holds, reason=reason),
        "Keep everything where the input has it, with north at the top.",
    )
