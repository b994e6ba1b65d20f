"""Search in a large memory, beside stock FAISS indexes. common/synthetic.py makes its vectors."""

import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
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

K = 10
SHORTLIST = 200
# The peers hold their vectors in memory, at 3 GB a million.
MAX_PEER_ROWS = 1_000_000
# The IVF index probes more lists until it has this recall.
PEER_RECALL = 0.99
TRAINING_ROWS_PER_LIST = 50
# float32, float16 and 8 bits. The fastest that reaches the recall is the peer.
IVF_CODINGS = ("Flat", "SQfp16", "SQ8")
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
    names = perceiver.name_vectors
    asked = np.array([perceiver.embed_query(query) for query in queries])
    rivals = np.float32(names @ asked.T < TEXT_SCORING.synonym_cosine)
    best = {name: (np.zeros((0, len(asked))), np.zeros((0, len(asked)), int)) for name in FILTERS}
    for chunk in synthetic.generated(real, names, count, seed):
        if not is_filled:
            synthetic.write_chunk(store, chunk, perceiver.background(chunk.vectors))
        own = np.exp(LOGIT_SCALE * chunk.vectors @ asked.T)
        others = np.exp(LOGIT_SCALE * chunk.vectors @ names.T)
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
            timed(partial(memory.find, query, K, min_score=0, where=where)) for query in queries
        ]
        pairs = zip(runs, truth[name], strict=True)
        results[name] = {
            "milliseconds": 1000 * median(seconds for _, seconds in runs),
            "recall": fmean(
                len({hit.id for hit in hits} & {*true}) / len(true) for (hits, _), true in pairs
            ),
        }
    return results | {"memory_gb": command.peak_gigabytes()}


def search_each(index: faiss.Index, queries: np.ndarray) -> tuple[list[set[int]], float]:
    """Each query's nearest rows, and the median milliseconds."""
    runs = [timed(partial(index.search, query[None], K)) for query in queries]
    rows = [set(found[0].tolist()) for (_, found), _ in runs]
    return rows, 1000 * median(seconds for _, seconds in runs)


def peer_rows(location: str, real: Path, count: int, seed: int) -> np.ndarray:
    memory, _ = opened(location, real)
    names = session_of(memory).perceiver.name_vectors
    chunks = synthetic.generated(real, names, min(count, MAX_PEER_ROWS), seed)
    return np.vstack([chunk.vectors for chunk in chunks])


def tuned_ivf(
    coding: str, rows: np.ndarray, queries: np.ndarray, exact: list[set[int]]
) -> dict[str, Any]:
    """An IVF index with the square root of the rows as its lists, and the fewest probes that do."""
    lists = round(len(rows) ** 0.5)
    index = faiss.index_factory(rows.shape[1], f"IVF{lists},{coding}", faiss.METRIC_INNER_PRODUCT)
    step = max(1, lists // TRAINING_ROWS_PER_LIST)
    start = time.perf_counter()
    index.train(rows[::step])
    index.add(rows)
    build_seconds = time.perf_counter() - start
    while True:
        found, milliseconds = search_each(index, queries)
        recall = fmean(len(own & true) / K for own, true in zip(found, exact, strict=True))
        if recall >= PEER_RECALL or index.nprobe >= lists:
            break
        index.nprobe = math.ceil(1.3 * index.nprobe)
    return {
        "coding": coding,
        "milliseconds": milliseconds,
        "recall": recall,
        "lists": lists,
        "probes": index.nprobe,
        "build_seconds": build_seconds,
        "index_gb": len(rows) * index.code_size / 1e9,
    }


def stock_indexes(location: str, real: Path, count: int, seed: int) -> dict[str, Any]:
    """They rank the same vectors by cosine alone, and return bare ids.

    Past MAX_PEER_ROWS the scan's time is scaled up, and the IVF index is left out.
    """
    queries = np.load(real)["query_vectors"]
    rows = peer_rows(location, real, count, seed)
    flat = faiss.IndexFlatIP(rows.shape[1])
    flat.add(rows)
    exact, milliseconds = search_each(flat, queries)
    del flat
    results = {"flat": {"milliseconds": milliseconds * count / len(rows)}}
    if count == len(rows):
        tuned = [tuned_ivf(coding, rows, queries, exact) for coding in IVF_CODINGS]
        good_enough = [peer for peer in tuned if peer["recall"] >= PEER_RECALL]
        results["ivf"] = min(good_enough, key=lambda peer: peer["milliseconds"])
    return results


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
        peers = pool.submit(stock_indexes, location, real, options.objects, options.seed).result()
    milliseconds = found["none"]["milliseconds"]
    speedups = {
        f"speedup_over_{name}": peer["milliseconds"] / milliseconds for name, peer in peers.items()
    }
    results = {
        "objects": options.objects,
        **speedups,
        "recall_at_10": found["none"]["recall"],
        "filtered_recall_at_10": min(found[name]["recall"] for name in ("tenth", "thousandth")),
        "flat_milliseconds": peers["flat"]["milliseconds"],
        "first_search": building,
    }
    command.report(results | found | peers, options.json)


if __name__ == "__main__":
    main()
