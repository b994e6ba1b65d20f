"""Search in a large memory, beside an exact FAISS scan. See common/synthetic.py for its vectors."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import Any

import faiss
import numpy as np

from common import command, synthetic
from rover_agent import VisualMemory
from rover_agent.memory import session_of
from rover_agent.perception.perceiver import LOGIT_SCALE
from rover_agent.search.merging import Hit, merge_duplicates
from rover_agent.search.queries import TEXT_SCORING
from rover_agent.store.store import Store

K, SHORTLIST, FLAT_ROWS = 10, 200, 1_000_000
FILTERS = {"none": ({}, 1), "tenth": ({"tenth": 1}, 10), "thousandth": ({"thousandth": 1}, 1000)}
Lists = dict[str, list[list[int]]]


def opened(location: str, real: Path) -> tuple[VisualMemory, list[str]]:
    encoder = synthetic.RecordedEncoder(real)
    return VisualMemory(location, encoder=encoder), list(encoder.vectors)


def fill(location: str, real: Path, count: int, seed: int) -> Lists:
    """Also scores every object for every query, and returns what an exhaustive `find` would."""
    memory, queries = opened(location, real)
    session = session_of(memory)
    session.check_encoder()
    perceiver = session.perceiver
    is_filled = bool(memory.sources())
    store = Store.open(location)
    names, asked = perceiver.name_vectors, np.array([perceiver.embed_query(q) for q in queries])
    rivals = np.float32(names @ asked.T < TEXT_SCORING.synonym_cosine)
    best = {name: (np.zeros((0, len(asked))), np.zeros((0, len(asked)), int)) for name in FILTERS}
    for chunk in synthetic.generated(real, names, count, seed):
        if not is_filled:
            synthetic.write_chunk(store, chunk, perceiver.background(chunk.vectors))
        own, others = (np.exp(LOGIT_SCALE * chunk.vectors @ side.T) for side in (asked, names))
        scores = own / (own + others @ rivals) * chunk.qualities[:, None]
        for name, (_, one_in) in FILTERS.items():
            kept = synthetic.photo_of(chunk.ids) % one_in == 1 % one_in
            held = np.vstack([best[name][0], scores[kept]])
            ids = np.vstack([best[name][1], np.tile(chunk.ids[kept, None], len(asked))])
            order = np.argsort(-held, axis=0)[:SHORTLIST]
            best[name] = np.take_along_axis(held, order, 0), np.take_along_axis(ids, order, 0)

    def ranked(query: str, ids: np.ndarray) -> list[int]:
        objects = list(session.objects(ids).values())
        hits = map(Hit, objects, session.words(query).scores(objects).tolist())
        return [hit.found.id for hit in merge_duplicates(list(hits))[:K]]

    return {name: list(map(ranked, queries, ids.T)) for name, (_, ids) in best.items()}


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def first_search(location: str, real: Path) -> dict[str, float]:
    memory, queries = opened(location, real)
    seconds = timed(lambda: memory.find(queries[0]))[1]
    return {"seconds": seconds, "peak_gb": command.peak_gigabytes()}


def search(location: str, real: Path, truth: Lists) -> dict[str, Any]:
    memory, queries = opened(location, real)
    results: dict[str, Any] = {"open_seconds": timed(lambda: memory.find(queries[0]))[1]}
    for name, (where, _) in FILTERS.items():
        runs = [
            timed(lambda q=q, w=where: memory.find(q, K, min_score=0, where=w)) for q in queries
        ]
        pairs = zip(runs, truth[name], strict=True)
        results[name] = {
            "milliseconds": 1000 * median(seconds for _, seconds in runs),
            "recall": fmean(
                len({hit.id for hit in hits} & {*true}) / len(true) for (hits, _), true in pairs
            ),
        }
    return results | {"memory_gb": command.peak_gigabytes()}


def flat_milliseconds(real: Path, count: int) -> float:
    """A scan's time does not depend on the values. Past a million rows it is scaled up."""
    queries, rows = np.load(real)["query_vectors"], min(count, FLAT_ROWS)
    index = faiss.IndexFlatIP(queries.shape[1])
    index.add(np.random.default_rng(0).random((rows, index.d), "f"))
    return (
        1000
        * count
        / rows
        * median(timed(lambda q=q: index.search(q[None], K))[1] for q in queries[:12])
    )


def main() -> None:
    parser = command.parser(__doc__, data=False)
    parser.add_argument("--objects", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--memory", help="an empty database's postgresql:// URL")
    parser.add_argument("--keep", type=Path, help="keep the memory here, and reuse it")
    options = parser.parse_args()
    # A process for each step, so that its peak memory is its own.
    spawn = multiprocessing.get_context("spawn")
    with (
        command.workspace(options.keep) as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        folder.mkdir(parents=True, exist_ok=True)
        if not (real := folder / f"real-{options.seed}.npz").exists():
            pool.submit(synthetic.write_real_vectors, real, options.seed).result()
        location = options.memory or str(folder / f"memory-{options.objects}-{options.seed}")
        truth = pool.submit(fill, location, real, options.objects, options.seed).result()
        building = pool.submit(first_search, location, real).result()
        found = pool.submit(search, location, real, truth).result()
        flat = pool.submit(flat_milliseconds, real, options.objects).result()
    results = {
        "objects": options.objects,
        "speedup_over_flat": flat / found["none"]["milliseconds"],
        "recall_at_10": found["none"]["recall"],
        "filtered_recall_at_10": min(found[name]["recall"] for name in ("tenth", "thousandth")),
        "flat_milliseconds": flat,
        "first_search": building,
    }
    command.report(results | found, options.json)


if __name__ == "__main__":
    main()
