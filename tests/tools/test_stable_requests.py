"""Each request to a model extends the one before it."""

import json
from itertools import pairwise

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from PIL import Image

from rover_agent import CatalogTool, RoverError, RoverMiddleware, RoverTool, catalog_graph
from tests.clips import walk, write_video
from tests.fakes import LEFT, RIGHT, picture
from tests.helpers import image_block, run_python
from tests.providers import blocks_in, hosted_model, thinking_model

THREAD = {"configurable": {"thread_id": "t"}}
ANOTHER_PROCESS = """
import sys
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver
from rover_agent import RoverMiddleware, RoverTool
from tests.fakes import open_memory
from tests.providers import client

folder, host = sys.argv[1:]
middleware = [RoverMiddleware(RoverTool(memory=open_memory(folder + "/memory")))]
with SqliteSaver.from_conn_string(folder + "/checkpoints.db") as saver:
    agent = create_agent(client("anthropic", host), middleware=middleware, checkpointer=saver)
    agent.invoke({"messages": ["And now?"]}, {"configurable": {"thread_id": "t"}})
"""


def find(query, **more):
    return {"action": "find", "query": query, **more}


def with_pictures(*pictures):
    return HumanMessage([{"type": "text", "text": "Look."}, *map(image_block, pictures)])


def chat(model, tool, saver=None, **settings):
    """Each turn gets a new agent, so that nothing rests on what a process keeps."""
    saver = saver or InMemorySaver()

    def say(message):
        middleware = [RoverMiddleware(tool, **settings)]
        agent = create_agent(model, middleware=middleware, checkpointer=saver)
        return agent.invoke({"messages": [message]}, THREAD)

    return say


def assert_each_extends_the_last(sent):
    for earlier, later in pairwise(sent):
        assert json.dumps(later["messages"]).startswith(json.dumps(earlier["messages"])[:-1])


def picture_counts(sent, kind="image"):
    return [len(blocks_in(body, kind)) for body in sent]


def test_finds_attachments_later_turns_and_a_restart(filled, tmp_path):
    replies = [[find("cup"), find("apple")], [find("banana")], "There.", [find("cup")], "Again."]
    with (
        thinking_model(replies) as (model, sent),
        SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver,
    ):
        say = chat(model, RoverTool(memory=filled), saver)
        say(with_pictures(picture(cup=LEFT), picture(cactus=LEFT)))
        state = say(with_pictures(picture(cup=RIGHT)))
        run_python(ANOTHER_PROCESS, tmp_path, model.anthropic_api_url.removeprefix("http://"))
    assert_each_extends_the_last(sent)
    assert picture_counts(sent) == [2, 3, 4, 5, 6, 6]
    assert picture_counts(sent, "thinking") == [0, 1, 2, 3, 4, 5]
    assert "base64" not in str(state)


async def test_an_async_agent_keeps_its_pictures_too(filled):
    with thinking_model([[find("cup")], [find("apple")]]) as (model, sent):
        agent = create_agent(model, middleware=[RoverMiddleware(RoverTool(memory=filled))])
        await agent.ainvoke({"messages": ["Go."]})
    assert picture_counts(sent) == picture_counts(sent, "thinking") == [0, 1, 2]


def test_a_new_name_and_deleted_files_change_no_picture(filled, photos):
    video = write_video(photos / "dock.mp4", walk("cactus"))
    filled.remember(video)
    replies = [[find("cactus", since="2", until="2.2")], [find("cup")], "Seen."]
    with thinking_model(replies) as (model, sent):
        say = chat(model, RoverTool(memory=filled, roots=[photos]))
        say("Go.")
        filled.name(filled.find("cactus")[0], "Spike")
        video.unlink()
        (photos / "desk.png").rename(photos / "moved.png")
        say("And now?")
    assert_each_extends_the_last(sent)
    assert picture_counts(sent) == [0, 1, 2, 2]


