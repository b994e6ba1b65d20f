import json
import os
import runpy
import sys

import numpy as np
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from skimage import data as samples
from typer.testing import CliRunner

from rover_agent import InspectionTool, Inspector, RoverError, inspection_graph
from rover_agent.cli.app import app
from rover_agent.inspection.bank import threshold
from rover_agent.inspection.judging import DoubtfulBand
from tests.browser import rendered
from tests.clips import write_video
from tests.fakes import RIGHT, ColourSurface, ScriptedModel, calling, open_memory, picture
from tests.helpers import ROOT, overlap

pytestmark = pytest.mark.contract

SPOT = (40, 40, 70, 70)
GROWN = (30, 30, 90, 90)
ELSEWHERE = (140, 170, 170, 200)
THREAD = {"configurable": {"thread_id": "1"}}


def part(serial=0, **flaws):
    return picture(cup=RIGHT, serial=serial, **flaws)


@pytest.fixture
def good(tmp_path):
    (folder := tmp_path / "parts" / "good").mkdir(parents=True)
    for serial in range(3):
        part(serial).save(folder / f"{serial}.png")
    return folder


@pytest.fixture
def inspector(memory, good):
    made = Inspector(memory, "plate", model=ColourSurface())
    assert made.enroll(good).images == 3
    return made


def test_a_defect_gets_a_verdict_a_box_and_heat(inspector, memory):
    sound = inspector.inspect(part(9))
    flawed = inspector.inspect(part(apple=SPOT))
    assert (sound.verdict, sound.boxes) == ("good", [])
    assert (flawed.verdict, flawed.defective) == ("defective", True)
    assert sound.score < 0.5 < flawed.score
    assert overlap(flawed.boxes[0], SPOT) > 0.5
    assert flawed.heatmap.shape == (240, 320)
    assert flawed.heatmap[55, 55] > 0.5 > flawed.heatmap[200, 200]
    assert memory.sources() == [flawed.source]
    assert memory.find("defects")[0].id == flawed.defects[0].id


def test_an_enrolment_lasts_without_its_files_or_new_model_work(inspector, good, tmp_path):
    assert len(inspector.enroll([good, part(0)]).unchanged) == 4
    good.rename(tmp_path / "moved")
    with open_memory(tmp_path / "memory") as memory:
        again = Inspector(memory, "plate", model=(model := ColourSurface()))
        assert (again.inspect(part(9)).verdict, model.passes) == ("good", 1)
        assert len(memory.forget(good)) == 3
        with pytest.raises(RoverError, match="no good images"):
            again.inspect(part(9))


@pytest.mark.parametrize(("count", "rate"), [(24, 0.05), (24, 0.2), (4, 0.05), (24, 0.01)])
def test_the_threshold_keeps_its_false_alarm_rate(count, rate):
    scores = np.random.default_rng(0).lognormal(-1, 0.12, (1500, count + 1))
    flagged = np.mean([new > threshold(good, rate) for new, *good in scores])
    assert rate / 3 < flagged < rate * 1.25 + 0.005


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda image: image.filter(ImageFilter.GaussianBlur(2)), "blurred"),
        (lambda image: image.filter(ImageFilter.BoxBlur((6, 0))), "blurred"),
        (lambda image: ImageEnhance.Brightness(image).enhance(0.2), "dark"),
        (lambda image: ImageEnhance.Brightness(image).enhance(3), "overexposed"),
    ],
)
def test_a_bad_shot_is_to_be_retaken(inspector, spoil, reason):
    result = inspector.inspect(spoil(part(9)))
    assert (result.verdict, result.defective, reason in result.reason) == ("retake", False, True)


@pytest.mark.parametrize("as_image", [False, True])
def test_masked_areas_are_not_inspected(inspector, as_image):
    ImageDraw.Draw(mask := Image.new("L", (320, 240))).rectangle(GROWN, 255)
    inspector.mask(mask if as_image else [GROWN])
    assert not inspector.inspect(part(apple=SPOT)).defective
    assert len(inspector.inspect(part(apple=[SPOT, ELSEWHERE])).boxes) == 1
    inspector.mask(None)
    assert inspector.inspect(part(apple=SPOT)).defective


def test_history_says_where_and_whether_it_grows(inspector, memory):
    first, _, _, latest = (
        inspector.inspect(part(**flaw)).defects[0]
        for flaw in ({"apple": SPOT}, {"apple": ELSEWHERE}, {"cactus": ELSEWHERE}, {"apple": GROWN})
    )
    history = inspector.history(latest)
    assert [seen.same_place for seen in history.earlier] == [True, False]
    assert (history.earlier[0].id, history.growth) == (first.id, pytest.approx(4))
    assert inspector.history(first).earlier == []
    other_piece = inspector.inspect(part(5, apple=GROWN), unit="B").defects[0]
    assert inspector.history(other_piece).growth is None
    assert inspector.inspect(part(apple=SPOT)).defects[0].id == first.id


def test_forgetting_a_marked_image_leaves_the_others_searchable(inspector, memory):
    (early,) = memory.remember(part(apple=SPOT)).added
    (later,) = memory.remember(picture(banana=SPOT)).added
    assert memory.find("banana") and inspector.inspect(early).defective
    memory.forget(early)
    assert (memory.find("banana")[0].source, memory.find("defect")) == (later, [])


