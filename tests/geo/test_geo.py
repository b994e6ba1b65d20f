import csv
import json
import shutil
from typing import ClassVar

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from skimage import data as samples
from typer.testing import CliRunner

from common import geo_cases
from common.geo_cases import compressed, task
from rover_agent import (
    Check,
    GeoTool,
    Measurement,
    edit_graph,
    evaluate_edits,
    load_image,
    verify_edit,
    write_task_pack,
)
from rover_agent.cli.app import app
from rover_agent.geo.pack.writing import TASK_TYPES
from tests.browser import rendered
from tests.fakes import LEFT, RIGHT, picture

TYPES = [make.__name__ for makers in TASK_TYPES.values() for make in makers]


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return write_task_pack(tmp_path_factory.mktemp("pack"), 3)


def files(pack, name, editor="correct"):
    return pack / "tasks" / f"{name}-3" / "task.yaml", pack / "edits" / editor / f"{name}-3.png"


@pytest.mark.parametrize("name", TYPES)
def test_each_task_type_tells_right_from_wrong(pack, name):
    right, wrong = (verify_edit(*files(pack, name, editor)) for editor in ("correct", "misguided"))
    assert (right.passed, right.reasoning, wrong.passed, wrong.reasoning) == (True, 100, False, 0)
    assert right.items[0].value is not None and right.items[0].evidence.boxes


def test_size_shift_tone_and_compression_change_nothing(pack):
    file, path = files(pack, "lake_shrinkage")
    edit = load_image(path).resize((1024, 800), Image.Resampling.LANCZOS).crop((12, 9, 1024, 800))
    verdict = verify_edit(file, compressed(ImageEnhance.Brightness(edit).enhance(0.88)))
    assert verdict.passed
    assert verdict.items[0].value == pytest.approx(verify_edit(file, path).items[0].value, rel=0.05)


def _stray(image):
    ImageDraw.Draw(image).rectangle((0, 100, 20, 220), "green")
    return image


def _seam(image):
    image.paste(ImageEnhance.Brightness(image).enhance(0.7).crop((0, 0, 384, 60)))
    return image


def _grain(image):
    return load_image(
        (np.asarray(image) + np.random.default_rng(0).normal(0, 20, (384, 384, 1))).clip(0, 255)
    )


@pytest.mark.parametrize(
    ("spoil", "score", "question"),
    [
        (lambda image: image.filter(ImageFilter.GaussianBlur(3)), "quality", "sharp"),
        (lambda image: compressed(image, 8), "quality", "blocks"),
        (_grain, "quality", "noise"),
        (_seam, "quality", "seams"),
        (_stray, "consistency", "outside the region"),
        (lambda image: image.rotate(90), "consistency", "same place"),
    ],
)
def test_a_spoiled_edit_fails_for_its_own_reason(pack, spoil, score, question):
    file, path = files(pack, "lake_shrinkage")
    verdict = verify_edit(file, spoil(load_image(path)))
    assert verdict.passed is False and getattr(verdict, score) < 60
    assert any(question in outcome.question for outcome in verdict.failures)


def test_what_cannot_be_told_is_unknown(pack):
    file, path = files(pack, "lake_shrinkage")
    given = task(
        {"type": "area_change", "cover": "water", "direction": "decrease"},
        input=file.with_name("input.png"),
    )
    unknowable = [
        None,
        {"type": "drainage"},
        {"type": "reference"},
        {"type": "rotation", "sense": "clockwise"},
    ]
    given["rubric"] += [{"question": "And?", "check": check} for check in unknowable]
    verdict = verify_edit(given, path)
    assert [item.answer for item in verdict.items] == ["yes", *["unknown"] * 4]
    assert (verdict.passed, verdict.reasoning_bounds) == (None, (20, 100))
    assert verify_edit(file, path, scorer=lambda image: 1 / 0).passed is None
    assert verify_edit(file, path, scorer=lambda image: 12).quality == 12


def test_a_users_check_and_the_reference(pack):
    class Wide(Check):
        name: ClassVar[str] = "wide"
        least: int

        def measure(self, scene):
            return Measurement(scene.size[0] >= self.least, scene.size[0])

    assert (
        verify_edit(task({"type": "wide", "least": 300}), picture()).items[0].decided_by
        == "check:wide"
    )
    folder = files(pack, "delta_growth")[0].parent
    given = task(
        {"type": "reference"}, input=folder / "input.png", reference=folder / "reference.png"
    )
    answers = [
        verify_edit(given, files(pack, "delta_growth", e)[1]).reasoning
        for e in ("correct", "idle", "careless")
    ]
    assert answers == [100, 0, 0]


def test_objects_are_counted_and_verdicts_remembered(memory, tmp_path):
    picture(apple=LEFT).save(tmp_path / "before.png")
    picture(apple=[LEFT, RIGHT]).save(tmp_path / "after.png")
    given = task({"type": "count", "object": "apple", "equals": 2}, input="before.png", id="two")
    given["rubric"].append({"question": "A cup?", "check": {"type": "presence", "object": "cup"}})
    (tmp_path / "two.json").write_text(json.dumps(given))
    call = {
        "type": "tool_call",
        "id": "1",
        "name": "verify_edit",
        "args": {"task": "two.json", "edit": "after.png"},
    }
    result = GeoTool(memory=memory, roots=[tmp_path]).invoke(call)
    assert [item["answer"] for item in result.artifact["items"]] == ["yes", "no"]
    assert result.text.startswith("Failed. Reasoning 50") and result.artifact["reasoning"] == 0.5
    (region,) = memory.find("changed region", where={"task": "two", "verdict": "failed"})
    assert region.box == pytest.approx(RIGHT, abs=4)
    (tmp_path / "two.json").write_text(json.dumps(given | {"input": "../secret.png"}))
    assert (
        "outside the allowed folders" in GeoTool(memory=memory, roots=[tmp_path]).invoke(call).text
    )


