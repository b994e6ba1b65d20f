import json
import re
import runpy

import pytest

import rover_agent
from tests.clips import walk, write_video
from tests.fakes import ScriptedModel
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if "```python" in TEXTS[p]], ids=lambda p: p.name
)
def test_the_python_examples_run(page, fake_models, photos, shop, monkeypatch):
    monkeypatch.chdir(photos.parent)
    write_video(photos.parent / "dock.mp4", walk())
    for code in re.findall(r"```python\n(.*?)```", TEXTS[page], re.DOTALL):
        exec(compile(code, page.name, "exec"), {"model": ScriptedModel()})


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_links_lead_somewhere():
    for page, text in TEXTS.items():
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
            file = (page.parent / target).resolve() if target else page
            assert file.exists(), (page.name, target)
            headings = re.findall(r"(?m)^#+ (.*)", TEXTS.get(file, ""))
            assert not anchor or anchor in map(anchor_of, headings), (page.name, anchor)


def test_the_public_surface_is_listed():
    listing = TEXTS[ROOT / "docs" / "memory.md"].split("## ")[1]
    listed = re.findall(r"`(\w+)`", "\n".join(re.findall(r"(?m)^\|.*", listing)))
    assert sorted(listed) == sorted(rover_agent.__all__)
    assert all(getattr(rover_agent, name) for name in listed)


def test_the_served_graphs_load():
    for target in json.loads((ROOT / "langgraph.json").read_bytes())["graphs"].values():
        file, name = target.split(":")
        assert "messages" in runpy.run_path(str(ROOT / file))[name].channels
