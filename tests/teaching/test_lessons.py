"""Lessons are listed, undone, kept apart, carried along and forgotten."""

import json
import threading

import pytest

from rover_agent import RoverError
from rover_agent.memory import copy_memory, session_of
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourEncoder, open_memory, picture
from tests.helpers import names, run_on_store, store_of
from tests.teaching.gadgets import GADGETS, PHOTOS, found, hit_in, one_box, results


@pytest.fixture
def files(tmp_path):
    """Two of the album's photos, which a test may change."""
    folder = tmp_path / "files"
    folder.mkdir()
    for name in ("desk.png", "porch.png"):
        picture(**PHOTOS[name]).save(folder / name)
    return folder


@pytest.fixture
def small(memory, files):
    """A memory of those, in either store, that was taught the box in desk.png."""
    memory.remember(files)
    memory.teach("gadget", one_box(files))
    return memory


def rows(memory):
    tables = ("collections", "exemplars", "marks")
    return [run_on_store(memory, f"SELECT count(*) FROM {table}")[0][0] for table in tables]


def head_of(memory):
    return store_of(memory).lessons.head_bytes("default", "gadget")


def test_lessons_are_listed_and_undone(untaught, album):
    cups = results(untaught, "cup")
    first = untaught.teach("gadget", one_box(album))
    gadgets = results(untaught)
    second = untaught.teach("gadget", {album / "shelf.png": []})
    third = untaught.reject("gadget", hit_in(untaught, album / "porch.png"))
    fourth = untaught.reject("cup", hit_in(untaught, album / "hall.png", "cup"))
    assert untaught.lessons() == [first, second, third, fourth]
    assert untaught.lessons("Cups") == [fourth]

    assert untaught.undo(fourth.id) == fourth
    assert results(untaught, "cup") == cups
    untaught.undo(third)
    untaught.undo(second)
    assert results(untaught) == gadgets
    untaught.undo(first)
    assert found(untaught) == []
    assert "gadget" not in [kind.name for kind in untaught.inventory()]
    assert rows(untaught) == [0, 0, 0]
    for gone in (first, "1", None):
        with pytest.raises(RoverError, match="lesson"):
            untaught.undo(gone)


def test_nothing_stays_of_a_rejected_detection_once_all_is_undone(taught, album):
    (lesson,) = taught.lessons()
    rejection = taught.reject("gadget", hit_in(taught, album / "porch.png"))
    taught.undo(lesson)
    assert taught.lessons() == [rejection]
    taught.undo(rejection)
    assert rows(taught) == [0, 0, 0]


def test_a_lesson_of_another_memory_undoes_nothing(taught, album, tmp_path):
    with open_memory(tmp_path / "other") as other:
        other.remember(album / "desk.png")
        foreign = other.reject("cup", other.find("cup")[0])
    assert foreign.id == taught.lessons()[0].id
    with pytest.raises(RoverError, match="no lesson"):
        taught.undo(foreign)
    assert found(taught) == GADGETS


@pytest.mark.contract
def test_lessons_belong_to_their_namespace(small, files, tmp_path):
    (lesson,) = small.lessons()
    gadgets = results(small)
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(files / "porch.png")
        assert (other.lessons(), found(other)) == ([], [])
        with pytest.raises(RoverError, match="no lesson"):
            other.undo(lesson)
        with pytest.raises(RoverError, match="not in this memory"):
            other.reject("gadget", small.find("gadget")[0])
        other.reject("gadget", other.find("cup")[0])
        assert results(small) == gadgets
        other.forget(namespace="default")
        assert small.lessons() == []
        assert rows(other) == [1, 0, 0]


