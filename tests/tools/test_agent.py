import asyncio
import json
import threading

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from rover_agent import RoverMiddleware, RoverTool
from tests.fakes import LEFT, ScriptedModel, calling, picture
from tests.helpers import image_block, run_python

AGENT_RUN = """
import json, sys
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from rover_agent import RoverTool
from tests.fakes import ScriptedModel, calling, open_memory

folder, script = sys.argv[1], json.loads(sys.argv[2])
tool = RoverTool(memory=open_memory(folder + "/memory"), roots=[folder + "/photos"])
with SqliteSaver.from_conn_string(folder + "/checkpoints.db") as saver:
    for thread, requests in script:
        model = ScriptedModel(replies=[calling(request) for request in requests])
        agent = create_agent(model, [tool], checkpointer=saver)
        state = agent.invoke({"messages": ["go"]}, {"configurable": {"thread_id": thread}})
print(json.dumps([m.artifact for m in state["messages"] if m.type == "tool"]))
"""


def find(query, **more):
    return {"action": "find", "query": query, **more}


def on(thread):
    return {"configurable": {"thread_id": thread}}


def results(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def pictures_in(messages):
    blocks = [block for message in messages for block in message.content_blocks]
    return [block for block in blocks if block["type"] == "image"]


def test_a_thread_and_its_working_space_survive_a_restart(tmp_path, photos):
    first = [
        ("one", [{"action": "remember", "source": "photos"}, find("cup"), find("apple", k=1)]),
        ("two", [find("banana")]),
    ]
    run_python(AGENT_RUN, tmp_path, json.dumps(first))
    second = [("one", [{"action": "history"}, find("cup", k=1)])]
    _, cups, apples, history, again = json.loads(
        run_python(AGENT_RUN, tmp_path, json.dumps(second))
    )
    assert history["evidence"] == cups["evidence"] + apples["evidence"]
    assert [hit["label"] for hit in history["evidence"]] == ["cup", "cup", "apple"]
    links = [(link["step"], link["relation"]) for link in again["evidence"][0]["related"]]
    assert (cups["evidence"][0]["step"], "similar") in links


def test_weave_prefers_relevance_to_recency(filled):
    ground = {"action": "ground", "query": "cup"}
    script = [
        {**ground, "source": "desk.png"},
        *[find("banana")] * 5,
        {**ground, "source": "hall.png"},
        find("apple", source="hall.png"),
    ]
    model = ScriptedModel(replies=[calling(request) for request in script])
    create_agent(model, [RoverTool(memory=filled)]).invoke({"messages": ["go"]}, on("t"))
    *_, cup, apple = filled.working_space("t")
    assert [(link.step, link.relation) for link in cup.related] == [(1, "similar")]
    assert [(link.step, link.relation) for link in apple.related] == [(7, "same image")]
    filled.forget(thread="t")
    assert filled.working_space("t") == []


async def test_parallel_calls_keep_the_order_in_which_they_were_asked(filled):
    things = ["banana", "cup", "apple"] * 3
    model = ScriptedModel(replies=[calling(*(find(thing, k=1) for thing in things))])
    await create_agent(model, [RoverTool(memory=filled)]).ainvoke({"messages": ["go"]}, on("t"))
    assert [(e.step, e.question) for e in filled.working_space("t")] == list(enumerate(things, 1))


def test_a_replayed_step_adds_nothing(filled):
    model = ScriptedModel(replies=[calling(find("cup"))])
    agent = create_agent(model, [RoverTool(memory=filled)], checkpointer=InMemorySaver())
    agent.invoke({"messages": ["go"]}, on("t"))
    before = filled.working_space("t")
    (at_tools,) = [s for s in agent.get_state_history(on("t")) if s.next == ("tools",)]
    assert len(results(agent.invoke(None, at_tools.config))) == 1
    assert filled.working_space("t") == before != []


def test_without_a_thread_the_working_space_lasts_for_the_run(filled):
    history = {"action": "history"}
    model = ScriptedModel(
        replies=[calling(find("cup")), calling(history), "done", calling(history)]
    )
    agent = create_agent(model, [RoverTool(memory=filled)])
    counts = []
    for _ in range(2):
        state = agent.invoke({"messages": ["go"]})
        counts.append(len(results(state)[-1].artifact["evidence"]))
    assert counts == [2, 0]


@pytest.mark.parametrize("is_async", [False, True])
async def test_progress_is_streamed(memory, photos, is_async):
    model = ScriptedModel(replies=[calling({"action": "remember", "source": str(photos)})])
    agent = create_agent(model, [RoverTool(memory=memory, roots=[photos])])
    if is_async:
        events = [e async for e in agent.astream({"messages": ["go"]}, stream_mode="custom")]
    else:
        events = list(agent.stream({"messages": ["go"]}, stream_mode="custom"))
    assert [(event["done"], event["total"]) for event in events] == [(1, 3), (2, 3), (3, 3)]


def test_a_cancelled_call_stops_after_the_current_image(memory, encoder, photos):
    started = threading.Event()
    cancelled = threading.Event()
    encode = encoder.encode

    def encode_once_cancelled(image):
        started.set()
        cancelled.wait(30)
        return encode(image)

    encoder.encode = encode_once_cancelled

    async def cancel_midway():
        tool = RoverTool(memory=memory, roots=[photos])
        task = asyncio.create_task(tool.ainvoke({"action": "remember", "source": str(photos)}))
        await asyncio.to_thread(started.wait, 30)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    asyncio.run(cancel_midway())  # which waits for the tool's thread
    assert len(memory.sources()) == 1


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_middleware_shows_pixels_to_the_model_and_keeps_them_out_of_the_state(
    memory, is_async
):
    model = ScriptedModel(replies=[calling(find("cup"))])
    agent = create_agent(model, middleware=[RoverMiddleware(RoverTool(memory=memory))])
    given = {"messages": [HumanMessage(["Where is the cup?", image_block(picture(cup=LEFT))])]}
    state = await agent.ainvoke(given) if is_async else agent.invoke(given)
    (handle,) = memory.sources()
    assert handle in state["messages"][0].text
    assert handle in results(state)[0].text
    assert pictures_in(state["messages"]) == []
    assert [len(pictures_in(sent)) for sent in model.received] == [1, 2]


def test_checkpoints_do_not_grow_with_an_attached_image(memory, tmp_path):
    block = image_block(picture(cup=LEFT))
    replies = [reply for _ in range(5) for reply in (calling(find("cup")), "here")]
    middleware = [RoverMiddleware(RoverTool(memory=memory))]
    with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
        agent = create_agent(
            ScriptedModel(replies=replies), middleware=middleware, checkpointer=saver
        )
        for message in (HumanMessage([block]), *["again"] * 4):
            agent.invoke({"messages": [message]}, on("t"))
        saved = [str(state.values) for state in agent.get_state_history(on("t"))]
    assert len(saved) > 20
    assert sum("base64" in values for values in saved) == 1  # the input, before any hook has run


def test_a_text_model_gets_no_pictures_and_a_bad_attachment_is_explained(memory):
    model = ScriptedModel(replies=[calling(find("cup"))])
    middleware = RoverMiddleware(RoverTool(memory=memory), show_images=False)
    blocks = [
        image_block(picture(cup=LEFT)),
        {"type": "image", "base64": "AAAA", "mime_type": "image/png"},
    ]
    state = create_agent(model, middleware=[middleware]).invoke(
        {"messages": [HumanMessage(blocks)]}
    )
    assert "could not be read" in state["messages"][0].text
    assert results(state)[0].artifact["evidence"]
    assert not any(map(pictures_in, model.received))
