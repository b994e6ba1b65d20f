"""Actions that a user writes."""

from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from langchain.agents import create_agent
from pydantic import Field

from rover_agent import (
    CatalogTool,
    GeoTool,
    InspectionTool,
    MemoryView,
    RoverError,
    RoverMiddleware,
    RoverTool,
    action,
)
from tests.fakes import LEFT, BoxWidth, ScriptedModel, calling, open_memory, picture
from tests.helpers import names
from tests.tools.calls import call, parameters_of


@action(read_only=True, grounds=True)
def rightmost(memory: MemoryView, query: str):
    """Find the `query` that is furthest right."""
    hits = memory.find(query, k=50)
    return sorted(hits, key=lambda hit: hit.box[0])[-1:]


@action
def size(memory, source: Annotated[str, "An image to measure."]):
    """Say how large the image `source` is."""
    return str(memory.image(source).size)


@action
def echo(
    memory,
    offset: float,
    count: Annotated[int, Field(le=9, description="How many.")] = 2,
    side: Literal["left", "right"] = "left",
    loud: bool = False,
    tags: list[str] | None = None,
):
    """Repeat the arguments."""
    return repr((offset, count, side, loud, tags))


def test_the_function_gives_the_schema_and_the_description():
    tool = RoverTool(actions=["*", size, echo])
    assert "- size: say how large the image `source` is.\n" in tool.description
    properties = parameters_of(tool)["properties"]
    assert properties["action"]["enum"] == [*RoverTool().args["action"]["enum"], "size", "echo"]
    assert properties["source"]["description"].endswith("For size: An image to measure.")
    assert properties["offset"] == {"type": "number"}
    assert properties["side"] == {"type": "string", "enum": ["left", "right"], "default": "left"}
    assert properties["tags"] == {"type": "array", "items": {"type": "string"}, "default": []}
    assert properties["count"]["description"] == "How many."
    assert parameters_of(tool)["required"] == ["action"]


def test_a_zero_is_meant_by_the_action_that_takes_it_and_is_a_filler_for_others(filled):
    tool = RoverTool(memory=filled, actions=["find", echo])
    fillers = {"offset": 0, "count": 2, "side": "left", "loud": False, "tags": [""]}
    assert call(tool, action="find", query="cup", **fillers).status == "success"
    assert call(tool, action="echo", **fillers).text == "(0.0, 2, 'left', False, None)"
    assert "needs `offset`" in call(tool, action="echo").text
    assert "count: " in call(tool, action="echo", offset=1, count=10).text
    refused = call(tool, action="find", query="cup", side="right", offset=3).text
    assert "or send 0.0." in refused
    assert 'or send "left".' in refused


def test_an_actions_own_limit_on_a_shared_argument_holds(filled):
    @action
    def few(memory, k: Annotated[int, Field(le=6)] = 5):
        """Repeat the limit."""
        return str(k)

    tool = RoverTool(memory=filled, actions=["find", few])
    assert call(tool, action="few", k=6).text == "6"
    assert "k: " in call(tool, action="few", k=7).text


@pytest.mark.parametrize("thread", [None, "t"])
def test_grounded_evidence_joins_the_working_space_and_is_drawn(filled, thread):
    requests = [{"action": "rightmost", "query": "cup"}, {"action": "history"}]
    model = ScriptedModel(replies=[calling(request) for request in requests])
    tool = RoverTool(memory=filled, actions=["history", rightmost])
    agent = create_agent(model, middleware=[RoverMiddleware(tool)])
    state = agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": thread}})
    found, history = [message.artifact for message in state["messages"] if message.type == "tool"]
    assert names(hit["source"] for hit in found["evidence"]) == ["hall.png"]
    assert history["evidence"] == found["evidence"]
    assert model.received[1][-1].content[-1]["type"] == "image"
    assert call(tool, action="rightmost", query="cactus").text.startswith("Not seen")


def test_the_view_keeps_to_the_callers_namespaces_and_roots(memory, photos, tmp_path):
    @action
    def adopt(memory, source: str):
        """Remember `source`, and list what can be seen."""
        failed = [failure.reason for failure in memory.remember(source).failed]
        seen = len(memory.timeline("cactus")) + len(memory.ground("cactus", memory.sources()[-1]))
        return f"{len(memory.sources())} sources, {seen} cacti {failed}"

    with open_memory(tmp_path / "memory", "common") as common:
        common.remember(picture(cactus=LEFT))
    picture(cup=LEFT).save(tmp_path / "outside.png")
    tool = RoverTool(
        memory=memory,
        actions=[adopt, size, rightmost],
        namespace=lambda runtime: runtime.context.user,
        shared=["common"],
        roots=[photos],
    )

    def act(user, **request):
        agent = create_agent(ScriptedModel(replies=[calling(request)]), [tool])
        return agent.invoke({"messages": ["go"]}, context=SimpleNamespace(user=user))["messages"][2]

    assert act("north", action="adopt", source=str(photos)).text == "4 sources, 2 cacti []"
    (hit,) = act("north", action="rightmost", query="cup").artifact["evidence"]
    assert act("north", action="size", source=f"#{hit['id']}").text == "(320, 240)"
    assert act("south", action="size", source=f"#{hit['id']}").status == "error"
    assert act("south", action="rightmost", query="cup").artifact["evidence"] == []
    for name in ("size", "adopt"):
        refused = act("north", action=name, source=str(tmp_path / "outside.png"))
        assert "outside the allowed folders" in refused.text


