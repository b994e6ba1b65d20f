import json
import runpy
import sys

import numpy as np
import pytest
from langchain.agents import create_agent

from rover_agent import RoverError, RoverTool, VisualMemory, ask, frames_graph, load_image
from rover_agent.graphs.demo import sample_photos
from tests.clips import box_at, walk, write_video
from tests.fakes import ScriptedModel, calling, open_memory, picture
from tests.helpers import ROOT, names

pytestmark = pytest.mark.contract

STILL = box_at(240, 160)


def shot_on(day):
    return {"creation_time": f"2020-03-0{day}T10:00:00Z"}


@pytest.fixture
def days(memory, tmp_path):
    """A cup on both days; on the first, an apple that leaves and a banana that comes."""
    first = [picture(apple=STILL)] * 8 + walk(frames=8) + [picture(banana=STILL)] * 8
    clips = [
        write_video(tmp_path / "monday.mp4", first, tags=shot_on(2)),
        write_video(tmp_path / "tuesday.mp4", walk(frames=8, start=200, step=-10), tags=shot_on(3)),
    ]
    for clip in clips:
        with open_memory(tmp_path / "memory") as restarted:
            restarted.remember(clip)
    return clips


def test_an_object_links_to_its_earlier_entity(memory, days):
    monday, tuesday = memory.timeline("cup")
    assert (monday.entity, monday.link_score) == (tuesday.entity, None)
    assert 0.5 < tuesday.link_score <= 1
    assert (monday.start, monday.end, tuesday.first_seen.day) == (1, 15 / 8, 3)
    assert sorted(names(memory.find("cup"))) == ["monday.mp4", "tuesday.mp4"]
    assert (memory.count("cup"), memory.count(), memory.count(since="2020-03-03T09:00Z")) == (
        1,
        3,
        1,
    )
    assert ask(memory, "How many cups are there?").value == 1
    assert memory.timeline("cactus") == []


def test_a_return_within_one_video_is_one_hit_unless_all_are_asked_for(memory, tmp_path):
    clip = write_video(tmp_path / "a.mp4", walk(frames=6) + [picture()] * 40 + walk(frames=6))
    memory.remember(clip)
    assert (
        len(memory.tracks(clip)),
        len(memory.find("cup")),
        len(memory.find("cup", all_hits=True)),
    ) == (2, 1, 2)


def test_look_alikes_stay_separate_unless_their_paths_run_on(memory, tmp_path):
    frames = [picture(cup=[box_at(10 + 8 * at, 20), box_at(260 - 8 * at, 150)]) for at in range(30)]
    clips = [
        write_video(tmp_path / "a.mp4", frames[:12], tags=shot_on(2)),
        write_video(tmp_path / "b.mp4", frames[14:], tags=shot_on(2)),
        write_video(tmp_path / "c.mp4", frames[14:], tags=shot_on(5)),
    ]
    memory.remember(clips)
    first, second, later = (
        {t.evidence.box.y0 < 99: t.entity for t in memory.tracks(c)} for c in clips
    )
    assert first == second
    assert len({*first.values(), *later.values()}) == 4


def test_naming_merging_and_splitting(memory, days):
    (apple,) = memory.timeline("apple")
    (cup, again) = memory.timeline("cup")
    assert memory.name(again, "Old Faithful") == cup.entity
    assert [hit.name for hit in memory.find("old faithful")] == ["Old Faithful"] * 2
    with pytest.raises(RoverError, match="already means"):
        memory.name(apple, "old faithful")
    assert memory.split(again) != cup.entity
    assert (memory.count("cup"), names(memory.find("Old Faithful"))) == (2, ["monday.mp4"])
    with pytest.raises(RoverError, match="nothing else"):
        memory.split(again)
    assert memory.merge(apple.entity, "Old Faithful") == apple.entity
    assert [(seen.label, seen.name) for seen in memory.timeline(cup.entity)] == [
        ("apple", "Old Faithful"),
        ("cup", "Old Faithful"),
    ]


def test_a_named_object_is_recognised_in_photos_whose_hits_are_never_merged(filled, photos):
    assert [hit.entity for hit in filled.find("cup")] == [None, None]
    entity = filled.name(filled.find("cup")[0], "my mug")
    filled.remember(picture(cup=box_at(150)))
    assert [hit.entity for hit in filled.find("cup")] == [entity] * 3
    assert len(filled.find("my mug")) == len(filled.timeline("my mug")) == 3
    assert [hit.entity for hit in filled.find("apple")] == [None, None]


def test_entities_belong_to_their_namespace(memory, days, tmp_path):
    cup = memory.timeline("cup")[0]
    memory.name(cup, "mine")
    with open_memory(tmp_path / "memory", "other") as other:
        other.remember(days[1])
        assert other.timeline("cup")[0].entity != cup.entity
        assert other.find("mine") == other.timeline(cup.entity) == []
        for thing in (cup, cup.entity, "mine"):
            with pytest.raises(RoverError, match="of your own"):
                other.name(thing, "theirs")


