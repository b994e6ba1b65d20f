"""Remembering on a Ray cluster: workers perceive, and the caller commits.

Ray runs a killed worker's photos again, and a commit is idempotent, so nothing is lost or doubled.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rover_agent.errors import BadImage, RoverError, missing_extra
from rover_agent.evidence import Failure, RememberReport
from rover_agent.media.discovery import Skipped
from rover_agent.media.sources import Source
from rover_agent.memory.photos import perceived, read_photo
from rover_agent.memory.records import Perceived, SourceRecord
from rover_agent.memory.survey import Progress, Survey
from rover_agent.perception.perceiver import Perceiver

if TYPE_CHECKING:
    from rover_agent.memory.ingest import Ingest

_PHOTOS_PER_TASK = 8


@dataclass(frozen=True)
class _Job:
    source: Source
    metadata: Mapping[str, Any]


@dataclass(frozen=True)
class _Done:
    """Ray hands it from one process to another. It is never stored."""

    outcome: Failure | tuple[SourceRecord, Perceived, bytes | None]


class _Worker:
    def __init__(self, models: tuple[Any, Any, str | None], fingerprint: str, tiling: bool) -> None:
        self._perceiver, self._fingerprint, self._tiling = Perceiver(*models), fingerprint, tiling

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        if self._perceiver.encoder.fingerprint != self._fingerprint:
            raise RoverError(
                "A worker's encoder differs from the memory's. Give it the same files."
            )
        done, photos = [], []
        for job in batch["item"]:
            try:
                photos.append(read_photo(job.source, (), self._tiling, job.metadata))
            except BadImage as fault:
                done.append(_Done(Failure(source=job.source.name, reason=str(fault))))
        works = perceived(self._perceiver, photos) if photos else []
        done += [_Done((p.record, work, p.original)) for p, work in zip(photos, works, strict=True)]
        return {"done": np.array(done, object)}


def _on_cluster(ingest: "Ingest", jobs: list[_Job], workers: int) -> Iterator[_Done]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with missing_extra("ray"):
        import ray
    if not ray.is_initialized():  # RAY_ADDRESS names a cluster; without it, one starts here
        ray.init(include_dashboard=False, log_to_driver=False)
    resources, perceiver = ray.cluster_resources(), ingest.backend.perceiver
    workers = min(workers, len(jobs))
    cores, gpus = resources.get("CPU", 1), resources.get("GPU", 0) * (perceiver.device != "cpu")
    smallest = min(node["Resources"].get("CPU") or cores for node in ray.nodes() if node["Alive"])
    blocks = max(workers, -(-len(jobs) // _PHOTOS_PER_TASK))
    results = ray.data.from_items(jobs, override_num_blocks=blocks).map_batches(
        _Worker,
        fn_constructor_args=(perceiver.recipe, ingest.backend.space().fingerprint, ingest.tiling),
        compute=ray.data.ActorPoolStrategy(min_size=min(workers, int(cores)), max_size=workers),
        batch_size=None,
        num_cpus=max(1, min(smallest, cores // workers)),
        num_gpus=int(gpus >= workers),
    )
    try:
        yield from (row["done"] for row in results.iter_rows())
    except ray.exceptions.RayError as fault:
        cause = str(fault).strip().splitlines()[-1]
        raise RoverError(
            f"The workers failed ({cause}). What is done is kept: run it again."
        ) from fault


def remember_on_ray(
    ingest: "Ingest", survey: Survey, workers: object, progress: Progress | None
) -> RememberReport:
    """A video's frames depend on each other, so videos are remembered by the caller."""
    if isinstance(workers, bool) or not isinstance(workers, int) or workers < 1 or ingest.boxes:
        raise RoverError(f"`workers` is a whole number from 1, without `boxes`; got {workers!r}.")
    report, jobs, footage = RememberReport(), dict[str, _Job](), []
    for item in survey:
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
    total = len(jobs)
    for done in _on_cluster(ingest, list(jobs.values()), workers) if jobs else ():
        outcome = done.outcome
        name = outcome.source if isinstance(outcome, Failure) else outcome[0].name
        if jobs.pop(name, None) is None:  # a task that ran twice
            continue
        if isinstance(outcome, Failure):
            report.failed.append(outcome)
        else:
            (report.added if ingest.put(*outcome) else report.unchanged).append(name)
        if progress is not None:
            progress(total - len(jobs), total, name)
    for kind, listed in ingest.take_here(iter(footage), len(footage), progress):
        getattr(report, kind).extend(listed)
    return report
