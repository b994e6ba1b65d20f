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
    command.report(results, options.json)


if __name__ == "__main__":
    main()