@pytest.mark.parametrize("kind", [RoverTool, CatalogTool, InspectionTool, GeoTool])
def test_every_tool_takes_one(filled, kind):
    result = call(kind(memory=filled, actions=["*", size]), action="size", source="desk.png")
    assert result.text == "(320, 240)"
    assert result.artifact == {"action": "size", "evidence": []}


def test_verifying_needs_no_name_beside_another_action(memory):
    tool = GeoTool(memory=memory, actions=["verify", size])
    assert "The action verify needs `edit`" in call(tool, task="task.json").text


def test_the_only_action_may_be_named(memory):
    tool = GeoTool(memory=memory)
    request = {"task": "lake.yaml", "edit": "edit.png"}
    assert call(tool, action="verify", **request).text == call(tool, **request).text
    assert "Invalid arguments" in call(tool, action="other", **request).text


def test_an_action_can_use_a_signal_and_an_evidence_id(filled):
    @action
    def width(memory, query: str):
        """Say how wide a thing and its image are."""
        hit = memory.find(query)[0]
        return f"{memory.measure(BoxWidth(), hit)} of {memory.image(hit.id).width}"

    result = call(RoverTool(memory=filled, actions=[width]), action="width", query="apple")
    assert result.text == f"[{LEFT[2] - LEFT[0]}] of {picture().width}"


def test_blank_text_is_not_given_and_long_text_is_cut(filled):
    @action
    def wordy(memory):
        """Say too much."""
        return "x" * 20_000 + "y" * len(memory.find("cup", near=" ", source=" ", since=" "))

    text = call(RoverTool(memory=filled, actions=[wordy]), action="wordy").text
    assert text.endswith("x... and 2 more characters.")


def test_an_action_can_be_called_as_its_function(filled):
    assert rightmost(filled, "banana")[0].box.x0 > LEFT[2]


def test_a_destructive_one_needs_allow_forget():
    @action(destructive=True)
    def shred(memory):
        """Erase the application's own notes."""

    with pytest.raises(RoverError, match="allow_forget=True"):
        RoverTool(actions=[shred])
    assert RoverTool(actions=[shred], allow_forget=True).args["action"]["enum"] == ["shred"]


def test_a_wrong_result_is_explained(filled):
    @action
    def undeclared(memory):
        """Return evidence without saying so."""
        return memory.find("cup")

    assert (
        "grounds=True"
        in call(RoverTool(memory=filled, actions=[undeclared]), action="undeclared").text
    )


def undocumented(memory): ...


def without_memory():
    """Text."""


def query_first(query: Annotated[str, "A thing."]):
    """Forgets the memory."""


def untyped(memory, query):
    """Text."""


def nested(memory, where: dict[str, str]):
    """Text."""


def either(memory, limit: int | str):
    """Text."""


def with_a_path(memory, file: Path):
    """Text."""


def open_choice(memory, side: Literal["left", "right"]):
    """Text."""


def reserved(memory, runtime: str):
    """Text."""


def variadic(memory, **rest: str):
    """Text."""


async def awaited(memory):
    """Text."""


def find(memory):
    """Text."""


def other_type(memory, query: int):
    """Text."""


def other_default(memory, k: int = 9):
    """Text."""


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (undocumented, "needs a docstring"),
        (without_memory, "first parameter"),
        (query_first, "first parameter"),
        (untyped, "needs one of these types"),
        (nested, "needs one of these types"),
        (either, "needs one of these types"),
        (with_a_path, "needs one of these types"),
        (open_choice, "choices as a default"),
        (reserved, "reserved"),
        (variadic, "ordinary parameter"),
        (awaited, "plain function"),
        (find, "already has an action find"),
        (other_type, "different types or defaults"),
        (other_default, "different types or defaults"),
    ],
)
def test_a_function_that_cannot_be_offered_is_refused_at_once(function, complaint):
    with pytest.raises(RoverError, match=complaint):
        RoverTool(actions=["*", action(function)])


def test_an_own_action_keeps_a_name_that_the_tool_took_in_a_later_release(filled):
    @action
    def sources(memory, where: str = "here") -> str:
        """Text."""
        return f"{len(memory.sources())} {where}"

    tool = RoverTool(memory=filled, actions=["*", sources])
    assert call(tool, action="sources", where="there").text == "3 there"
    assert "2 found" in call(tool, action="find", query="cup").text
    assert "not with find" in call(tool, action="find", query="cup", where="there").text
    assert RoverTool().args["where"]["type"] == "array"
