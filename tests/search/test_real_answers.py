"""Checked parts, contents and further looks, on the default models."""

import shutil

import numpy as np
import pytest

from rover_agent import VisualMemory, ask, load_image
from rover_agent.graphs.demo import sample_photos
from tests.helpers import names, overlap

pytestmark = pytest.mark.weights
ASTRONAUT, _, CAT, COFFEE, _ = sample_photos()
SAUCER = (75, 75, 482, 392)
SPOON = (325, 65, 425, 328)


@pytest.fixture(scope="module")
def samples(sample_memory, tmp_path_factory):
    """A copy, since looks are stored."""
    folder = shutil.copytree(sample_memory, tmp_path_factory.mktemp("looked") / "memory")
    with VisualMemory(folder) as memory:
        yield memory


def test_a_position_is_checked(samples):
    assert overlap(samples.ground("spoon right of the cup", COFFEE)[0].box, SPOON) > 0.8
    assert samples.ground("spoon left of the cup", COFFEE) == []


def test_clothing_is_checked(samples):
    assert len(samples.ground("person in orange", ASTRONAUT)) == 1
    assert samples.ground("person in a green jacket", ASTRONAUT) == []


def test_a_man_or_a_woman_is_a_whole_person(samples):
    # This takes a quick look, after which a loose box on her suit passes for a person too.
    samples.ground("person in a green jacket", ASTRONAUT)
    assert names(samples.find("woman")) == ["astronaut.png"]
    assert names(samples.find("man")) == ["camera.png"]
    assert samples.find("woman")[0].id == samples.find("person", source=ASTRONAUT)[0].id


def test_a_miss_says_what_was_seen(samples):
    assert ask(samples, "Is there a cat?").text.startswith("Yes")
    answer = ask(samples, "Is there a blue cat?")
    assert answer.value is False
    assert "a cat, but brown" in answer.text


def test_a_photo_is_described_and_counted(samples):
    assert {hit.label for hit in samples.describe(COFFEE)[:4]} >= {"cup", "spoon"}
    counts = {entry.name: entry.count for entry in samples.inventory([CAT, COFFEE])}
    assert counts.items() >= {"cat": 1, "cup": 1, "spoon": 1}.items()


def test_a_pasted_cat_has_appeared(samples):
    after = load_image(COFFEE)
    after.paste(load_image(CAT).resize((165, 110)), (430, 0))
    change = samples.compare(COFFEE, after)
    assert [hit.label for hit in change.appeared if hit.sure] == ["cat"]
    assert not any(hit.sure for hit in change.disappeared)
    assert change.moved == []


def test_a_close_look_frames_a_thing_that_the_detector_lacks(samples):
    def best_overlap(closely):
        hits = samples.find("saucer", 5, source=COFFEE, min_score=0, closely=closely)
        return max(overlap(hit.box, SAUCER) for hit in hits)

    assert best_overlap(closely=False) < 0.8 < best_overlap(closely=True)
    assert samples.find("giraffe", source=COFFEE) == []


def test_an_outline_follows_the_object_and_not_its_box(samples):
    hit = samples.ground("spoon", COFFEE)[0]
    rows, columns = np.nonzero(samples.outline(hit))
    assert overlap((columns.min(), rows.min(), columns.max(), rows.max()), SPOON) > 0.8
    assert 0.15 < len(rows) / ((SPOON[2] - SPOON[0]) * (SPOON[3] - SPOON[1])) < 0.5
