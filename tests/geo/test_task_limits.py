"""Task files that are built to be slow, and the files that tasks name."""

import json
import os
import unicodedata

import pytest

from rover_agent import RoverError, verify_edit
from rover_agent.geo.task_files import read_task, read_tasks
from rover_agent.media.access import Access
from tests.fakes import picture

TASK = {"instruction": "Dry it.", "rubric": [{"question": "Less?"}]}
YAML = "instruction: Dry it.\nrubric: [{question: Less}]\n"
DECOMPOSED = unicodedata.normalize("NFD", "café.png")
NOT_UTF8 = os.fsdecode(b"caf\xe9.png")


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_tasks(tmp_path / name, Access())

    return read


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"], ids=["lists", "merges"])
def test_aliases_of_aliases_are_refused(read, form):
    lines = ["notes:", "  - &a0 {x: y}"]
    for level in range(9):
        repeated = ", ".join([f"*a{level}"] * 9)
        lines.append(f"  - &a{level + 1} {form.format(repeated)}")
    with pytest.raises(RoverError, match="aliases repeat"):
        read("a.yaml", YAML + "\n".join(lines))


def test_tasks_may_share_their_fields_by_alias(read):
    first = "- &first {id: a, instruction: Dry it., rubric: [{question: Less}]}\n"
    tasks = read("a.yaml", first + "- {<<: *first, id: b}")
    assert [placed.task.id for placed in tasks] == ["a", "b"]


@pytest.mark.parametrize("depth", [150, 600, 20_000])
@pytest.mark.parametrize("name", ["a.yaml", "a.json", "a.jsonl"])
def test_deep_nesting_is_refused(read, name, depth):
    text = json.dumps(TASK | {"notes": "HERE"}).replace('"HERE"', "[" * depth + "]" * depth)
    with pytest.raises(RoverError, match="nested over 100"):
        read(name, text)


def test_an_alias_inside_itself_is_refused(read):
    with pytest.raises(RoverError, match="nested over 100"):
        read("a.yaml", YAML + "notes: &a [*a]")


@pytest.mark.parametrize(
    ("written", "stored"),
    [("café.png", DECOMPOSED), (DECOMPOSED, "café.png"), (NOT_UTF8, NOT_UTF8)],
    ids=["decomposed", "composed", "not UTF-8"],
)
def test_a_file_is_found_however_its_name_is_spelled(tmp_path, written, stored):
    folder = tmp_path / os.fsdecode(b"t\xe2che")
    folder.mkdir()
    picture().save(folder / stored)
    (folder / "task.json").write_text(json.dumps(TASK | {"input": written}))
    for given in (folder, TASK | {"input": folder / written}):
        assert verify_edit(given, picture()).model_dump_json()


def test_an_edit_finds_its_task_in_either_unicode_form(read, tmp_path):
    read("a.json", json.dumps([TASK | {"id": "tea"}, TASK | {"id": "café"}]))
    assert read_task(tmp_path / "a.json", Access(), DECOMPOSED).task.id == "café"


def test_a_memorys_own_files_are_never_opened(memory, tmp_path):
    folder = tmp_path / "memory"
    database = folder / "memory.sqlite"
    picture().save(tmp_path / "in.png")
    with pytest.raises(RoverError, match="memory's own files"):
        read_tasks(database, Access())
    for field in ("input", "reference", "region", "elevation"):
        with pytest.raises(RoverError, match=f"{field}: .*memory's own files"):
            verify_edit(TASK | {"input": tmp_path / "in.png", field: database}, picture())
    os.link(database, folder / "linked.json")
    (folder / "a.yaml").write_text(YAML)
    assert [placed.task.id for placed in read_tasks(folder, Access())] == ["a"]
