"""Every editor's output for every task, verified once."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from rover_agent.errors import BadImage
from rover_agent.evidence import Progress
from rover_agent.geo.evaluation import reporting, statistics
from rover_agent.geo.evaluation.editors import EditorsLike, Folder, Outputs, read_editors
from rover_agent.geo.evaluation.latex import latex_table
from rover_agent.geo.evaluation.page import report_page
from rover_agent.geo.evaluation.ratings import errors_against, read_ratings
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.evaluation.verdicts import VerdictCache
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.quality import Scorer
from rover_agent.geo.results import package_version
from rover_agent.geo.task_files import LoadedTask, TaskLike, read_task_list
from rover_agent.geo.verifier import Verifier
from rover_agent.media.access import Access, real_path
from rover_agent.media.reports import write_report

_MAX_WORKERS = 4


def _attempt(cache: VerdictCache, editor: str, loaded: LoadedTask, outputs: Outputs) -> Attempt:
    task = loaded.task
    try:
        edit = outputs.find(task)
        if edit is None:
            return Attempt(editor, task, None, f"There is no output called {task.id}.")
        return Attempt(editor, task, cache.verdict(loaded, edit))
    except BadImage as fault:
        return Attempt(editor, task, None, str(fault))


def evaluate_edits(
    tasks: TaskLike | Iterable[TaskLike],
    editors: EditorsLike,
    output: Folder = "rover-evaluation",
    *,
    judge: Judge | BaseChatModel | str | None = None,
    ratings: Folder | None = None,
    scorer: Scorer | None = None,
    progress: Progress | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Score each editor's output for each task, and write the reports into `output`.

    `tasks` is a file, a folder, a dict, or a list of these. An editor is a folder of `{id}.png`
    files. If `editors` is a dict by name, one may also be a dict of pictures by task id, or a list
    of pictures in the tasks' order.

    Verdicts are kept in `output` too, so a second run does only what is new or has changed: a
    task, a picture, a check, the judge or the scorer. `ratings` is a table of people's scores to
    compare with, and `encoding` is its encoding.

    Returns plain JSON with scores as fractions: the `editors`, the best first, a row for each of
    the `edits`, and the path of the `report`.
    """
    listed = read_task_list(tasks, Access())
    task_ids = [loaded.task.id for loaded in listed]
    outputs = read_editors(editors, task_ids)
    target = real_path(output)
    rated = read_ratings(Path(ratings), outputs, task_ids, encoding) if ratings else None
    verifier = Verifier(as_judge(judge), None, scorer)
    attempts = _verify_all(verifier, listed, outputs, target / "verdicts", progress)

    results: dict[str, Any] = {"judge": verifier.judge.name if verifier.judge else None}
    results["version"] = package_version()
    results |= _ranked(attempts)
    results["edits"] = [reporting.edit_record(attempt) for attempt in attempts]
    results["warnings"] = [warning for own in outputs.values() for warning in own.warnings]
    if rated:
        results["against_ratings"] = errors_against(rated, attempts)
        results["warnings"] += rated.warnings

    reporting.edits_csv(attempts).save(target / "edits.csv")
    reporting.summary_csv(results).save(target / "summary.csv")
    write_report(target / "table.tex", latex_table(results))
    write_report(target / "report.html", report_page(results, attempts))
    results["report"] = str(target / "report.html")
    return results


def _verify_all(
    verifier: Verifier,
    tasks: list[LoadedTask],
    editors: dict[str, Outputs],
    cache_folder: Path,
    progress: Progress | None,
) -> list[Attempt]:
    cache = VerdictCache(verifier, tasks, cache_folder)
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    if verifier.judge is not None:
        workers = verifier.judge.concurrency
    attempts: list[Attempt] = []
    pool = ThreadPoolExecutor(workers)
    try:
        jobs = [
            pool.submit(_attempt, cache, editor, loaded, outputs)
            for loaded in tasks
            for editor, outputs in editors.items()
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
