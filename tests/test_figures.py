"""Small samples of the benchmarks, on the real models at the defaults.

Each bound is a little under the measured figure, since int8 differs slightly between CPUs.
"""

from dataclasses import replace
from statistics import fmean

import pytest

import catalog as catalog_benchmark
import contents as contents_benchmark
import inspection as inspection_benchmark
import rejections as rejections_benchmark
import search as search_benchmark
import teaching as teaching_benchmark
import text as text_benchmark
from common.scenes import load_scenes
from rover_agent import Catalog, Inspector, VisualMemory
from tests.fakes import open_memory

pytestmark = pytest.mark.weights
UNKNOWN_TO_THE_DETECTOR = ("door", "pillow", "picture frame", "coffee table", "cabinetry")


def test_search_in_twelve_indoor_photos(data, tmp_path):
    scenes = load_scenes(data, "indoor")
    photos = scenes.images[::5]
    truths = {
        name: {photo: boxes for photo, boxes in truth.items() if photo in photos}
        for name, truth in scenes.classes.items()
    }
    sample = replace(scenes, images=photos, classes={k: v for k, v in truths.items() if v})
    rover = search_benchmark.Rover(tmp_path)
    with rover.memory:
        rover.memory.remember(photos)
        figures = search_benchmark.score_classes(rover, sample)
        unknown = {name: sample.classes[name] for name in UNKNOWN_TO_THE_DETECTOR}
        outside = search_benchmark.score_classes(rover, replace(sample, classes=unknown))
        rejected = [
            rejections_benchmark.measure(rover.memory, name, sample.classes[name], 10)
            for name in ("chair", "cabinetry")
        ]
    gains = [one["not_rejected_after"] - one["not_rejected_before"] for one in rejected]
    assert all(one["wrong_seen_after"] <= one["wrong_seen_before"] for one in rejected)
    assert fmean(gains) > -0.01  # measured 0.012
    assert outside["box_ap50"] > 0.32  # measured 0.402
    assert figures["box_ap50"] > 0.46  # measured 0.486, and 0.499 in float32
    assert figures["image_map"] > 0.84  # measured 0.887


def test_answers_about_ten_everyday_photos(data, tmp_path):
    scenes = load_scenes(data, "coco")
    sample = replace(scenes, images=scenes.images[::15])
    with VisualMemory(tmp_path) as memory:
        described = contents_benchmark.score_describe(memory, sample)["all"]
        presence = contents_benchmark.score_presence(memory, sample)["all"]
    assert described["listed"] > 0.68  # measured 0.75
    assert presence["sure_yeses_right"] > 0.88  # measured 0.963
    assert presence["present_get_a_sure_yes"] > 0.57  # measured 0.65


def test_matching_sixteen_groceries_among_all_the_products(data, tmp_path):
    photos = catalog_benchmark.labelled(data / "grocery" / "queries.csv", "sku")[::26]
    with VisualMemory(tmp_path) as memory:
        catalog = Catalog(memory, "grocery")
        catalog.load(data / "grocery" / "catalog.csv")
        figures = catalog_benchmark.answers(catalog, photos)
    assert figures["top_1"] >= 11 / 16  # measured 12


def test_reading_ten_street_photos(data, tmp_path, reader_folder):
    with open_memory(tmp_path, reader=reader_folder) as memory:
        memory.remember(sorted((data / "text").glob("*.jpg"))[::5])
        figures = text_benchmark.score_words(memory, data)
    assert figures["found"] > 0.65
    assert figures["absent_return_nothing"] > 0.97


def test_reading_the_barcodes(data, tmp_path):
    with open_memory(tmp_path, read=False) as memory:
        assert text_benchmark.score_barcodes(memory, data)["found"] >= 0.9  # measured 0.95


def test_inspecting_bottles_from_four_good_ones(data, tmp_path):
    enrolled, good, bad = (
        sorted((data / "defects-bottle" / part).iterdir())
        for part in ("train/good", "test/good", "test/defective")
    )
    with VisualMemory(tmp_path) as memory:
        inspector = Inspector(memory, "bottle")
        inspector.enroll(enrolled[:4])
        passed = inspector.inspect_all(good[::4], remember=False)
        failed = inspector.inspect_all(bad[::5], remember=False)
    assert {result.verdict for result in passed} == {"good"}
    assert {result.verdict for result in failed} == {"defective"}


def test_teaching_helmets_from_five_photos_and_one_with_none(data, tmp_path):
    """The name is lucky in these pictures, and the trial is not. The lesson must still lead."""
    tasks = teaching_benchmark.taught_tasks(data / "taught" / "helmets")
    (task,) = (task for task in tasks if task.name == "helmet")
    truth = dict(list(task.truth.items())[:8])
    bare_heads = str(data / "taught" / "helmets" / "9.jpg")
    examples = task.examples | {bare_heads: []}
    sample = replace(task, examples=examples, test_photos=list(truth), truth=truth)
    figures = teaching_benchmark.measure(sample, tmp_path, ["five_images"])
    assert figures["five_images"]["box_ap50"] > 0.6  # measured 0.81
    assert figures["five_images"]["sure_and_right"] >= 5  # measured 10
    assert figures["by_name"]["box_ap50"] < 0.4  # measured 0.12


def test_marked_tiles_help_to_flag_other_bad_ones(data, tmp_path):
    enrolled, _, bad = inspection_benchmark.split(data / "defects-tile")
    boxes = inspection_benchmark.true_boxes(data / "defects-tile")
    marked = sorted(boxes)[:36:12]
    others = [path for path in bad if path not in marked][::9]
    with VisualMemory(tmp_path / "memory") as memory:
        model = inspection_benchmark.SavingDino(tmp_path / "patches")
        inspector = Inspector(memory, "tile", model=model)
        inspector.enroll(enrolled[:6])
        alone = inspector.inspect_all(others, remember=False)
        for path in marked:
            inspector.mark(path, boxes[path])
        learned = inspector.inspect_all(others, remember=False)
        known = inspector.inspect_all(marked, remember=False)
    assert all(one.defective for one in known)
    gains = [after.score - before.score for before, after in zip(alone, learned, strict=True)]
    assert min(gains) >= 0
    assert max(gains) > 0.1  # measured 0.23
