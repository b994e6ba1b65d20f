"""Remembering on a Ray cluster: workers perceive, and the caller commits.

Ray runs a killed worker's photos again, and a commit is idempotent, so nothing is lost or doubled.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from rover_agent.errors import BadImage, RoverError, missing_extra
from rover_agent.evidence import Failure, Progress, RememberReport
from rover_agent.media.discovery import Found, Skipped
from rover_agent.media.sources import Source
from rover_agent.memory.ingest import Ingest
from rover_agent.memory.photos import Done, PhotoReader, perceived
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.protocols import Detector, Encoder

_PHOTOS_PER_TASK = 8


@dataclass(frozen=True)
class _Job:
    source: Source
    metadata: Mapping[str, Any]


@dataclass(frozen=True)
class _Result:
    """Ray hands it from one process to another. It is never stored as it is."""

    name: str
    done: Done | None = None
    problem: str = ""


class _Worker:
    def __init__(
        self,
        models: tuple[str | Encoder, str | Detector, str | None],
        fingerprint: str,
        tiling: bool,
        glance: bool,
    ) -> None:
        self._perceiver = Perceiver(*models)
        self._fingerprint = fingerprint
        self._reader = PhotoReader(self._perceiver, tiling, glance)

    def __call__(self, batch: Mapping[str, Iterable[_Job]]) -> dict[str, np.ndarray]:
        if self._perceiver.encoder.fingerprint != self._fingerprint:
            raise RoverError(
                "A worker's encoder differs from the memory's. Give it the same files."
            )
        results: list[_Result] = []
        photos = []
        for job in batch["item"]:
            try:
                photos.append(self._reader.read(job.source, job.metadata))
            except BadImage as fault:
                results.append(_Result(job.source.name, problem=str(fault)))
        results += [_Result(done.record.name, done) for done in perceived(self._perceiver, photos)]
        return {"result": np.array(results, object)}


def _on_cluster(ingest: Ingest, jobs: list[_Job], workers: int) -> Iterator[_Result]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with missing_extra("ray"):
        import ray
    if not ray.is_initialized():  # RAY_ADDRESS names a cluster; without it, one starts here
        ray.init(include_dashboard=False, log_to_driver=False)
    perceiver = ingest.backend.perceiver
    options = ingest.options
    workers = min(workers, len(jobs))
    resources = ray.cluster_resources()
    cores = resources.get("CPU", 1)
    gpus = 0 if perceiver.device == "cpu" else resources.get("GPU", 0)
    smallest = min(node["Resources"].get("CPU") or cores for node in ray.nodes() if node["Alive"])
    blocks = max(workers, ceil(len(jobs) / _PHOTOS_PER_TASK))
    fingerprint = ingest.backend.space().fingerprint
    results = ray.data.from_items(jobs, override_num_blocks=blocks).map_batches(
        _Worker,
        fn_constructor_args=(perceiver.recipe, fingerprint, options.tiling, options.glance),
        compute=ray.data.ActorPoolStrategy(min_size=min(workers, int(cores)), max_size=workers),
        batch_size=None,
        num_cpus=max(1, min(smallest, cores // workers)),
        num_gpus=int(gpus >= workers),
    )
    try:
        yield from (row["result"] for row in results.iter_rows())
    except ray.exceptions.RayError as fault:
        cause = str(fault).strip().splitlines()[-1]
        raise RoverError(
            f"The workers failed ({cause}). What is done is kept: run it again."
        ) from fault


def remember_on_ray(
    ingest: Ingest, found: Iterable[Found], progress: Progress | None
) -> RememberReport:
    """A video's frames depend on each other, so videos are remembered by the caller."""
    workers = ingest.options.workers
    is_count = isinstance(workers, int) and not isinstance(workers, bool) and workers >= 1
    if workers is None or not is_count or ingest.options.boxes:
        raise RoverError(f"`workers` is a whole number from 1, without `boxes`; got {workers!r}.")
    report = RememberReport()
    jobs, footage = _sorted_out(ingest, found, report)
    total = len(jobs)
    for result in _on_cluster(ingest, list(jobs.values()), workers) if jobs else ():
        if jobs.pop(result.name, None) is None:  # a task that ran twice
            continue
        if result.done is None:
            report.failed.append(Failure(source=result.name, reason=result.problem))
        elif ingest.committer.put([result.done])[0]:
            report.added.append(result.name)
        else:
            report.unchanged.append(result.name)
        if progress is not None:
            progress(total - len(jobs), total, result.name)
    filmed = ingest.take_all(iter(footage), len(footage), progress)
    report.added.extend(filmed.added)
    report.unchanged.extend(filmed.unchanged)
    report.failed.extend(filmed.failed)
    return report


def _sorted_out(
    ingest: Ingest, found: Iterable[Found], report: RememberReport
) -> tuple[dict[str, _Job], list[Source]]:
    """The workers' jobs by name, and the footage. Whatever needs no work goes into `report`."""
    jobs = {}
    footage = []
    for item in found:
        if isinstance(item, Skipped):
            report.skipped.append(item.name)
        elif isinstance(item, Failure):
            report.failed.append(item)
        elif item.is_footage():
            footage.append(item)
        else:
            try:
                source, metadata = ingest.metadata_if_new(item)
            except BadImage as fault:
                report.failed.append(Failure(source=item.name, reason=str(fault)))
                continue
            if metadata is None:
                report.unchanged.append(item.name)
            else:
                jobs[item.name] = _Job(source, metadata)
    return jobs, footage
