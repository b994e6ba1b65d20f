"""Choosing the mistakes that are most worth a look, and drawing them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from PIL import ImageOps

from rover_agent.evidence import Box, checked_box, scaled_box
from rover_agent.geometry import box_area, box_iou
from rover_agent.media.drawing import with_boxes
from rover_agent.media.reports import Picture
from rover_agent.memory import Session
from rover_agent.quoting import quoted
from rover_agent.scoring.matching import MATCH_IOU, Matching, Truth, overlaps
from rover_agent.scoring.results import Mistake

_SHOWN_OF_EACH_KIND = 20
# From this overlap on, two boxes are taken to be about one thing.
_NEAR_IOU = 0.1
_PICTURE_SIDE = 300
# As a share of the picture's longer side.
_LEAST_MARGIN = 0.1


def wrong_hits(
    name: str, sure: Matching, truths: Mapping[str, Mapping[str, Truth]]
) -> Iterator[Mistake]:
    """`truths` has every class's labels, by class and source."""
    for hit, is_right in sure.judged:
        if not is_right:
            boxes = {other: truth[hit.source].boxes for other, truth in truths.items()}
            yield Mistake(
                kind="wrong",
                name=name,
                source=hit.source,
                box=hit.box,
                score=hit.score,
                nearby=_nearby(hit.box, boxes[name]),
                note=_why_wrong(name, hit.box, boxes),
            )


def _nearby(box: Box, others: Sequence[Box]) -> Box | None:
    shares = overlaps(box, others)
    return others[int(shares.argmax())] if shares.max(initial=0) >= _NEAR_IOU else None


def _why_wrong(name: str, box: Box, labelled: Mapping[str, Sequence[Box]]) -> str:
    shares = {other: overlaps(box, boxes).max(initial=0) for other, boxes in labelled.items()}
    closest = max(shares, key=shares.__getitem__)
    if shares[name] >= MATCH_IOU:
        return "a better hit is on the same label"
    if shares[closest] >= MATCH_IOU:
        return f"it is labelled {quoted(closest)}"
    if shares[name] >= _NEAR_IOU:
        return f"it overlaps a label only at IoU {shares[name]:.2f}"
    return "no label of this class is near it"


def missed_boxes(name: str, listed: Matching) -> Iterator[Mistake]:
    """The labelled boxes that have no hit, sure or not."""
    wrong = defaultdict(list)
    for hit, is_right in listed.judged:
        if not is_right:
            wrong[hit.source].append(hit.box)
    for source, boxes in listed.unclaimed.items():
        for box in boxes:
            nearby = _nearby(box, wrong[source])
            note = "not seen"
            if nearby is not None:
                note = f"a hit overlaps it only at IoU {box_iou(box, nearby):.2f}"
            yield Mistake(
                kind="missed", name=name, source=source, box=box, nearby=nearby, note=note
            )


def worst(
    mistakes: Sequence[Mistake], sizes: Mapping[str, tuple[int, int]], session: Session
) -> list[Mistake]:
    """Return the worst of each kind, with their pictures."""

    def share_of_picture(mistake: Mistake) -> float:
        width, height = sizes[mistake.source]
        return box_area(mistake.box) / (width * height)

    wrong = [one for one in mistakes if one.kind == "wrong"]
    missed = [one for one in mistakes if one.kind == "missed"]
    wrong.sort(key=lambda mistake: mistake.score or 0, reverse=True)
    missed.sort(key=share_of_picture, reverse=True)
    return [_drawn(one, session) for kind in (wrong, missed) for one in _varied(kind)]


def _varied(worst_first: Iterable[Mistake]) -> list[Mistake]:
    """Each class's worst goes before any class's second worst, so that none fills the list."""
    counts: Counter[str] = Counter()
    ranked = []
    for mistake in worst_first:
        counts[mistake.name] += 1
        ranked.append((counts[mistake.name], mistake))
    ranked.sort(key=lambda pair: pair[0])
    return [mistake for _, mistake in ranked[:_SHOWN_OF_EACH_KIND]]


def _drawn(mistake: Mistake, session: Session) -> Mistake:
    """Only the box's surroundings, since it may be small."""
    picture = session.picture(mistake.source, 0, is_full=False)
    window = _surroundings(mistake.box, picture.size)
    width = round(window.x1 - window.x0)
    height = round(window.y1 - window.y0)
    crop = picture.image.crop(scaled_box(window, picture.size, picture.image.size))
    own, other = ("hit", "label") if mistake.kind == "wrong" else ("label", "hit")
    boxes = [(mistake.box, own)] + ([(mistake.nearby, other)] if mistake.nearby else [])
    within = [(Box(*np.subtract(box, window[:2] * 2)), tag) for box, tag in boxes]
    shown = ImageOps.contain(crop, (_PICTURE_SIDE, _PICTURE_SIDE))
    drawn = with_boxes(shown, (width, height), within)
    return mistake.model_copy(update={"picture": Picture.of(drawn)})


def _surroundings(box: Box, size: tuple[int, int]) -> Box:
    margin = max(box.x1 - box.x0, box.y1 - box.y0, _LEAST_MARGIN * max(size))
    return checked_box((box.x0 - margin, box.y0 - margin, box.x1 + margin, box.y1 + margin), size)
