"""Verdicts kept between runs, for as long as nothing that they depend on has changed."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.files import replace_atomically
from rover_agent.geo.fingerprints import Aliases, digest_of, fingerprint
from rover_agent.geo.previews import Previews
from rover_agent.geo.results import Verdict, package_version, previews_of, set_previews
from rover_agent.geo.task_files import PICTURE_FIELDS, LoadedTask
from rover_agent.geo.verifier import Verifier, thresholds_of
from rover_agent.media.sources import Source

_PACKAGE = Path(__file__).parents[2]


@cache
def _package_digest() -> str:
    """The version number stays the same while a checkout's checks change."""
    digest = hashlib.sha256(package_version().encode())
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class _WatchedTask(LoadedTask):
    """Notes each file that is read for the task, since a check may work out a mask's name."""

    contents: dict[str, str] = field(default_factory=dict)

    def file(self, name: str, field: str) -> Source:
        source = super().file(name, field)
        data = source.read()
        self.contents[name] = _hash_of(data)
        return replace(source, data=data)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)


def _task_digest(loaded: LoadedTask) -> str:
    """Of a task and the files that it names. Raises if one of its pictures is missing."""
    task = loaded.task
    parts = [task.model_dump_json()]
    for role in PICTURE_FIELDS:
        name = getattr(task, role)
        if isinstance(name, str):
            parts.append(_hash_of(loaded.file(name, role).read()))
    checks = [item.check.model_dump(mode="json") for item in task.rubric if item.check]
    for text in _texts_in(checks):
        # A custom check may open a file by itself. Most of these texts name none.
        with suppress(RoverError):
            parts.append(_hash_of(loaded.file(text, "check").read()))
        with suppress(RoverError, ValueError):
            parts.append(_hash_of(loaded.access.read(Path(text))))
    return digest_of(repr(parts))


class VerdictCache:
    """Verifies edits for `tasks`, and keeps the verdicts in `folder`. Call `finish` after use."""

    def __init__(self, verifier: Verifier, tasks: Sequence[LoadedTask], folder: Path) -> None:
        self._verifier = verifier
        self._folder = folder
        self._aliases = Aliases(folder)
        # The previews of inputs and references, by their hashes. A task's editors share them.
        self._shared: dict[str, bytes] = {}
        items = [item for loaded in tasks for item in loaded.task.rubric]
        self._checks = {type(item.check) for item in items if item.check}
        # The fingerprints of the judge, the scorer and each class of check, as they were unused.
        self._methods = {
            role: self._aliases.original(found) for role, found in self._fingerprints().items()
        }
        self._task_keys = {loaded.task.id: self._task_key(loaded) for loaded in tasks}

    def _fingerprints(self) -> dict[str | type, str]:
        judge = self._verifier.judge
        return {
            "judge": judge.fingerprint() if judge else "",
            "scorer": digest_of(fingerprint(self._verifier.scorer)),
            **{kind: fingerprint(kind) for kind in self._checks},
        }

    def _task_key(self, loaded: LoadedTask) -> str:
        rubric = loaded.task.rubric
        parts = [
            _package_digest(),
            thresholds_of(loaded.task),
            _task_digest(loaded),
            self._methods["scorer"],
            [self._methods[type(item.check) if item.check else "judge"] for item in rubric],
        ]
        return digest_of(repr(parts))

    def finish(self) -> None:
        """Note how use has changed the judge, scorer and checks, so that they are known again."""
        for role, found in self._fingerprints().items():
            self._aliases.note(found, self._methods[role])

    def verdict(self, loaded: LoadedTask, edit: Source) -> Verdict:
        """Return the kept verdict on `edit` if it still holds, and otherwise verify it."""
        edit = replace(edit, data=edit.read())
        key = [self._task_keys[loaded.task.id], edit.name, _hash_of(edit.read())]
        file = self._folder / digest_of(repr(key))
        verdict = self._stored(file, loaded)
        if verdict is not None:
            return verdict
        watched = _WatchedTask(
            loaded.task, loaded.folder, loaded.origin, loaded.access, loaded.held
        )
        verdict = self._verifier.verify(watched, edit)
        self._share_previews(verdict)
        if self._is_settled(verdict, loaded):
            self._store(file, verdict, watched.contents)
        return verdict

    def _is_settled(self, verdict: Verdict, loaded: LoadedTask) -> bool:
        """What a judge or a scorer failed to answer is asked again next time."""
        pairs = zip(verdict.items, loaded.task.rubric, strict=True)
        unanswered = any(not item.check and not result.decided_by for result, item in pairs)
        if self._verifier.judge is not None and unanswered:
            return False
        # The scorer's grade comes last.
        return self._verifier.scorer is None or verdict.measures[-1].answer != "unknown"

    def _share_previews(self, verdict: Verdict) -> None:
        own = previews_of(verdict)
        source = self._shared.setdefault(_hash_of(own.input), own.input)
        reference = self._shared.setdefault(_hash_of(own.reference), own.reference)
        set_previews(verdict, Previews(own.edit, source, reference))

    def _store(self, file: Path, verdict: Verdict, file_hashes: dict[str, str]) -> None:
        previews = previews_of(verdict)
        stored = verdict.model_dump(mode="json")
        stored["preview"] = base64.b64encode(previews.edit).decode()
        stored["files"] = file_hashes
        with suppress(OSError):  # writing the report will explain it
            stored["input_preview"] = self._store_preview(previews.input)
            stored["reference_preview"] = self._store_preview(previews.reference)
            replace_atomically(file, json.dumps(stored).encode())

    def _stored(self, file: Path, loaded: LoadedTask) -> Verdict | None:
        with suppress(OSError, ValueError, KeyError, RoverError):
            stored = json.loads(file.read_bytes())
            verdict = Verdict.model_validate(stored)
            previews = Previews(
                edit=base64.b64decode(stored["preview"]),
                input=self._stored_preview(stored["input_preview"]),
                reference=self._stored_preview(stored["reference_preview"]),
            )
            set_previews(verdict, previews)
            files = stored["files"].items()
            if all(_hash_of(loaded.file(name, "check").read()) == known for name, known in files):
                return verdict
        return None

    def _store_preview(self, jpeg: bytes) -> str | None:
        """Keep a task's preview once for all its editors, and return the hash that finds it."""
        if not jpeg:
            return None
        digest = _hash_of(jpeg)
        file = self._folder / f"{digest}.preview"
        if not file.is_file() or file.read_bytes() != jpeg:
            replace_atomically(file, jpeg)
        return digest

    def _stored_preview(self, digest: str | None) -> bytes:
        if digest is None:
            return b""
        if digest not in self._shared:
            jpeg = (self._folder / f"{digest}.preview").read_bytes()
            if _hash_of(jpeg) != digest:
                raise ValueError("The preview is damaged.")
            self._shared[digest] = jpeg
        return self._shared[digest]
