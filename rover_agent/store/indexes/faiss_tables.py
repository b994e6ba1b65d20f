"""Vectors in FAISS: whole while they are few, and compressed once they are many."""

import math
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from typing import Any, Protocol, Self

import faiss
import numpy as np

from rover_agent.geometry import Floats, Ints

# A namespace with this many objects gets the compressed index.
COMPRESSED_FROM = 100_000
_GPU_MOST_RESULTS = 2048
# Appended to each row, for the term that sends it to its nearest list. FAISS needs four at a time.
_SPARE_COLUMNS = 4


@dataclass(frozen=True)
class Compression:
    """Tuned with benchmarks/scale.py."""

    training_rows: int = 60_000
    # The number of inverted lists, over the square root of the number of rows.
    lists_per_root: float = 1.0
    min_rows_per_list: int = 40
    # A query reads this share of the lists, or more until they hold about this many rows.
    probed_share: float = 0.1
    min_probed_rows: int = 150_000
    # How much of the metric is kept for queries that are unlike the everyday names.
    ridge: float = 3.0
    # The codes pick the rows wanted and a share more, and the stored vectors then decide.
    overfetch: float = 1.25
    min_fetched: int = 80
    # A filter that keeps up to this many objects is searched without the codes.
    scanned_exactly: int = 3_000


COMPRESSION = Compression()

if sys.platform == "darwin":
    # FAISS and torch each bring an OpenMP runtime; they only coexist if one starts no threads.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


class Sink(Protocol):
    def write(self, data: bytes, /) -> int: ...


def faiss_version() -> str:
    return str(faiss.__version__)


def gpu_count() -> int:
    return int(faiss.get_num_gpus()) if hasattr(faiss, "StandardGpuResources") else 0


def _gpu_flat(width: int) -> Any:
    options = faiss.GpuIndexFlatConfig()
    options.useFloat16 = True
    return faiss.GpuIndexFlatIP(faiss.StandardGpuResources(), width, options)


def _found(index: Any, query: Floats, count: int, parameters: Any) -> Ints:
    if not index.ntotal:
        return np.zeros(0, np.int64)
    if sys.platform == "darwin":
        faiss.omp_set_num_threads(1)
    ids = index.search(query[None], min(count, index.ntotal), params=parameters)[1][0]
    return np.asarray(ids[ids >= 0])


class ExactTable:
    """A GPU holds a copy for unfiltered queries. It can neither filter nor delete, so the CPU's
    table stays the true one."""

    is_exact = True

    def __init__(self, index: Any) -> None:
        self.index = index
        self._copy: Any = None
        self._may_copy = gpu_count() > 0

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(faiss.index_factory(width, "IDMap,SQfp16", faiss.METRIC_INNER_PRODUCT))

    def add(self, rows: Floats, ids: Ints) -> None:
        self.index.add_with_ids(rows, ids)

    def remove(self, ids: Ints) -> int:
        self._copy = None
        return int(self.index.remove_ids(ids))

    def search(self, query: Floats, count: int, allowed: Ints | None) -> Ints:
        if allowed is None and self._may_copy and count <= _GPU_MOST_RESULTS:
            with suppress(RuntimeError):  # the GPU is full, so the CPU takes over for good
                return self._on_gpu(query, count)
            self._may_copy = False
            self._copy = None
        selector = None if allowed is None else faiss.IDSelectorBatch(allowed)
        return _found(self.index, query, count, faiss.SearchParameters(sel=selector))

    def _on_gpu(self, query: Floats, count: int) -> Ints:
        self._copy = _gpu_flat(self.index.d) if self._copy is None else self._copy
        if missing := self.index.ntotal - self._copy.ntotal:
            self._copy.add(self.index.index.reconstruct_n(self._copy.ntotal, missing))
        places = _found(self._copy, query, count, None)
        return np.array([self.index.id_map.at(int(place)) for place in places], np.int64)

    def write(self, sink: Sink) -> None:
        faiss.write_index(self.index, faiss.PyCallbackIOWriter(sink.write))