@pytest.mark.parametrize("with_template", [False, True])
def test_labels_and_false_alarms_are_learned_at_once(inspector, memory, with_template):
    def inspect(serial, **flaws):
        return inspector.inspect(part(serial, **flaws), part() if with_template else None)

    inspector.label(inspect(1, apple=SPOT).defects[0], "Rust")
    assert inspect(2, apple=ELSEWHERE).defects[0].label == "rust"
    assert len(memory.find("rust")) == 2
    sticker = inspect(3, banana=SPOT).defects[0]
    assert sticker.label == "defect"
    inspector.label(sticker, "false alarm")
    assert inspect(4, banana=SPOT).verdict == "good"
    assert inspect(4, apple=SPOT).verdict == "defective"
    inspector.label(sticker.id, "sticker")
    assert inspect(5, banana=SPOT).defects[0].label == "sticker"


@pytest.mark.parametrize("turn", [0, 2, 30])
def test_a_template_is_aligned_before_it_is_compared(memory, turn):
    scene = Image.fromarray(samples.astronaut())
    template = scene.crop((100, 100, 400, 400))
    shot = scene.rotate(turn, Image.Resampling.BICUBIC, translate=(7, -5)).crop(
        (100, 100, 400, 400)
    )
    shot = ImageEnhance.Brightness(shot).enhance(0.85)
    inspector = Inspector(memory, "board", model=ColourSurface())
    assert inspector.inspect(shot, template).verdict == "good"
    ImageDraw.Draw(shot).ellipse((150, 120, 162, 132), "lime")
    (box,) = inspector.inspect(shot, template).boxes
    assert overlap(box, (150, 120, 162, 132)) > 0.3
    assert inspector.inspect(samples.coffee()[:300, :300], template).verdict == "retake"


def test_folders_videos_and_their_report(inspector, memory, good, tmp_path):
    (good / "<img src=x>.png").write_bytes(b"cut off")
    write_video(good / "line.mp4", [part()] * 8 + [part(apple=SPOT)] * 8)
    with pytest.raises(RoverError, match="inspect_all"):
        inspector.inspect(good)
    results = inspector.inspect_all(good)
    assert [r.verdict for r in results] == [*["good"] * 3, "unreadable", "good", "defective"]
    assert memory.find("defect")[0].metadata["time"] == results[-1].time == 1
    page = rendered(inspector.report(results, tmp_path / "report.html"))
    assert ("<img src=x>.png" in page.text, page.pictures) == (True, 6)


def test_the_graph_recalls_pauses_and_reports(memory, good, tmp_path, monkeypatch):
    monkeypatch.setattr("rover_agent.inspection.judging.DOUBTFUL_BAND", DoubtfulBand(highest=100))
    tool = InspectionTool(memory=memory, roots=[good.parent], model=ColourSurface())
    graph = inspection_graph(tool, reports=tmp_path / "reports", checkpointer=InMemorySaver())
    part(apple=SPOT).save(good.parent / "monday.png")
    part(apple=GROWN).save(good.parent / "tuesday.png")
    os.utime(good.parent / "monday.png", (1e9, 1e9))
    graph.invoke({"messages": ["enroll good"]}, THREAD)
    for photo, answer in (("monday.png", "crack"), ("tuesday.png", "false alarm")):
        (pause,) = graph.invoke({"messages": [f"inspect {photo}"]}, THREAD)["__interrupt__"]
        state = graph.invoke(Command(resume=answer), THREAD)
    assert pause.value["inspection"]["defects"][0]["label"] == "crack"
    assert "(monday.png), 1 in this place; growing" in state["messages"][-1].text
    assert ",good," in (tmp_path / state["report"]).with_suffix(".csv").read_text()
    model = ScriptedModel(
        replies=[calling({"action": "inspect", "source": "tuesday.png"}, tool="inspection")]
    )
    state = inspection_graph(tool, model, reports=tmp_path).invoke({"messages": ["And now?"]})
    assert state["messages"][-2].text.startswith("1 inspected, 1 good")


@pytest.mark.folder_only
def test_the_commands(fake_models, good, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, ["inspect", *map(str, words), "-m", tmp_path / "m"])
        assert result.exit_code == 0, result.exception
        return result.stdout

    part(apple=SPOT).save(shot := tmp_path / "shot.png")
    assert "Good images: 3" in run("enroll", good)
    defect = json.loads(run("run", shot, "--json"))["inspections"][0]["defects"][0]["id"]
    assert "not seen before" in run("history", defect)
    assert "is dent" in run("label", defect, "dent")
    run("mask", "--box", "0,0,100,100")
    assert "1 good" in run("run", shot, "-o", tmp_path / "report.csv")


@pytest.mark.weights
def test_the_example_finds_a_growing_chip_with_real_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["inspection.py"])
    runpy.run_path(str(ROOT / "examples" / "inspection.py"), run_name="__main__")
    printed = capsys.readouterr().out
    for expected in (
        'sound.png": good',
        'chipped.png": defective',
        'blurred.png": retake',
        "growing",
    ):
        assert expected in printed
