"""Tasks from YAML, JSON and JSON Lines, in our layout, GRADE's or GenExam's."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml
from pydantic import ValidationError

from rover_agent.errors import BadImage, RoverError
from rover_agent.files import explain_invalid, read_text
from rover_agent.geo.tasks import Task
from rover_agent.media.access import Access, real_path
from rover_agent.media.sources import Source, describe, locate, path_text

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl")
_MAX_TASK_BYTES = 100_000_000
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
                return Source.of_file(path, self.access)
        raise RoverError(f"{self.origin}, {field}: {options[0]} was not found. Check the path.")


_IMPORTED = "Imported from another benchmark's layout."


class _Loader(yaml.SafeLoader):
    """Scalars stay text, so that the id 010 is not read as 8. The models convert them."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        _unique([(str(key.value), None) for key, _ in node.value if key.value != "<<"])
        return super().construct_mapping(node, deep)


for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the field `{key}` is given twice")
        found[key] = value
    return found


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    if path.stat().st_size > _MAX_TASK_BYTES:
        raise RoverError(
            f"{path} is too large for a task file. Give a .yaml, .json or .jsonl file."
        )
    text, place = read_text(path), str(path)
    try:
        if path.suffix.lower() == ".jsonl":
            for number, line in enumerate(text.split("\n"), start=1):
                if line := line.strip().lstrip("\ufeff"):
                    place = f"{path}, line {number}"
                    yield place, json.loads(line, object_pairs_hook=_unique)
            return
        is_json = path.suffix.lower() == ".json"
        documents = (
            [json.loads(text, object_pairs_hook=_unique)]
            if is_json
            else list(yaml.load_all(text, _Loader))
        )
    except (ValueError, yaml.YAMLError, RecursionError) as fault:
        raise RoverError(
            f"{place} cannot be read ({' '.join(str(fault).split())}). Mend it."
        ) from None
    records = []
    for document in filter(None, documents):
        listed = (
            document["tasks"]
            if isinstance(document, dict) and [*document] == ["tasks"]
            else document
        )
        records += listed if isinstance(listed, list) else [listed]
    for number, record in enumerate(records, start=1):
        yield place + (f", task {number}" if len(records) > 1 else ""), record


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


def _placed(record: Any, folder: Path, origin: str, access: Access, default_id: str) -> Placed:
    if not isinstance(record, Mapping):
        raise RoverError(f"{origin}: a task has fields such as `instruction` and `rubric`.")
    fields = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in _in_our_layout(record, origin).items()
        if value is not None
    }
    try:
        return Placed(Task.model_validate({"id": default_id, **fields}), folder, origin, access)
    except ValidationError as fault:
        raise RoverError(f"{origin} is not a valid task. {explain_invalid(fault)}.") from None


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
    files = (
        [root]
        if not root.is_dir()
        else sorted(
            path
            for path in root.rglob("*")
            if path.suffix.lower() in _SUFFIXES
            and not any(part.startswith(".") for part in path.relative_to(root).parts)
            and access.allows(real_path(path))
            and path.is_file()
        )
    )
    tasks: dict[str, Placed] = {}
    for file in files:
        default_id = file.parent.name if file.stem == "task" else file.stem
        for origin, record in _records(file):
            placed = _placed(record, file.parent, origin, access, default_id)
            if (other := tasks.setdefault(placed.task.id, placed)) is not placed:
                raise RoverError(
                    f"{other.origin} and {origin} share the id {placed.task.id}. Change one."
                )
    if not tasks:
        raise RoverError(
            f"{root} holds no tasks. Give a .yaml, .json or .jsonl file, or their folder."
        )
    return list(tasks.values())


def read_task(given: TaskLike, access: Access, edit_name: str = "") -> Placed:
    """Of several tasks, the one whose id is the edit's name."""
    tasks = read_tasks(given, access)
    named = [placed for placed in tasks if placed.task.id == Path(edit_name).stem]
    if len(tasks) > 1 and not named:
        raise RoverError(
            f"{describe(given)} holds {len(tasks)} tasks. Name the edit after the id of one, "
            f"such as {tasks[0].task.id}.png."
        )
    return (named or tasks)[0]
