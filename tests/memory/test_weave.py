"""Which earlier entries Weave links, and what it calls them."""

from dataclasses import replace

import pytest

from rover_agent.evidence import Box
from rover_agent.memory import Grounding, session_of
from rover_agent.memory.working_space import weave

SOFA = Box(0, 0, 200, 100)


@pytest.fixture
def thing(filled):
    """Makes objects that all have one vector, so that nothing but the given facts differs."""
    (cup,) = session_of(filled).objects([filled.find("cup")[0].id]).values()

    def made(id_, label, box, **facts):
        return replace(cup, id=id_, percept=replace(cup.percept, label=label, box=box), **facts)

    return made


def relations(*objects):
    """How the last of these, grounded one after the other, is linked to the rest."""
    groundings = [Grounding(one.id, 0.9, "seat", step, step) for step, one in enumerate(objects, 1)]
    entries = weave(groundings, {one.id: one for one in objects})
    return [link.relation for link in entries[-1].related]


def test_an_entry_is_never_linked_to_itself(thing):
    sofa = thing(1, "sofa", SOFA, entity=3)
    assert relations(sofa, sofa, sofa) == []


@pytest.mark.parametrize(
    ("label", "box", "relation"),
    [
        ("chair", Box(200, 0, 300, 100), "same image"),
        ("chair", Box(40, 0, 210, 100), "same image"),
        ("sofa", Box(70, 0, 200, 100), "same image"),
        ("sofa", Box(40, 0, 210, 100), "same object"),
        ("bench", Box(2, 0, 202, 100), "same object"),
    ],
)
def test_in_one_frame_the_same_object_needs_a_strong_overlap(thing, label, box, relation):
    assert relations(thing(1, "sofa", SOFA), thing(2, label, box)) == [relation]


@pytest.mark.parametrize(
    ("entities", "relation"),
    [((None, None), "similar"), ((3, 4), "similar"), ((3, 3), "same object")],
)
def test_in_another_photo_it_needs_the_same_entity(thing, entities, relation):
    first = thing(1, "sofa", SOFA, frame_id=1, entity=entities[0])
    second = thing(2, "sofa", SOFA, frame_id=2, entity=entities[1])
    assert relations(first, second) == [relation]
