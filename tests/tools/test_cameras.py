from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from rover_agent import RoverTool, frames_graph, wake
from rover_agent.graphs.frame_requests import request_for
from tests.clips import moving, pushed, write_video
from tests.fakes import ScriptedModel, calling
from tests.tools.calls import call
from tests.video.test_events import THERE, frames_of

GATE = [160, 0, 160, 240]


@pytest.fixture
def tool(memory, tmp_path):
    (tmp_path / "footage").mkdir()
    frames = moving(cup=THERE, apple=[(x, 150) for x in THERE[::-1]])
    memory.remember(write_video(tmp_path / "footage" / "dock.mp4", frames))
    return RoverTool(memory=memory, roots=tmp_path / "footage", exports=tmp_path / "out")


def test_a_zone_is_set_listed_and_counted(tool):
    assert (
        'Kept "gate" in "dock.mp4": a line' in call(tool, action="zone", zone="gate", box=GATE).text
    )
    assert "[160, 0] [160, 240]" in call(tool, action="zone").text
    result = call(tool, "t", action="events", zone="gate", source="dock.mp4")
    summary, first, second = result.text.splitlines()
    assert summary.startswith("2 crossings (1 going left, 1 going right), by 2 distinct objects")
    assert '"apple"' in first
    assert 'crossed "gate" going right' in second
    assert result.artifact["counts"]["directions"] == {"left": 1, "right": 1}
    assert [one["evidence_id"] for one in result.artifact["events"]] == [
        hit["id"] for hit in result.artifact["evidence"]
    ]
    assert "No such event" in call(tool, action="events", query="banana", zone="gate").text
    assert "but blue" in call(tool, action="events", query="red cup", zone="gate").text


def test_a_box_narrows_events_and_timeline_points_there(tool):
    box = [100, 100, 220, 150]
    assert 'by 1 distinct object: 1 "cup"' in call(tool, action="events", box=box).text
    refused = call(tool, action="timeline", box=box)
    assert refused.status == "error"
    assert "events" in refused.text


def test_a_clip_and_a_whole_video_are_written_to_the_tools_folder(tool, memory, tmp_path):
    call(tool, action="zone", zone="gate", box=GATE)
    (cup,) = memory.find("cup")
    for request in ({"source": "dock.mp4"}, {"source": f"#{cup.id}", "zone": "gate", "since": "2"}):
        path = Path(call(tool, action="export", **request).artifact["path"])
        assert path.parent == tmp_path / "out"
        assert len(frames_of(path)) == len(THERE)


def test_a_track_is_cut(tool, memory):
    result = call(tool, action="split", source=f"#{memory.find('cup')[0].id}", since="1.5")
    assert [seen.entity for seen in memory.timeline("cup")][1] == result.artifact["entity"]


def test_a_watch_is_stopped_only_by_its_own_conversation(tool):
    number = str(call(tool, "mine", action="watch", query="cup").artifact["watch"]["id"])
    assert "Fired 0 times" in call(tool, action="alerts").text
    assert "allow_forget" in call(tool, "other", action="unwatch", query=number).text
    assert "is stopped" in call(tool, "mine", action="unwatch", query=number).text
    assert "no standing question" in call(tool, action="alerts").text


def test_an_event_wakes_the_conversation_that_asked(tool, memory):
    memory.zone("yard", [(100, 0), (220, 0), (220, 240), (100, 240)], source="cam")
    asking = calling({"action": "watch", "query": "cup", "zone": "yard", "longer_than": 3})
    model = ScriptedModel(replies=[asking, "I will.", "A cup is in the yard."], received=[])
    graph = frames_graph(tool, model, checkpointer=InMemorySaver())
    graph.invoke({"messages": ["Tell me when a cup stays."]}, {"configurable": {"thread_id": "t"}})
    with memory.stream("cam") as stream:
        (event,) = pushed(stream, moving(cup=[130] * 48))
    first, *_, news, reply = wake(graph, event)["messages"]
    assert (first.text, reply.text) == ("Tell me when a cup stays.", "A cup is in the yard.")
    assert news.text.startswith(f'Watch 1 fired: #{event.evidence.id} "cup"')
    assert 'stayed in "yard"' in call(tool, action="alerts").text
    memory.forget(thread="t")
    assert [alert.thread for alert in memory.alerts()] == [None]


def test_the_agent_without_a_model_counts_watches_and_is_woken(tool, memory):
    graph = frames_graph(tool)

    def reply_to(text):
        return graph.invoke({"messages": [text]})["messages"][-1].text

    assert 'Not checked: "through the gate"' in reply_to("How many cups went through the gate?")
    assert "Kept" in reply_to("zone gate 160,0 160,240")
    assert reply_to("How many cups went through the gate?").startswith("1 crossing (1 going right)")
    assert "cannot fire on leaving" in reply_to("Tell me when a cup leaves the gate")
    assert "not understood" in reply_to("How many cups went through the gate twice?")
    assert 'Watch 1: "an apple" in view' in reply_to("Tell me when an apple comes")
    with memory.stream("cam") as stream:
        (event,) = pushed(stream, moving(apple=[130] * 48))
    assert wake(graph, event)["messages"][-1].text.startswith("Watch 1 fired: ")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("how many went through the gate?", ("events", "", "gate", 0)),
        ("How many people crossed the back gate?", ("events", "people", "back gate", 0)),
        ("Who was in the yard for more than 2 minutes?", ("events", "person", "yard", 120)),
        ("tell me when a van stays in the yard", ("watch", "a van", "yard", 30)),
        ("Alert me if a white van is in the yard for 90 s.", ("watch", "a white van", "yard", 90)),
        ("tell me when someone enters the shed", ("watch", "person", "shed", 0)),
        (
            "tell me if a man without a hat is at the door",
            ("watch", "a man without a hat", "door", 0),
        ),
        ("tell me when a van stays for two minutes", ("watch", "a van", "", 120)),
        ("When did a red car cross the gate after 10 s?", ("events", "a red car", "gate", 0)),
    ],
)
def test_plain_requests(text, wanted):
    request = request_for(text, ["gate", "back gate", "yard"]).arguments
    assert tuple(request[key] for key in ("action", "query", "zone", "longer_than")) == wanted


@pytest.mark.parametrize(
    "text", ["Tell me when the van came", "When did the van go through a door?"]
)
def test_a_question_about_the_past_stays_a_timeline(text):
    assert request_for(text, ["gate"]).arguments["action"] == "timeline"