@pytest.mark.contract
def test_lessons_survive_copy_and_reembed(small, files, tmp_path):
    small.reject("cup", hit_in(small, files / "porch.png", "cup"))
    copy_memory(tmp_path / "memory", tmp_path / "copy")
    with open_memory(tmp_path / "copy", encoder=ColourEncoder(2)) as copy:
        copy.reembed()
        assert copy.lessons() == small.lessons()
        assert results(copy) == results(small)
        assert ("porch.png", LEFT) not in found(copy, "cup", min_score=0)
        (source,) = copy.remember(picture(cup=RIGHT)).added
        assert len(copy.find("gadget", source=source)) == 1
        later = copy.reject("gadget", hit_in(copy, source))
        assert later.id > max(lesson.id for lesson in small.lessons())


@pytest.mark.contract
def test_a_forgotten_photo_takes_what_was_learned_from_it(small, files, album):
    first_head = head_of(small)
    small.remember(album / "shelf.png")
    small.teach("gadget", {album / "shelf.png": []})
    small.reject("banana", small.find("banana")[0])
    assert head_of(small) != first_head

    small.forget(album / "shelf.png")
    assert head_of(small) == first_head
    assert [names(lesson.sources) for lesson in small.lessons()] == [["desk.png"]]
    assert found(small) == [("desk.png", MIDDLE), ("porch.png", LEFT)]
    small.forget(files / "desk.png")
    assert (small.lessons(), found(small), rows(small)) == ([], [], [0, 0, 0])


def test_no_byte_or_id_of_a_forgotten_photo_stays(small, files, tmp_path):
    first, second = small.find("cup")
    assert names([first]) == ["desk.png"]
    small.reject("cup", second)
    lessons = store_of(small).lessons
    (picture_id,) = lessons.get("default", "gadget").pictures
    traces = [b"desk.png", head_of(small)[-200:], lessons.content(picture_id)[-200:]]
    small.forget(files / "desk.png")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "memory").glob("memory.sqlite*"))
    assert [trace in stored for trace in traces] == [False] * 3
    ((settings,),) = run_on_store(small, "SELECT settings FROM collections")
    (rejection,) = json.loads(settings)["lessons"].values()
    assert first.id not in rejection["passed_over"]


def test_a_teaching_picture_that_was_never_remembered_can_be_forgotten(memory, files):
    in_memory = picture(**PHOTOS["desk.png"])
    for image in (files / "desk.png", in_memory):
        lesson = memory.teach("gadget", [(image, MIDDLE)])
        assert memory.forget(image) == lesson.sources
        assert rows(memory) == [0, 0, 0]


def test_lessons_follow_a_moved_file_and_go_with_a_deleted_one(small, files):
    small.reject("cup", hit_in(small, files / "porch.png", "cup"))
    for name in ("desk.png", "porch.png"):
        (files / name).rename(files / f"old-{name}")
    small.sync(files)
    assert [names(one.sources) for one in small.lessons()] == [["old-desk.png"], ["old-porch.png"]]
    (files / "old-desk.png").unlink()
    small.sync(files)
    assert [lesson.kind for lesson in small.lessons()] == ["rejected"]
    assert found(small) == []


def test_a_changed_file_keeps_its_examples_and_loses_its_rejections(small, files):
    (lesson,) = small.lessons()
    small.reject("gadget", hit_in(small, files / "porch.png"))
    picture(cup=RIGHT).save(files / "desk.png")
    picture(cup=LEFT).save(files / "porch.png")
    small.remember(files)
    assert small.lessons() == [lesson]
    assert found(small) == [("desk.png", RIGHT), ("porch.png", LEFT)]
    small.forget(files / "desk.png")
    assert rows(small) == [0, 0, 0]


def test_a_thread_that_waits_for_the_store_does_not_block_its_holder(untaught, monkeypatch):
    store = store_of(untaught)
    finder = session_of(untaught)._finder
    is_asking = threading.Event()
    revisions = store.lessons.revisions

    def announced(namespaces):
        is_asking.set()
        return revisions(namespaces)

    monkeypatch.setattr(store.lessons, "revisions", announced)
    waiting = threading.Thread(target=lambda: finder.learned().has_lessons)
    with store.reading():
        waiting.start()
        is_asking.wait()
        assert not finder.learned().has_lessons
    waiting.join()
