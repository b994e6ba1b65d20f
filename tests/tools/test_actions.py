"""Which arguments an action takes, and which actions a tool offers."""

import json

import pytest

from rover_agent import CatalogTool, GeoTool, InspectionTool, RoverError, RoverTool
from tests.fakes import ColourSurface
from tests.tools.calls import call, parameters_of

VALUES = {
    "query": "cup",
    "source": "desk.png",
    "near": "apple",
    "box": [1, 2, 30, 40],
    "since": "1",
    "until": "2",
    "where": ["site=north"],
    "attributes": ["red"],
    "relation": "left of",
    "other": "apple",
    "pick": "largest",
    "closely": True,
    "glance": True,
    "zone": "gate",
    "longer_than": 5,
    "text": "EXIT",
    "skus": ["C-1"],
    "required_brands": ["C-1"],
    "forbidden_brands": ["B"],
    "template": "desk.png",
    "unit": "7",
    "defect": "#1",
    "label": "scratch",
}
PARTS = "attributes relation other pick closely"
TAKEN = {
    "rover": {
        "remember": "source glance",
        "find": f"query source near box since until where {PARTS} text",
        "ground": f"query source {PARTS} text",
        "ask": "query source where closely",
        "history": "query",
        "timeline": f"query source since until where {PARTS}",
        "changes": "source since until",
        "name": "query source",
        "merge": "query source",
        "split": "source since",
        "sources": "source since until where",
        "describe": "source closely",
        "read": "source",
        "inventory": "source since until where closely",
        "compare": "source other",
        "outline": "source",
        "same": "source other",
        "teach": "query source box",
        "reject": "query source",
        "doubts": "query",
        "lessons": "query",
        "zone": "zone source box",
        "events": "query source since until zone box longer_than attributes relation other pick",
        "watch": "query source zone longer_than attributes relation other pick",
        "alerts": "",
        "unwatch": "query",
        "export": "source zone since",
        "forget": "source",
        "sync": "source",
        "undo": "source",
    },
    "catalog": {
        "load": "source",
        "match": "source",
        "search": "query where",
        "lookup": "skus",
        "confirm": "source skus box",
        "undo": "",
        "compare": "skus",
        "duplicates": "",
        "audit": "source required_brands forbidden_brands",
    },
    "inspection": {
        "enroll": "source",
        "inspect": "source template unit",
        "history": "defect",
        "label": "defect label",
        "mark": "source defect label",
        "marks": "",
        "unmark": "defect",
    },
}


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            RoverTool,
            f"action query source near box since until k where {PARTS} text "
            "zone longer_than glance",
        ),
        (CatalogTool, "action source skus box required_brands forbidden_brands query where"),
        (InspectionTool, "action source template unit defect label"),
        (GeoTool, "task edit"),
    ],
)
def test_the_released_arguments_keep_their_order_and_defaults(kind, names):
    parameters = parameters_of(kind())
    assert list(parameters["properties"]) == names.split()
    assert parameters["required"] == (["task", "edit"] if kind is GeoTool else ["action"])
    defaults = {"number": 0, "string": "", "array": [], "integer": 5, "boolean": False}
    for name, about in parameters["properties"].items():
        assert about["description"]
        if name not in parameters["required"]:
            assert about["default"] == defaults[about["type"]]


def test_every_unused_argument_is_refused_with_the_actions_that_take_it(filled):
    tools = [
        RoverTool(memory=filled, allow_forget=True),
        CatalogTool(memory=filled),
        InspectionTool(memory=filled, model=ColourSurface()),
    ]
    for tool in tools:
        taken = {action: names.split() for action, names in TAKEN[tool.name].items()}
        assert tool.args["action"]["enum"] == list(taken)
        for action, names in taken.items():
            for unused in set(tool.args) - {"action", "k", *names}:
                request = {name: VALUES[name] for name in [*names, unused]}
                result = call(tool, action=action, **request)
                assert result.status == "error"
                advice, refused = result.text.split(", not with ")
                assert advice.startswith(f"`{unused}` works with")
                assert refused.startswith(action)
                assert all(other in advice for other in taken if unused in taken[other])
    assert len(filled.sources()) == 3


def test_a_refusal_names_each_argument_and_what_a_strict_model_should_send(filled):
    result = call(RoverTool(memory=filled), action="ask", query="Cup?", box=[1, 2, 3, 4], until="9")
    assert result.text == (
        "`box` works with find, teach, zone and events, not with ask. Leave it out, or send []. "
        "`until` works with find, timeline, changes, sources, inventory and events, not with ask. "
        'Leave it out, or send "".'
    )


@pytest.mark.parametrize("k", [0, 1, 5, 50])
def test_an_action_that_lists_nothing_keeps_to_any_limit(memory, photos, k):
    tool = RoverTool(memory=memory, roots=[photos])
    assert "3 new images" in call(tool, action="remember", source="photos", k=k).text


@pytest.mark.parametrize(("k", "listed"), [(0, 6), (1, 6), (5, 6), (7, 7), (50, 8)])
def test_a_limit_lengthens_a_history_and_never_shortens_it(filled, monkeypatch, k, listed):
    monkeypatch.setattr("rover_agent.tools.wording.MOST_LINES", 6)
    tool = RoverTool(memory=filled)
    for number in range(4):
        call(tool, "t", f"call-{number}", action="find", query="cup")
    artifact = call(tool, "t", action="history", k=k).artifact
    assert len(artifact["evidence"]) == listed
    assert artifact["left_out"] == 8 - listed
    assert artifact["evidence"][-1]["step"] == 4


def test_a_subset_shrinks_the_schema_the_description_and_the_dispatch(filled):
    tool = RoverTool(memory=filled, actions=["history", "ground"])
    assert list(tool.args) == ["action", "query", "source", "k", *PARTS.split(), "text"]
    assert tool.args["action"]["enum"] == ["ground", "history"]
    listed = [line.split(":")[0] for line in tool.description.splitlines() if line[0] == "-"]
    assert listed == ["- ground", "- history"]
    assert call(tool, action="ground", query="cup", source="desk.png").artifact["evidence"]
    assert "Invalid arguments" in call(tool, action="find", query="cup").text
    assert "works with ground, not" in call(tool, action="history", source="desk.png").text


@pytest.mark.parametrize(
    ("kind", "name"), [(RoverTool, "find"), (CatalogTool, "undo"), (InspectionTool, "inspect")]
)
def test_a_single_action_is_still_named_by_an_enum(kind, name):
    parameters = parameters_of(kind(actions=[name]))
    assert parameters["properties"]["action"]["enum"] == [name]
    assert "const" not in json.dumps(parameters)


@pytest.mark.parametrize("kind", [RoverTool, CatalogTool, InspectionTool, GeoTool])
@pytest.mark.parametrize("actions", [["dance"], [], "find", [print], [["find"]]])
def test_a_wrong_list_of_actions_is_refused(kind, actions):
    with pytest.raises(RoverError, match="action"):
        kind(actions=actions)


@pytest.mark.parametrize("name", ["forget", "sync"])
def test_listing_an_action_does_not_allow_erasing(filled, name):
    with pytest.raises(RoverError, match="allow_forget=True"):
        RoverTool(actions=["find", name])
    assert name not in RoverTool(actions=["*"]).args["action"]["enum"]
    tool = RoverTool(memory=filled, actions=[name], allow_forget=True)
    tool.allow_forget = False
    assert "allow_forget=True" in call(tool, action=name, source="desk.png").text
    assert len(filled.sources()) == 3
