"""Knowing an object again, where only a taught head has found it and it has no stored vector."""

import shutil

import numpy as np
import pytest

from rover_agent import ask
from rover_agent.memory import session_of
from rover_agent.perception.few_shot.training import TRAINING
from rover_agent.perception.proposing import PROPOSING
from rover_agent.perception.protocols import Proposals
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourEncoder, open_memory, picture
from tests.helpers import names, store_of, vary

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
PHOTOS = {
    "first.png": {"cup": LEFT},
    "again.png": {"cup": RIGHT},
    "twins.png": {"cup": [LEFT, RIGHT]},
    "other.png": {"apple": MIDDLE},
}


class BlindDetector:
    name = "blind"
    classes = ()

    def propose(self, image):
        return Proposals(np.zeros((0, 4), "f"), np.zeros(0, "f"), np.zeros((0, 0), "f"))


@pytest.fixture(scope="module")
def taught_folder(tmp_path_factory):
    """Cups and apples are both taught as widgets."""
    folder = tmp_path_factory.mktemp("taught")
    boxes = {}
    for name, things in PHOTOS.items():
        picture(**things).save(folder / name)
        (marked,) = things.values()
        boxes[folder / name] = marked if isinstance(marked, list) else [marked]
    with pytest.MonkeyPatch.context() as patch:
        vary(patch, TRAINING, steps=20, trial_steps=5)
        vary(patch, PROPOSING, traced=0)
        with open_memory(folder / "memory", detector=BlindDetector()) as memory:
            memory.remember(list(boxes))
            memory.teach("widget", boxes)
    return folder / "memory"


@pytest.fixture
def memory(taught_folder, tmp_path, encoder):
    folder = shutil.copytree(taught_folder, tmp_path / "memory")
    with open_memory(folder, encoder=encoder, detector=BlindDetector()) as opened:
        yield opened


@pytest.fixture
def hits(memory):
    """One in each photo, by the photo's name."""
    found = memory.find("widget", 20)
    stored = session_of(memory).objects(hit.id for hit in found).values()
    assert [one.percept.is_read for one in stored] == [False] * 5
    return {name.removesuffix(".png"): hit for name, hit in zip(names(found), found, strict=True)}


def sureness(memory, name):
    found = memory.find(name, 20)
    return dict(zip(names(found), (hit.sure for hit in found), strict=True))


@pytest.mark.parametrize(
    ("photo", "verdict"), [("again", "yes"), ("twins", "unsure"), ("other", "no")]
)
def test_same_reads_the_missing_vectors(memory, hits, photo, verdict):
    judged = memory.same(hits["first"], hits[photo])
    assert judged.verdict == verdict
    assert 0 <= judged.score <= 1


def test_a_photo_is_read_once_and_nothing_is_stored(memory, hits, encoder):
    before = encoder.passes
    left, right = memory.find("widget", source=hits["twins"].source)
    for twin in (left, right, left):
        memory.same(hits["first"], twin)
    assert encoder.passes == before + 2
    assert not session_of(memory).objects([left.id])[left.id].percept.is_read


def test_a_name_reaches_the_other_hits_of_the_taught_kind(memory, hits):
    memory.name(hits["first"], "Blue")
    assert sureness(memory, "Blue") == {"first.png": True, "again.png": True, "twins.png": False}
    assert memory.find("widget", source=hits["again"].source)[0].name == "Blue"


def test_a_name_reaches_ordinary_boxes_in_later_photos(memory, hits):
    memory.name(hits["first"], "Blue")
    (source,) = memory.remember(picture(cup=MIDDLE), boxes=[MIDDLE]).added
    assert memory.find("Blue", source=source)[0].sure


def test_a_merged_hit_is_a_view_to_know_it_by(memory, hits):
    memory.name(hits["first"], "Blue")
    memory.merge("Blue", hits["other"])
    assert memory.same(hits["again"], hits["other"]).verdict == "yes"
    (source,) = memory.remember(picture(apple=LEFT), boxes=[LEFT]).added
    assert memory.find("Blue", source=source)[0].sure


def test_different_ones_are_counted(memory, hits):
    (kind,) = [kind for kind in memory.inventory(distinct=True) if kind.name == "widget"]
    assert (kind.count, kind.distinct.estimate) == (5, 3)
    assert (kind.distinct.at_least, kind.distinct.at_most) == (2, 4)
    answer = ask(memory, "How many different widgets are there?")
    assert (answer.value, answer.sure) == (3, False)


def test_the_encoder_never_runs_in_a_write(memory, hits, encoder, tmp_path, monkeypatch):
    def encode(image):
        with open_memory(tmp_path / "memory") as other, store_of(other).writing():
            return ColourEncoder().encode(image)

    monkeypatch.setattr(encoder, "encode", encode)
    memory.name(hits["first"], "Blue")
    memory.name(hits["twins"], "Twin")
    assert sureness(memory, "Twin")["twins.png"]
