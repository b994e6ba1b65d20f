"""Checking an attribute against its rivals, as "red" against the ten other colours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy.special import softmax

from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats, inside
from rover_agent.language.attributes import COLOURS, GARMENTS, MATERIALS, PATTERNS, STATES
from rover_agent.language.phrasing import attribute_phrase, with_article
from rover_agent.language.structure import Attribute
from rover_agent.perception.colours import colour_shares
from rover_agent.perception.perceiver import Perceiver
from rover_agent.search.layout import LAYOUT
from rover_agent.search.matches import Check
from rover_agent.store.records import Filters, StoredObject

# A frame's reduced copy and its full size, by the frame's id.
Previews = Callable[[int], tuple[Image.Image, tuple[int, int]]]
# The stored objects that the filters keep.
ObjectsWhere = Callable[[Filters], Sequence[StoredObject]]

# Between which shares of a person's height each group of GARMENTS is worn.
_WORN_AT = {
    "shirt": (0.15, 0.6),
    "trousers": (0.5, 0.9),
    "hat": (0.0, 0.15),
    "glasses": (0.0, 0.2),
    "tie": (0.15, 0.45),
    "gloves": (0.3, 0.7),
    "shoes": (0.85, 1.0),
}
# What a person may have in place of a group's garments.
_BARE = {
    "hat": "bare-headed person",
    "glasses": "person",
    "tie": "person wearing a shirt",
    "gloves": "person with bare hands",
    "shoes": "barefoot person",
}
# The labels under which a garment is stored, where they are not just its name.
_LABELS = {
    "jacket": ("jacket", "coat"),
    "vest": ("vest", "safety vest"),
    "hat": ("hat", "cap"),
    "glasses": ("glasses", "sunglasses"),
    "gloves": ("glove",),
    "shoes": ("shoe",),
    "boots": ("boot",),
}


@dataclass(frozen=True)
class RivalSettings:
    """How a value competes with its rivals. Tuned with benchmarks/descriptions.py."""

    # Turns cosines into logits.
    sharpness: float = 100.0
    # The logarithm of a colour's share of the pixels is added with this weight...
    pixel_weight: float = 1.0
    # ...after this has been added to the share.
    pixel_floor: float = 0.01
    # A value holds if its chance is at least this share of the likeliest value's.
    share_of_best: float = 0.25
    # The chance from which a colour is sure...
    sure_colour: float = 0.7
    # ...and any other value, for which there are no pixels to vouch.
    sure_otherwise: float = 0.95
    # Beside a sure colour, another is ruled out under this chance and this share of the pixels.
    # Neither is tuned. Pure yellow already gives its neighbour green a share of 0.2.
    ruled_out_chance: float = 0.02
    ruled_out_share: float = 0.25
    # The least chance of a garment that is stored as an object within the person's box. Not tuned.
    stored_garment: float = 0.5


RIVALS = RivalSettings()
# A taught box without a vector may have the attribute, or lack it. Only a colour shows in pixels.
_UNKNOWN = Check(weight=0.5, holds=True, sure=False)


@dataclass(frozen=True)
class Contest:
    """Values of which an object has one, with a phrase that the encoder knows each by."""

    values: Sequence[str]
    phrases: tuple[str, ...]
    wanted: str
    # For colours: between which shares of the box's height the pixels count.
    rows: tuple[float, float] | None = None
    # How a value is reported.
    wording: str = "{}"


def contests_for(attribute: Attribute, thing: str) -> list[Contest]:
    """Return what an object must win to have the attribute."""
    if attribute.kind == "clothing":
        return _clothing_contests(attribute)
    if attribute.kind == "colour":
        phrases = tuple(f"{colour} object" for colour in COLOURS)
        return [Contest(COLOURS, phrases, attribute.value, rows=(0, 1))]
    values = next(group for group in (MATERIALS, PATTERNS, *STATES) if attribute.value in group)
    phrases = tuple(f"{value} {thing or 'object'}" for value in values)
    return [Contest(values, phrases, attribute.value)]


def _clothing_contests(attribute: Attribute) -> list[Contest]:
    garment = attribute.value or "shirt"
    group = next(group for group in GARMENTS if garment in group)
    contests = []
    if attribute.colour:
        phrases = tuple(_wearing(f"{colour} {garment}") for colour in COLOURS)
        contests.append(Contest(COLOURS, phrases, attribute.colour, _WORN_AT[group[0]], "in {}"))
    if attribute.value:
        worn = {f"in {with_article(each)}": _wearing(each) for each in group}
        if bare := _BARE.get(group[0]):
            worn[f"without {with_article(garment)}"] = bare
        contests.append(Contest(list(worn), tuple(worn.values()), f"in {with_article(garment)}"))
    return contests


def _wearing(garment: str) -> str:
    return f"person wearing {with_article(garment)}"


class AttributeChecker:
    """It reads stored vectors and reduced copies, and runs no image model."""

    def __init__(self, perceiver: Perceiver, previews: Previews, objects: ObjectsWhere) -> None:
        self._perceiver = perceiver
        self._previews = previews
        self._objects = objects

    def check(self, attribute: Attribute, thing: str, found: StoredObject) -> Check:
        """Return whether an object, which is taken to be a `thing`, has the attribute."""
        if not found.percept.is_read and attribute.kind != "colour":
            return _UNKNOWN
        checks = [self._outcome(contest, found) for contest in contests_for(attribute, thing)]
        if attribute.kind == "clothing" and attribute.value:
            # The garment's own contest comes after that of its colour.
            checks[-1] = self._with_stored_garment(checks[-1], attribute.value, found)
        failed = [check for check in checks if not check.holds]
        chance = float(np.prod([check.weight for check in checks]))
        is_sure = all(check.sure for check in checks)
        # Only a colour has pixels to rule it out. A garment may be hidden or too small.
        is_colour = attribute.kind == "colour"
        is_ruled_out = is_colour and any(check.surely_fails for check in checks)
        if not attribute.negated:
            rivals = tuple(rival for check in checks for rival in check.rivals)
            instead = failed[0].instead if failed else ""
            return Check(chance**0.5, not failed, is_sure, instead, is_ruled_out, rivals)
        denied = attribute_phrase(replace(attribute, negated=False))
        return Check(
            weight=(1 - chance) ** 0.5,
            holds=bool(failed),
            sure=is_ruled_out,
            instead=denied,
            surely_fails=is_colour and is_sure,
            rivals=((denied, chance),),
        )

    def colour_of(self, found: StoredObject) -> str | None:
        """Return an object's colour, if that is sure."""
        (contest,) = contests_for(Attribute("colour", COLOURS[0]), "")
        chances = self._chances(contest, found, self._pixel_shares(contest, found))
        return COLOURS[int(chances.argmax())] if chances.max() >= RIVALS.sure_colour else None

    def _with_stored_garment(self, check: Check, garment: str, person: StoredObject) -> Check:
        """A small garment hardly shows in a person's vector, but may be an object of its own."""
        filters = Filters(frame_ids=(person.frame_id,), labels=_LABELS.get(garment, (garment,)))
        boxes = [one.percept.box for one in self._objects(filters) if one.id != person.id]
        if not boxes:
            return check
        shares = inside(np.array(boxes, np.float32), np.array([person.percept.box], np.float32))
        if shares.max() < LAYOUT.inside_share:
            return check
        # It may be carried, or be a neighbour's, so only the contest can make it sure.
        return Check(
            max(check.weight, RIVALS.stored_garment),
            holds=True,
            sure=check.sure,
            rivals=check.rivals,
        )

    def _outcome(self, contest: Contest, found: StoredObject) -> Check:
        shares = self._pixel_shares(contest, found)
        chances = self._chances(contest, found, shares)
        wanted = contest.values.index(contest.wanted)
        own = float(chances[wanted])
        bar = RIVALS.sure_otherwise if contest.rows is None else RIVALS.sure_colour
        winner = contest.wording.format(contest.values[int(chances.argmax())])
        holds = bool(own >= RIVALS.share_of_best * chances.max())
        is_beaten = bool(chances.max() >= bar) and own < RIVALS.ruled_out_chance
        # The vector of a two-coloured thing may show only one of its colours.
        is_unseen = shares is not None and bool(shares[wanted] < RIVALS.ruled_out_share)
        rivals = tuple(
            (contest.wording.format(value), chance)
            for value, chance in zip(contest.values, chances.tolist(), strict=True)
            if value != contest.wanted
        )
        return Check(own, holds, own >= bar, winner, is_beaten and is_unseen, rivals)

    def _pixel_shares(self, contest: Contest, found: StoredObject) -> Floats | None:
        """Each value's share of the pixels. None unless the values are colours."""
        if contest.rows is None:
            return None
        preview, size = self._previews(found.frame_id)
        box = _between(scaled_box(found.percept.box, size, preview.size), *contest.rows)
        return colour_shares(preview, box, contest.values)

    def _chances(self, contest: Contest, found: StoredObject, shares: Floats | None) -> Floats:
        cosines = self._perceiver.embed_phrases(contest.phrases) @ found.percept.vector
        logits = RIVALS.sharpness * cosines
        if shares is not None:
            logits += RIVALS.pixel_weight * np.log(shares + RIVALS.pixel_floor)
        return np.asarray(softmax(logits))


def _between(box: Box, top: float, bottom: float) -> Box:
    height = box.y1 - box.y0
    return Box(box.x0, box.y0 + top * height, box.x1, box.y0 + bottom * height)