@pytest.mark.parametrize(("listens", "attempts"), [(True, 2), (False, 3)])
def test_the_graph_tells_the_editor_what_to_do(pack, tmp_path, listens, attempts):
    def editor(image, instruction):
        heard = listens and "Pull back the ice" in instruction
        return files(pack, "glacier_retreat", "correct" if heard else "misguided")[1]

    state = edit_graph(editor, edits=tmp_path).invoke(
        {"task": str(files(pack, "glacier_retreat")[0])}
    )
    assert (state["passed"], len(state["attempts"])) == (listens, attempts)
    assert state["attempts"][-1]["instruction"].count("Pull back") == 1


def test_the_runner_bounds_compares_resumes_and_reports(pack, tmp_path, monkeypatch):
    for name in ("delta_growth", "well_buffer", "deposition"):
        shutil.copytree(files(pack, name)[0].parent, tmp_path / "tasks" / name)
    with (tmp_path / "tasks" / "deposition" / "task.yaml").open("r+") as file:
        text = file.read().replace("rubric:\n", "rubric:\n- question: <script>Nice?</script>\n")
        file.seek(0)
        file.write(text.replace("reference: reference.png\n", ""))
        file.truncate()
    (tmp_path / "lazy").mkdir()
    (tmp_path / "lazy" / "well_buffer-3.png").write_bytes(b"cut off")
    (tmp_path / "ratings.csv").write_text(
        "Editor;Task;Reasoning\ncorrect;delta_growth-3;80\ncorrect;well_buffer-3;100"
    )
    arguments = (
        tmp_path / "tasks",
        [tmp_path / "lazy", pack / "edits" / "correct"],
        tmp_path / "out",
    )
    results = evaluate_edits(*arguments, ratings=tmp_path / "ratings.csv")
    best, worst = results["editors"].values()
    assert [best["strict_accuracy"][side] for side in ("lower", "upper")] == [2 / 3, 1]
    assert best["strict_accuracy"]["interval"] == pytest.approx([0.2077, 1], abs=1e-3)
    assert (worst["missing"], worst["strict_accuracy"]["upper"], worst["quality"]["mean"]) == (
        3,
        0,
        0,
    )
    assert [results["pairs"][0][key] for key in ("tasks", "only_first", "p_value")] == [2, 2, 0.5]
    assert results["against_ratings"]["reasoning"] == {"mae": pytest.approx(0.1), "rated": 2}
    with (tmp_path / "out" / "edits.csv").open(encoding="utf-8-sig") as file:
        assert [row["verdict"] for row in csv.DictReader(file)].count("undecided") == 1
    monkeypatch.setattr(
        "rover_agent.geo.verifier.scene_of", lambda *_: pytest.fail("verified twice"), raising=True
    )
    (tmp_path / "lazy" / "well_buffer-3.png").unlink()
    printed = CliRunner().invoke(
        app,
        ["geo", "evaluate", *map(str, (arguments[0], *arguments[1], "-o", arguments[2])), "--json"],
    )
    assert json.loads(printed.stdout)["editors"] == results["editors"]
    page = rendered(tmp_path / "out" / "report.html")
    assert ("<script>Nice?" in page.text, page.scripts, page.pictures) == (True, 0, 8)


def test_the_verify_command(pack, tmp_path):
    words = [
        "geo",
        "verify",
        *map(str, files(pack, "canal_link", "misguided")),
        "-o",
        str(tmp_path / "a.png"),
    ]
    assert "Failed. Reasoning 0" in CliRunner().invoke(app, words).stdout
    assert (tmp_path / "a.png").exists()


def test_real_storms_lakes_and_terrain(data):
    storm = load_image(data / "geo/cyclones/irma_ir.png")
    northern = task({"type": "rotation", "sense": "anti-clockwise"})
    assert verify_edit(northern, storm).passed is True
    assert verify_edit(northern, ImageOps.mirror(storm)).passed is False
    for case, given, edit, must_fail in geo_cases.lake_cases(data / "geo", "lake_powell"):
        verdict = verify_edit(given, edit)
        assert getattr(verdict, must_fail) < 60 if must_fail else verdict.passed, case
    for case, given, edit, is_true in geo_cases.terrain_cases(data / "geo/dem/mongon.tif"):
        assert verify_edit(given, edit).passed is is_true, case


@pytest.mark.weights
def test_real_models_ground_judge_and_find_changes(tmp_path):
    Image.fromarray(samples.coffee()).save(tmp_path / "before.png")
    given = task({"type": "presence", "object": "cat"}, input=tmp_path / "before.png")
    given["rubric"].append({"question": "Is there a cat in image 2?"})
    verdict = verify_edit(given, samples.chelsea(), "local")
    assert [(i.answer, i.decided_by) for i in verdict.items] == [
        ("yes", "check:presence"),
        ("yes", "judge:local"),
    ]
    assert verdict.changed.mask.mean() > 0.5 and verdict.consistency < 60
