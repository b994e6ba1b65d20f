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
TaskLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Placed:
    """A task, with where it was written."""

    task: Task
    folder: Path
    origin: str
    access: Access

    def file(self, name: str, field: str) -> Source:
        spelled = PureWindowsPath(name).as_posix()
        # GenExam keeps its pictures in a folder of their own, and GRADE's paths start above it.
        bases = self.folder, self.folder / "images", self.folder.parent
        options = [real_path(self.folder / name), *(real_path(base / spelled) for base in bases)]
        if not self.access.allows(options[0]):
            raise RoverError(f"{self.origin}, {field}: {self.access.refusal(name)}")
        for path in options if self.task.notes == _IMPORTED else options[:2]:
            if self.access.allows(path) and os.path.isfile(path):
                if is_memory_file(path):
                    raise RoverError(
                        f"{self.origin}, {field}: {name} is one of a memory's own files. "
                        "Give another file."
                    )
                return Source.of_file(path, self.access)
        missing = describe(options[0])
        raise RoverError(f"{self.origin}, {field}: {missing} was not found. Check the path.")


def _points(given: Any, field: str, origin: str) -> list[dict[str, Any]]:
    if not isinstance(given, list) or not all(
        isinstance(point, dict) and {"question", "score"} <= point.keys() for point in given
    ):
        raise RoverError(f"{origin}, {field}: each entry needs `question` and `score`.")
    return [{"question": point["question"], "weight": point["score"]} for point in given]


def _in_our_layout(record: Mapping[str, Any], origin: str) -> Mapping[str, Any]:
    if "scoring_points" in record:  # GenExam
        names = {
            "id": "id",
            "instruction": "prompt",
            "reference": "image_path",
            "task_type": "taxonomy",
        }
        own = {
            "rubric": _points(record["scoring_points"], "scoring_points", origin),
            "consistency": "none",
        }
        own["category"] = (
            record.get("subject") or str(record.get("taxonomy", "other")).split("/")[0]
        )
    elif "questions" in record and "rubric" not in record:  # GRADE
        names = {"id": "task_id", "instruction": "text", "input": "image_path", "reference": "gt"}
        names |= {"task_type": "sub_task", "category": "domain", "output": "editing_path"}
        own = {"rubric": _points(record["questions"], "questions", origin)}
        own["consistency"] = record.get("consistency", "overall")
    else:
        return record
    for ours in ("id", "instruction"):
        if record.get(names[ours]) in (None, ""):
            raise RoverError(f"{origin}, {names[ours]}: the field is missing. Give it.")
    given = {
        ours: record[theirs]
        for ours, theirs in names.items()
        if record.get(theirs) not in (None, "")
    }
    return given | own | {"notes": _IMPORTED}


def _as_text(value: object) -> object:
    """Paths as text that can be stored. `real_path` finds the file from that text again."""
    return printable(os.fspath(value)) if isinstance(value, str | os.PathLike) else value


def _placed(record: Any, folder: Path, origin: str, access: Access, default_id: str) -> Placed:
    if not isinstance(record, Mapping):
        raise RoverError(f"{origin}: a task has fields such as `instruction` and `rubric`.")
    check_nesting(record, origin)
    given = _in_our_layout(record, origin)
    fields = {name: _as_text(value) for name, value in given.items() if value is not None}
    try:
        return Placed(Task.model_validate({"id": default_id, **fields}), folder, origin, access)
    except ValidationError as fault:
        raise RoverError(f"{origin} is not a valid task. {explain_invalid(fault)}.") from None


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


def read_tasks(given: TaskLike, access: Access) -> list[Placed]:
    """From a dict, a file, or the task files anywhere in a folder."""
    if isinstance(given, Mapping):
        return [_placed(given, Path.cwd(), "The dict", access, "task")]
    if (text := path_text(given)) is None:
        raise RoverError(f"A task is a file, a folder or a dict; got {describe(given)}.")
    try:
        root = locate(text, access)
    except BadImage as fault:
        raise RoverError(str(fault)) from None
    files = _task_files(root, access) if root.is_dir() else [root]
    tasks: dict[str, Placed] = {}
    for file in files:
        default_id = printable(file.parent.name if file.stem == "task" else file.stem)
        for origin, record in read_records(file):
            placed = _placed(record, file.parent, origin, access, default_id)
            if (other := tasks.setdefault(placed.task.id, placed)) is not placed:
                raise RoverError(
                    f"{other.origin} and {origin} share the id {placed.task.id}. Change one."
                )
    if not tasks:
        raise RoverError(
            f"{describe(root)} holds no tasks. Give a .yaml, .json or .jsonl file, or their folder."
        )
    return list(tasks.values())


def read_task(given: TaskLike, access: Access, edit_name: str = "") -> Placed:
    """Of several tasks, the one whose id is the edit's name."""
    tasks = read_tasks(given, access)
    wanted = composed(printable(Path(edit_name).stem))
    named = [placed for placed in tasks if composed(placed.task.id) == wanted]
    if len(tasks) > 1 and not named:
        raise RoverError(
            f"{describe(given)} holds {len(tasks)} tasks. Name the edit after the id of one, "
            f"such as {tasks[0].task.id}.png."
        )
    return (named or tasks)[0]
