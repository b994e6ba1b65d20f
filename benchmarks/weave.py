"""How often Weave brings back an earlier entry of the same class, in threads of 20 steps.

Each step grounds a labelled class in one photo. An entry's class is that of the true box which
it overlaps. `reworded` never asks twice in the same words, so the question gives no hint.
Earlier entries of the very same evidence do not count, since Weave links none to itself.
"""

import random
import uuid
from itertools import product
from statistics import fmean

from common import command
from common.memories import fresh_memory
from common.metrics import MATCH_IOU, overlaps
from common.scenes import Scenes, load_scenes
from rover_agent import Evidence, RoverTool, VisualMemory

THREADS = 20
STEPS = 20
CLASSES = 12
LINKS = 3
WORDINGS = ("{}", "{} in view", "visible {}", "single {}", "ordinary {}", "real {}")


def true_class(hit: Evidence, scenes: Scenes) -> str | None:
    share, name = max(
        (max(overlaps(hit.box, truth.get(hit.source, [])), default=0), name)
        for name, truth in scenes.classes.items()
    )
    return name if share >= MATCH_IOU else None


def measure(memory: VisualMemory, scenes: Scenes, seed: int, reworded: bool) -> dict[str, float]:
    chance = random.Random(seed)
    tool = RoverTool(memory=memory)
    brought_back = []
    by_recency = []
    link_right = []
    for _ in range(THREADS):
        thread = uuid.uuid4().hex
        names = chance.choices(chance.sample(sorted(scenes.classes), CLASSES), k=STEPS)
        for step, name in enumerate(names):
            image = chance.choice(sorted(scenes.classes[name]))
            wording = WORDINGS[names[:step].count(name) % len(WORDINGS) if reworded else 0]
            request = {"action": "ground", "query": wording.format(name), "source": image, "k": 1}
            tool.invoke(request, {"configurable": {"thread_id": thread}})
        grounded: list[tuple[int, str | None]] = []
        for entry in memory.working_space(thread):
            own = true_class(entry.evidence, scenes)
            earlier = [name for id_, name in grounded if id_ != entry.evidence.id]
            linked = [true_class(link.evidence, scenes) for link in entry.related]
            if own is not None and own in earlier:
                brought_back.append(own in linked)
                by_recency.append(own in earlier[-LINKS:])
            link_right += [
                other == own
                for other, link in zip(linked, entry.related, strict=True)
                if own and other and link.relation == "similar"
            ]
            grounded.append((entry.evidence.id, own))
        memory.forget(thread=thread)
    return {
        "brought_back": fmean(brought_back),
        "by_recency_alone": fmean(by_recency),
        "similar_links_right": fmean(link_right),
        "cases": len(brought_back),
    }


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = {}
    with command.workspace(options.keep) as folder:
        for name, reworded in product(("indoor", "coco"), (False, True)):
            scenes = load_scenes(options.data, name)
            with fresh_memory(folder / name, scenes.images) as memory:
                key = f"{name}_reworded" if reworded else name
                results[key] = measure(memory, scenes, options.seed, reworded)
    command.report(results, options.json)


if __name__ == "__main__":
    main()
