"""A kept verdict is used again only while nothing that it depends on has changed."""

import csv
import json
import os
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from PIL import Image

from rover_agent import Check, Measurement, evaluate_edits
from rover_agent.geo import quality, verifier
from tests.fakes import LEFT, RIGHT, ScriptedModel, picture
from tests.helpers import run_python, serving
from tests.providers import client, openai_reply

YES = {"answers": [{"number": 1, "reason": "a", "answer": "yes"}]}
LEVEL = 80


class Bench:
    """One task and one editor."""

    def __init__(self, folder):
        self.folder = folder
        self.verified = 0
        (folder / "editor").mkdir()
        picture().save(folder / "in.png")
        picture(cup=LEFT).save(folder / "editor" / "one.png")
        self.set_check({"type": "area_change", "cover": "blue", "direction": "increase"})

    def set_check(self, check):
        rubric = [{"question": "Right?", "check": check}]
        task = {"id": "one", "instruction": "Add.", "input": "in.png", "rubric": rubric}
        (self.folder / "task.json").write_text(json.dumps(task))

    def draw_mask(self, box):
        mask = Image.new("L", (320, 240))
        mask.paste(255, box)
        mask.save(self.folder / "mask.png")

    def verifies(self, **settings):
        before = self.verified
        folder = self.folder
        evaluate_edits(folder / "task.json", folder / "editor", folder / "out", **settings)
        return self.verified > before

    def row(self):
        with (self.folder / "out" / "edits.csv").open(encoding="utf-8-sig") as file:
            return next(csv.DictReader(file))


@pytest.fixture
def bench(tmp_path, monkeypatch):
    made = Bench(tmp_path)
    scene_of = verifier.scene_of

    def counting(*arguments):
        made.verified += 1
        return scene_of(*arguments)

    monkeypatch.setattr(verifier, "scene_of", counting)
    return made


def test_a_changed_mask_file_changes_the_verdict(bench):
    masks = {"first": "mask.png", "second": ["mask.png"]}
    bench.set_check({"type": "overlay", "operation": "union", "cover": "blue", **masks})
    bench.draw_mask(LEFT)
    assert [bench.verifies(), bench.verifies()] == [True, False]
    passed = bench.row()["verdict"]
    bench.draw_mask(RIGHT)
    assert bench.verifies()
    assert [passed, bench.row()["verdict"]] == ["passed", "failed"]


def test_the_files_that_a_custom_check_reads_count(bench):
    class Reading(Check):
        name: ClassVar[str] = "reading"
        stem: str
        table: str

        def measure(self, scene):
            share = scene.mask_file(f"{self.stem}.png").mean()
            return Measurement(share > float(Path(self.table).read_text()))

    table = bench.folder / "limit.txt"
    table.write_text("0.01")
    bench.draw_mask(LEFT)
    bench.set_check({"type": "reading", "stem": "mask", "table": str(table)})
    assert [bench.verifies(), bench.verifies()] == [True, False]
    bench.draw_mask(RIGHT)
    assert bench.verifies()
    table.write_text("0.99")
    assert bench.verifies()


def test_a_rewritten_custom_check_counts(bench):
    def define(holds):
        class Custom(Check):
            name: ClassVar[str] = "custom"

            def measure(self, scene):
                return Measurement(holds)

    bench.set_check({"type": "custom"})
    verified = []
    for holds in (True, True, False):
        define(holds)
        verified.append(bench.verifies())
    assert verified == [True, False, True]


def scored(level, picture):
    return level


def closing_over(level):
    return lambda picture: level


class Weighted:
    def __init__(self, level):
        self.weights = np.full(3, level)

    def __call__(self, picture):
        return self.weights.mean()


@pytest.mark.parametrize(
    "make",
    [
        closing_over,
        Weighted,
        lambda level: Weighted(level).__call__,
        lambda level: partial(scored, level),
        lambda level: (lambda picture: 80) if level == 80 else (lambda picture: 10),
    ],
)
def test_another_scorer_counts_and_an_equal_one_does_not(bench, make):
    assert [bench.verifies(scorer=make(level)) for level in (80, 80, 10)] == [True, False, True]
    assert bench.row()["verdict"] == "failed"


def test_a_scorers_global_setting_and_torch_weights_count(bench, monkeypatch):
    import torch

    layer = torch.nn.Linear(1, 1)

    def scorer(picture):
        return LEVEL + layer(torch.zeros(1)).item()

    assert [bench.verifies(scorer=scorer), bench.verifies(scorer=scorer)] == [True, False]
    monkeypatch.setitem(globals(), "LEVEL", 70)
    assert bench.verifies(scorer=scorer)
    torch.nn.init.ones_(layer.bias)
    assert bench.verifies(scorer=scorer)


def test_what_use_changes_in_a_scorer_or_a_judge_does_not_count(bench):
    class Agreeing(ScriptedModel):
        def with_structured_output(self, schema):
            return self | (lambda reply: YES)

    calls = []

    def scorer(picture):
        calls.append(picture.size)
        return 80

    bench.set_check(None)
    settings = {"scorer": scorer, "judge": Agreeing()}
    assert [bench.verifies(**settings), bench.verifies(**settings)] == [True, False]


def test_a_scorers_failure_is_not_kept(bench):
    def scorer(picture):
        raise MemoryError

    assert [bench.verifies(scorer=scorer), bench.verifies(scorer=scorer)] == [True, True]


def test_the_judges_settings_count(bench):
    bench.set_check(None)
    with serving(lambda *_: (200, {}, {"id": "1", **openai_reply(json.dumps(YES))})) as host:
        verified = [bench.verifies(judge=client("openai", host, temperature=t)) for t in (0, 0, 1)]
    assert verified == [True, False, True]


def test_thresholds_and_the_packages_own_code_count(bench, monkeypatch):
    assert bench.verifies()
    monkeypatch.setattr(quality, "LIMITS", quality.QualityLimits(noise=0.02))
    assert bench.verifies()
    monkeypatch.setattr("rover_agent.geo.evaluation.verdicts._package_digest", lambda: "other")
    assert bench.verifies()


def test_another_process_finds_the_verdicts(bench):
    code = """
import sys
from typing import ClassVar
from rover_agent import Check, Measurement, evaluate_edits

class Custom(Check):
    name: ClassVar[str] = "custom"
    words: list[str] = ["a"]

    def measure(self, scene):
        print("measured")
        return Measurement(self.words[0] in {"a", "b", "c"})

folder = sys.argv[1]
evaluate_edits(folder + "/task.json", folder + "/editor", folder + "/out", scorer=lambda _: 80)
"""
    bench.set_check({"type": "custom"})
    assert [run_python(code, bench.folder).strip() for _ in range(2)] == ["measured", ""]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_memorys_own_files_are_not_opened(bench, filled, link):
    database = bench.folder / "memory" / "memory.sqlite"
    (bench.folder / "editor" / "one.png").unlink()
    link(database, bench.folder / "editor" / "one.png")
    assert not bench.verifies()
    assert "a memory's own files" in str(bench.row())
