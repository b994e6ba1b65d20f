"""Task files and rasters."""

import json

import numpy as np
import pytest
import rasterio
import yaml

from rover_agent import RoverError, verify_edit
from rover_agent.geo.task_files import read_tasks
from rover_agent.media.access import Access
from tests.fakes import picture

CHECK = {"type": "area_change", "cover": "water", "direction": "decrease"}
TASK = {
    "id": "010",
    "instruction": "Dry it.",
    "rubric": [{"question": "Less?", "weight": 2, "check": CHECK}],
}
YAML = yaml.safe_dump(TASK).replace("'010'", "010")


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return read_tasks(tmp_path / name, Access())

    return read


def test_every_form_gives_the_same_task(read):
    forms = [
        read("a.yaml", YAML),
        read("a.yml", YAML.replace("water", "Water").replace("decrease", "DECREASE"), "utf-16"),
        read("a.json", json.dumps([TASK]), "utf-8-sig"),
        read("a.jsonl", f"\n{json.dumps(TASK)}\r\n"),
        read("b.jsonl", json.dumps([TASK], indent=1)),
    ]
    assert [placed.task for (placed,) in forms] == [forms[0][0].task] * 5
    assert (forms[0][0].task.id, forms[0][0].task.rubric[0].weight) == ("010", 2)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("weight: 2", "weight: -1", "rubric.0.weight"),
        ("weight", "wieght", "rubric.0.wieght"),
        ("decrease", "sideways", "direction"),
        ("water", "lava", "cover"),
        ("area_change", "area", "must be one of"),
        ("id: 010", "region: [9, 9, 1, 1]", "region"),
        ("id: 010", "instruction: Again.", "`instruction` is given twice"),
        ("id: 010", "id: [", "cannot be read"),
    ],
)
def test_a_wrong_field_is_named_with_its_file(read, old, new, named):
    with pytest.raises(RoverError, match=f"bad.yaml.*{named}"):
        read("bad.yaml", YAML.replace(old, new))


def test_grade_and_genexam_layouts(read, tmp_path):
    points = [
        {"id": "Q1", "question": "Right?", "score": 0.4},
        {"id": "Q2", "question": "Sure?", "score": 0.6},
    ]
    names = {"image_path": "in.png", "editing_path": "out/7_edit.png", "gt": "gt.png"}
    grade = {
        "task_id": 7,
        "text": "Edit.",
        "sub_task": "Maps",
        "consistency": "style",
        "questions": points,
    }
    task = read("result.json", json.dumps([grade | names]))[0].task
    assert (task.id, task.input, task.reference, task.consistency) == (
        "7",
        "in.png",
        "gt.png",
        "style",
    )
    exam = {"id": "G_2", "prompt": "Draw.", "image_path": "G_2.png", "scoring_points": points}
    (placed,) = read("exam.jsonl", json.dumps(exam))
    assert (placed.task.input, [item.weight for item in placed.task.rubric]) == (None, [0.4, 0.6])
    with pytest.raises(RoverError, match=r"line 1, reference: .*G_2.png was not found"):
        verify_edit(tmp_path / "exam.jsonl", picture())


def write_tiff(path, bands, crs="EPSG:32633", step=30, nodata=None):
    count, height, width = bands.shape
    place = rasterio.Affine(step, 0, 0, 0, -step, 60 if step < 1 else 0)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, place, bands.dtype, nodata
    ) as file:
        file.write(bands)
    return path


@pytest.mark.parametrize(
    ("crs", "step", "km2"), [("EPSG:32633", 30, 2.16), ("EPSG:4326", 0.001, 14.9)]
)
def test_many_bands_give_areas_in_real_units(tmp_path, crs, step, km2):
    land = np.random.default_rng(0).integers(2000, 3000, (6, 120, 120), np.uint16)
    land[3:] += 1500
    land[:, :10] = 0
    before = land.copy()
    before[3:, 30:90, 20:100] = 200
    after = land.copy()
    after[3:, 30:90, 20:60] = 200
    source = write_tiff(tmp_path / "before.tif", before, crs, step, 0)
    edit = write_tiff(tmp_path / "after.tif", after, crs, step, 0)
    (item,) = verify_edit(TASK | {"input": source}, edit).items
    assert (item.answer, item.unit, item.value) == ("yes", "km2", pytest.approx(-km2, rel=0.06))
    assert item.evidence.boxes[0] == pytest.approx((60, 30, 100, 90), abs=1.5)


def test_a_damaged_raster_is_the_tasks_fault(tmp_path):
    path = write_tiff(tmp_path / "dem.tif", np.ones((1, 300, 300), np.float32))
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(RoverError, match=r"input: .*dem.tif is cut off"):
        verify_edit(TASK | {"input": path}, picture())
