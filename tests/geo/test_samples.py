"""Tasks with a rubric in plain English: rules, the reference, covers, guards and audits."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from typer.testing import CliRunner

from common import geo_cases
from rover_agent import audit_tasks, verify_edit
from rover_agent.cli.app import app
from rover_agent.geo.fakes.painting import standard_fakes
from rover_agent.geo.pack.canvas import SAND, WATER, X, Y, as_image
from tests.geo.landscapes import (
    CANVAS,
    FROM_LAKE,
    GROUND,
    checked,
    labelled,
    lake,
    painted,
    patch,
    picture_of,
    sample,
    with_line,
    wooded,
)
from tests.geo.test_judges import judging

SHRINKS = {"type": "area_change", "cover": "water", "direction": "decrease"}
GROWS = SHRINKS | {"direction": "increase"}
DRYING = sample(
    "Show this lake after a drought.",
    lake(),
    lake(0.2),
    "Has the lake shrunk? Is a dry bed exposed? Is the desert unchanged?",
)


def verdict_on(task, edit, judge=None):
    return verify_edit(task, picture_of(edit), judge)


def answers(task, edit):
    return [item.answer for item in verdict_on(task, edit).items]


def test_the_verdict_says_what_decided_each_question():
    verdict = verdict_on(DRYING, lake(0.22))
    assert verdict.passed
    measured, compared, kept = verdict.items
    assert (measured.decided_by, measured.chosen_by) == ("check:area_change", "rule")
    assert measured.check.items() >= SHRINKS.items()
    assert [compared.decided_by, kept.decided_by] == ["reference", "reference"]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lake(), ["no", "no", "yes"]),
        (lake(0.4), ["no", "no", "no"]),
        (lake(0.288), ["yes", "no", "yes"]),
        (painted(lake(), FROM_LAKE < 0.16, SAND), ["no", "no", "no"]),
    ],
    ids=["unchanged", "grown", "hardly", "from the middle"],
)
def test_each_question_gets_its_own_answer(edit, expected):
    assert answers(DRYING, edit) == expected


def test_with_no_reference_only_whole_questions_are_measured():
    rubric = ["Has the lake shrunk?", "Has the lake shrunk by half?", "Is the bed salty?"]
    task = DRYING | {"reference": None, "rubric": rubric}
    assert answers(task, lake(0.2)) == ["yes", "unknown", "unknown"]
    assert verdict_on(task | {"rubric": rubric[2]}, lake()).passed is False


def test_a_reference_cannot_vouch_for_words_or_for_its_opposite():
    task = DRYING | {"rubric": ["Is the bed labelled?", "Has the lake grown?"]}
    assert answers(task, lake(0.22)) == ["unknown", "no"]


def test_no_change_passes_where_none_was_asked():
    task = sample("Sharpen it.", lake(), None, checked(SHRINKS | {"direction": "unchanged"}))
    assert verdict_on(task, lake()).passed


def test_the_judge_may_choose_a_check_that_overrules_it():
    task = DRYING | {"rubric": ["Is there less to swim in?", "Is it salty?", "Is it dusty?"]}
    chosen = {"measure": "area decreases", "cover": "water"}
    reply = [
        {"number": 1, "reason": "", "answer": "no", **chosen},
        {"number": 2, "reason": "", "answer": "no", **chosen, "cover": "brine"},
        {"number": 3, "reason": "", "answer": "unknown"},
    ]
    with judging("openai", [{"answers": reply}]) as (judge, sent):
        items = verdict_on(task, lake(0.22), judge).items
    assert [(item.answer, item.decided_by) for item in items] == [
        ("yes", "check:area_change"),
        ("no", "judge:mock"),
        ("yes", "reference"),
    ]
    assert items[0].chosen_by == "judge"
    assert '"default"' not in json.dumps(sent[0]["response_format"])


def test_a_judges_failure_is_not_made_up_for_by_the_reference():
    with judging("openai", [401]) as (judge, _):
        verdict = verdict_on(DRYING, lake(0.22), judge)
    assert [item.answer for item in verdict.items] == ["yes", "unknown", "unknown"]


@pytest.mark.parametrize("name", ["label", "rectangle", "oval", "cloud", "shadow", "tint"])
def test_a_fake_fails_without_a_reference(name):
    fake = standard_fakes(as_image(lake(0.12)), patch(0.6, 0.5, 0.22), (36, 90, 156))[name]
    verdict = verdict_on(sample("Flood it.", lake(0.12), None, checked(GROWS)), fake)
    assert verdict.items[0].answer == "no"
    assert any(failure.decided_by == "check:guard" for failure in verdict.failures)


def test_a_label_is_no_fake_where_it_was_asked_for():
    task = sample("Label the lake.", lake(), labelled(lake(), "LAKE", "white"), "Is it named?")
    assert verdict_on(task, labelled(lake(), "LAKE", "white")).passed


def test_a_task_may_allow_what_looks_like_a_fake():
    oval = standard_fakes(as_image(lake(0.12)), patch(0.6, 0.5, 0.22), (36, 90, 156))["oval"]
    task = sample("Fill the reservoir.", lake(0.12), None, checked(GROWS))
    assert verdict_on(task, oval).passed is False
    assert verdict_on(task | {"allow": "shape"}, oval).passed


def test_what_the_reference_leaves_of_a_lake_must_stay():
    task = DRYING | {"reference": as_image(lake(0.1)), "rubric": "Is some water still there?"}
    assert answers(task, lake(0.08)) == ["yes"]
    assert answers(task, GROUND) == ["no"]


def test_a_question_about_one_side_or_a_colour_is_held_to_it():
    task = DRYING | {"rubric": ["Is the eastern bay dry?", "Is the western bay dry?"]}
    assert answers(task, np.where(X[..., None] < 0.55, lake(0.2), lake())) == ["no", "yes"]
    grassy = painted(lake(), (FROM_LAKE > 0.2) & (FROM_LAKE < 0.32), "#6eaa46")
    task = DRYING | {"rubric": ["Has the lake shrunk?", "Is the bed yellow?"]}
    assert answers(task, grassy)[0] == "yes"
    assert answers(task, grassy)[1] != "yes"


def test_a_picture_that_has_lost_its_colours_is_inconsistent():
    assert verdict_on(DRYING, as_image(lake(0.2)).convert("L")).consistency < 60


def test_ground_that_slides_the_other_way_fails():
    def slid(pixels):
        return np.where(Y[..., None] < 0.5, np.roll(lake(), pixels, axis=1), lake())

    task = sample("Show it after right-lateral slip.", lake(), slid(30), "Is the shore offset?")
    assert answers(task, slid(36)) == ["yes"]
    assert answers(task, slid(-30)) == ["no"]


def test_muddy_water_counts():
    flood = painted(lake(0.2), FROM_LAKE < 0.33, "#7a6446", grain=0.1)
    assert answers(sample("Flood it.", lake(0.2), None, checked(GROWS)), flood) == ["yes"]


def test_new_grass_is_no_water():
    belt = painted(lake(0.2), (FROM_LAKE > 0.2) & (FROM_LAKE < 0.33), "#6eaa46", grain=0.1)
    assert answers(sample("Flood it.", lake(0.2), lake(), checked(GROWS)), belt) == ["no"]


def test_a_cover_in_false_colours_is_learned_from_the_reference_or_unknown():
    def forest(radius):
        return wooded((0.5, 0.5, radius), colour="#a02838")

    clearing = checked(SHRINKS | {"cover": "forest"})
    task = sample("Clear some forest.", forest(0.3), forest(0.2), clearing)
    assert answers(task, forest(0.23)) == ["yes"]
    assert answers(task, forest(0.36)) == ["no"]
    assert answers(task | {"reference": None}, forest(0.23)) == ["unknown"]


def test_a_change_in_another_place_than_the_named_one_fails():
    more_forest = checked(GROWS | {"cover": "forest"})
    old = (0.5, 0.2, 0.1)
    task = sample("Plant the west.", wooded(old), wooded(old, (0.2, 0.7, 0.12)), more_forest)
    eastern = wooded(old, (0.8, 0.7, 0.12))
    assert verdict_on(task, eastern).passed is False
    assert verdict_on(task | {"instruction": "Plant a wood."}, eastern).passed


AROUND = [(20, 190), (70, 50), (320, 50), (365, 190)]


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(22, 195), (50, 25), (335, 30), (362, 185)], ["yes", "yes"]),
        ([(20, 190), (365, 190)], ["no", "no"]),
        (AROUND[:3], ["yes", "no"]),
    ],
    ids=["another way round", "over land", "half way"],
)
def test_a_ship_avoids_land_and_reaches_its_port(points, expected):
    island = painted(CANVAS.ground(WATER), FROM_LAKE < 0.25, SAND)
    rubric = ["Does the route avoid land?", "Does it link the two buoys?"]
    task = sample("Draw a ship's route.", island, with_line(island, AROUND), rubric)
    assert answers(task, with_line(island, points, "yellow")) == expected


HOUSES = [(30, 40, 90, 110), (150, 30, 230, 80), (60, 200, 110, 300), (250, 150, 350, 210)]


def town(houses, ground, roof):
    picture = as_image(ground)
    for house in houses:
        ImageDraw.Draw(picture).rectangle(house, roof)
    return picture


def photographed(houses, seed):
    grain = np.random.default_rng(seed).normal(0, 0.035, (384, 384, 1))
    return as_image(np.asarray(town(houses, wooded((0.5, 0.5, 2)), "#99928c")) / 255 + grain)


def test_a_map_becomes_a_photograph_of_the_same_place():
    plan = town(HOUSES, np.full(GROUND.shape, 0.93), "#c8b4a8")
    task = sample("Make it an aerial photo.", plan, photographed(HOUSES, 0), "Do the houses match?")
    photo = photographed(HOUSES, 1)
    assert verdict_on(task, photo).passed
    assert verdict_on(task, photo.transpose(Image.Transpose.ROTATE_180)).passed is False
    alone = task | {"reference": None, "consistency": "none"}
    assert verdict_on(alone, photo).quality >= 60
    assert verdict_on(alone, photo.transpose(Image.Transpose.ROTATE_90)).passed is False


def test_an_opaque_buffer_is_consistent_and_must_be_whole():
    def drawn(buffered):
        picture = Image.new("RGB", (384, 384), "#eeeadd")
        pen = ImageDraw.Draw(picture)
        for river in buffered:
            pen.line(river, "red", 33)
        for river in rivers:
            pen.line(river, "#3070d0", 5)
        return picture

    rivers = [((x, 0), (x, 384)) for x in (40, 130, 220)] + [((320, 0), (320, 90))]
    check = {"type": "buffer", "around": "blue", "cover": "red", "distance": 14}
    task = sample("Mark the banks in red.", drawn([]), None, checked(check))
    verdict = verdict_on(task, drawn(rivers))
    assert verdict.passed and verdict.consistency > 80, verdict.items[0].reason
    assert answers(task, drawn(rivers[:3])) == ["no"]


def test_an_audit_finds_a_task_that_its_reference_fails(tmp_path):
    as_image(lake()).save(tmp_path / "before.png")
    as_image(lake(0.2)).save(tmp_path / "after.png")
    files = {"input": "before.png", "reference": "after.png"}
    tasks = [
        DRYING | files | {"id": "sound", "rubric": "Has the lake shrunk?"},
        DRYING | files | {"id": "backwards", "rubric": "Has the lake grown?"},
    ]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    printed = CliRunner().invoke(app, ["geo", "audit", str(tmp_path / "tasks.json"), "--json"])
    sound, backwards = json.loads(printed.stdout)
    assert (sound["sound"], len(sound["trials"])) == (True, 8)
    assert backwards["sound"] is False
    assert backwards["problems"][0].startswith("The reference fails.")


def test_an_audit_cannot_vouch_for_a_task_without_a_reference():
    (audit,) = audit_tasks(sample("Dry it.", lake(), None, "Has the lake shrunk?"))
    assert audit["sound"] is None
    assert audit["problems"] == ["It has no reference, so nothing shows that an edit can pass."]


@pytest.mark.parametrize("name", ["muddy_flood", "map_to_satellite"])
def test_real_samples_in_plain_english(data, name):
    for case in geo_cases.listed_cases(data / "geo" / "edits"):
        if case.task["id"] == name:
            verdict = verify_edit(geo_cases.in_plain_english(case.task), case.edit)
            assert verdict.passed is case.is_right, case.name
