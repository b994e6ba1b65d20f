import pytest

from rover_agent.errors import RoverError
from rover_agent.language.arguments import PICKS, RELATIONS, described
from rover_agent.language.parsing import parse
from rover_agent.language.structure import Pick
from tests.language.parts import related, thing


@pytest.mark.parametrize(
    ("text", "arguments", "same_as"),
    [
        ("red mug", {}, "red mug"),
        ("mug", {"attributes": [""], "relation": " ", "other": "", "pick": ""}, "mug"),
        ("mug", {"attributes": "Red"}, "red mug"),
        ("red mug", {"attributes": ["red", "not empty"]}, "red mug that is not empty"),
        ("mug", {"attributes": ["orange", "glass"]}, "orange glass mug"),
        ("mug", {"attributes": ["chipped"]}, "chipped mug"),
        ("lamp", {"attributes": ["switched_on"]}, "lamp turned on"),
        ("lamp", {"attributes": ["off"]}, "lamp turned off"),
        ("person", {"attributes": ["yellow jacket"]}, "person in a yellow jacket"),
        ("person", {"attributes": ["no helmet"]}, "person without a helmet"),
        ("person", {"relation": "without", "other": "helmet"}, "person without a helmet"),
        ("person", {"relation": "wearing", "other": "red hat"}, "person in a red hat"),
        ("person", {"relation": "in", "other": "canoe"}, "person in a canoe"),
        ("person", {"relation": "riding", "other": "pony"}, "person riding a pony"),
        ("person", {"relation": "wearing", "other": "jeans"}, "person in jeans"),
        ("person", {"relation": "wearing", "other": "backpack"}, "person wearing a backpack"),
        ("person", {"relation": "without", "other": "jeans"}, "person without jeans"),
        ("man", {"relation": "sitting in", "other": "red hat"}, "sitting man in a red hat"),
        ("man", {"relation": "not in", "other": "the kitchen"}, "man not in the kitchen"),
        ("cat", {"relation": "sitting on", "other": "sofa"}, "cat sitting on a sofa"),
        ("mug", {"relation": "sitting on", "other": "tray"}, "mug on a tray"),
        ("mug", {"relation": "lying on", "other": "tray"}, "mug lying on a tray"),
        ("mug", {"attributes": ["navy"]}, "navy mug"),
        ("mug", {"relation": "next to", "other": "a red pan"}, "mug near a red pan"),
        ("mug", {"relation": "LEFT_OF", "other": "pan"}, "mug left of a pan"),
        ("mug", {"relation": "left", "other": "pan"}, "mug left of a pan"),
        ("mug", {"relation": "not on", "other": "tray"}, "mug not on a tray"),
        ("mug", {"relation": "between", "other": "pan, jug"}, "mug between a pan and a jug"),
        ("mug", {"relation": "between", "other": "two pans"}, "mug between two pans"),
        ("mug", {"pick": "second from the left"}, "second mug from the left"),
        ("biggest mug", {"pick": "largest"}, "largest mug"),
        ("mug", {"pick": "closest", "other": "sink"}, "mug nearest to the sink"),
        ("mug", {"pick": "nearest", "other": "the camera"}, "mug in front"),
    ],
)
def test_arguments_say_what_a_text_would(text, arguments, same_as):
    assert described(text, **arguments) == parse(same_as)


@pytest.mark.parametrize("relation", RELATIONS)
def test_every_listed_relation_is_accepted(relation):
    others = ["pan", "jug"] if relation == "between" else ["pan"]
    kind = "with" if relation == "without" else relation
    expected = related(kind, *others, negated=relation == "without")
    assert described("mug", relation=relation, other=" and ".join(others)) == thing("mug", expected)


@pytest.mark.parametrize("pick", PICKS)
def test_every_listed_pick_is_accepted(pick):
    if pick in ("nearest", "farthest"):
        assert described("mug", pick=pick, other="pan").pick == Pick(pick, other=thing("pan"))
    else:
        assert described("mug", pick=pick).pick == Pick(pick)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": None}, "The query must be text, not NoneType"),
        ({"pick": 2}, "pick must be text, not int"),
        ({"attributes": {"colour": "red"}}, "attributes must be a list of texts, not dict"),
        ({"attributes": ["red", 3]}, "Each of attributes must be text"),
        ({"relation": "orbiting", "other": "pan"}, "is not a relation. Use one of: left of"),
        ({"relation": "near"}, "needs another thing"),
        ({"relation": "near", "other": "red"}, "names no thing"),
        ({"relation": "between", "other": "pan"}, "needs two things"),
        ({"other": "pan"}, "Nothing says how"),
        ({"pick": "largest", "other": "pan"}, "Nothing says how"),
        ({"pick": "prettiest"}, "is not a pick. Use one of: leftmost"),
        ({"text": "largest mug", "pick": "leftmost"}, "two picks"),
    ],
)
def test_an_argument_that_cannot_be_used_is_an_error(arguments, message):
    with pytest.raises(RoverError, match=message):
        described(**{"text": "mug", **arguments})
