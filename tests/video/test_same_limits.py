"""What a weak link, or a name in another namespace, does not prove."""

from dataclasses import replace

import pytest

from rover_agent.memory import session_of
from tests.fakes import LEFT, RIGHT, open_memory, picture
from tests.video.test_same import TINY, cup_in, sureness


@pytest.fixture
def cups(memory):
    """One named Blue, one that a person split from it, and one that is weakly linked to it."""
    named, other, tiny = (cup_in(memory, picture(cup=box)) for box in (LEFT, RIGHT, TINY))
    memory.name(named, "Blue")
    memory.split(other)
    return named, other, tiny


def test_a_split_says_nothing_of_a_weakly_linked_hit(memory, cups):
    named, other, tiny = cups
    assert memory.same(other, named).verdict == "no"
    assert memory.same(other, tiny).verdict == "unsure"


def test_names_in_two_namespaces_do_not_tell_things_apart(filled, photos, tmp_path):
    filled.name(filled.find("cup")[0], "Blue")
    filled.name(filled.find("apple")[0], "Mine")
    with open_memory(tmp_path / "memory", "guest") as guest:
        guest.remember(photos)
        cup = guest.find("cup")[0]
        guest.name(cup, "Mine")
        session = replace(session_of(guest), shared=("default",))
        assert session.same("Blue", cup.id).verdict == "yes"
        assert session.same("Mine", cup.id).verdict == "yes"
        assert session.count_distinct(session.find("cup", None)).at_most == 1


@pytest.mark.contract
@pytest.mark.parametrize("order", [1, -1])
def test_giving_a_weakly_linked_hit_to_another_name_keeps_both_names(memory, cups, order):
    named, other, tiny = cups
    memory.name(other, "Max")
    assert sureness(memory, "Blue")[tiny.id] is False
    memory.merge(*["Max", tiny][::order])
    assert sureness(memory, "Blue") == {named.id: True}
    assert sureness(memory, "Max") == {other.id: True, tiny.id: True}


def test_a_timeline_is_no_surer_of_a_weakly_linked_photo_than_a_search(memory, cups):
    named, _, tiny = cups
    memory.name(named, "Ben's gizmo")
    verdicts = {seen.evidence.id: seen.evidence.sure for seen in memory.timeline("gizmo")}
    assert verdicts == sureness(memory, "gizmo") == {named.id: True, tiny.id: False}
    assert all(seen.evidence.sure for seen in memory.timeline("cup"))
