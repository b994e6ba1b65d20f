"""The examples of docs/extending.md: each runs, and prints what the page says."""

import ast
import re
import runpy

import pytest
from PIL import Image
from skimage import data

import rover_agent
from tests.helpers import ROOT, run_python

GUIDE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
EXAMPLES = ROOT / "examples" / "extending"


def printed_by(file_name):
    """In a process of its own, so that what an example registers reaches no other test."""
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    return run_python(code, EXAMPLES / file_name)


def shown_for(file_name):
    command = re.escape(f"$ python examples/extending/{file_name}\n")
    return re.search(f"{command}(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_uses_only_exported_names(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("rover_agent"):
            assert node.module == "rover_agent"
            assert {alias.name for alias in node.names} <= set(rover_agent.__all__)


@pytest.mark.parametrize("file_name", ["coin_detector.py", "cloud_check.py"])
def test_the_guide_shows_the_examples_own_class(file_name):
    source = (EXAMPLES / file_name).read_text(encoding="utf-8")
    (definition,) = [node for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
    assert ast.get_source_segment(source, definition) in GUIDE


def test_the_coin_detector_proposes_every_coin_and_nothing_on_bare_cloth():
    detector = runpy.run_path(str(EXAMPLES / "coin_detector.py"))["CoinDetector"]()
    coins = Image.fromarray(data.coins()).convert("RGB")
    cloth = Image.new("RGB", coins.size)
    found = detector.propose_many([coins, cloth])
    assert [len(proposals.boxes) for proposals in found] == [24, 0]


@pytest.mark.weights
def test_the_coin_example_prints_what_the_guide_says():
    assert printed_by("coin_detector.py") == shown_for("coin_detector.py")


def test_the_cloud_example_prints_what_the_guide_says():
    assert printed_by("cloud_check.py") == shown_for("cloud_check.py")


def test_the_guide_shows_the_examples_own_action():
    source = (EXAMPLES / "colour_action.py").read_text(encoding="utf-8")
    (definition,) = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    assert ast.get_source_segment(source, definition) in GUIDE


def test_the_colour_action_names_the_colour_of_what_is_found(filled):
    colour = runpy.run_path(str(EXAMPLES / "colour_action.py"))["colour"]
    tool = rover_agent.RoverTool(memory=filled, actions=[colour])
    assert tool.invoke({"action": "colour", "query": "cup"}) == "It is mostly blue."
    assert tool.invoke({"action": "colour", "query": "banana"}) == "It is mostly yellow."
    assert tool.invoke({"action": "colour", "query": "cup", "source": "shelf.png"}) == "Not seen."


@pytest.mark.weights
def test_the_colour_example_prints_what_the_guide_says():
    assert printed_by("colour_action.py") == shown_for("colour_action.py")
