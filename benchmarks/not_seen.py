"""How often absent things are refused, and present things found, as the memory grows."""

import random
import shutil
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from common import command
from common.scenes import Scenes, load_scenes
from rover_agent import VisualMemory

# Model-labelled: in neither the indoor nor the grocery photos. Half could well be in a home.
ABSENT = (
    *("elephant", "giraffe", "zebra", "horse", "penguin", "dolphin", "airplane", "train"),
    *("sailboat", "motorcycle", "tractor", "forklift", "fire hydrant", "parking meter"),
    *("surfboard", "snowman", "lighthouse", "waterfall", "tent", "wheelbarrow", "lawn mower"),
    *("chainsaw", "traffic cone", "canoe", "hot air balloon", "dog", "cat", "parrot", "violin"),
    *("trumpet", "piano", "drum kit", "bicycle", "skateboard", "tennis racket", "baseball bat"),
    *("umbrella", "hammer", "power drill", "sewing machine", "typewriter", "microscope"),
    *("telescope", "chess board", "aquarium", "treadmill", "wheelchair", "toilet", "bathtub"),
    *("birthday cake",),
)
FEW_PHOTOS = 10
SAMPLES = 12
MANY = 1000


def refusals(memory: VisualMemory, within: Sequence[str] | None = None) -> dict[str, Any]:
    claimed = [thing for thing in ABSENT if memory.find(thing, source=within)]
    return {"refused": 1 - len(claimed) / len(ABSENT), "wrongly_seen": claimed}


def recall(memory: VisualMemory, scenes: Scenes, within: Sequence[str] | None) -> dict[str, Any]:
    searched = set(within or scenes.images)
    present = {name: truth for name, truth in scenes.classes.items() if truth.keys() & searched}
    missed = [
        name
        for name, truth in present.items()
        if not any(hit.source in truth for hit in memory.find(name, 5, source=within))
    ]
    return {"found": 1 - len(missed) / len(present), "missed": missed}


def among_unlabelled(memory: VisualMemory, scenes: Scenes) -> dict[str, Any]:
    """Everyday photos do show some of the things, so only one in the flat is surely wrong."""
    hits = {thing: memory.find(thing, MANY) for thing in ABSENT}
    in_flat = [thing for thing in ABSENT if any(hit.source in scenes.images for hit in hits[thing])]
    found = [
        any(hit.source in truth for hit in memory.find(name, MANY))
        for name, truth in scenes.classes.items()
    ]
    return {
        "refused": fmean(not hits[thing] for thing in ABSENT),
        "refused_in_the_flat": 1 - len(in_flat) / len(ABSENT),
        "found_in_the_flat": fmean(found),
        "seen_surely": [thing for thing in ABSENT if any(hit.sure for hit in hits[thing])],
        "seen_unsurely": [t for t in ABSENT if hits[t] and not any(hit.sure for hit in hits[t])],
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    scenes = load_scenes(options.data, "indoor")
    chance = random.Random(options.seed)
    with command.workspace(options.keep) as folder:
        with VisualMemory(folder / "indoor") as memory:
            memory.remember(scenes.images)
            # A filter applies before ranking, so this equals a memory of ten photos.
            samples = [chance.sample(scenes.images, FEW_PHOTOS) for _ in range(SAMPLES)]
            few = [refusals(memory, some) | recall(memory, scenes, some) for some in samples]
            results = {
                "ten_photos": {
                    f"{name}{suffix}": summary(run[name] for run in few)
                    for name in ("refused", "found")
                    for suffix, summary in (("", fmean), ("_worst_sample", min))
                },
                "all_photos": refusals(memory) | recall(memory, scenes, None),
            }
        if not (folder / "grocery").exists():
            shutil.copytree(folder / "indoor", folder / "grocery")
        with VisualMemory(folder / "grocery") as memory:
            memory.remember([*scenes.images, options.data / "grocery" / "queries"])
            results["with_grocery"] = refusals(memory) | recall(memory, scenes, None)
        if not (folder / "unlabelled").exists():
            shutil.copytree(folder / "indoor", folder / "unlabelled")
        with VisualMemory(folder / "unlabelled") as memory:
            memory.remember([*scenes.images, options.data / "unlabelled"])
            results["with_unlabelled"] = among_unlabelled(memory, scenes)
    command.report(results, options.json)


if __name__ == "__main__":
    main()