def test_changes_between_two_moments(memory, days):
    def labels(changes):
        return [[seen.label for seen in found] for _, found in changes]

    assert labels(memory.changes(0.95, 2.5, source=days[0])) == [["banana"], ["apple"], ["cup"]]
    assert labels(memory.changes("2020-03-02T10:00:01.5Z", "2020-03-03T10:00:00Z")) == [
        [],
        [],
        ["banana"],
    ]
    with pytest.raises(RoverError, match="covers that moment"):
        memory.changes(0, 500)


def test_retention_summarises_old_tracks_and_spares_named_ones(memory, days, photos):
    memory.remember(photos)
    memory.name(memory.timeline("banana", source=days[0])[0], "keep me")
    before = memory.timeline()
    assert memory.summarise(keep_days=100_000) == 0
    assert memory.summarise(keep_days=30) == 3
    assert memory.timeline() == before
    assert {t.label: len(t.sightings) for t in memory.tracks(days[0])} == {
        "apple": 1,
        "cup": 2,
        "banana": 8,
    }
    assert len(memory.find("cup")) == 4
    assert memory.show(memory.find("cup")).width > 900


def test_the_tool_offers_time_and_entities_and_weave_follows_an_entity(memory, days):
    again = memory.timeline("cup")[1].evidence
    script = [
        {"action": "find", "query": "cup", "source": "monday.mp4", "since": 1.5},
        {"action": "name", "source": f"#{again.id}", "query": "Blue"},
        {"action": "timeline", "query": "Blue", "source": "tuesday.mp4"},
        {"action": "changes", "source": "monday.mp4", "since": "0", "until": "2.5"},
        {"action": "split", "source": f"#{again.id}"},
        {"action": "merge", "source": "Blue", "query": f"#{again.id}"},
    ]
    agent = create_agent(
        ScriptedModel(replies=list(map(calling, script))), [RoverTool(memory=memory)]
    )
    results = [m for m in agent.invoke({"messages": ["go"]})["messages"] if m.type == "tool"]
    found, named, timeline, changes, split, merged = (
        json.loads(json.dumps(m.artifact)) for m in results
    )
    assert found["evidence"][0]["time"] == 1.5
    assert timeline["evidence"][0]["related"][0]["relation"] == "same object"
    assert "from 0.0 s to 0.9 s, right to centre" in results[2].text
    assert changes["passed"] == [named["entity"]] == [merged["entity"]] != [split["entity"]]


def test_the_frames_agent_with_and_without_a_model(memory, days):
    question = {"messages": ["When did the cup come, and has it been here before?"]}
    reply = frames_graph(RoverTool(memory=memory)).invoke(question)["messages"][-1].text
    assert reply.startswith("1 distinct object in 2 appearances")
    assert reply.endswith(f"Seen more than once: {memory.find('cup')[0].entity}.")
    model = ScriptedModel(replies=[calling({"action": "timeline", "query": "cup"})])
    frames_graph(RoverTool(memory=memory), model).invoke(question)
    assert model.received[-1][-1].content[-1]["type"] == "image"


def test_the_example_runs(fake_models, days, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["frames.py", "monday.mp4", "What changed between 0 and 2.5?"])
    runpy.run_path(str(ROOT / "examples" / "frames.py"), run_name="__main__")
    assert "Appeared: 1." in capsys.readouterr().out
    assert (tmp_path / "rover-timeline.png").exists()


@pytest.mark.weights
def test_the_real_models_follow_a_pan_see_a_cut_and_know_a_named_thing(tmp_path):
    astronaut, _, cat, coffee, _ = map(load_image, sample_photos())
    pan = [coffee.crop((at, 0, at + 500, 400)) for at in (0, 25, 50)]
    clip = write_video(tmp_path / "pan.mp4", pan + [astronaut.resize((500, 400))] * 3, rate=4)
    with VisualMemory(tmp_path / "memory") as memory:
        memory.remember([clip, cat])
        spans = {track.label: (track.start, track.end) for track in memory.tracks(clip)}
        assert (spans["cup"], spans["person"]) == ((0, 0.5), (0.75, 1.25))
        assert len(memory.find("spoon")) == 1
        assert memory.find("rocket")[0].frame == 3
        entity = memory.name(memory.timeline("cup")[0], "the red cup")
        (photo,) = memory.remember(np.asarray(coffee)[10:, 40:]).added
        assert memory.ground("cup", photo)[0].entity == entity
        assert memory.find("cat")[0].entity is None


@pytest.mark.weights
def test_real_pedestrians_keep_their_identities(data, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for file in sorted((data / "frames" / "pets09-s3mf1").iterdir())[20:28]:
        (folder / file.name).write_bytes(file.read_bytes())
    with VisualMemory(tmp_path / "memory") as memory:
        memory.remember(folder, frame_rate=7)
        assert [len(t.sightings) for t in memory.tracks(folder) if t.label == "person"] == [8] * 4
