import json
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from rover_agent import RoverError, RoverTool, edit_graph
from rover_agent.media.decode import encode
from tests.fakes import LEFT, picture
from tests.helpers import serving
from tests.tools.calls import call

EDIT = picture(cup=LEFT)
CHECK = {"type": "area_change", "cover": "blue", "direction": "increase"}


@pytest.fixture
def task(tmp_path):
    for folder in ("open", "private"):
        (tmp_path / folder).mkdir()
        picture().save(tmp_path / folder / "in.png")
    rubric = [{"question": "More blue?", "check": CHECK}]
    return {"instruction": "Add.", "input": str(tmp_path / "open" / "in.png"), "rubric": rubric}


def graph_in(folder, returned=EDIT, **settings):
    return edit_graph(lambda *_: returned, max_attempts=1, edits=folder / "edits", **settings)


def test_without_roots_any_file_is_read(task, tmp_path):
    private = task | {"input": str(tmp_path / "private" / "in.png")}
    assert graph_in(tmp_path).invoke({"task": private})["attempts"]


def test_a_task_and_its_files_must_lie_under_the_roots(task, tmp_path):
    secret = str(tmp_path / "private" / "in.png")
    (tmp_path / "private" / "task.json").write_text(json.dumps(task))
    (tmp_path / "open" / "link.png").symlink_to(secret)
    graph = graph_in(tmp_path, roots=tmp_path / "open")
    assert graph.invoke({"task": task})["attempts"]
    for outside in [
        str(tmp_path / "private" / "task.json"),
        *(task | {field: secret} for field in ("input", "reference", "elevation", "region")),
        task | {"input": str(tmp_path / "open" / "link.png")},
        task | {"rubric": [{"question": "More?", "check": CHECK | {"cover": secret}}]},
    ]:
        with pytest.raises(RoverError, match="outside the allowed folders"):
            graph.invoke({"task": outside})


def test_roots_may_come_from_the_runtime(task, tmp_path):
    graph = graph_in(tmp_path, roots=lambda runtime: tmp_path / runtime.context.user)
    assert graph.invoke({"task": task}, context=SimpleNamespace(user="open"))["attempts"]
    with pytest.raises(RoverError, match="outside the allowed folders"):
        graph.invoke({"task": task}, context=SimpleNamespace(user="private"))
    with pytest.raises(RoverError, match="identity is missing"):
        graph.invoke({"task": task})


def test_an_attempt_written_into_the_state_reads_no_other_file(task, tmp_path):
    graph = graph_in(tmp_path, roots=tmp_path / "open", checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    attempt = {"instruction": "", "edit": str(tmp_path / "private" / "in.png")}
    graph.update_state(thread, {"task": task, "attempts": [attempt], "steps": []}, "call_editor")
    with pytest.raises(RoverError, match="outside the allowed folders"):
        graph.invoke(None, thread)


def test_an_editors_url_needs_a_listed_host_and_its_file_may_lie_anywhere(task, tmp_path, memory):
    roots = tmp_path / "open"
    own_file = str(tmp_path / "private" / "in.png")
    assert graph_in(tmp_path, own_file, roots=roots).invoke({"task": task})["attempts"]
    with serving(lambda *_: (200, {}, encode(EDIT, "PNG"))) as host:
        url = f"http://{host}/edit.png"
        with pytest.raises(RoverError, match="not allowed"):
            graph_in(tmp_path, url, roots=roots).invoke({"task": task})
        for settings in ({}, {"roots": roots, "hosts": host}, {"hosts": lambda runtime: [host]}):
            assert graph_in(tmp_path, url, **settings).invoke({"task": task})["attempts"]
        tool = RoverTool(memory=memory, hosts=lambda runtime: [host])
        assert call(tool, action="remember", source=url).status == "success"
