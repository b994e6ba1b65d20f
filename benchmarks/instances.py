"""Knowing the same object again: named subjects, `same`, and counts of different objects."""

import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

from common import command
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, overlaps
from common.scenes import Scenes, load_scenes
from rover_agent import Evidence, VisualMemory, load_image
from rover_agent.evidence import Box
from rover_agent.memory import session_of

PARTS = ("names", "boxes", "pairs", "strangers", "counts")
# Every subject has at least this many photos.
TURNS = 4
EVERY_HIT = 1_000
# The share of its size by which a drawn box is wider, on each side.
MARGINS = {"tight": -0.15, "loose": 0.2}
STRANGERS = 60
SMALLEST_STRANGER = 64
# Model-labelled, from the photos of the flat. Some may never be seen clearly.
IN_THE_FLAT = {"chair": 9, "couch": 1, "bed": 1, "sink": 1, "backpack": 2, "trash can": 2}

Subjects = Mapping[str, Sequence[str]]
Choice = Callable[[VisualMemory, str], Evidence]


def subjects_in(folder: Path) -> dict[str, list[str]]:
    folders = sorted(one for one in folder.iterdir() if one.is_dir())
    return {one.name: sorted(map(str, one.glob("*.jpg"))) for one in folders}


def kind_of(photo: str) -> str:
    """Its folder's words, such as "dog" for dog2."""
    return re.sub(r"[\d_]", " ", Path(photo).parent.name).strip()


def first_hit(memory: VisualMemory, photo: str) -> Evidence:
    """The data has no boxes. This one may be only a part, or miss the subject."""
    return memory.find(kind_of(photo), source=photo, min_score=0)[0]


def whole_photo(memory: VisualMemory, photo: str) -> Evidence:
    return session_of(memory).scene(photo).evidence(1.0)


def drawn_box(margin: float, memory: VisualMemory, photo: str) -> Evidence:
    """A box of the user's own, which is wider or narrower than the first hit's."""
    x0, y0, x1, y1 = first_hit(memory, photo).box
    width, height = load_image(photo).size
    across = margin * (x1 - x0)
    down = margin * (y1 - y0)
    box = Box(
        max(0, x0 - across), max(0, y0 - down), min(width, x1 + across), min(height, y1 + down)
    )
    memory.remember(photo, boxes=[box])
    objects = session_of(memory).objects_in(photo)
    return max(objects, key=lambda found: overlaps(box, [found.percept.box])[0]).evidence(1.0)


def tally(photo: str, subjects: Subjects, hits: Iterable[Evidence]) -> Counter[str]:
    """The other photos that the hits are in, against those of the subject in `photo`."""
    own = set(subjects[Path(photo).parent.name]) - {photo}
    others = [hit for hit in hits if hit.source != photo]
    returned = {hit.source for hit in others}
    sure = {hit.source for hit in others if hit.sure}
    return Counter(
        wanted=len(own),
        right=len(returned & own),
        wrong=len(returned - own),
        sure_right=len(sure & own),
        sure_wrong=len(sure - own),
    )


def shares(total: Counter[str]) -> dict[str, Any]:
    return {
        "found": total["right"] / total["wanted"],
        "right": total["right"] / max(1, total["right"] + total["wrong"]),
        "found_and_sure": total["sure_right"] / total["wanted"],
        "wrong_photos": total["wrong"],
        "wrong_and_sure": total["sure_wrong"],
    }


def name_and_find(
    memory: VisualMemory, subjects: Subjects, chosen: Sequence[Evidence]
) -> Counter[str]:
    for number, hit in enumerate(chosen):
        memory.name(hit, f"Subject{number}")
    total = Counter[str]()
    for number, hit in enumerate(chosen):
        total += tally(hit.source, subjects, memory.find(f"Subject{number}", EVERY_HIT))
    return total


def names(kept: Path, subjects: Subjects) -> dict[str, Any]:
    """Each subject is named in its first photo, then in its second, and so on."""
    every_photo = [photo for photos in subjects.values() for photo in photos]
    totals = {way: Counter[str]() for way in ("named", "named_alone", "by_kind", "by_example")}
    found_by_turn = []
    seconds = 0.0
    for turn in range(TURNS):
        with fresh_memory(kept, every_photo) as memory:
            chosen = [first_hit(memory, photos[turn]) for photos in subjects.values()]
            for hit in chosen:
                by_kind = memory.find(kind_of(hit.source), EVERY_HIT)
                by_example = memory.find(example=hit.source, box=hit.box, k=EVERY_HIT)
                totals["by_kind"] += tally(hit.source, subjects, by_kind)
                totals["by_example"] += tally(hit.source, subjects, by_example)
            started = time.perf_counter()
            named = name_and_find(memory, subjects, chosen)
            seconds += time.perf_counter() - started
        totals["named"] += named
        found_by_turn.append(round(shares(named)["found"], 3))
        for hit in chosen:
            with fresh_memory(kept, every_photo) as memory:
                totals["named_alone"] += name_and_find(memory, subjects, [hit])
    results: dict[str, Any] = {way: shares(total) for way, total in totals.items()}
    results["named"]["found_by_turn"] = found_by_turn
    results["named"]["seconds_a_name"] = seconds / TURNS / len(subjects)
    return results


