"""Tasks from dicts, YAML, JSON and JSON Lines, in our layout, GRADE's or GenExam's."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import ValidationError

from rover_agent.errors import BadImage, RoverError
from rover_agent.files import explain_invalid
from rover_agent.geo.held_pictures import is_held, measurable_source
from rover_agent.geo.task_documents import read_records
from rover_agent.geo.tasks import Task
from rover_agent.limits import check_nesting
from rover_agent.media.access import Access, real_path
from rover_agent.media.filenames import composed, printable
from rover_agent.media.sources import Source, describe, is_pixels, locate, path_text
from rover_agent.memory_files import is_memory_file

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_DICT = "The dict"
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
# The fields that name a picture, or in a dict may hold one.
PICTURE_FIELDS = ("input", "reference", "elevation", "region")


@dataclass(frozen=True)
class LoadedTask:
    """A task, with where it was written."""

    task: Task
    # Its paths are relative to this.
    folder: Path
    # Its place in words, for messages: "tasks.yaml, task 3".
    origin: str
    access: Access
    # The pictures that a dict held, by the handles that stand for them in `task`.
    held: Mapping[str, Source] = field(default_factory=dict, repr=False)

    def file(self, name: str, field: str) -> Source:
        """Return the file that the task calls `name`. Errors say that `field` is at fault."""
        if name in self.held:
            return self.held[name]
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
        if is_held(record.get(theirs)) or record.get(theirs) not in (None, ""):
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


def _held_pictures(fields: Mapping[str, object], origin: str, access: Access) -> dict[str, Source]:
    """The pictures that `fields` hold rather than name, by their fields."""
    if fields.get("bands") and is_pixels(fields.get("input")):
        raise RoverError(
            f"{origin}, input: `bands` numbers the bands of a raster file. "
            "Give the file's path or its bytes."
        )
    pictures = {}
    for name in PICTURE_FIELDS:
        if is_held(fields.get(name)):
            try:
                pictures[name] = measurable_source(fields[name], access)
            except BadImage as fault:
                raise RoverError(f"{origin}, {name}: {fault}") from None
    return pictures


def with_encoded_pictures(record: Mapping[str, object]) -> dict[str, object]:
    """Return the same task with bytes for its PIL images and arrays, so that it can be stored."""
    fields = _in_our_layout(record, _DICT)
    pictures = _held_pictures(fields, _DICT, Access())
    if not pictures:
        return dict(record)
    return {**fields, **{name: source.read() for name, source in pictures.items()}}


def _load(record: object, folder: Path, origin: str, access: Access, default_id: str) -> LoadedTask:
    if not isinstance(record, Mapping):
        raise RoverError(f"{origin}: a task has fields such as `instruction` and `rubric`.")
    check_nesting(record, origin)
    given = _in_our_layout(record, origin)
    fields = {name: _as_text(value) for name, value in given.items() if value is not None}
    pictures = _held_pictures(fields, origin, access)
    fields |= {name: source.name for name, source in pictures.items()}
    try:
        task = Task.model_validate({"id": default_id, **fields})
    except ValidationError as fault:
        raise RoverError(f"{origin} is not a valid task. {explain_invalid(fault)}.") from None
    held = {source.name: source for source in pictures.values()}
    return LoadedTask(task, folder, origin, access, held)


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


def _add(tasks: dict[str, LoadedTask], loaded: LoadedTask) -> None:
    other = tasks.get(loaded.task.id)
    if other is not None:
        raise RoverError(
            f"{other.origin} and {loaded.origin} share the id {loaded.task.id}. Change one."
        )
    tasks[loaded.task.id] = loaded


def read_tasks(given: TaskLike, access: Access) -> list[LoadedTask]:
    """Return the tasks in a dict, a file, or the task files anywhere in a folder."""
    if isinstance(given, Mapping):
        return [_load(given, Path.cwd(), _DICT, access, "task")]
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
            _add(tasks, _load(record, file.parent, origin, access, default_id))
    if not tasks:
        raise RoverError(
            f"{describe(root)} holds no tasks. Give a .yaml, .json or .jsonl file, or their folder."
        )
    return list(tasks.values())


def read_task_list(given: TaskLike | Iterable[TaskLike], access: Access) -> list[LoadedTask]:
    """Return the tasks in one dict, file or folder, or in a list of them, in their order.

    A listed dict with no `id` is named after its place, such as "task-3".
    """
    if isinstance(given, str | bytes | os.PathLike | Mapping) or not isinstance(given, Iterable):
        return read_tasks(given, access)
    entries = dict(enumerate(given, start=1))
    if not entries:
        raise RoverError("The list of tasks is empty. Give dicts, files or folders in it.")
    # Those with an id come first, so that a made-up id can keep clear of theirs.
    numbers = sorted(entries, key=lambda number: _lacks_id(entries[number]))
    by_id: dict[str, LoadedTask] = {}
    by_number: dict[int, list[LoadedTask]] = {}
    for number in numbers:
        entry = entries[number]
        if isinstance(entry, Mapping):
            free_id = f"task-{number}"
            while free_id in by_id:
                free_id += "b"
            origin = f"Task {number} of the list"
            by_number[number] = [_load(entry, Path.cwd(), origin, access, free_id)]
        else:
            by_number[number] = read_tasks(entry, access)
        for loaded in by_number[number]:
            _add(by_id, loaded)
    return [loaded for number in entries for loaded in by_number[number]]


def _lacks_id(entry: TaskLike) -> bool:
    return isinstance(entry, Mapping) and entry.get("id") is None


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