@pytest.mark.parametrize("output_version", ["v0", "v1"])
def test_forget_wins_and_the_chat_goes_on(filled, photos, output_version):
    attachment = picture(cactus=LEFT)
    same_bytes = image_block(attachment)
    replies = [[find("banana")], "Two.", [find("cup")], "Two."]
    with thinking_model(replies, output_version=output_version) as (model, sent):
        say = chat(model, RoverTool(memory=filled))
        say("Bananas?")
        say(with_pictures(attachment))
        bananas, attached, cups = blocks_in(sent[-1], "image")
        filled.forget([same_bytes, photos / "desk.png"])
        say("And now?")
        filled.remember(same_bytes)
        say("And now?")
    first, second = blocks_in(sent[-1], "image")
    assert first == bananas
    assert second not in (attached, cups)
    assert_each_extends_the_last(sent[-2:])
    # Only the two replies that had seen a forgotten picture lose their thinking.
    assert picture_counts(sent[-2:], "thinking") == [2, 3]


def test_the_model_may_forget_in_the_middle_of_a_turn(filled):
    replies = [[find("banana")], [{"action": "forget", "source": "shelf.png"}], "Gone."]
    with thinking_model(replies) as (model, sent):
        state = chat(model, RoverTool(memory=filled, allow_forget=True))("Go.")
    assert state["messages"][-1].text == "Gone."
    assert picture_counts(sent) == [0, 1, 0]


def test_a_long_chat_stays_within_the_limit_and_keeps_room_for_attachments(filled, photos):
    replies = [[find("banana")], *[[find("cup")]] * 4, "Enough."]
    with thinking_model(replies) as (model, sent):
        say = chat(model, RoverTool(memory=filled), max_images=5)
        say("Go.")
        say(with_pictures(*(picture(cactus=LEFT, serial=serial) for serial in range(3))))
        assert_each_extends_the_last(sent)
        before = blocks_in(sent[-1], "image")
        filled.forget(photos / "shelf.png")
        say("And now?")
    assert picture_counts(sent) == [0, 1, 2, 3, 3, 3, 5, 4]
    assert blocks_in(sent[-1], "image") == before[1:]
    assert "Not shown: the last 1 image" in json.dumps(sent[-1])
    with pytest.raises(RoverError, match="max_images"):
        RoverMiddleware(RoverTool(), max_images=0)


def test_fifty_of_the_heaviest_pictures_fit_a_request(memory):
    noise = np.random.default_rng(0).integers(0, 2, (896, 896, 3), np.uint8) * 60 + 98
    with thinking_model([]) as (model, sent):
        chat(model, RoverTool(memory=memory))(with_pictures(Image.fromarray(noise)))
    (block,) = blocks_in(sent[0], "image")
    assert 50 * len(block["source"]["data"]) < 20_000_000


def test_openai_gets_pictures_only_in_user_messages(filled):
    with hosted_model("openai", [find("cup"), find("apple"), "There.", "Yes."]) as (model, sent):
        say = chat(model, RoverTool(memory=filled))
        say(with_pictures(picture(cup=LEFT)))
        say("Sure?")
    assert_each_extends_the_last(sent)
    roles = [m["role"] for m in sent[-1]["messages"] if "image_url" in json.dumps(m)]
    assert roles == ["user"] * 3


def test_a_jobs_graph_extends_its_requests_and_keeps_no_pixels(memory, shop):
    load = {"action": "load", "source": str(shop / "catalog.csv")}
    match = {"action": "match", "source": str(shop / "cup.png")}
    with thinking_model([[load], [match], "A cup.", [match]]) as (model, sent):
        tool = CatalogTool(memory=memory, roots=[shop])
        graph = catalog_graph(tool, model, checkpointer=InMemorySaver())
        graph.invoke({"messages": [with_pictures(picture(cup=LEFT)), "What is it?"]}, THREAD)
        state = graph.invoke({"messages": [with_pictures(picture(cup=RIGHT))]}, THREAD)
    assert len(sent) == 5
    assert_each_extends_the_last(sent)
    assert "base64" not in str(state)