class CompressedTable:
    """Inverted lists of 4-bit codes, a sixteenth of the vectors' size.

    Text and image vectors lie in different regions, so plain distances say little about scores.
    Rows are therefore centred, and stretched along the directions in which queries vary.
    """

    is_exact = False

    def __init__(self, index: Any, centre: Floats, forward: Floats, backward: Floats) -> None:
        self.index = index
        self._centre = centre
        # Rows are multiplied by `forward` and queries by `backward`, which keeps inner products.
        self._forward = forward
        self._backward = backward

    @classmethod
    def trained(cls, sample: Floats, probes: Floats, size: int) -> Self:
        """An empty table for `size` rows like `sample`, and for queries like `probes`."""
        table = cls(None, sample.mean(axis=0), *_stretching(sample, probes))
        rows = table._stretched(sample)
        lists = min(round(_lists_for(size)), len(rows) // COMPRESSION.min_rows_per_list)
        clusters = faiss.Kmeans(rows.shape[1], max(1, lists), niter=8, seed=0)
        clusters.train(rows)
        # With this last term, a row's largest inner product is with its nearest centre, while a
        # query, whose last term is 0, still goes to the lists that score highest.
        centres = clusters.centroids.copy()
        centres[:, -1] = -0.5 * np.square(centres[:, :-1]).sum(axis=1)
        layout = f"IVF{len(centres)},PQ{rows.shape[1] // 2}x4fsr"
        table.index = faiss.index_factory(rows.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
        table.index.quantizer.add(centres)
        table.index.train(rows)
        return table

    def _stretched(self, rows: Floats) -> Floats:
        stretched = np.asarray((rows - self._centre) @ self._forward, np.float32)
        stretched[:, -1] = 1
        return stretched

    def is_outgrown(self, size: int) -> bool:
        """Whether training again would give twice as many lists."""
        wanted = min(_lists_for(size), COMPRESSION.training_rows / COMPRESSION.min_rows_per_list)
        return bool(wanted > 2 * self.index.nlist)

    def add(self, rows: Floats, ids: Ints) -> None:
        self.index.add_with_ids(self._stretched(rows), ids)

    def remove(self, ids: Ints) -> int:
        removed = int(self.index.remove_ids(ids))
        if removed:
            self._clear_free_slots()
        return removed

    def _clear_free_slots(self) -> None:
        """FAISS leaves old codes at the end of a list's last block, and ORs new ones onto them."""
        lists = self.index.invlists
        packer = self.index.get_CodePacker()
        packer.thisown = True
        blank = np.zeros(packer.code_size, np.uint8)
        for number in range(self.index.nlist):
            size = lists.list_size(number)
            if used := size % packer.nvec:
                blocks = size // packer.nvec + 1
                codes = faiss.rev_swig_ptr(lists.get_codes(number), blocks * packer.block_size)
                for slot in range(used, packer.nvec):
                    packer.pack_1(blank, slot, codes.reshape(blocks, -1)[-1:])

    def search(self, query: Floats, count: int, allowed: Ints | None) -> Ints:
        """More than `count` ids, since the codes only approximate the order."""
        count = max(COMPRESSION.min_fetched, round(COMPRESSION.overfetch * count))
        selector = None if allowed is None else faiss.IDSelectorBatch(allowed)
        # What a filter keeps may lie in any list.
        probed = self._probed_lists() if allowed is None else self.index.nlist
        parameters = faiss.SearchParametersIVF(sel=selector, nprobe=probed)
        return _found(self.index, query @ self._backward, count, parameters)

    def _probed_lists(self) -> int:
        lists: int = self.index.nlist
        rows: int = max(self.index.ntotal, COMPRESSION.min_probed_rows)
        return math.ceil(lists * max(COMPRESSION.probed_share, COMPRESSION.min_probed_rows / rows))

    def write(self, sink: Sink) -> None:
        np.save(sink, np.vstack([self._forward.T, self._backward.T, self._centre]))
        faiss.write_index(self.index, faiss.PyCallbackIOWriter(sink.write))


def _lists_for(size: int) -> float:
    return COMPRESSION.lists_per_root * math.sqrt(size)


def _stretching(sample: Floats, probes: Floats) -> tuple[Floats, Floats]:
    """The matrices for rows and for queries, from rows (n, width) and queries (m, width)."""
    width = sample.shape[1]
    usual = probes.astype(np.float64).T @ probes / len(probes)
    ridge = np.full(width, COMPRESSION.ridge * probes[:, :-2].var(axis=0).mean())
    ridge[-1] *= float(probes[:, -1].mean()) ** 2  # the last column is on a scale of its own
    spread, axes = np.linalg.eigh(usual + np.diag(ridge))
    spread /= ((sample[:2000] - sample.mean(axis=0)) @ axes).var(axis=0) @ spread
    # A random turn shares the large directions among all the codes.
    padded = math.ceil(width / 4) * 4
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(padded, padded)))[0][:width]
    spare = ((0, 0), (0, _SPARE_COLUMNS))
    forward = np.pad(axes * spread**0.5 @ turn, spare)
    backward = np.pad(axes * spread**-0.5 @ turn, spare)
    return forward.astype(np.float32), backward.astype(np.float32)


FaissTable = ExactTable | CompressedTable


def holds_exact(file: BufferedReader) -> bool:
    return not file.peek().startswith(np.lib.format.MAGIC_PREFIX)


def restored(file: BufferedReader) -> FaissTable:
    """Read piece by piece, so that a large table is never in memory twice."""
    reader = faiss.PyCallbackIOReader(file.read)
    if holds_exact(file):
        return ExactTable(faiss.read_index(reader))
    arrays = np.load(file)
    forward, backward = (np.ascontiguousarray(half.T) for half in np.split(arrays[:-1], 2))
    return CompressedTable(faiss.read_index(reader), arrays[-1].copy(), forward, backward)
