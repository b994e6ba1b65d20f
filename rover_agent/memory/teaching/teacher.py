"""Giving, listing and undoing one namespace's lessons."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from unicodedata import category

from rover_agent.errors import RoverError
from rover_agent.evidence import Evidence, Lesson, Progress
from rover_agent.language.structure import Description
from rover_agent.memory.arguments import checked_text
from rover_agent.memory.pictures import Gallery
from rover_agent.memory.scope import Scope
from rover_agent.memory.teaching.applying import DEFAULT_BUDGET, Applier
from rover_agent.memory.teaching.contradictions import contradiction, says_more, unmatched
from rover_agent.memory.teaching.doubts import doubts
from rover_agent.memory.teaching.examples import ExampleReader, Examples, NewPicture, frame_digest
from rover_agent.memory.teaching.learning import HeldPicture, held_pictures, learn
from rover_agent.perception.percepts import SCENE_LABEL
from rover_agent.quoting import quoted
from rover_agent.search.backend import Backend
from rover_agent.search.feedback import FEEDBACK
from rover_agent.search.finder import Finder
from rover_agent.search.learned import name_key, without_weak_links
from rover_agent.search.ranking import SearchOptions
from rover_agent.store.lessons import LessonRecord, NameRecord, PictureRecord
from rover_agent.store.records import Filters, StoredObject


class Teacher:
    """From `Session.teacher`. A call that fails leaves the earlier lessons as they were."""

    def __init__(self, backend: Backend, scope: Scope) -> None:
        self._backend = backend
        self._store = backend.store
        self._scope = scope
        self._namespace = scope.namespace
        self._finder = Finder(backend, scope.readable)
        self._applier = Applier(backend, scope.namespace, scope.access)

    def teach(
        self,
        text: object,
        given: object,
        budget: int = DEFAULT_BUDGET,
        progress: Progress | None = None,
    ) -> Lesson:
        """Learn from the examples, and examine pictures. With None for them, only examine."""
        name = self._name_to_teach(text)
        if type(budget) is not int or budget < 0:
            raise RoverError(f"`budget` is a number of pictures, 0 or more; got {budget!r:.80}.")
        examples = Examples()
        if given is not None:
            examples = ExampleReader(self._scope, self._finder).read(str(text), given)
        if given is not None and not examples.pictures:
            reason = examples.failed[0].reason if examples.failed else "Give at least one box."
            raise RoverError(f"There are no examples of {quoted(name)}. {reason}")
        lesson_id = None
        while lesson_id is None:  # another writer may change the lessons during the fit
            lesson_id = self._try_to_add(name, examples)
        self._applier.apply(name, budget, progress)
        return self._one(lesson_id).model_copy(update={"failed": examples.failed})

    def _name_to_teach(self, text: object) -> str:
        words = checked_text(text, "name")
        self._store.check_writable()
        if not self._store.signals.can_be_kept:
            raise RoverError(
                "This memory cannot be taught until its owner has opened and migrated it."
            )
        if self._finder.entities_meant(words):
            raise RoverError(
                f"{quoted(words)} is the name of one object. Teach its kind under another."
            )
        name = _checked_name(name_key(words))
        if name == SCENE_LABEL:
            raise RoverError(f"{quoted(name)} stands for a whole picture. Teach another name.")
        return name

    def _try_to_add(self, name: str, examples: Examples) -> int | None:
        """The lesson's id, or that of an earlier one if the examples say nothing new."""
        lessons = self._store.lessons
        with self._store.reading():
            before = lessons.get(self._namespace, name)
            held = held_pictures(self._store, before)
            new = self._news(name, examples.pictures, before)
            remembered = [one.source for one in new if self._scope.own_record(one.source)]
        if not before.has_examples and not any(picture.record.boxes for picture in new):
            reason = f" {examples.failed[0].reason}" if examples.failed else ""
            raise RoverError(f"Too few examples: {quoted(name)} needs at least one box.{reason}")
        if not new:
            digests = {picture.record.digest for picture in examples.pictures}
            pictures = before.pictures.values()
            return max(one.lesson for one in pictures if not digests or one.digest in digests)
        head = learn(
            self._backend, name, [*held, *(HeldPicture(one.record, one.data) for one in new)]
        )
        with self._store.writing():
            self._check_still_remembered(remembered)
            record = lessons.get(self._namespace, name)
            if (record.pictures, record.lessons) != (before.pictures, before.lessons):
                return None
            lesson_id = lessons.new_id(self._namespace, name)
            record.lessons[lesson_id] = LessonRecord(kind="taught", made_at=time.time())
            for source, picture, data in new:
                picture_id = lessons.add_picture(
                    self._namespace, name, source, picture.digest, data
                )
                record.pictures[picture_id] = picture.model_copy(update={"lesson": lesson_id})
            lessons.put(self._namespace, name, record)
            self._applier.keep_head(name, head)
        return lesson_id

    def _check_still_remembered(self, sources: Iterable[str]) -> None:
        """A lesson must not bring back a picture that was erased while it was being learned."""
        for source in sources:
            if self._scope.own_record(source) is None:
                raise RoverError(
                    f"{source} has just been forgotten or moved, so nothing was taught. Try again."
                )

    def _news(
        self, name: str, pictures: Sequence[NewPicture], record: NameRecord
    ) -> list[NewPicture]:
        """The pictures that add to the lessons. Raises if one contradicts them, or another."""
        rejected = self._finder.objects(record.rejections)
        for lesson_id, lesson in record.lessons.items():
            if found := rejected.get(lesson.object_id or 0):
                self._check_not_taught(name, found, [one.record for one in pictures], lesson_id)
        new: list[NewPicture] = []
        for picture in pictures:
            held = [*record.pictures.values(), *(one.record for one in new)]
            if says_more(name, picture.source, picture.record, held):
                new.append(picture)
        return new

    def _check_not_taught(
        self, name: str, found: StoredObject, pictures: Sequence[PictureRecord], lesson_id: int = 0
    ) -> None:
        """Raises if a rejected object is an example. `lesson_id` is that of an old rejection."""
        for view in self._rejected_with(found) if pictures else []:
            source = self._scope.own_record(view.source)
            digest = source and frame_digest(source.digest, view.frame)
            box = view.percept.box
            for picture in pictures:
                if picture.digest == digest and not unmatched([box], picture.boxes):
                    raise contradiction(name, view.source, box, lesson_id or picture.lesson)

    def _rejected_with(self, found: StoredObject) -> list[StoredObject]:
        """The views that go if it is rejected, itself among them."""
        (found,) = without_weak_links(self._store, [found])
        if found.entity is None:
            return [found]
        return self._finder.objects_where(Filters(entities=(found.entity,)))

    def reject(self, text: object, hit: Evidence) -> Lesson:
        """Say that a hit is not what these words describe."""
        description = self._finder.description(checked_text(text, "name"))
        name = _checked_name(self._finder.rejected_as(description))
        self._store.check_writable()
        gallery = Gallery(self._finder, self._scope.access)
        if gallery.held(hit).text is not None:
            raise RoverError(f"#{hit.id} is a line of text. Only an object can be rejected.")
        passed_over = self._ranked_above(description, gallery.held(hit))
        lessons = self._store.lessons
        with self._store.writing():
            found = gallery.held(hit)
            record = lessons.get(self._namespace, name)
            self._check_not_taught(name, found, list(record.pictures.values()))
            repeated = [id_ for id_, one in record.lessons.items() if one.object_id == found.id]
            lesson_id = repeated[0] if repeated else lessons.new_id(self._namespace, name)
            lesson = LessonRecord(
                kind="rejected", made_at=time.time(), object_id=found.id, passed_over=passed_over
            )
            record.lessons.setdefault(lesson_id, lesson)
            lessons.put(self._namespace, name, record)
        return self._one(lesson_id)

    def _ranked_above(self, description: Description, found: StoredObject) -> list[int]:
        """Before any feedback, so that the order of the rejections makes no difference."""
        if not description.is_plain or self._finder.entities_meant(description.thing):
            return []
        query = self._finder.words(name_key(description.thing))
        options = SearchOptions(FEEDBACK.most_passed_over, 0.0)
        with self._backend.searching(self._scope.readable) as search:
            ids = [match.found.id for match in search.find(query, options)]
        return ids[: ids.index(found.id)] if found.id in ids else []

    def doubts(self, text: object, k: int) -> list[Evidence]:
        """The unsure hits for a name that an answer would teach the most."""
        description = self._finder.description(checked_text(text, "name"))
        name = self._finder.rejected_as(description)
        with self._store.reading():
            record = self._store.lessons.get(self._namespace, name)
            sources = self._store.lessons.picture_sources(self._namespace, name)
        settled = {sources[id_] for id_, picture in record.pictures.items() if picture.is_complete}
        return doubts(Finder(self._backend, [self._namespace]), name, k, settled)

    def lessons(self, text: object = None) -> list[Lesson]:
        """All the lessons, or those about one name, the oldest first."""
        with self._store.reading():
            names = self._store.lessons.names(self._namespace)
            if text is not None:
                words = checked_text(text, "name")
                wanted = {
                    name_key(words),
                    self._finder.rejected_as(self._finder.description(words)),
                }
                names = [name for name in names if name in wanted]
            listed = [lesson for name in names for lesson in self._lessons_about(name)]
        return sorted(listed, key=lambda lesson: lesson.id)

    def taught_from(self, text: object) -> set[str]:
        """The remembered photos that lessons about a name rest on, and their copies."""
        store = self._store
        with store.reading():
            lessons = self.lessons(text)
            sources = {source for lesson in lessons for source in lesson.sources}
            digests = {file.digest for file in store.sources.files(self._namespace, names=sources)}
            for name in {lesson.name for lesson in lessons}:
                pictures = store.lessons.get(self._namespace, name).pictures.values()
                digests.update(picture.digest for picture in pictures)
            return {file.name for file in store.sources.files(self._namespace, digests=digests)}

    def _lessons_about(self, name: str) -> list[Lesson]:
        record = self._store.lessons.get(self._namespace, name)
        sources = self._store.lessons.picture_sources(self._namespace, name)
        rejected = self._finder.objects(record.rejections)
        remaining = len(self._applier.unexamined(name)) if record.has_examples else 0
        listed = []
        for lesson_id, held in record.lessons.items():
            made_at = datetime.fromtimestamp(held.made_at, UTC)
            lesson = Lesson(id=lesson_id, name=name, kind=held.kind, made_at=made_at, sources=[])
            if found := rejected.get(held.object_id or 0):
                details = {"sources": [found.source], "evidence": found.evidence(0)}
                listed.append(lesson.model_copy(update=details))
            elif held.kind == "taught":
                listed.append(_with_pictures(lesson, record, sources, remaining))
        return listed

    def _name_with(self, lesson_id: int) -> str:
        for name in self._store.lessons.names(self._namespace):
            if lesson_id in self._store.lessons.get(self._namespace, name).lessons:
                return name
        raise _no_lesson(lesson_id)

    def _one(self, lesson_id: int) -> Lesson:
        with self._store.reading():
            for lesson in self._lessons_about(self._name_with(lesson_id)):
                if lesson.id == lesson_id:
                    return lesson
        raise _no_lesson(lesson_id)

    def undo(self, lesson: object, progress: Progress | None = None) -> Lesson:
        """Take a lesson back, and return it. A name's other lessons are then learned afresh."""
        lesson_id = lesson.id if isinstance(lesson, Lesson) else lesson
        if type(lesson_id) is not int:
            raise RoverError(f"`undo` takes one of `lessons()`, or its id; got {lesson!r:.80}.")
        with self._store.writing():
            undone = self._one(lesson_id)
            if isinstance(lesson, Lesson) and lesson.made_at != undone.made_at:
                raise _no_lesson(lesson_id)  # another memory's lesson has the same id
            self._store.lessons.undo(self._namespace, undone.name, lesson_id)
        self._applier.catch_up(progress, only_unfitted=True)
        return undone


def _checked_name(name: str) -> str:
    has_controls = any(category(letter) in ("Cc", "Cs") for letter in name)
    if has_controls or not any(map(str.isalnum, name)):
        raise RoverError(f"{name!a:.80} names no thing. Give a word or two.")
    return name


def _with_pictures(
    lesson: Lesson, record: NameRecord, sources: Mapping[int, str], remaining: int
) -> Lesson:
    own = {id_: one for id_, one in record.pictures.items() if one.lesson == lesson.id}
    details = {
        "sources": list(dict.fromkeys(sources[id_] for id_ in own)),
        "boxes": sum(len(picture.boxes) for picture in own.values()),
        "held_out": record.head.held_out if record.head else None,
        "remaining": remaining,
    }
    return lesson.model_copy(update=details)


def _no_lesson(lesson_id: int) -> RoverError:
    return RoverError(f"There is no lesson {lesson_id} in this namespace. List the lessons.")
