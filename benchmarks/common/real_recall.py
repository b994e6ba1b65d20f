"""The compressed index on real photos, whose objects have duplicate boxes and guesses."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from common.exhaustive import best_hits, best_rows, encoder_scores
from common.recorded import K, figures, run_of, timed
from common.synthetic import PHRASES
from rover_agent import VisualMemory
from rover_agent.language.structure import Description
from rover_agent.memory import Session, session_of
from rover_agent.search.queries import ExampleQuery, TextQuery
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store

COMMON_NAMES = 30
RANDOM_NAMES = 30
EXAMPLES = 20
_CHUNK = 20_000


def _filters(sources: Sequence[str]) -> dict[str, Filters]:
    """The last keeps neighbours in the order of names, so photos of one kind."""
    tenth = tuple(sources[::10])
    return {
        "none": Filters(),
        "nine_tenths": Filters(sources=tuple(sorted({*sources} - {*tenth}))),
        "tenth": Filters(sources=tenth),
        "hundredth": Filters(sources=tuple(sources[::100])),
        "first_fifth": Filters(sources=tuple(sources[: len(sources) // 5])),
    }


def _names(session: Session, objects: Sequence[StoredObject], seed: int) -> list[str]:
    """Things that are in many photos, in a few and in none."""
    names = session.perceiver.names
    counts = Counter(found.percept.label for found in objects if found.percept.label in names)
    common = [name for name, _ in counts.most_common(COMMON_NAMES)]
    others = np.random.default_rng(seed).choice(sorted({*names} - {*common}), RANDOM_NAMES, False)
    asked = dict.fromkeys([*common, *others.tolist(), *PHRASES])
    return [name for name in asked if session.description(name).is_plain]


class _Truth:
    def __init__(self, objects: Sequence[StoredObject], filters: dict[str, Filters]) -> None:
        self._objects = objects
        self._vectors = np.stack([found.percept.vector for found in objects])
        self._qualities = np.float32([found.percept.quality for found in objects])
        sources = np.array([found.source for found in objects])
        self._rows = {
            name: np.flatnonzero(np.isin(sources, one.sources or np.unique(sources)))
            for name, one in filters.items()
        }
        self._guessed: dict[str, list[int]] = {}
        for row, found in enumerate(objects):
            for guess in found.percept.guesses or ():
                self._guessed.setdefault(guess, []).append(row)

    def of_names(self, queries: Sequence[TextQuery], names: np.ndarray) -> list[dict[str, Any]]:
        asked = np.array([query.probe[: names.shape[1]] for query in queries])
        parts = [slice(start, start + _CHUNK) for start in range(0, len(self._objects), _CHUNK)]
        scores = np.vstack(
            [encoder_scores(self._vectors[p], self._qualities[p], asked, names)[0] for p in parts]
        )
        return list(map(self._hits, queries, scores.T))

    def of_example(self, query: ExampleQuery) -> dict[str, list[int]]:
        likeness = self._vectors @ query.probe[:-2] + query.probe[-1] * np.log(self._qualities)
        return self._hits(query, likeness)

    def _hits(self, query: TextQuery | ExampleQuery, rough: np.ndarray) -> dict[str, list[int]]:
        """By filter. An object without a guess is in the order of its `rough` score."""
        pools = [rows[best_rows(rough[rows])] for rows in self._rows.values()]
        pools += [np.array(self._guessed.get(name, []), int) for name in query.detector_classes]
        pool = np.unique(np.concatenate(pools))
        scores = query.scores([self._objects[row] for row in pool])
        hits = {}
        for name, rows in self._rows.items():
            kept = np.isin(pool, rows)
            hits[name] = best_hits(query, [self._objects[row] for row in pool[kept]], scores[kept])
        return hits


def measure(location: str, seed: int) -> dict[str, Any]:
    """The recall and time of searches by name and by example, under each filter."""
    memory = VisualMemory(location)
    session = session_of(memory)
    ids = Store.open(location).objects.ids("default", Filters())
    objects = list(session.objects(ids).values())
    if len(objects) < faiss_tables.COMPRESSED_FROM:
        raise SystemExit(f"{len(objects):,} objects are too few for the compressed index.")
    filters = _filters(memory.sources())
    truth = _Truth(objects, filters)
    names = _names(session, objects, seed)
    by_name = truth.of_names(list(map(session.words, names)), session.perceiver.name_vectors)
    qualities = np.array([found.percept.quality for found in objects])
    chosen = np.random.default_rng(seed).choice(
        len(objects), EXAMPLES, p=qualities / sum(qualities)
    )
    examples = [ExampleQuery(objects[row].percept.vector) for row in chosen]
    by_example = list(map(truth.of_example, examples))

    def like(example: ExampleQuery, kept: Filters) -> Any:
        return session.search(Description(""), SearchOptions(K, 0, kept), like=example).hits

    results: dict[str, Any] = {"objects": len(objects), "names": len(names)}
    results["first_search_seconds"] = timed(partial(memory.find, names[0]))[1]
    for name, kept in filters.items():
        runs = [run_of(partial(session.find, words, K, 0, filters=kept)) for words in names]
        results[name] = figures(runs, [hits[name] for hits in by_name])
        runs = [run_of(partial(like, example, kept)) for example in examples]
        results[name]["by_example"] = figures(runs, [hits[name] for hits in by_example])
    filtered = min(results[name]["recall"] for name in filters if name != "none")
    return {"recall_at_10": results["none"]["recall"], "filtered_recall_at_10": filtered, **results}