def boxes(kept: Path, subjects: Subjects) -> dict[str, Any]:
    """Other boxes in each subject's first photo, and photos that come after the name."""
    every_photo = [photo for photos in subjects.values() for photo in photos]
    firsts = [photos[0] for photos in subjects.values()]
    choices: dict[str, Choice] = {"whole_photo": whole_photo}
    choices |= {name: partial(drawn_box, margin) for name, margin in MARGINS.items()}
    results = {}
    for name, choose in choices.items():
        with fresh_memory(kept, every_photo) as memory:
            chosen = [choose(memory, photo) for photo in firsts]
            results[name] = shares(name_and_find(memory, subjects, chosen))
    with fresh_memory(kept.with_name("first_instances"), firsts) as memory:
        for number, photo in enumerate(firsts):
            memory.name(first_hit(memory, photo), f"Subject{number}")
        memory.remember(every_photo)
        total = Counter[str]()
        for number, photo in enumerate(firsts):
            total += tally(photo, subjects, memory.find(f"Subject{number}", EVERY_HIT))
    return results | {"remembered_later": shares(total)}


def verdicts(memory: VisualMemory, pairs: Iterable[tuple[Evidence, Evidence]]) -> dict[str, int]:
    counts = Counter(memory.same(*pair).verdict for pair in pairs)
    return {verdict: counts[verdict] for verdict in ("yes", "unsure", "no")}


def pairs(kept: Path, subjects: Subjects) -> dict[str, Any]:
    every_photo = [photo for photos in subjects.values() for photo in photos]
    with fresh_memory(kept, every_photo) as memory:
        hits = [first_hit(memory, photo) for photo in every_photo]
        groups: dict[str, list[tuple[Evidence, Evidence]]] = {
            "one_subject": [],
            "two_of_a_label": [],
        }
        for first, second in combinations(hits, 2):
            if Path(first.source).parent == Path(second.source).parent:
                groups["one_subject"].append((first, second))
            elif first.label == second.label:
                groups["two_of_a_label"].append((first, second))
        results: dict[str, Any] = {name: verdicts(memory, group) for name, group in groups.items()}
        for kind in ("dog", "backpack", "teapot"):
            counted = session_of(memory).count_distinct(memory.find(kind, EVERY_HIT))
            results[f"different_{kind}s"] = counted.in_words()
    return results


def labelled_hits(memory: VisualMemory, scenes: Scenes, kind: str) -> list[Evidence]:
    """The hits for a class that lie on one of its true boxes."""
    truth = scenes.classes[kind]
    return [
        hit
        for hit in memory.find(kind, EVERY_HIT)
        if hit.source in truth and max(overlaps(hit.box, truth[hit.source])) >= MATCH_IOU
    ]


def strangers(kept: Path, scenes: Scenes) -> dict[str, Any]:
    """No object is taken to be in two of these photos, so every link and every yes is false."""
    with fresh_memory(kept, scenes.images) as memory:
        hits = []
        of_one_class = []
        for kind in sorted(scenes.classes):
            by_photo = {
                hit.source: hit
                for hit in reversed(labelled_hits(memory, scenes, kind))
                if min(hit.box.x1 - hit.box.x0, hit.box.y1 - hit.box.y0) >= SMALLEST_STRANGER
            }
            hits += by_photo.values()
            of_one_class += combinations(by_photo.values(), 2)
        results: dict[str, Any] = {"two_of_a_class": verdicts(memory, of_one_class)}
        linked = []
        for hit in random.Random(0).sample(hits, STRANGERS):
            entity = memory.name(hit, "Stranger")
            linked += [one for one in memory.find("Stranger", EVERY_HIT) if one.id != hit.id]
            memory.name(entity, None)
    results["named"] = STRANGERS
    results["false_links"] = dict(Counter(hit.label for hit in linked))
    results["false_and_sure"] = sum(hit.sure for hit in linked)
    return results


def counts(kept: Path, scenes: Scenes) -> dict[str, Any]:
    with fresh_memory(kept, scenes.images) as memory:
        started = time.perf_counter()
        kinds = {kind.name: kind for kind in memory.inventory(distinct=True)}
        results: dict[str, Any] = {"seconds": time.perf_counter() - started}
        results["sightings"] = sum(kind.count for kind in kinds.values())
        for name, true_count in IN_THE_FLAT.items():
            if kind := kinds.get(name):
                amount = kind.distinct.in_words()
                results[name] = f"{true_count} there, {kind.count} sightings, {amount}"
        # The flat has one of each, so every no is false.
        for name in ("sofa", "bed"):
            hits = labelled_hits(memory, scenes, name)
            apart = [pair for pair in combinations(hits, 2) if pair[0].source != pair[1].source]
            results[f"views_of_the_{name}"] = verdicts(memory, apart)
    return results


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    subjects = subjects_in(options.data / "instances")
    with command.workspace(options.keep) as folder:
        measures = {
            "names": lambda: names(folder / "instances", subjects),
            "boxes": lambda: boxes(folder / "instances", subjects),
            "pairs": lambda: pairs(folder / "instances", subjects),
            "strangers": lambda: strangers(folder / "coco", load_scenes(options.data, "coco")),
            "counts": lambda: counts(folder / "indoor", load_scenes(options.data, "indoor")),
        }
        results = {part: measures[part]() for part in options.parts}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
