"""What rejecting a name's first wrong hits does for the others."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from common import command
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, BoxHit, box_ap, overlaps
from common.scenes import Truth, load_scenes
from rover_agent import Evidence, VisualMemory

K = 300


def is_right(hit: Evidence, truth: Truth) -> bool:
    return max(overlaps(hit.box, truth.get(hit.source, [])), default=0) >= MATCH_IOU


def precision_without(
    hits: Sequence[Evidence], truth: Truth, judged: Sequence[Evidence]
) -> float | None:
    """Box AP50 with the judged hits, and the true boxes that they claim, taken out."""
    claimed: Truth = {source: [] for source in truth}
    left: Truth = {source: [] for source in truth}
    for source, boxes in truth.items():
        for box in boxes:
            is_claimed = any(is_right(hit, {source: [box]}) for hit in judged)
            (claimed if is_claimed else left)[source].append(box)
    ids = {hit.id for hit in judged}
    others = [hit for hit in hits if hit.id not in ids and not is_right(hit, claimed)]
    if not any(left.values()):
        return None
    return box_ap([BoxHit(hit.source, hit.box) for hit in others], left)


def measure(memory: VisualMemory, name: str, truth: Truth, count: int) -> dict[str, Any]:
    before = memory.find(name, K, min_score=0)
    seen_before = memory.find(name, K)
    wrong = [hit for hit in before if not is_right(hit, truth)][:count]
    lessons = [memory.reject(name, hit) for hit in wrong]
    after = memory.find(name, K, min_score=0)
    seen_after = memory.find(name, K)
    for lesson in lessons:
        memory.undo(lesson)
    read = before[: before.index(wrong[-1]) + 1]
    results: dict[str, Any] = {}
    for moment, hits, seen in (("before", before, seen_before), ("after", after, seen_after)):
        results[f"not_rejected_{moment}"] = precision_without(hits, truth, wrong)
        results[f"not_read_{moment}"] = precision_without(hits, truth, read)
        others = [hit for hit in seen if hit.id not in {one.id for one in wrong}]
        results[f"right_seen_{moment}"] = sum(is_right(hit, truth) for hit in others)
        results[f"wrong_seen_{moment}"] = sum(not is_right(hit, truth) for hit in others)
    return results


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=["indoor", "coco"], default=["indoor", "coco"])
    parser.add_argument("--rejections", nargs="+", type=int, default=[1, 10])
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder:
        for name in options.sets:
            scenes = load_scenes(options.data, name)
            with fresh_memory(folder / name, scenes.images) as memory:
                for count in options.rejections:
                    rows = [measure(memory, *pair, count) for pair in scenes.classes.items()]
                    results[f"{name}, {count} rejected"] = {
                        key: fmean(row[key] for row in rows if row[key] is not None)
                        for key in sorted(rows[0])
                    }
    command.report(results, options.json)


if __name__ == "__main__":
    main()
