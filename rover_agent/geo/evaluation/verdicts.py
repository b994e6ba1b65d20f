"""Verdicts kept between runs, for as long as nothing that they depend on has changed."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.geo import consistency, grading, quality
from rover_agent.geo.fingerprints import Aliases, digest_of, fingerprint
from rover_agent.geo.results import Verdict
from rover_agent.geo.task_files import Placed
from rover_agent.geo.verifier import Verifier
from rover_agent.media.sources import Source

_PACKAGE = Path(__file__).parents[2]


@cache
def _package_digest() -> str:
    """The version number stays the same while a checkout's checks change."""
    digest = hashlib.sha256(version("rover-agent").encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _content(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class _Watched(Placed):
    """Notes each file that is read for the task, since a check may work out a mask's name."""

    contents: dict[str, str] = field(default_factory=dict)

    def file(self, name: str, field: str) -> Source:
        source = super().file(name, field)
        data = source.read()
        self.contents[name] = _content(data)
        return replace(source, data=data)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _task_digest(placed: Placed) -> str:
    """Of a task and the files that it names. Raises if one of its pictures is missing."""
    task = placed.task
    parts = [task.model_dump_json()]
    for role in ("input", "reference", "elevation", "region"):
        if isinstance(name := getattr(task, role), str):
            parts.append(_content(placed.file(name, role).read()))
    checks = [item.check.model_dump(mode="json") for item in task.rubric if item.check]
    for text in _texts_in(checks):
        # A custom check may open a file by itself. Most of these texts name none.
        with suppress(RoverError):
            parts.append(_content(placed.file(text, "check").read()))
        with suppress(RoverError, ValueError):
            parts.append(_content(placed.access.read(Path(text))))
    return digest_of(repr(parts))


class Verdicts:
    """Verifies edits for `tasks`, and keeps the verdicts in `folder`. Call `finish` after use."""

    def __init__(self, verifier: Verifier, tasks: Sequence[Placed], folder: Path) -> None:
        self._verifier = verifier
        self._folder = folder
        self._aliases = Aliases(folder)
        self._checks = {type(i.check) for placed in tasks for i in placed.task.rubric if i.check}
        self._methods = {
            role: self._aliases.original(found) for role, found in self._fingerprints().items()
        }
        self._task_keys = {placed.task.id: self._task_key(placed) for placed in tasks}

    def _fingerprints(self) -> dict[str | type, str]:
        judge = self._verifier.judge
        return {
            "judge": judge.fingerprint() if judge else "",
            "scorer": digest_of(fingerprint(self._verifier.scorer)),
            **{kind: fingerprint(kind) for kind in self._checks},
        }

    def _task_key(self, placed: Placed) -> str:
        rubric = placed.task.rubric
        parts = [
            _package_digest(),
            [grading.PASS_MARK, consistency.LIMITS, quality.LIMITS],
            _task_digest(placed),
            self._methods["scorer"],
            [self._methods[type(item.check) if item.check else "judge"] for item in rubric],
        ]
        return digest_of(repr(parts))

    def finish(self) -> None:
        for role, found in self._fingerprints().items():
            self._aliases.note(found, self._methods[role])

    def of(self, placed: Placed, edit: Source) -> Verdict:
        edit = replace(edit, data=edit.read())
        key = [self._task_keys[placed.task.id], edit.name, _content(edit.read())]
        file = self._folder / digest_of(repr(key))
        if (verdict := _stored(file, placed)) is not None:
            return verdict
        watched = _Watched(**vars(placed))
        verdict = self._verifier.verify(watched, edit)
        if self._is_settled(verdict, placed):
            stored = verdict.model_dump(mode="json") | {
                "preview": base64.b64encode(verdict._preview).decode(),
                "files": watched.contents,
            }
            with suppress(OSError):  # writing the report will explain it
                replace_atomically(file, json.dumps(stored).encode())
        return verdict

    def _is_settled(self, verdict: Verdict, placed: Placed) -> bool:
        """What a judge or a scorer failed to answer is asked again next time."""
        pairs = zip(verdict.items, placed.task.rubric, strict=True)
        unanswered = any(not item.check and not outcome.decided_by for outcome, item in pairs)
        if self._verifier.judge is not None and unanswered:
            return False
        # The scorer's grade comes last.
        return self._verifier.scorer is None or verdict.measures[-1].answer != "unknown"


def _stored(file: Path, placed: Placed) -> Verdict | None:
    with suppress(OSError, ValueError, KeyError, RoverError):
        stored = json.loads(file.read_bytes())
        verdict = Verdict.model_validate(stored)
        verdict._preview = base64.b64decode(stored["preview"])
        files = stored["files"].items()
        if all(_content(placed.file(name, "check").read()) == known for name, known in files):
            return verdict
    return None
