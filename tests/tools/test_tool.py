import json
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_core.utils.function_calling import convert_to_openai_tool

from rover_agent import RoverRetriever, RoverTool
from rover_agent.media.decode import encode
from tests.fakes import LEFT, RIGHT, ScriptedModel, calling, open_memory, picture
from tests.helpers import names, run_python, serving
from tests.tools.calls import call

pytestmark = pytest.mark.contract


def test_importing_and_constructing_touch_neither_torch_nor_the_disk(tmp_path):
    code = """
import sys
from rover_agent import RoverMiddleware, RoverRetriever, RoverTool
RoverMiddleware(RoverTool(memory=sys.argv[1], roots=["photos"]))
RoverRetriever(memory=sys.argv[1])
print("torch" in sys.modules)
"""
    assert run_python(code, tmp_path / "memory").strip() == "False"
    assert list(tmp_path.iterdir()) == []


def test_the_schema_is_flat_and_shows_only_permitted_actions():
    schema = convert_to_openai_tool(RoverTool())["function"]["parameters"]
    assert set(schema["properties"]) == {
        "action",
        "query",
        "source",
        "near",
        "text",
        "box",
        "glance",
        "since",
        "until",
        "k",
        "where",
        "attributes",
        "relation",
        "other",
        "pick",
        "closely",
        "zone",
        "longer_than",
    }
    assert "forget" not in json.dumps(schema)
    assert not any(word in json.dumps(schema) for word in ("anyOf", "$ref", "prefixItems"))
    assert "forget" in RoverTool(allow_forget=True).args["action"]["enum"]


def test_remember_then_find_gives_short_text_and_a_json_artifact(memory, photos):
    tool = RoverTool(memory=memory, roots=[photos])
    assert "3 new images" in call(tool, action="remember", source="photos").text
    result = call(tool, action="find", query="cup", near="apple")
    (hit,) = json.loads(json.dumps(result.artifact))["evidence"]
    assert hit["source"] == str(photos / "desk.png")
    assert hit["box"] == [100, 60, 160, 140]
    assert f"#{hit['id']}" in result.text
    assert "apple" in hit["surroundings"]
    absent = call(tool, action="find", query="cactus")
    assert (absent.status, absent.artifact["evidence"]) == ("success", [])
    assert absent.text.startswith("Not seen")


def test_a_source_may_be_a_file_name_or_an_evidence_id(filled):
    tool = RoverTool(memory=filled)
    (hit,) = call(tool, action="ground", query="cup", source="hall.png").artifact["evidence"]
    alike = call(tool, action="find", source=f"#{hit['id']}").artifact["evidence"]
    assert sorted(names(other["source"] for other in alike)) == ["desk.png"]
    boxed = call(tool, action="find", source="shelf.png", box=list(RIGHT)).artifact["evidence"]
    assert [other["label"] for other in boxed] == ["banana"]


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        ({"action": "find"}, "needs `query`"),
        ({"action": "ground", "query": "cup"}, "needs `source`"),
        ({"action": "ground", "query": "cup", "source": "#99999"}, "no evidence"),
        ({"action": "remember", "source": "missing.png"}, "not found"),
        ({"action": "remember", "source": "a\0b"}, "not a valid path"),
        ({"action": "find", "query": "cup", "k": -1}, "k: "),
        ({"action": "find", "query": "cup", "namespace": "other"}, "namespace: "),
        ({"action": "forget", "source": "desk.png"}, "action: "),
    ],
)
def test_a_failure_comes_back_as_a_message(filled, photos, request_, complaint):
    result = call(RoverTool(memory=filled, roots=photos), **request_)
    assert result.status == "error"
    assert complaint in result.text


def test_forget_works_when_allowed_and_clears_the_working_space(filled):
    tool = RoverTool(memory=filled, allow_forget=True)
    call(tool, "t", action="find", query="cup")
    assert "Forgot 1 image" in call(tool, action="forget", source="desk.png").text
    assert names(entry.evidence for entry in filled.working_space("t")) == ["hall.png"]


@pytest.mark.parametrize("action", ["remember", "ground", "find"])
@pytest.mark.parametrize(
    "source",
    [
        "{outside}/secret.png",
        "../private/secret.png",
        "link.png",
        "door/secret.png",
        "{outside}/*",
        "file://{outside}/secret.png",
    ],
)
def test_nothing_outside_the_roots_is_read(memory, encoder, photos, action, source):
    outside = photos.with_name("private")
    outside.mkdir()
    picture(cactus=LEFT).save(outside / "secret.png")
    (photos / "link.png").symlink_to(outside / "secret.png")
    (photos / "door").symlink_to(outside)
    query = "cactus" if action == "ground" else ""
    tool = RoverTool(memory=memory, roots=[photos])
    result = call(tool, action=action, query=query, source=source.format(outside=outside))
    assert (result.status, encoder.passes) == ("error", 0)
    call(tool, action="remember", source=str(photos))
    assert names(memory.sources()) == ["desk.png", "hall.png", "shelf.png"]


def test_without_roots_no_file_is_read(memory, photos):
    result = call(RoverTool(memory=memory), action="remember", source=str(photos))
    assert "no folder may be read" in result.text


def test_urls_and_their_redirects_need_a_listed_host(memory):
    visits = []

    def image(path, _):
        visits.append(path)
        return 200, {}, encode(picture(cup=LEFT), "PNG")

    with (
        serving(image) as target,
        serving(lambda *_: (302, {"Location": f"http://{target}/a.png"}, b"")) as front,
    ):
        tool = RoverTool(memory=memory, hosts=[front])
        for host in (target, front):
            assert "not allowed" in call(tool, action="remember", source=f"http://{host}/").text
        assert visits == []
        tool = RoverTool(memory=memory, hosts=[front, target])
        assert call(tool, action="remember", source=f"http://{front}/").status == "success"


def test_the_namespace_comes_from_the_runtime(memory, photos, tmp_path):
    with open_memory(tmp_path / "memory", "catalog") as catalog:
        catalog.remember(picture(cactus=LEFT))
        (reference,) = catalog.sources()
    tool = RoverTool(
        memory=memory,
        roots=[photos],
        namespace=lambda runtime: runtime.context.user,
        shared=["catalog"],
        allow_forget=True,
    )

    def act(user, **request):
        agent = create_agent(ScriptedModel(replies=[calling(request)]), [tool])
        context = SimpleNamespace(user=user) if user else None
        config = {"configurable": {"thread_id": "the same"}}
        return agent.invoke({"messages": ["go"]}, config, context=context)["messages"][2]

    act("north", action="remember", source=str(photos))
    hit = act("north", action="find", query="cup").artifact["evidence"][0]
    assert act("south", action="find", query="cup").artifact["evidence"] == []
    assert act("south", action="history").artifact["evidence"] == []
    assert act("south", action="find", source=f"#{hit['id']}").status == "error"
    assert act("south", action="forget", source=reference).status == "error"
    assert act("south", action="find", query="cactus").artifact["evidence"]
    assert "identity is missing" in act(None, action="find", query="cup").text
    forged = {"context": {"user": "north"}}
    assert call(tool, action="find", query="cup", runtime=forged).status == "error"


async def test_the_retriever_gives_evidence_as_documents(filled):
    retriever = RoverRetriever(memory=filled)
    expected = [hit.model_dump(mode="json") for hit in filled.find("cup")]
    assert [document.metadata for document in retriever.invoke("cup")] == expected
    assert await retriever.ainvoke("cactus") == []
