"""In OpenAI's strict mode a model sends every argument, also those that it does not mean."""

import json

import pytest

from rover_agent import CatalogTool, GeoTool, InspectionTool, RoverTool
from tests.fakes import RIGHT, ColourSurface, picture
from tests.tools.calls import call, parameters_of

FILLERS = [
    {"string": "", "array": [], "number": 0, "integer": 0, "boolean": False},
    {"string": " ", "array": [""], "number": 0.0, "integer": 0, "boolean": False},
    {"string": "", "array": [None], "number": None, "integer": None, "boolean": None},
]


def strictly(tool, fillers, **meant):
    properties = parameters_of(tool, strict=True)["properties"]
    filled_in = {name: fillers[about["type"]] for name, about in properties.items()}
    result = call(tool, **filled_in | meant)
    assert result.status == "success", result.text
    return result


@pytest.mark.parametrize("kind", [RoverTool, CatalogTool, InspectionTool, GeoTool])
def test_every_schema_is_fit_for_strict_mode(kind):
    parameters = parameters_of(kind(), strict=True)
    assert parameters["required"] == list(parameters["properties"])
    assert parameters["additionalProperties"] is False
    assert "runtime" not in parameters["properties"]
    assert not any(word in json.dumps(parameters) for word in ("anyOf", "$ref", "prefixItems"))


@pytest.mark.parametrize("left_out", [RoverTool, CatalogTool, InspectionTool])
def test_any_three_tools_keep_to_anthropics_limit_on_optional_parameters(left_out):
    every = [RoverTool(allow_forget=True), CatalogTool(), InspectionTool(), GeoTool()]
    tools = [tool for tool in every if not isinstance(tool, left_out)]
    schemas = [parameters_of(tool) for tool in tools]
    assert sum(len(one["properties"]) - len(one["required"]) for one in schemas) <= 24


@pytest.mark.parametrize("fillers", FILLERS)
@pytest.mark.parametrize("box", [[], [0], [0, 0, 0, 0], [0.0] * 4, [-1] * 4, ""])
def test_fillers_change_no_result(filled, fillers, box):
    tool = RoverTool(memory=filled)
    for meant in [
        {"action": "find", "query": "cup"},
        {"action": "find", "source": "shelf.png"},
        {"action": "ground", "query": "cup", "source": "desk.png"},
        {"action": "ask", "query": "How many cups are there?"},
        {"action": "timeline", "query": "cup"},
        {"action": "sources"},
    ]:
        assert strictly(tool, fillers, box=box, **meant).text == call(tool, **meant).text


def test_words_for_none_are_fillers_only_where_nothing_is_called_so(filled):
    tool = RoverTool(memory=filled)
    result = call(tool, action="find", query="cup", near="None", since="null", until="N/A")
    assert len(result.artifact["evidence"]) == 2
    parts = {"attributes": ["none"], "relation": "None", "other": "n/a", "pick": "null"}
    for name in ("find", "history"):
        meant = {"action": name, "query": "cup"}
        assert call(tool, **meant, **parts).text == call(tool, **meant).text
    assert call(tool, action="find", query="none").status == "success"


def test_a_wrong_box_or_argument_is_still_refused(filled):
    tool = RoverTool(memory=filled)
    assert "four numbers" in call(tool, action="find", source="desk.png", box=[0, 0, 9]).text
    assert "namespace" in call(tool, action="find", query="cup", namespace="").text


@pytest.mark.parametrize("fillers", FILLERS)
def test_the_catalog_takes_fillers(memory, shop, fillers):
    tool = CatalogTool(memory=memory, roots=[shop])
    strictly(tool, fillers, action="load", source="catalog.csv")
    strictly(tool, fillers, action="confirm", source="cup.png", skus=["C-1", ""], box=[0] * 4)
    audit = strictly(tool, fillers, action="audit", source=str(shop))
    assert audit.artifact["missing"] == audit.artifact["forbidden"] == {}


def test_inspection_takes_fillers(memory, tmp_path):
    (tmp_path / "good").mkdir()
    for serial in range(3):
        picture(cup=RIGHT, serial=serial).save(tmp_path / "good" / f"{serial}.png")
    tool = InspectionTool(memory=memory, roots=[tmp_path], model=ColourSurface())
    strictly(tool, FILLERS[1], action="enroll", source="good")
    result = strictly(tool, FILLERS[1], action="inspect", source="good/0.png", template="none")
    assert result.artifact["inspections"][0]["verdict"] == "good"
