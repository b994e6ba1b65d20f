"""Marks and doubtful parts in the tool, the graph, the commands and the reports."""

import csv
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from typer.testing import CliRunner

from rover_agent import InspectionTool, inspection_graph
from rover_agent.cli.app import app
from tests.browser import rendered
from tests.inspection.shades import GOOD_IMAGES, SPOT, ShadeSurface
from tests.tools.calls import call

THREAD = {"configurable": {"thread_id": "1"}}
ONE_DOUBTFUL = "1 inspected, 1 good (1 doubtful)."


@pytest.fixture
def tool(memory, enrolled, plates):
    return InspectionTool(memory=memory, part="plate", roots=[plates], model=ShadeSurface())


@pytest.fixture
def command(fake_models, monkeypatch, plates, tmp_path):
    monkeypatch.setattr(
        "rover_agent.perception.dino.shared_surface_model", lambda *_: ShadeSurface()
    )

    def run(*words):
        return CliRunner().invoke(app, ["inspect", *map(str, words), "-m", tmp_path / "m"])

    assert run("enroll", plates / "good").exit_code == 0
    return run


def test_the_tool_marks_lists_and_unmarks(tool):
    marked = call(tool, action="mark", source="missed.png", defect="[40, 40, 70, 70]", label="rust")
    (defect,) = marked.artifact["evidence"]
    assert defect["box"] == list(SPOT)
    assert "1 defective" in call(tool, action="inspect", source="next.png").text
    assert f'#{defect["id"]} "rust"' in call(tool, action="marks").text
    assert "Taken back" in call(tool, action="unmark", defect=f"#{defect['id']}").text
    assert "1 good" in call(tool, action="inspect", source="next.png").text


@pytest.mark.parametrize(
    ("source", "box", "message"),
    [
        ("missed.png", "#12", "use label"),
        ("missed.png", "40, 40, 70", "a box in pixels"),
        ("missed.png", "400, 400, 470, 470", "covers no part"),
        ("good/0.png", "40, 40, 70, 70", "Unenroll it first"),
    ],
)
def test_the_tool_explains_a_refused_mark(tool, enrolled, source, box, message):
    reply = call(tool, action="mark", source=source, defect=box)
    assert reply.status == "error"
    assert message in reply.text
    assert enrolled.marks() == []


def test_the_tool_unenrolls_only_if_it_may_forget(tool, memory, plates):
    assert call(tool, action="unenroll", source="good").status == "error"
    allowed = InspectionTool(
        memory=memory, part="plate", roots=[plates], model=ShadeSurface(), allow_forget=True
    )
    assert f"removed: {GOOD_IMAGES}" in call(allowed, action="unenroll", source="good").text


def test_the_graph_takes_marks_in_plain_words(tool, enrolled, tmp_path):
    graph = inspection_graph(tool, reports=tmp_path)

    def say(text):
        return graph.invoke({"messages": [text]})["messages"][-1].text

    assert "defect" in say("mark missed.png")
    assert "Marked: 1" in say("mark missed.png at 40, 40, 70, 70 as rust")
    assert "1 defective" in say("inspect next.png")
    assert "Confirmed defects: 1" in say("marks")
    assert "Taken back" in say(f"unmark #{enrolled.marks()[0].id}")


def test_the_graph_asks_for_a_box_when_a_passed_part_is_called_bad(tool, tmp_path):
    graph = inspection_graph(tool, reports=tmp_path, checkpointer=InMemorySaver())
    (pause,) = graph.invoke({"messages": ["inspect smeared.png"]}, THREAD)["__interrupt__"]
    assert pause.value["inspection"]["doubtful"]
    reply = graph.invoke(Command(resume="smear"), THREAD)["messages"][-1].text
    assert reply.startswith(ONE_DOUBTFUL)
    assert "mark the defect with a box" in reply


def test_the_commands_mark_list_unmark_and_unenroll(command, plates):
    missed = plates / "missed.png"
    marked = command("mark", missed, "--box", "40,40,70,70", "--label", "rust", "--json")
    (defect,) = json.loads(marked.stdout)["marks"]
    assert "1 defective" in command("run", plates / "next.png").stdout
    assert command("mark", missed, "--box", "40,40,x,70").exit_code != 0
    assert f"{defect['id']} rust" in command("marks").stdout
    assert "Taken back" in command("unmark", defect["id"]).stdout
    assert "1 good" in command("run", plates / "next.png").stdout
    assert command("unenroll", missed).exit_code != 0
    assert "removed: 1" in command("unenroll", plates / "good" / "0.png").stdout


def test_doubtful_parts_are_in_every_summary(tool, enrolled, command, plates, tmp_path):
    smeared = plates / "smeared.png"
    for text in (
        call(tool, action="inspect", source="smeared.png").text,
        command("run", smeared).stdout,
    ):
        assert ONE_DOUBTFUL in text
        assert "good (doubtful)" in text
    assert json.loads(command("run", smeared, "--json").stdout)["inspections"][0]["doubtful"]
    result = enrolled.inspect(smeared)
    assert ONE_DOUBTFUL in rendered(enrolled.report(result, tmp_path / "report.html")).text
    with enrolled.report(result, tmp_path / "report.csv").open(encoding="utf-8-sig") as table:
        assert [row["doubtful"] for row in csv.DictReader(table)] == ["yes"]
