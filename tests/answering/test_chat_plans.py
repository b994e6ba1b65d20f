"""A chat model makes the plan for a question that the English rules do not understand."""

import json
import re

import pytest

from rover_agent import ask
from tests.fakes import ScriptedModel, calling
from tests.helpers import names
from tests.providers import hosted_model

CUP = {"name": "cup"}


def planning(plan, *then):
    return ScriptedModel(replies=[calling(plan, tool="SearchPlan"), *then])


@pytest.mark.parametrize(
    ("question", "plan", "expected"),
    [
        ("¿Cuántas tazas hay?", {"form": "count", "things": [CUP]}, 2),
        (
            "Gibt es eine rote Tasse?",
            {"form": "exists", "things": [CUP | {"attributes": ["red"]}]},
            False,
        ),
        (
            "杯子在苹果右边吗",
            {"form": "exists", "things": [CUP | {"relation": "right of", "other": "apple"}]},
            True,
        ),
        ("Combien de photos sans tasse ?", {"form": "count_images", "without": [CUP]}, 1),
        (
            "Hat shelf.png weniger Tassen als desk.png?",
            {"form": "fewer", "things": [CUP], "images": [1, 2], "medium": "photo"},
            True,
        ),
    ],
)
def test_the_models_plan_is_computed_without_showing_it_images(filled, question, plan, expected):
    model = planning(plan)
    answer = ask(filled, question, model=model)
    assert (answer.kind, answer.value, answer.sure) == ("computed", expected, True)
    ((_, sent),) = model.received
    assert isinstance(sent.content, str)


def test_what_the_model_plans_is_still_checked_or_named(filled):
    model = planning({"form": "exists", "things": [CUP | {"attributes": ["hot"]}]})
    answer = ask(filled, "¿Hay una taza caliente?", model=model)
    assert (answer.sure, answer.unchecked) == (False, ("hot",))


def test_an_open_plan_chooses_the_images(filled):
    model = planning({"form": "open", "things": [{"name": "banana"}]}, "Sí.")
    answer = ask(filled, "¿Está maduro el plátano?", model=model)
    assert (answer.kind, set(names(answer.evidence))) == ("generated", {"shelf.png"})
    assert model.received[1][-1].text.endswith("¿Está maduro el plátano?")


@pytest.mark.parametrize(
    "reply",
    [
        "I cannot.",
        calling({"form": "guess"}, tool="SearchPlan"),
        calling({"form": "count"}, tool="SearchPlan"),
        calling({"form": "count", "things": [{"name": ""}]}, tool="SearchPlan"),
        calling({"form": "count", "things": [CUP], "without": [CUP]}, tool="SearchPlan"),
        calling({"form": "count", "things": [CUP], "images": [3]}, tool="SearchPlan"),
        calling({"form": "count", "things": [CUP | {"relation": "loves"}]}, tool="SearchPlan"),
    ],
)
def test_without_a_usable_plan_the_answer_is_open(filled, reply):
    model = ScriptedModel(replies=[reply, "One."])
    answer = ask(filled, "How many handles does the cup have?", model=model)
    assert (answer.kind, answer.text[:4], answer.sure) == ("generated", "One.", False)


def test_a_plainly_open_question_costs_one_call(filled):
    model = ScriptedModel()
    ask(filled, "Why is the cup here?", model=model)
    assert len(model.received) == 1


def test_a_hosted_model_gets_a_schema_that_it_can_fill(filled):
    plan = json.dumps({"form": "count", "things": [CUP]})
    with hosted_model("openai", [plan]) as (model, sent):
        assert ask(filled, "¿Cuántas tazas hay?", model=model).value == 2
    schema = json.dumps(sent[0]["response_format"])
    assert '"default"' not in schema
    assert "anyOf" not in schema


def test_the_model_is_told_which_evidence_is_unsure(doubtful):
    model = ScriptedModel()
    answer = ask(doubtful, "What is on the cup?", model=model)
    (unsure,) = [hit for hit in answer.evidence if not hit.sure]
    flagged = re.findall(r'#(\d+) {.*"unsure": true', model.received[0][-1].text)
    assert (flagged, names([unsure])) == ([str(unsure.id)], ["attic.png"])
