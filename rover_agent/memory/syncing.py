"""Remembering a library, and forgetting the files that have left it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from rover_agent.errors import NotYetErased
from rover_agent.evidence import Failure, SyncReport
from rover_agent.media.drives import holds_own_pictures, nearest_existing
from rover_agent.media.filenames import path_of, printable
from rover_agent.memory.ingest import Ingest, Progress
from rover_agent.memory.scope import Scope
from rover_agent.memory.survey import Drives


def sync(scope: Scope, ingest: Ingest, sources: object, progress: Progress | None) -> SyncReport:
    survey = ingest.survey(sources, scope.access, progress)
    remembered = ingest.take(survey, progress)
    missing = survey.missing()
    doubts = _doubts(scope, missing)
    gone = [name for name in missing if name not in doubts]
    report = SyncReport(**dict(survey.completed(remembered, missing)), forgotten=scope.remove(gone))
    report.failed.extend(_kept(folder, count) for folder, count in Counter(doubts.values()).items())
    Drives(scope.backend, scope.namespace).drop_replaced()
    if gone:
        try:
            scope.backend.erase_log()
        except NotYetErased as fault:
            report.failed.append(Failure(source=gone[0], reason=str(fault)))
    return report


def _doubts(scope: Scope, missing: Mapping[str, bool]) -> dict[str, Path]:
    """The missing files whose drive may only be away, each with the folder that suggests it."""
    unmounted = Drives(scope.backend, scope.namespace).unmounted()
    has_pictures = cache(lambda folder: holds_own_pictures(folder, scope.access))
    doubts = {}
    for name, is_place_there in missing.items():
        path = path_of(name)
        folder = nearest_existing(path)
        if mounts := unmounted.intersection(path.parents):
            doubts[name] = min(mounts)
        elif not has_pictures(folder):
            doubts[name] = folder
        elif not is_place_there:
            doubts[name] = next((p for p in path.parents if p.parent == folder), folder)
    return doubts


def _kept(folder: Path, count: int) -> Failure:
    name = printable(str(folder))
    return Failure(
        source=name,
        reason=f"Missing files under {name} are kept ({count:,}), since its drive may only be "
        "unmounted. Connect the drive, or if they are gone for good, forget that folder.",
    )
