import csv
import json
from importlib.metadata import version

import pytest

from rover_agent import RoverError, Verdict, evaluate_edits, verify_edit
from rover_agent.geo import verifier
from rover_agent.geo.evaluation import page
from rover_agent.geo.evaluation.statistics import Attempt
from rover_agent.geo.evaluation.thresholds import thresholds_of
from rover_agent.geo.task_files import read_task_list
from rover_agent.media.access import Access
from tests.browser import Page
from tests.fakes import LEFT, RIGHT, picture

CHECK = {"type": "area_change", "cover": "blue", "direction": "increase"}
ITEM = {"question": "More <script>blue</script>?", "check": CHECK}
BEFORE = picture()
AFTER = picture(cup=LEFT)
TASK = {"instruction": "Add <b>.", "input": BEFORE, "reference": AFTER, "rubric": [ITEM]}
UNDECIDABLE = {"instruction": "Add.", "input": BEFORE, "rubric": [ITEM, "Is it pretty?"]}
ODD_NAME = "[a_b] & 100%"


def evaluated(folder):
    tasks = [TASK | {"category": "ice & snow"}, UNDECIDABLE | {"category": "overall"}]
    editors = {ODD_NAME: [AFTER, AFTER], "idle": {"task-1": BEFORE, "stray": BEFORE}}
    return evaluate_edits(tasks, editors, folder)


def text_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evaluation")


@pytest.fixture(scope="module")
def results(folder):
    return evaluated(folder)


@pytest.fixture(scope="module")
def verdict():
    return verify_edit(TASK, BEFORE)


def test_each_edit_has_a_row_of_plain_json(results):
    assert json.loads(json.dumps(results, allow_nan=False)) == results
    rows = {(row["editor"], row["task"]): row for row in results["edits"]}
    assert [row["passed"] for row in rows.values()] == [True, False, None, False]
    assert rows[ODD_NAME, "task-1"]["reasoning"] == 1
    assert rows[ODD_NAME, "task-2"]["reasoning_bounds"] == [0.5, 1]
    assert rows["idle", "task-1"]["items"][0]["answer"] == "no"
    assert "no output" in rows["idle", "task-2"]["why"]
    assert len({tuple(row) for row in rows.values()}) == 1
    assert "stray" in results["warnings"][0]


def test_the_report_shows_pictures_measurements_and_how_they_were_reached(results, folder):
    shown = Page(text_of(folder))
    assert (shown.scripts, shown.pictures) == (0, 3 + 3 + 2)
    expected = [ITEM["question"], "Add <b>.", "check:area_change", "check:quality", "pass_mark"]
    expected += ["cover: blue", "50.0\u2013100.0", f"rover-agent {version('rover-agent')}"]
    assert [text for text in expected if text not in shown.text] == []
    assert "left out" not in shown.text
    with (folder / "edits.csv").open(encoding="utf-8-sig") as file:
        headings = ",".join(next(csv.reader(file)))
    assert headings == "task,category,editor,verdict,reasoning,consistency,quality,why"


def test_the_latex_table_is_escaped_and_gives_bounds(results, folder):
    latex = (folder / "table.tex").read_text()
    assert r"editor & ice \& snow & overall & overall \\" in latex
    assert r"{[}a\_b{]} \& 100\% & 100.0 & 0.0--100.0 & 50.0--100.0 \\" in latex
    assert f"rover-agent {version('rover-agent')}. Judge: none." in latex


def test_kept_verdicts_give_the_same_report(results, folder, monkeypatch):
    first = text_of(folder)
    monkeypatch.setattr(verifier, "scene_of", lambda *_: pytest.fail("verified twice"))
    assert evaluated(folder) == results
    assert text_of(folder) == first


def test_a_long_report_says_which_pictures_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MAX_PICTURED", 1)
    evaluate_edits([TASK, TASK], {"one": [AFTER, AFTER]}, tmp_path)
    shown = Page(text_of(tmp_path))
    assert "Pictures are left out for 1 of the 2 tasks" in shown.text
    assert (shown.pictures, shown.text.count("check:area_change")) == (3, 2)


def test_the_cache_follows_a_held_picture_and_mends_a_damaged_preview(tmp_path):
    def passed(before):
        results = evaluate_edits(TASK | {"input": before}, {"one": [AFTER]}, tmp_path)
        return results["edits"][0]["passed"]

    assert passed(BEFORE) is True
    for file in tmp_path.glob("verdicts/*.preview"):
        file.write_bytes(b"cut off")
    assert passed(BEFORE) is True
    assert passed(picture(cup=[LEFT, RIGHT])) is False


def test_a_list_mixes_files_and_dicts_and_gives_distinct_ids(tmp_path):
    plain = {"instruction": "Add.", "rubric": ["Right?"]}
    (tmp_path / "file.json").write_text(json.dumps(plain))
    listed = read_task_list([plain, tmp_path, plain | {"id": "task-1"}, plain], Access())
    assert [loaded.task.id for loaded in listed] == ["task-1b", "file", "task-1", "task-4"]


@pytest.mark.parametrize(
    ("tasks", "editors", "message"),
    [
        ([], {"one": []}, "list of tasks is empty"),
        ([TASK, 3], {"one": []}, "A task is a file"),
        ([TASK | {"id": 1}] * 2, {"one": []}, "Task 1 of the list and Task 2 .* share the id 1"),
        (TASK, {"one": [AFTER, AFTER]}, "one picture for each task"),
        (TASK, {"one": AFTER}, "outputs of one are a folder, a dict"),
        (TASK, {"one": {"other": AFTER}}, "Use ids such as task"),
        (TASK, [AFTER], "An editor with no name is a folder"),
    ],
)
def test_tasks_and_editors_that_do_not_fit_are_refused(tmp_path, tasks, editors, message):
    with pytest.raises(RoverError, match=message):
        evaluate_edits(tasks, editors, tmp_path)


def test_nested_thresholds_are_shared_unless_they_differ(verdict):
    attempts = []
    for loaded in read_task_list([TASK, TASK], Access()):
        thresholds = {"guards": {"text": 0.5, "own": loaded.task.id}, "checks": [None, {"a": 1}]}
        changed = verdict.model_copy(update={"thresholds": thresholds})
        attempts.append(Attempt("one", loaded.task, changed))
    found = thresholds_of(attempts)
    assert found.shared == [("guards.text", "0.5")]
    assert found.by_task["task-2"] == [("check of item 2", "a: 1"), ("guards.own", "task-2")]


def test_a_verdict_displays_itself(verdict):
    chosen = {"chosen_by": "rule", "check": {"type": "<script>"}}
    changed = verdict.model_copy(update={"items": [verdict.items[0].model_copy(update=chosen)]})
    shown = Page(changed._repr_html_())
    assert (shown.scripts, shown.pictures) == (0, 3)
    for text in ("failed", "Reasoning 0", ITEM["question"], "chosen by a rule", "type: <script>"):
        assert text in shown.text
    assert repr(verdict).startswith("Verdict(task='task', passed=False, reasoning=0.0")
    assert ITEM["question"] in str(verdict)


def test_a_dump_has_the_version_and_no_previews(verdict):
    dumped = verdict.model_dump_json()
    assert "/9j/" not in dumped  # how a JPEG starts in base64
    restored = Verdict.model_validate_json(dumped)
    assert restored.version == version("rover-agent")
    assert Page(restored._repr_html_()).pictures == 0
