"""Two writers on one part. The second acts while the first one's model is at work."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rover_agent import Inspector, RoverError
from rover_agent.inspection.part import GOOD
from rover_agent.memory import Collection
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourSurface, open_memory, picture
from tests.helpers import start_python

pytestmark = pytest.mark.contract


def part(serial=0, **flaws):
    return picture(cup=RIGHT, serial=serial, **flaws)


class Interrupted(ColourSurface):
    """Calls `meanwhile` during the pass with the given number."""

    def __init__(self, meanwhile, at=1):
        super().__init__()
        self._meanwhile = meanwhile
        self._at = at

    def patches(self, image):
        patches = super().patches(image)
        if self.passes == self._at:
            self._meanwhile()
        return patches


@pytest.fixture
def other(memory, tmp_path):
    """On a connection of its own, as another process has."""
    with open_memory(tmp_path / "memory") as opened:
        yield Inspector(opened, "plate", model=ColourSurface())


@pytest.fixture
def good(tmp_path):
    (folder := tmp_path / "good").mkdir()
    for serial in range(4):
        part(serial).save(folder / f"{serial}.png")
    return folder


def test_threads_that_enroll_the_same_images_store_each_once(memory, good):
    both_have_checked = threading.Barrier(2, timeout=60)

    def enroll(_):
        return Inspector(memory, "plate", model=Interrupted(both_have_checked.wait)).enroll(good)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(enroll, range(2))
    assert (first.images, second.images) == (4, 4)
    assert sorted(first.added + second.added) == sorted(map(str, good.iterdir()))


@pytest.mark.folder_only
def test_processes_that_enroll_the_same_images_store_each_once(good, tmp_path):
    code = """
import json, os, sys, time
from pathlib import Path
from rover_agent import Inspector
from tests.fakes import open_memory
from tests.inspection.test_parallel import Interrupted

def wait_for_the_other():
    Path(sys.argv[1], f"{os.getpid()}.ready").touch()
    while len(list(Path(sys.argv[1]).glob("*.ready"))) < 2:
        time.sleep(0.01)

memory = open_memory(Path(sys.argv[1], "memory"))
inspector = Inspector(memory, "plate", model=Interrupted(wait_for_the_other))
print(inspector.enroll(sys.argv[2]).model_dump_json())
"""
    with start_python(code, tmp_path, good) as one, start_python(code, tmp_path, good) as two:
        first, second = (json.loads(process.stdout.read()) for process in (one, two))
    assert (first["images"], second["images"]) == (4, 4)
    assert len(first["added"] + second["added"]) == 4


def test_the_last_place_is_given_once(memory, other, monkeypatch):
    monkeypatch.setattr("rover_agent.inspection.part.MAX_GOOD_IMAGES", 2)
    other.enroll(part(0))
    model = Interrupted(lambda: other.enroll(part(1)))
    enrolment = Inspector(memory, "plate", model=model).enroll([part(0), part(2)])
    assert (enrolment.images, enrolment.added) == (2, [])
    assert "up to 2 good images" in enrolment.failed[0].reason


def test_a_file_that_changes_between_two_enrolments_is_one_image(memory, other, good):
    def enroll_changed():
        part(9).save(good / "0.png")
        other.enroll(good / "0.png")

    inspector = Inspector(memory, "plate", model=Interrupted(enroll_changed))
    assert inspector.enroll(good / "0.png").images == 1


def test_enrolling_again_removes_a_spare_copy(other, good):
    other.enroll(good)
    twin = other._collection.exemplars(GOOD)[0]
    space = other._collection.side_space("surface", ColourSurface.fingerprint)
    png, vector = other._collection.work_on(twin, space)
    other._collection.add(twin, png, space, vector)
    assert other.enroll(good).images == 4


def test_a_calibration_is_of_the_images_that_it_is_stored_for(memory, other, good, monkeypatch):
    embedded = Collection.embedded

    def enroll_another_first(collection, space):
        monkeypatch.setattr(Collection, "embedded", embedded)
        found = embedded(collection, space)
        other.enroll(part(7, apple=LEFT))
        return found

    monkeypatch.setattr(Collection, "embedded", enroll_another_first)
    Inspector(memory, "plate", model=ColourSurface()).enroll(good)
    enrolment = other.enroll(good)
    assert (enrolment.images, len(enrolment.unusual)) == (5, 1)


def test_an_image_that_is_replaced_during_calibration_does_not_stop_it(memory, other, good):
    def enroll_changed():
        part(9).save(good / "3.png")
        other.enroll(good / "3.png")

    inspector = Inspector(memory, "plate", model=Interrupted(enroll_changed, at=5))
    assert inspector.enroll(good).images == 4


@pytest.mark.parametrize("first_label", ["false alarm", "dent"])
def test_the_later_of_two_labels_is_followed(memory, other, good, first_label):
    other.enroll(good)
    (defect,) = other.inspect(part(apple=MIDDLE)).defects
    model = Interrupted(lambda: other.label(defect, first_label))
    Inspector(memory, "plate", model=model).label(defect, "false alarm")
    assert len(other._collection.exemplars()) == 5
    assert other.inspect(part(5, apple=MIDDLE)).verdict == "good"


def test_a_defect_that_is_forgotten_while_it_is_labelled_teaches_nothing(memory, other, good):
    other.enroll(good)
    (defect,) = other.inspect(part(apple=MIDDLE)).defects
    model = Interrupted(lambda: memory.forget(defect.source))
    with pytest.raises(RoverError, match="no remembered defect"):
        Inspector(memory, "plate", model=model).label(defect, "false alarm")
    assert other.inspect(part(5, apple=MIDDLE)).defective
