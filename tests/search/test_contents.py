"""`describe` and `inventory`, on both stores."""

import pytest

from rover_agent import ask
from rover_agent.search.contents import is_thing
from tests.fakes import LEFT, MIDDLE, RIGHT, NamingDetector, open_memory, picture

pytestmark = pytest.mark.contract


def things(hits):
    return sorted((hit.label, tuple(hit.box)) for hit in hits if is_thing(hit.label))


def counts(entries):
    return {entry.name: entry.count for entry in entries}


def test_describe_lists_each_thing_once_and_the_backdrop_last(memory):
    described = memory.describe(picture(apple=LEFT, cup=[MIDDLE, RIGHT]))
    assert things(described[:3]) == [("apple", LEFT), ("cup", MIDDLE), ("cup", RIGHT)]
    assert all(hit.sure for hit in described[:3])
    assert things(described[3:]) == []
    scores = [hit.score for hit in described]
    assert scores == sorted(scores, reverse=True)


def test_describing_a_remembered_photo_runs_no_image_model(filled, photos, encoder):
    before = encoder.passes
    assert things(filled.describe(photos / "shelf.png")) == [("banana", LEFT), ("banana", RIGHT)]
    assert encoder.passes == before


def test_an_empty_photo_has_no_things(memory):
    assert things(memory.describe(picture())) == []
    assert memory.inventory() == []


def test_what_the_detector_doubts_comes_after_what_it_believes(tmp_path):
    with open_memory(tmp_path / "memory", detector=NamingDetector()) as memory:
        described = memory.describe(picture(banana=LEFT, cup=RIGHT))
    assert [hit.label for hit in described[:2]] == ["cup", "banana"]


def test_the_inventory_counts_what_find_lists(filled):
    entries = filled.inventory()
    assert counts(entries) == {"apple": 2, "banana": 2, "cup": 2}
    for entry in entries:
        assert [hit.id for hit in entry.evidence] == [h.id for h in filled.find(entry.name, 100)]
        assert ask(filled, f"How many {entry.name}s are there?").value == entry.count
        assert entry.sure_count == entry.count


def test_the_inventory_obeys_filters_and_puts_the_commonest_first(filled, photos):
    filled.remember(picture(cactus=[LEFT, MIDDLE], cup=RIGHT), metadata={"site": "north"})
    north = filled.inventory(where={"site": "north"})
    assert [(entry.name, entry.count) for entry in north] == [("cactus", 2), ("cup", 1)]
    assert counts(filled.inventory(photos / "shelf.png")) == {"banana": 2}


def test_the_inventory_leaves_out_other_namespaces(filled, tmp_path):
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(picture(cactus=LEFT))
        assert counts(other.inventory()) == {"cactus": 1}
    assert "cactus" not in counts(filled.inventory())
