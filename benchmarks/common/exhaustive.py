"""What `find` would answer if it scored every object."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from common import synthetic
from common.recorded import FILTERS, K, Lists
from rover_agent.memory import Session
from rover_agent.perception.percepts import LOGIT_SCALE
from rover_agent.search.merging import Hit, merge_duplicates, one_per_object
from rover_agent.search.queries import TEXT_SCORING, Query, TextQuery
from rover_agent.store.records import StoredObject

# Boxes beyond this many of the best cannot be among the hits.
MERGED = 1_000


def encoder_scores(
    vectors: np.ndarray, qualities: np.ndarray, asked: np.ndarray, names: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores without the detector, as (objects, queries), and each object's background."""
    rivals = np.float32(names @ asked.T < TEXT_SCORING.synonym_cosine)
    own = np.exp(LOGIT_SCALE * (vectors @ asked.T))
    others = np.exp(LOGIT_SCALE * (vectors @ names.T))
    return own / (own + others @ rivals) * qualities[:, None], np.log(others.sum(axis=1))


def best_rows(scores: np.ndarray) -> np.ndarray:
    """Along the first axis, in no order."""
    count = min(MERGED, len(scores))
    return np.argpartition(-scores, count - 1, axis=0)[:count]


def best_hits(query: Query, objects: Sequence[StoredObject], scores: np.ndarray) -> list[int]:
    hits = [Hit(objects[row], float(scores[row])) for row in np.sort(best_rows(scores))]
    merged = merge_duplicates(hits, wholes_win=isinstance(query, TextQuery))
    return [hit.found.id for hit in one_per_object(merged)[:K]]


class GeneratedTruth:
    """Keeps each query's best objects under each filter, while they are generated."""

    def __init__(self, real: Path, names: np.ndarray) -> None:
        self._real = real
        self._names = names
        recorded = np.load(real)
        self._queries = recorded["queries"].tolist()
        self._asked = recorded["query_vectors"]
        self._scores = {name: np.zeros((0, len(self._asked)), "f") for name in FILTERS}
        self._ids = {name: np.zeros((0, len(self._asked)), int) for name in FILTERS}

    def chunks(self, count: int, seed: int) -> Iterator[tuple[synthetic.Chunk, np.ndarray]]:
        """Each with its backgrounds. The next is made while the caller stores one."""
        scored = map(self._scored, synthetic.generated(self._real, self._names, count, seed))
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(next, scored, None)
            while (ready := coming.result()) is not None:
                coming = thread.submit(next, scored, None)
                yield ready

    def _scored(self, chunk: synthetic.Chunk) -> tuple[synthetic.Chunk, np.ndarray]:
        scores, levels = encoder_scores(chunk.vectors, chunk.qualities, self._asked, self._names)
        for name, (_, one_in) in FILTERS.items():
            kept = synthetic.photo_of(chunk.ids) % one_in == 1 % one_in
            held = np.vstack([self._scores[name], scores[kept]])
            ids = np.vstack([self._ids[name], np.tile(chunk.ids[kept, None], len(self._asked))])
            rows = best_rows(held)
            self._scores[name] = np.take_along_axis(held, rows, 0)
            self._ids[name] = np.take_along_axis(ids, rows, 0)
        return chunk, levels

    def lists(self, session: Session) -> Lists:
        """Once all the chunks are stored."""

        def hits(words: str, ids: np.ndarray) -> list[int]:
            if not session.description(words).is_plain:
                raise SystemExit(f"`find` does not take {words!r} for one name.")
            objects = list(session.objects(ids).values())
            query = session.words(words)
            return best_hits(query, objects, query.scores(objects))

        return {name: list(map(hits, self._queries, ids.T)) for name, ids in self._ids.items()}
