"""Whether a thing is in a photo, how many there are, what is there, and what a close look adds."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from common import command
from common.box_counting import THRESHOLDS, BoxCounter
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, BoxHit, box_ap, overlaps
from common.scenes import HALVES, Scenes, by_half, half_of, load_scenes
from rover_agent import VisualMemory, ask
from rover_agent.language.phrasing import plural, with_article
from rover_agent.memory import session_of
from rover_agent.search.queries import TEXT_SCORING

ABSENT_PER_PHOTO = 3
LARGEST_COUNT = 8
ENTRIES = 20
SMALLEST_SIDE = 32
K = 300


class Presence(NamedTuple):
    photo: str
    is_there: bool
    said_yes: bool
    sure: bool


class Count(NamedTuple):
    photo: str
    right: bool
    sure: bool
    # By the detector's threshold.
    peer_right: dict[float, bool]


class Listed(NamedTuple):
    photo: str
    found: bool
    name_right: bool
    sure: bool


def presence_questions(scenes: Scenes) -> Iterator[tuple[str, str, bool]]:
    """Each photo's classes, and the absent ones that most often go with them."""
    present = {
        photo: [name for name, truth in scenes.classes.items() if photo in truth]
        for photo in scenes.images
    }
    together = Counter(pair for names in present.values() for pair in permutations(names, 2))
    for photo, names in present.items():
        absent = sorted(scenes.classes.keys() - set(names))
        company = Counter({other: sum(together[name, other] for name in names) for other in absent})
        yield from ((photo, name, True) for name in names)
        yield from ((photo, name, False) for name, _ in company.most_common(ABSENT_PER_PHOTO))


def score_presence(memory: VisualMemory, scenes: Scenes) -> dict[str, Any]:
    rows = []
    for photo, name, is_there in presence_questions(scenes):
        answer = ask(memory, f"Is there {with_article(name)}?", source=photo)
        rows.append(Presence(photo, is_there, answer.value is True, answer.sure))
    return by_half(rows, _presence_summary)


def _presence_summary(rows: Sequence[Presence]) -> dict[str, float]:
    present = [row for row in rows if row.is_there]
    absent = [row for row in rows if not row.is_there]
    return {
        "sure_yeses_right": fmean(row.is_there for row in rows if row.said_yes and row.sure),
        "present_get_a_sure_yes": fmean(row.said_yes and row.sure for row in present),
        "present_get_any_yes": fmean(row.said_yes for row in present),
        "sure_noes_right": fmean(not row.is_there for row in rows if row.sure and not row.said_yes),
        "absent_get_a_sure_no": fmean(row.sure and not row.said_yes for row in absent),
        "questions": len(rows),
    }


def score_counts(memory: VisualMemory, scenes: Scenes) -> dict[str, Any]:
    peer = BoxCounter()
    for photo in scenes.images:
        peer.remember(photo)
    rows = []
    for name, truth in scenes.classes.items():
        for photo, boxes in truth.items():
            if len(boxes) <= LARGEST_COUNT:
                answer = ask(memory, f"How many {plural(name)} are there?", source=photo)
                by_peer = {at: peer.count(name, photo, at) == len(boxes) for at in THRESHOLDS}
                rows.append(Count(photo, answer.value == len(boxes), answer.sure, by_peer))
    return by_half(rows, _count_summary)


def _count_summary(rows: Sequence[Count]) -> dict[str, float]:
    """The peer gets the threshold that does best on these very questions."""
    return {
        "exact": fmean(row.right for row in rows),
        "exact_by_detr": max(fmean(row.peer_right[at] for row in rows) for at in THRESHOLDS),
        "sure": fmean(row.sure for row in rows),
        "exact_when_sure": fmean(row.right for row in rows if row.sure),
        "questions": len(rows),
    }


def score_describe(memory: VisualMemory, scenes: Scenes, closely: bool = False) -> dict[str, Any]:
    """A name is right if the encoder takes it for a synonym of the label."""
    embed = session_of(memory).perceiver.embed_query
    rows = []
    for photo in scenes.images:
        entries = memory.describe(photo, closely=closely)[:ENTRIES]
        for name, truth in scenes.classes.items():
            for box in truth.get(photo, []):
                if (box.x1 - box.x0) * (box.y1 - box.y0) < SMALLEST_SIDE**2:
                    continue
                shares = overlaps(box, [entry.box for entry in entries])
                if max(shares, default=0) < MATCH_IOU:
                    rows.append(Listed(photo, False, False, False))
                    continue
                entry = entries[shares.index(max(shares))]
                is_synonym = embed(entry.label) @ embed(name) >= TEXT_SCORING.synonym_cosine
                rows.append(Listed(photo, True, bool(is_synonym), entry.sure))
    return by_half(rows, _describe_summary)


def _describe_summary(rows: Sequence[Listed]) -> dict[str, float]:
    return {
        "listed": fmean(row.found for row in rows),
        "names_right": fmean(row.name_right for row in rows if row.found),
        "sure_names_right": fmean(row.name_right for row in rows if row.sure),
        "objects": len(rows),
    }


def score_closely(memory: VisualMemory, scenes: Scenes) -> dict[str, Any]:
    """Each class is asked for once, so a late one gains from the looks for earlier ones."""
    plain = _box_aps(memory, scenes, closely=False)
    start = time.perf_counter()
    close = _box_aps(memory, scenes, closely=True)
    asked_once = time.perf_counter()
    _box_aps(memory, scenes, closely=True)
    again = time.perf_counter() - asked_once
    return {
        "plain": plain,
        "closely": close,
        "asked_again_over_first": again / (asked_once - start),
        "describe_closely": score_describe(memory, scenes, closely=True),
    }


def _box_aps(memory: VisualMemory, scenes: Scenes, closely: bool) -> dict[str, Any]:
    hits = {name: memory.find(name, K, min_score=0, closely=closely) for name in scenes.classes}
    known = session_of(memory).perceiver.detector.classes
    outside = [name for name in hits if not BoxCounter.knows(name, known)]
    results = {}
    for part, halves in (("all", HALVES), *((half, [half]) for half in HALVES)):
        aps = {}
        for name, truth in scenes.classes.items():
            own = {photo: boxes for photo, boxes in truth.items() if half_of(photo) in halves}
            found = [BoxHit(h.source, h.box) for h in hits[name] if half_of(h.source) in halves]
            if own:
                aps[name] = box_ap(found, own)
        results[part] = {
            "box_ap50": fmean(aps.values()),
            "outside_the_detector": fmean(aps[name] for name in outside if name in aps),
        }
    return results


def measure(part: str, data: Path, folder: Path) -> dict[str, Any]:
    score, sets = {
        "presence": (score_presence, ["coco", "indoor"]),
        "counts": (score_counts, ["coco", "indoor"]),
        "describe": (score_describe, ["coco", "indoor", "lvis"]),
        "closely": (score_closely, ["indoor"]),
    }[part]
    results = {}
    for name in sets:
        scenes = load_scenes(data, name)
        with fresh_memory(folder / name, scenes.images) as memory:
            results[name] = score(memory, scenes)
    return results


def main() -> None:
    parts = ["presence", "counts", "describe", "closely"]
    parser = command.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with command.workspace(options.keep) as folder:
        results = {part: measure(part, options.data, folder) for part in options.parts}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
