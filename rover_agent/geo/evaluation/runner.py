"""Every editor's output for every task, verified once."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath
from typing import Any

from langchain_core.language_models import BaseChatModel

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Progress
from rover_agent.geo.evaluation import reporting, statistics
from rover_agent.geo.evaluation.ratings import errors_against, read_ratings
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.evaluation.verdicts import VerdictCache
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.quality import Scorer
from rover_agent.geo.task_files import LoadedTask, read_tasks
from rover_agent.geo.verifier import Verifier
from rover_agent.media.access import Access, real_path
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.sources import Source

Folder = str | os.PathLike[str]
_MAX_WORKERS = 4


def _editors(given: Mapping[str, Folder] | Iterable[Folder] | Folder) -> dict[str, Path]:
    if isinstance(given, str | os.PathLike):
        given = [given]
    if isinstance(given, Mapping):
        named = list(given.items())
    else:
        named = [(real_path(folder).name, folder) for folder in given]
    folders = {name: real_path(folder) for name, folder in named}
    if not folders or len(folders) < len(named):
        raise RoverError("Give one folder of outputs for each editor, each with a name of its own.")
    for folder in folders.values():
        if not folder.is_dir():
            raise RoverError(f"{folder} is not a folder. Give each editor's folder of outputs.")
    return folders


def _outputs_in(folder: Path) -> dict[str, list[Path]]:
    """The pictures anywhere in `folder`, by their case-folded names without the suffix."""
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
            found.setdefault(path.stem.casefold(), []).append(path)
    return found


def _attempt(
    cache: VerdictCache, editor: str, loaded: LoadedTask, outputs: dict[str, list[Path]]
) -> Attempt:
    task = loaded.task
    other_name = PureWindowsPath(task.output or "").stem
    files = outputs.get(task.id.casefold()) or outputs.get(other_name.casefold())
    if not files:
        return Attempt(editor, task, None, f"There is no output called {task.id}.")
    if len(files) > 1:
        raise RoverError(f"{files[0]} and {files[1]} could each be the output. Remove one.")
    try:
        edit = Source.of_file(files[0], Access())
        return Attempt(editor, task, cache.verdict(loaded, edit))
    except BadImage as fault:
        return Attempt(editor, task, None, str(fault))


def evaluate_edits(
    tasks: Folder,
    editors: Mapping[str, Folder] | Iterable[Folder] | Folder,
    output: Folder = "rover-evaluation",
    *,
    judge: Judge | BaseChatModel | str | None = None,
    ratings: Folder | None = None,
    scorer: Scorer | None = None,
    progress: Progress | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Score each editor's folder of `{id}.png` files, and write the reports into `output`.

    Verdicts are kept there too, so a second run does only what is new or has changed: a task, a
    file, a check, the judge or the scorer. `ratings` is a table of people's scores to compare
    with, and `encoding` is its encoding.

    Returns the editors' scores as fractions, the best editor first, and the path of the report.
    """
    listed = read_tasks(tasks, Access())
    folders = _editors(editors)
    target = real_path(output)
    task_ids = {loaded.task.id for loaded in listed}
    rated = read_ratings(Path(ratings), folders, task_ids, encoding) if ratings else None
    verifier = Verifier(as_judge(judge), None, scorer)
    attempts = _verify_all(verifier, listed, folders, target / "verdicts", progress)

    results: dict[str, Any] = {"judge": verifier.judge.name if verifier.judge else None}
    results |= _ranked(attempts)
    if rated:
        results["against_ratings"] = errors_against(rated, attempts)
    results["warnings"] = rated.warnings if rated else []

    report = reporting.report_of(results, attempts)
    report.save(target / "edits.csv")
    reporting.summary_csv(results).save(target / "summary.csv")
    results["report"] = str(report.save(target / "report.html"))
    return results


def _verify_all(
    verifier: Verifier,
    tasks: list[LoadedTask],
    editors: dict[str, Path],
    cache_folder: Path,
    progress: Progress | None,
) -> list[Attempt]:
    cache = VerdictCache(verifier, tasks, cache_folder)
    outputs = {editor: _outputs_in(folder) for editor, folder in editors.items()}
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    if verifier.judge is not None:
        workers = verifier.judge.concurrency
    attempts: list[Attempt] = []
    pool = ThreadPoolExecutor(workers)
    try:
        jobs = [
            pool.submit(_attempt, cache, editor, loaded, outputs[editor])
            for loaded in tasks
            for editor in editors
        ]
        for job in jobs:
            attempt = job.result()
            attempts.append(attempt)
            if progress is not None:
                progress(len(attempts), len(jobs), attempt.task.id)
    finally:
        pool.shutdown(cancel_futures=True)
        cache.finish()
    return attempts


def _ranked(attempts: list[Attempt]) -> dict[str, Any]:
    """Each editor's summaries, the best editor first, and the comparison of each pair."""
    by_editor = statistics.grouped(attempts, lambda attempt: attempt.editor)
    summaries = {name: _summaries(own) for name, own in by_editor.items()}
    ranking = sorted(summaries, key=lambda name: statistics.rank_key(summaries[name]), reverse=True)
    return {
        "editors": {name: summaries[name] for name in ranking},
        "pairs": statistics.pairwise({name: by_editor[name] for name in ranking}),
    }


def _summaries(attempts: list[Attempt]) -> dict[str, Any]:
    by_category = statistics.grouped(attempts, lambda attempt: attempt.task.category)
    by_type = statistics.grouped(
        attempts, lambda attempt: attempt.task.task_type or attempt.task.id
    )
    return statistics.summary(attempts) | {
        "by_category": {name: statistics.summary(own) for name, own in by_category.items()},
        "by_task_type": {name: statistics.summary(own) for name, own in by_type.items()},
    }
