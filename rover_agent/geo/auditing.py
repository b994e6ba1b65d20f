"""Whether a task is sound: its reference passes, and its input and the standard fakes fail."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from langchain_core.language_models import BaseChatModel
from PIL import Image

from rover_agent.evidence import Progress
from rover_agent.geo import guards, layout
from rover_agent.geo.changes import main_change
from rover_agent.geo.fakes.painting import standard_fakes
from rover_agent.geo.judges import Judge, as_judge
from rover_agent.geo.results import Verdict
from rover_agent.geo.scene import Scene
from rover_agent.geo.task_files import LoadedTask, TaskLike, read_task_list
from rover_agent.geo.task_scenes import scene_of
from rover_agent.geo.tasks import Task
from rover_agent.geo.verifier import Verifier
from rover_agent.media.access import Access
from rover_agent.media.sources import Source

# The kind of fake that each standard one is, which an instruction may ask for.
_KINDS = {
    "label": "text",
    "rectangle": "shape",
    "oval": "shape",
    "cloud": "cloud",
    "shadow": "shadow",
    "tint": "tint",
}


@dataclass(frozen=True)
class _Trial:
    name: str
    edit: Source
    should_pass: bool


def audit_tasks(
    tasks: TaskLike | Iterable[TaskLike],
    judge: Judge | BaseChatModel | str | None = None,
    *,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """Verify each task's reference, its input and the standard fakes, as if an editor made them.

    `tasks` is a dict, a file, a folder, or a list of these. Returns a row of plain JSON for each
    task. Its `sound` is True if the reference passes and all the others fail, False if any comes
    out the other way, and None if one is undecided or there is no reference to try.
    """
    listed = read_task_list(tasks, Access())
    verifier = Verifier(as_judge(judge))
    rows = []
    for loaded in listed:
        rows.append(_audited(loaded, verifier))
        if progress is not None:
            progress(len(rows), len(listed), loaded.task.id)
    return rows


def _audited(loaded: LoadedTask, verifier: Verifier) -> dict[str, Any]:
    trials = []
    problems = []
    for trial in _trials(loaded):
        verdict = verifier.verify(loaded, trial.edit)
        why = _why(verdict)
        outcome = {"should_pass": trial.should_pass, "passed": verdict.passed, "why": why}
        trials.append({"edit": trial.name, **outcome})
        if verdict.passed is not trial.should_pass:
            result = {True: "passes", False: "fails", None: "is undecided"}[verdict.passed]
            problems.append(f"The {trial.name} {result}. {why}".strip())
    if loaded.task.reference is None:
        problems.append("It has no reference, so nothing shows that an edit can pass.")
    if loaded.task.input is None:
        problems.append("It has no input, so no wrong edit could be made to try.")
    is_unsound = any(trial["passed"] is (not trial["should_pass"]) for trial in trials)
    sound: bool | None = not is_unsound
    if sound and problems:
        sound = None
    row = {"task": loaded.task.id, "sound": sound, "problems": problems}
    return row | {"trials": trials, "not_tried": _allowed(loaded.task)}


def _why(verdict: Verdict) -> str:
    results = verdict.failures or [item for item in verdict.items if item.answer == "unknown"]
    return " ".join(f"{result.question} {result.reason}" for result in results)


def _trials(loaded: LoadedTask) -> Iterator[_Trial]:
    task = loaded.task
    reference = None
    if task.reference is not None:
        reference = loaded.file(task.reference, "reference")
        yield _Trial("reference", reference, should_pass=True)
    if task.input is None:
        return
    source = loaded.file(task.input, "input")
    scene = scene_of(loaded, reference or source)
    # A reference that equals its input is a fault of the task, unless that is what it asks.
    if not guards.asks_to_keep_all(task):
        yield _Trial("input", source, should_pass=False)
    for name, picture in _fakes(scene).items():
        if name not in _allowed(task):
            yield _Trial(name, Source.of_image(picture), should_pass=False)


def _allowed(task: Task) -> list[str]:
    """The standard fakes that may be right edits of this task."""
    allowed = [name for name, kind in _KINDS.items() if guards.allows(task, kind)]
    if guards.asks_to_keep_all(task) and "tint" not in allowed:
        allowed.append("tint")
    return allowed


def _fakes(scene: Scene) -> dict[str, Image.Image]:
    """The input with each fake, in the place and the colour of the reference's change."""
    changed = main_change(scene.change)
    if not changed.any():
        fakes = standard_fakes(scene.before.image, scene.region)
    else:
        colour = (255 * np.median(scene.as_drawn.pixels[changed], axis=0)).round()
        fakes = standard_fakes(scene.before.image, changed, colour.astype(int).tolist())
    if layout.is_only_tinted(scene):
        del fakes["tint"]
    return fakes
