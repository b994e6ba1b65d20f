import pytest

from rover_agent.errors import RoverError
from rover_agent.language.given_names import described_with_names, word_runs
from rover_agent.language.structure import Pick
from rover_agent.store.job_records import MarkRecord
from tests.fakes import LEFT, RIGHT, picture
from tests.language.parts import RED, related, thing, wearing

NAMES = ["red rover", "red", "tom and jerry", "bent pin"]


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("Red Rover above a jar", {}, thing("Red Rover", related("above", "jar"))),
        ("red jar near the red rover", {}, thing("jar", RED, related("near", "red rover"))),
        ("jar by Tom and Jerry", {}, thing("jar", related("near", "Tom and Jerry"))),
        ("jar nearest to Red", {}, thing("jar", Pick("nearest", other=thing("Red")))),
        ("jar", {"relation": "on", "other": "red"}, thing("jar", related("on", "red"))),
        (
            "jar",
            {"relation": "between", "other": "Red Rover and the bent pin"},
            thing("jar", related("between", "Red Rover", "bent pin")),
        ),
        ("man in red", {}, thing("man", wearing("", "red"))),
        ("Red jar near Red", {}, thing("jar", RED, related("near", "Red"))),
        ("bent pin box", {}, thing("pin box", "bent")),
    ],
)
def test_a_name_stays_whole_where_it_is_a_thing(text, arguments, expected):
    assert described_with_names(NAMES, text, **arguments) == expected


def test_an_error_has_the_users_words():
    with pytest.raises(RoverError, match='other="Red Rover" names one'):
        described_with_names(NAMES, "jar", relation="between", other="Red Rover")


def test_the_runs_that_may_be_a_marks_label():
    assert word_runs(["The bent pin", None]) == ["bent", "bent pin", "pin"]


def test_a_marks_label_stays_whole_in_a_phrase(memory):
    memory.remember(picture(apple=LEFT, cup=RIGHT))
    (cup,) = memory.find("cup")
    memory._backend.store.marks.add(cup.id, "part", MarkRecord("red stain", {}, None))
    assert [hit.id for hit in memory.find("red stains right of an apple")] == [cup.id]
    assert [hit.box for hit in memory.find("apple", relation="left of", other="red stain")] == [
        LEFT
    ]
