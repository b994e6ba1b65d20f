"""Timelines of what fits a description."""

import pytest

from rover_agent.errors import RoverError
from rover_agent.memory import Filters, pictures, session_of
from tests.clips import box_at, walk, write_video
from tests.helpers import names


@pytest.fixture
def days(memory, tmp_path):
    """One cup crosses on both days. Only on Monday is there an apple, which it passes over."""
    monday = write_video(tmp_path / "monday.mp4", walk("cup", apple=box_at(130, 160)))
    tuesday = write_video(tmp_path / "tuesday.mp4", walk("cup"))
    memory.remember([monday, tuesday])
    memory.merge(*memory.timeline("cup"))
    return monday, tuesday


def test_a_colour_holds_whenever_the_entity_is_seen(memory, days):
    found = memory.timeline("cup", attributes=["blue"])
    assert [seen.evidence.sure for seen in found] == [True, True]
    assert memory.count("cup", attributes="blue") == 1
    assert memory.count("cup", attributes="red") == 0


def test_a_relation_lists_only_the_tracks_on_which_it_holds(memory, days):
    (seen,) = memory.timeline("cup", relation="right of", other="apple")
    assert names([seen.source]) == ["monday.mp4"]
    assert (seen.start, seen.evidence.sure) == (0, True)
    assert seen.evidence.box.x0 > 130


def test_a_named_entity_is_sure_and_its_other_words_are_judged(memory, days):
    memory.name(memory.timeline("cup")[0], "Bruno")
    assert [seen.evidence.sure for seen in memory.timeline("Bruno")] == [True, True]
    old = memory.timeline("Bruno", attributes="old")
    assert [(seen.evidence.sure, seen.evidence.unchecked) for seen in old] == [
        (False, ("old",))
    ] * 2


def test_a_session_takes_words_or_a_description(filled):
    session = session_of(filled)
    found = session.timeline(session.description("banana", pick="leftmost"), Filters())
    assert len(found) == filled.count("banana", pick="leftmost") == 1
    assert found == session.timeline("leftmost banana", Filters())


@pytest.mark.parametrize("parts", [{"attributes": ["red"]}, {"pick": "top"}, {"closely": True}])
def test_parts_need_a_query(filled, parts):
    with pytest.raises(RoverError, match="Give `query` too"):
        filled.count(**parts)


def test_a_sighting_whose_video_is_gone_is_still_drawn_as_sure(memory, days, monkeypatch):
    hits = [memory.find(f"cup {side} of an apple")[0] for side in ("left", "right")]
    days[0].unlink()
    panels = []
    monkeypatch.setattr(pictures, "contact_sheet", panels.extend)
    memory.show(hits)
    drawn = [hit for panel in panels for hit in panel.evidence]
    assert [hit.frame for hit in drawn] != [hit.frame for hit in hits]
    assert [hit.sure for hit in drawn] == [True, True]
