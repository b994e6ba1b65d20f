"""Where each editor's output for each task is: in a folder, or given picture by picture."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.geo.held_pictures import measurable_source
from rover_agent.geo.tasks import Task
from rover_agent.media.access import Access, real_path
from rover_agent.media.decode import SUFFIXES
from rover_agent.media.sources import ImageLike, Source, describe

Folder: TypeAlias = str | os.PathLike[str]
# By the tasks' ids, or in the tasks' order. None is a missing output.
Pictures: TypeAlias = Mapping[Any, ImageLike | None] | Sequence[ImageLike | None]
EditorsLike: TypeAlias = Mapping[str, Folder | Pictures] | Iterable[Folder] | Folder

_LISTED_IDS = 5
# Editors may share a PIL image, and two threads cannot load it at once.
_ENCODING = threading.Lock()


class Outputs(Protocol):
    """One editor's outputs."""

    # What was given and is left out.
    warnings: list[str]

    def find(self, task: Task) -> Source | None:
        """Return the output for `task`, if there is one. One that is no picture raises BadImage."""


class _FolderOutputs:
    def __init__(self, folder: Folder) -> None:
        root = real_path(folder)
        if not root.is_dir():
            raise RoverError(f"{root} is not a folder. Give each editor's folder of outputs.")
        self.warnings: list[str] = []
        # The pictures anywhere in it, by their case-folded names without the suffix.
        self._files: dict[str, list[Path]] = {}
        for path in sorted(root.rglob("*")):
            if path.suffix.lower() in SUFFIXES and not path.name.startswith("."):
                self._files.setdefault(path.stem.casefold(), []).append(path)

    def find(self, task: Task) -> Source | None:
        other_name = PureWindowsPath(task.output or "").stem
        files = self._files.get(task.id.casefold()) or self._files.get(other_name.casefold())
        if not files:
            return None
        if len(files) > 1:
            raise RoverError(f"{files[0]} and {files[1]} could each be the output. Remove one.")
        return Source.of_file(files[0], Access())


class _GivenOutputs:
    def __init__(self, editor: str, pictures: Mapping[Any, object], ids: Sequence[str]) -> None:
        # A task's id is text, even if it was written as a number.
        self._pictures = {str(key): picture for key, picture in pictures.items()}
        self.warnings: list[str] = []
        strays = sorted(self._pictures.keys() - set(ids))
        if not strays:
            return
        problem = (
            f"{editor} has outputs for tasks that are not being evaluated: {len(strays)} "
            f"({', '.join(strays[:_LISTED_IDS])}). Use ids such as {', '.join(ids[:_LISTED_IDS])}."
        )
        if len(strays) == len(self._pictures):
            raise RoverError(problem)
        self.warnings.append(problem)

    def find(self, task: Task) -> Source | None:
        picture = self._pictures.get(task.id)
        if picture is None:
            return None
        with _ENCODING:
            return measurable_source(picture, Access())


def read_editors(given: EditorsLike, task_ids: Sequence[str]) -> dict[str, Outputs]:
    """Return each editor's outputs, by its name. `task_ids` are in the tasks' order."""
    named = _named(given)
    if not named or len(dict(named)) < len(named):
        raise RoverError("Give one folder of outputs for each editor, each with a name of its own.")
    return {name: _outputs(name, own, task_ids) for name, own in named}


def _named(given: object) -> list[tuple[str, object]]:
    if isinstance(given, Mapping):
        return [(str(name), own) for name, own in given.items()]
    folders = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    named: list[tuple[str, object]] = []
    for folder in folders:
        if not isinstance(folder, str | os.PathLike):
            raise RoverError(
                f"An editor with no name is a folder; got {describe(folder)}. "
                "Give pictures as {editor: {task id: picture}}."
            )
        named.append((real_path(folder).name, folder))
    return named


def _outputs(editor: str, given: object, task_ids: Sequence[str]) -> Outputs:
    if isinstance(given, str | os.PathLike):
        return _FolderOutputs(given)
    if isinstance(given, Mapping):
        return _GivenOutputs(editor, given, task_ids)
    if not isinstance(given, list | tuple):
        raise RoverError(
            f"The outputs of {editor} are a folder, a dict of pictures by task id, or a list of "
            f"pictures in the tasks' order; got {describe(given)}."
        )
    if len(given) != len(task_ids):
        raise RoverError(
            f"The list of {editor} needs one picture for each task, {len(task_ids)} in all; "
            f"got {len(given)}. Put None where an output is missing."
        )
    return _GivenOutputs(editor, dict(zip(task_ids, given, strict=True)), task_ids)
