"""What the lessons of some namespaces say about a name, read from the store and kept."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from rover_agent.geometry import Floats, Ints
from rover_agent.language.given_names import word_runs
from rover_agent.language.phrasing import singular
from rover_agent.search.backend import Backend
from rover_agent.search.feedback import Feedback
from rover_agent.search.names import is_weak
from rover_agent.search.queries import phrase_of
from rover_agent.store.lessons import LESSONS, HeadRecord, NameRecord, PictureRecord, topic_of
from rover_agent.store.records import Filters, StoredObject
from rover_agent.store.store import Store

if TYPE_CHECKING:
    from rover_agent.perception.few_shot.detector import TaughtDetector


def name_key(text: str) -> str:
    """Return the one spelling under which a name's lessons are kept."""
    return singular(phrase_of(text.replace("_", " ").replace("\u2019", "'")))


def respelled(text: str, taught: Collection[str]) -> str:
    """Return the text with "pin-hole" and "pinhole" as "pin hole", if that is the taught name."""
    by_letters = {_letters_of(name): name for name in sorted(taught)}
    for run in word_runs([text]):
        key = name_key(run)
        if key not in taught and (name := by_letters.get(_letters_of(key))):
            pieces = re.split(rf"(?<![\w'-]){re.escape(run)}(?![\w'-])", text, flags=re.IGNORECASE)
            text = name.join(pieces)
    return text


def _letters_of(name: str) -> str:
    return name.replace(" ", "").replace("-", "")


@dataclass(frozen=True)
class _Stored:
    """One namespace's lessons about one name."""

    record: NameRecord
    # These are by the id of the object that shows a detection.
    scores: dict[int, float]
    signatures: dict[int, Floats]
    unfamiliar: set[int]


class Learned:
    """The caller's own namespace comes first, and its head decides how a name is scored."""

    def __init__(self, backend: Backend, namespaces: Sequence[str]) -> None:
        self._backend = backend
        self._namespaces = namespaces
        self._revisions = cache(partial(backend.store.lessons.revisions, namespaces))

    def _stored(self, name: str) -> list[_Stored]:
        return [
            self._backend.derived.get(
                namespace,
                (LESSONS, name),
                self._revisions()[namespace, name],
                partial(self._read, namespace, name),
            )
            for namespace in self._namespaces
            if (namespace, name) in self._revisions()
        ]

    def _read(self, namespace: str, name: str) -> _Stored:
        store = self._backend.store
        with store.reading():
            record = store.lessons.get(namespace, name)
            marks = store.marks.summaries(namespace, topic_of(name))
        scores: dict[int, float] = {}
        signatures = {}
        familiar = set()
        for mark in marks:
            shown = mark.details.get("shown", mark.id)
            if "score" in mark.details:
                # A track's one view may show the detections of several frames.
                scores[shown] = max(mark.details["score"], scores.get(shown, 0))
                if not mark.details.get("unfamiliar"):
                    familiar.add(shown)
            if shown == mark.id and mark.signature is not None:
                signatures[shown] = mark.signature
        return _Stored(record, scores, signatures, scores.keys() - familiar)

    @property
    def has_lessons(self) -> bool:
        return bool(self._revisions())

    def taught_names(self) -> set[str]:
        return {name for _, name in self._revisions() if self.head(name) is not None}

    def has_examples(self, name: str) -> bool:
        """Whether it was taught, even if its head is yet to be fitted again."""
        return any(one.record.has_examples for one in self._stored(name))

    def names_with_examples(self) -> list[str]:
        return sorted({name for _, name in self._revisions() if self.has_examples(name)})

    def unexamined(self, name: str, namespace: str, filters: Filters) -> list[int]:
        """The frames that the filters keep, and that the namespace's own head has not seen."""
        store = self._backend.store
        with store.reading():
            lessons = store.lessons.revisions([namespace]).get((namespace, name), "")
            frame_ids = self._backend.derived.get(
                namespace,
                (LESSONS, name, "unexamined"),
                lessons + store.log.latest_token(namespace),
                partial(self._read_unexamined, namespace, name),
            )
            if len(frame_ids) and filters != Filters():
                frame_ids = np.intersect1d(frame_ids, store.objects.frame_ids(namespace, filters))
        return sorted(frame_ids.tolist())

    def _read_unexamined(self, namespace: str, name: str) -> Ints:
        lessons = self._backend.store.lessons
        return np.array(lessons.unexamined(namespace, lessons.get(namespace, name).head), np.int64)

    def head(self, name: str) -> HeadRecord | None:
        return next((one.record.head for one in self._stored(name) if one.record.head), None)

    def detections(self, name: str) -> dict[int, float]:
        """Their scores by object id, the best first."""
        pairs = [pair for one in self._stored(name) for pair in one.scores.items()]
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def unfamiliar(self, name: str) -> set[int]:
        """The detections that are too unlike the examples to be sure."""
        return {object_id for one in self._stored(name) for object_id in one.unfamiliar}

    def fully_marked(self, name: str) -> dict[int, PictureRecord]:
        """The marks of the remembered photos in which every one was marked, by frame id."""
        pictures = [one for stored in self._stored(name) for one in stored.record.pictures.values()]
        by_digest = {one.digest: one for one in reversed(pictures) if one.is_complete}
        if not by_digest:
            return {}
        photos = self._backend.store.lessons.photos_with(self._namespaces, by_digest)
        return {frame_id: by_digest[digest] for frame_id, digest in photos.items()}

    def signatures(self, name: str) -> dict[int, Floats]:
        return {id_: vector for one in self._stored(name) for id_, vector in one.signatures.items()}

    def feedback(self, name: str) -> Feedback | None:
        """None unless a hit that is still remembered was rejected for the name."""
        lessons = [pair for one in self._stored(name) for pair in one.record.rejections.items()]
        if not lessons:
            return None
        rejected_ids = [object_id for object_id, _ in lessons]
        passed_ids = {object_id for _, lesson in lessons for object_id in lesson.passed_over}
        ids = {*rejected_ids, *passed_ids}
        held = self._backend.store.objects.get(self._namespaces, self._backend.space(), ids)
        by_id = {found.id: found for found in held}
        rejected = [by_id[object_id] for object_id in rejected_ids if object_id in by_id]
        rejected = without_weak_links(self._backend.store, rejected)
        passed_over = [found for found in held if found.id in passed_ids]
        return Feedback(rejected, passed_over, self.signatures(name)) if rejected else None


def without_weak_links(store: Store, objects: Sequence[StoredObject]) -> list[StoredObject]:
    """What is said of a photo's hit holds for its entity only if it surely belongs to that."""
    tracks = {found.track for found in objects if found.track and found.frame is None}
    if not tracks:
        return list(objects)
    weak = {span.id for span in store.tracks.spans(tracks) if is_weak(span.link_score)}
    return [replace(found, entity=None) if found.track in weak else found for found in objects]


def stored_detector(
    backend: Backend, namespace: str, name: str
) -> "tuple[HeadRecord, TaughtDetector] | None":
    """A name's head. None if it has none, or one that was fitted on another backbone."""
    lessons = backend.store.lessons
    with backend.store.reading():
        head = lessons.get(namespace, name).head
        data = lessons.head_bytes(namespace, name)
    if head is None or data is None or head.backbone != backend.perceiver.backbone.fingerprint:
        return None
    from rover_agent.perception.few_shot.detector import TaughtDetector

    return head, TaughtDetector.from_bytes(data)
