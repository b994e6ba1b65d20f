"""A model is shown short paths, and may give each of them back."""

import json
import re

import pytest

from rover_agent import Catalog, CatalogTool, GeoTool, InspectionTool, RoverTool
from tests.fakes import LEFT, RIGHT, WHOLE, ColourSurface, picture
from tests.tools.calls import call

FILES = ["a/x.png", "a/sub/x.png", "a/sub/y.png", "b/x.png", "b/a/x.png", "b/#1", "b/ z.png"]


def save(path, **things):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture(**things).save(path, "PNG")
    return path


def shown_paths(result):
    return [json.loads(path) for path in re.findall(r'(?m)^#.*? in (".*?"),', result.text)]


@pytest.mark.parametrize("roots", [[], ["."], ["a"], ["a", "b"], ["a", "a/sub"]])
@pytest.mark.parametrize("working_folder", [".", "b"])
def test_every_path_that_is_shown_leads_back(memory, tmp_path, monkeypatch, roots, working_folder):
    memory.remember([save(tmp_path / name, cup=LEFT) for name in FILES])
    monkeypatch.chdir(tmp_path / working_folder)
    tool = RoverTool(memory=memory, roots=[tmp_path / root for root in roots])
    result = call(tool, action="find", query="cup", k=50)
    assert len(result.artifact["evidence"]) == len(FILES)
    for path, hit in zip(shown_paths(result), result.artifact["evidence"], strict=True):
        assert hit["source"].startswith(str(tmp_path))
        assert not path.startswith("/")
        for request in [
            {"action": "find", "query": "cup", "source": path},
            {"action": "ground", "query": "cup", "source": path},
            {"action": "timeline", "query": "cup", "source": path},
            {"action": "ask", "query": "Is there a cup?", "source": path},
        ]:
            assert [one["id"] for one in call(tool, **request).artifact["evidence"]] == [hit["id"]]
        assert call(tool, action="remember", source=path).artifact["unchanged"] == [hit["source"]]


def test_a_path_starts_at_the_root_or_else_is_as_short_as_can_be(memory, tmp_path):
    memory.remember(save(tmp_path / "trip" / "day" / "x.png", cup=LEFT))
    request = {"action": "find", "query": "cup"}
    assert shown_paths(call(RoverTool(memory=memory), **request)) == ["x.png"]
    rooted = RoverTool(memory=memory, roots=tmp_path / "trip")
    assert shown_paths(call(rooted, **request)) == ["day/x.png"]


def test_a_name_that_an_unremembered_file_has_is_not_used(memory, tmp_path):
    memory.remember(save(tmp_path / "old" / "x.png", cup=LEFT))
    save(tmp_path / "new" / "x.png", apple=LEFT)
    tool = RoverTool(memory=memory, roots=tmp_path / "new")
    assert shown_paths(call(tool, action="find", query="cup")) == ["old/x.png"]


def test_the_end_of_a_folders_path_limits_a_search_but_erases_nothing(memory, tmp_path):
    memory.remember([save(tmp_path / name, cup=LEFT) for name in FILES])
    tool = RoverTool(memory=memory, allow_forget=True)
    assert "2 found" in call(tool, action="find", query="cup", source="sub/").text
    assert "could be any of" in call(tool, action="find", query="cup", source="a").text
    assert call(tool, action="forget", source="sub").status == "error"


def test_remembering_and_forgetting_speak_of_short_paths(memory, photos):
    (photos / "broken.png").touch()
    tool = RoverTool(memory=memory, roots=photos, allow_forget=True)
    remembered = call(tool, action="remember", source="photos")
    assert 'Images: "desk.png", "hall.png", "shelf.png".' in remembered.text
    assert 'Failed: "broken.png is empty' in remembered.text
    forgotten = call(tool, action="forget", source="hall.png")
    assert forgotten.text == 'Forgot 1 image: "hall.png".'
    assert forgotten.artifact["forgotten"] == [str(photos / "hall.png")]


def test_the_catalog_shows_short_paths_and_takes_bare_names(memory, shop, tmp_path):
    Catalog(memory, "shop").load(shop / "catalog.csv")
    new = save(shop / "in" / "new.png", cup=WHOLE)
    memory.remember(save(tmp_path / "elsewhere" / "old.png", apple=WHOLE))
    tool = CatalogTool(memory=memory, roots=shop)
    for source in ("in", "in/new.png"):
        result = call(tool, action="match", source=source)
        assert result.text.startswith('"in/new.png": "C-1"')
        assert result.artifact["evidence"][0]["source"] == str(new)
    assert call(tool, action="match", source="old.png").text.startswith('"old.png": "007"')
    assert call(tool, action="confirm", source="old.png", skus=["007"]).status == "success"
    audit = call(tool, action="audit", source="old.png", required_brands=["B"])
    assert '"old.png" lacks "B"' in audit.text


def test_inspection_and_verification_take_bare_names(memory, tmp_path):
    memory.remember(save(tmp_path / "elsewhere" / "good.png", apple=LEFT))
    memory.remember(save(tmp_path / "elsewhere" / "after.png", apple=LEFT, cactus=RIGHT))
    inspection = InspectionTool(memory=memory, model=ColourSurface())
    result = call(inspection, action="inspect", source="after.png", template="good.png")
    assert '\n"after.png": ' in result.text
    assert "Good images: 1" in call(inspection, action="enroll", source="good.png").text

    save(tmp_path / "tasks" / "before.png", apple=LEFT)
    rubric = [{"question": "A cactus?", "check": {"type": "presence", "object": "cactus"}}]
    task = {"instruction": "Add a cactus.", "input": "before.png", "rubric": rubric}
    (tmp_path / "tasks" / "task.json").write_text(json.dumps(task))
    geo = GeoTool(memory=memory, roots=tmp_path / "tasks")
    assert 'yes: "A cactus?"' in call(geo, task="task.json", edit="after.png").text
