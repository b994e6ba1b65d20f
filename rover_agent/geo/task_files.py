"""Tasks from YAML, JSON and JSON Lines, in our layout, GRADE's or GenExam's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from rover_agent.errors import BadImage, RoverError
from rover_agent.files import explain_invalid
from rover_agent.geo.task_documents import read_records
from rover_agent.geo.tasks import Task
from rover_agent.limits import check_nesting
from rover_agent.media.access import Access, real_path
from rover_agent.media.filenames import composed, printable
from rover_agent.media.sources import Source, describe, locate, path_text
from rover_agent.memory_files import is_memory_file

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_IMPORTED = "Imported from another benchmark's layout."
# Our fields, and what the other layouts call them.
_GENEXAM_NAMES = {
    "id": "id",
    "instruction": "prompt",
    "reference": "image_path",
    "task_type": "taxonomy",
}
_GRADE_NAMES = {
    "id": "task_id",
    "instruction": "text",
    "input": "image_path",
    "reference": "gt",
    "task_type": "sub_task",
    "category": "domain",
    "output": "editing_path",
}

TaskLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class LoadedTask:
    """A task, with where it was written."""

    task: Task
    # Its paths are relative to this.
    folder: Path
    # Its place in words, for messages: "tasks.yaml, task 3".
    origin: str
    access: Access

    def file(self, name: str, field: str) -> Source:
        """Return the file that the task calls `name`. Errors say that `field` is at fault."""
        place = f"{self.origin}, {field}"
        paths = self._possible_paths(name)
        if not self.access.allows(paths[0]):
            raise RoverError(f"{place}: {self.access.refusal(name)}")
        for path in paths:
            if self.access.allows(path) and os.path.isfile(path):
                if is_memory_file(path):
                    raise RoverError(
                        f"{place}: {name} is one of a memory's own files. Give another file."
                    )
                return Source.of_file(path, self.access)
        raise RoverError(f"{place}: {describe(paths[0])} was not found. Check the path.")

    def _possible_paths(self, name: str) -> list[Path]:
        with_slashes = PureWindowsPath(name).as_posix()
        paths = [self.folder / name, self.folder / with_slashes]
        if self.task.notes == _IMPORTED:
            # GenExam keeps its pictures in a folder of their own, and GRADE's paths start above.
            paths.append(self.folder / "images" / with_slashes)
            paths.append(self.folder.parent / with_slashes)
        return [real_path(path) for path in paths]


def _in_our_layout(record: Mapping[str, object], origin: str) -> Mapping[str, object]:
    if "scoring_points" in record:
        return _from_genexam(record, origin)
    if "questions" in record and "rubric" not in record:
        return _from_grade(record, origin)
    return record


def _from_genexam(record: Mapping[str, object], origin: str) -> dict[str, object]:
    rubric = _rubric(record["scoring_points"], "scoring_points", origin)
    taxonomy = str(record.get("taxonomy", "other"))
    return {
        **_renamed(record, _GENEXAM_NAMES, origin),
        "rubric": rubric,
        "consistency": "none",
        "category": record.get("subject") or taxonomy.split("/")[0],
        "notes": _IMPORTED,
    }


def _from_grade(record: Mapping[str, object], origin: str) -> dict[str, object]:
    rubric = _rubric(record["questions"], "questions", origin)
    return {
        **_renamed(record, _GRADE_NAMES, origin),
        "rubric": rubric,
        "consistency": record.get("consistency", "overall"),
        "notes": _IMPORTED,
    }


def _renamed(
    record: Mapping[str, object], names: Mapping[str, str], origin: str
) -> dict[str, object]:
    fields = {}
    for ours, theirs in names.items():
        if record.get(theirs) not in (None, ""):
            fields[ours] = record[theirs]
        elif ours in ("id", "instruction"):
            raise RoverError(f"{origin}, {theirs}: the field is missing. Give it.")
    return fields


def _rubric(points: object, field: str, origin: str) -> list[dict[str, object]]:
    if not isinstance(points, list) or not all(map(_is_scoring_point, points)):
        raise RoverError(f"{origin}, {field}: each entry needs `question` and `score`.")
    return [{"question": point["question"], "weight": point["score"]} for point in points]


def _is_scoring_point(point: object) -> bool:
    return isinstance(point, dict) and "question" in point and "score" in point


def _as_text(value: object) -> object:
    """Paths as text that can be stored. `real_path` finds the file from that text again."""
    return printable(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _load(record: object, folder: Path, origin: str, access: Access, default_id: str) -> LoadedTask:
    if not isinstance(record, Mapping):
        raise RoverError(f"{origin}: a task has fields such as `instruction` and `rubric`.")
    check_nesting(record, origin)
    given = _in_our_layout(record, origin)
    fields = {name: _as_text(value) for name, value in given.items() if value is not None}
    try:
        task = Task.model_validate({"id": default_id, **fields})
    except ValidationError as fault:
        raise RoverError(f"{origin} is not a valid task. {explain_invalid(fault)}.") from None
    return LoadedTask(task, folder, origin, access)


def _task_files(folder: Path, access: Access) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and access.allows(real_path(path))
        and path.is_file()
        and not is_memory_file(path)
    )


def read_tasks(given: TaskLike, access: Access) -> list[LoadedTask]:
    """Return the tasks in a dict, a file, or the task files anywhere in a folder."""
    if isinstance(given, Mapping):
        return [_load(given, Path.cwd(), "The dict", access, "task")]
    text = path_text(given)
    if text is None:
        raise RoverError(f"A task is a file, a folder or a dict; got {describe(given)}.")
    try:
        root = locate(text, access)
    except BadImage as fault:
        raise RoverError(str(fault)) from None
    files = _task_files(root, access) if root.is_dir() else [root]
    tasks: dict[str, LoadedTask] = {}
    for file in files:
        default_id = printable(file.parent.name if file.stem == "task" else file.stem)
        for origin, record in read_records(file):
            loaded = _load(record, file.parent, origin, access, default_id)
            other = tasks.get(loaded.task.id)
            if other is not None:
                raise RoverError(
                    f"{other.origin} and {origin} share the id {loaded.task.id}. Change one."
                )
            tasks[loaded.task.id] = loaded
    if not tasks:
        raise RoverError(
            f"{describe(root)} holds no tasks. Give a .yaml, .json or .jsonl file, or their folder."
        )
    return list(tasks.values())


def read_task(given: TaskLike, access: Access, edit_name: str = "") -> LoadedTask:
    """Return the only task in `given`, or of several the one whose id is the edit's name."""
    tasks = read_tasks(given, access)
    wanted = composed(printable(Path(edit_name).stem))
    named = [loaded for loaded in tasks if composed(loaded.task.id) == wanted]
    if len(tasks) > 1 and not named:
        raise RoverError(
            f"{describe(given)} holds {len(tasks)} tasks. Name the edit after the id of one, "
            f"such as {tasks[0].task.id}.png."
        )
    return (named or tasks)[0]
