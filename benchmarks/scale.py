"""Search in a large memory, beside stock FAISS indexes. common/synthetic.py makes its vectors."""

import argparse
import json
import math
import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import faiss
import numpy as np

from common import command, real_recall, synthetic
from common.exhaustive import GeneratedTruth
from common.recorded import K, Lists, figures, find_each, opened, timed
from rover_agent import VisualMemory
from rover_agent.memory import session_of
from rover_agent.perception.blas import single_threaded_numpy
from rover_agent.store.indexes.server import REPLICATION
from rover_agent.store.store import Store

# The peers hold their vectors in memory, at 3 GB a million.
MAX_PEER_ROWS = 1_000_000
# The IVF index probes more lists until it has this recall.
PEER_RECALL = 0.99
TRAINING_ROWS_PER_LIST = 50
# float32, float16 and 8 bits. The fastest that reaches the recall is the peer.
IVF_CODINGS = ("Flat", "SQfp16", "SQ8")
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png")


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


@single_threaded_numpy()  # the other core writes
def fill(location: str, real: Path, count: int, seed: int) -> dict[str, Any]:
    """Goes on where an earlier run stopped. Also returns what an exhaustive `find` would."""
    start = time.perf_counter()
    memory, _ = opened(location, real)
    session = session_of(memory)
    session.check_encoder()
    held = len(memory.sources()) * synthetic.OBJECTS_PER_PHOTO
    store = Store.open(location)
    truth = GeneratedTruth(real, session.perceiver.name_vectors)
    for chunk, backgrounds in truth.chunks(count, seed):
        if chunk.ids[0] > held:
            synthetic.write_chunk(store, chunk, backgrounds)
    return {
        "truth": truth.lists(session),
        "seconds": time.perf_counter() - start,
        "peak_gb": command.peak_gigabytes(),
    }


def first_search(location: str, real: Path) -> dict[str, float]:
    """It builds the index. For a server, that takes a few searches."""
    memory, queries = opened(location, real)
    start = time.perf_counter()
    for _ in range(REPLICATION.scans_before_building):
        memory.find(queries[0])
    return {"seconds": time.perf_counter() - start, "peak_gb": command.peak_gigabytes()}


def search(location: str, real: Path, truth: Lists) -> dict[str, Any]:
    memory, queries = opened(location, real)
    results: dict[str, Any] = {"open_seconds": timed(lambda: memory.find(queries[0]))[1]}
    for name, runs in find_each(memory, queries).items():
        results[name] = figures(runs, truth[name])
    return results | {"memory_gb": command.peak_gigabytes()}


def remember(location: str) -> dict[str, Any]:
    """The sample photos, with the real models."""
    with VisualMemory(location) as memory:
        report, seconds = timed(partial(memory.remember, synthetic.sample_photos()))
    return {
        "sources": [*report.added, *report.unchanged],
        "seconds": seconds,
        "peak_gb": command.peak_gigabytes(),
    }


def forget(location: str, real: Path, sources: list[str]) -> dict[str, float]:
    memory, _ = opened(location, real)
    seconds = timed(partial(memory.forget, sources))[1]
    return {"seconds": seconds, "peak_gb": command.peak_gigabytes()}


def search_each(index: faiss.Index, queries: np.ndarray) -> tuple[list[set[int]], float]:
    """Each query's nearest rows, and the median milliseconds."""
    runs = [timed(partial(index.search, query[None], K)) for query in queries]
    rows = [set(found[0].tolist()) for (_, found), _ in runs]
    return rows, 1000 * median(seconds for _, seconds in runs)


def peer_rows(location: str, real: Path, count: int, seed: int) -> np.ndarray:
    memory, _ = opened(location, real)
    names = session_of(memory).perceiver.name_vectors
    rows = np.empty((min(count, MAX_PEER_ROWS), names.shape[1]), np.float32)
    for chunk in synthetic.generated(real, names, len(rows), seed):
        rows[chunk.ids - 1] = chunk.vectors
    return rows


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


def stock_indexes(location: str, real: Path, count: int, seed: int, ivf: bool) -> dict[str, Any]:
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
    if ivf and count == len(rows):
        tuned = [tuned_ivf(coding, rows, queries, exact) for coding in IVF_CODINGS]
        good_enough = [peer for peer in tuned if peer["recall"] >= PEER_RECALL]
        results["ivf"] = min(good_enough, key=lambda peer: peer["milliseconds"])
    return results


def on_generated(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    count = options.objects
    seed = options.seed
    if not (real := folder / f"real-{seed}.npz").exists():
        apart(synthetic.write_real_vectors, real, seed)
    location = options.memory or str(folder / f"memory-{count}-{seed}")
    record = folder / f"filled-{count}-{seed}.json"
    if options.memory or not record.exists() or not Path(location).exists():
        record.write_text(json.dumps(apart(fill, location, real, count, seed)))
    filling = json.loads(record.read_bytes())
    truth = filling.pop("truth")
    steps = {"filling": filling, "first_search": apart(first_search, location, real)}
    found = apart(search, location, real, truth)
    peers = apart(stock_indexes, location, real, count, seed, "ivf" not in options.skip)
    if "remembering" not in options.skip:
        steps["remembering"] = apart(remember, location)
        steps["forgetting"] = apart(forget, location, real, steps["remembering"].pop("sources"))
    milliseconds = found["none"]["milliseconds"]
    speedups = {
        f"speedup_over_{name}": peer["milliseconds"] / milliseconds for name, peer in peers.items()
    }
    results = {
        "objects": count,
        **speedups,
        "recall_at_10": found["none"]["recall"],
        "filtered_recall_at_10": min(found[name]["recall"] for name in ("tenth", "thousandth")),
        "flat_milliseconds": peers["flat"]["milliseconds"],
    }
    return results | steps | found | peers


def remember_all(location: str, data: Path) -> None:
    """`formats` holds odd and broken files, for the tests."""
    photos = [
        path
        for path in sorted(data.rglob("*"))
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.is_relative_to(data / "formats")
    ]
    with VisualMemory(location) as memory:
        memory.remember(photos)


def on_real(options: argparse.Namespace, folder: Path) -> dict[str, Any]:
    location = options.memory or str(folder / "memory-real")
    if not options.memory:
        apart(remember_all, location, options.data.resolve())
    return apart(real_recall.measure, location, options.seed)


def main() -> None:
    parser = command.parser(__doc__, data=False)
    kind = parser.add_mutually_exclusive_group(required=True)
    kind.add_argument("--objects", type=int, help="this many generated objects")
    kind.add_argument("--real", action="store_true", help="the objects of every photo in --data")
    parser.add_argument("--data", type=Path, default=os.environ.get("ROVER_DATA"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--memory", help="an empty database's postgresql:// URL, or with --real a filled memory"
    )
    parser.add_argument("--keep", type=Path, help="keep the memory here, and reuse it")
    parser.add_argument("--skip", nargs="+", choices=["ivf", "remembering"], default=[])
    options = parser.parse_args()
    if options.real and not (options.memory or options.data):
        parser.error("--real needs --data or --memory; see docs/benchmarks.md")
    with command.workspace(options.keep) as folder:
        folder.mkdir(parents=True, exist_ok=True)
        results = on_real(options, folder) if options.real else on_generated(options, folder)
    command.report(results, options.json)


if __name__ == "__main__":
    main()
