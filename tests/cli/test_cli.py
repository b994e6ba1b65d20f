import json
from pathlib import Path

import pytest
from PIL import Image

from tests.clips import walk, write_video
from tests.fakes import LEFT, picture
from tests.helpers import names, run_python


@pytest.mark.usefixtures("fake_models", "photos")
class TestWithFakeModels:
    def test_remember_find_and_forget(self, cli):
        assert len(cli("remember", "photos", "--metadata", "site=a", "--json").json["added"]) == 3
        assert "photos/desk.png" in cli("find", "cup", "--near", "apple", "--show").out
        assert Image.open("rover-found.png").width > 400
        assert "Not seen" in cli("find", "cup", "--where", "site=b").out
        assert names(cli("forget", "photos/desk.png", "--json").json["forgotten"]) == ["desk.png"]
        by_example = cli("find", "--example", "photos/desk.png", "--box", "20,60,80,140", "--json")
        assert names(hit["source"] for hit in by_example.json["evidence"]) == ["hall.png"]
        assert cli("info", "--json").json["namespaces"]["default"]["sources"] == 2
        assert "intact" in cli("doctor", "--json").json["memory"]["detail"]
        assert cli("forget", "--all").code == 0
        assert cli("info", "--json").json["namespaces"] == {}

    def test_remember_resumes_after_an_interrupt(self, cli, encoder):
        encode = encoder.encode

        def interrupted(image):
            if encoder.passes == 2:
                encoder.encode = encode
                raise KeyboardInterrupt
            return encode(image)

        encoder.encode = interrupted
        assert cli("remember", "photos").code == 130
        assert "1 added, 2 unchanged" in cli("remember", "photos").out

    def test_a_large_folder_is_glanced_at_and_can_be_stopped_and_searched(
        self, cli, encoder, monkeypatch
    ):
        monkeypatch.setattr("rover_agent.cli.remember._LARGE_FOLDER", 3)
        encode = encoder.encode

        def interrupted(image):
            if encoder.passes == 4:
                encoder.encode = encode
                raise KeyboardInterrupt
            return encode(image)

        encoder.encode = interrupted
        assert cli("remember", "photos").code == 130
        found = cli("find", "banana", "-k", "1", "--json").json
        assert names(hit["source"] for hit in found["evidence"]) == ["shelf.png"]
        assert cli("remember", "photos").out.endswith("3 unchanged, 0 failed, 0 not images.\n")
        whole = cli("sync", "photos", "--namespace", "other", "--json").json
        assert (len(whole["added"]), whole["unchanged"], "glanced" in whole) == (3, [], False)

    def test_a_glance_that_was_stopped_is_finished_before_any_look(self, cli, monkeypatch):
        monkeypatch.setattr("rover_agent.cli.remember._LARGE_FOLDER", 3)
        cli("remember", "photos/desk.png", "--glance")
        assert "Everything has been glanced at" in cli("remember", "photos").err

    def test_info_and_ask_count_the_glanced_photos(self, cli):
        cli("remember", "photos", "--glance")
        assert cli("info", "--json").json["glanced"] == {"default": 3}
        assert "3 photos have only been glanced" in cli("info").out
        Path("photos").rename("away")
        assert cli("ask", "Is there a cup?", "--json").json["glanced"] == 3

    def test_a_glance_alone_says_so(self, cli):
        assert "3 photos have only been glanced" in cli("remember", "photos", "--glance").out
        assert cli("find", "banana", "-k", "1", "--json").json["glanced"] == 1

    def test_ask_computes_or_uses_a_plug_in(self, cli, tiny_plugin):
        cli("remember", "photos")
        assert cli("ask", "How many bananas?", "--json").json["value"] == 2
        drawn = ("--attention", "attention.png", "-o", "evidence.png")
        result = cli("ask", "What is in the cup?", "--plugin", tiny_plugin, *drawn, "--json")
        assert (result.json["kind"], len(result.json["evidence"])) == ("generated", 2)
        assert Image.open("attention.png").width > 800 < Image.open("evidence.png").width
        assert "no plug-in at" in cli("ask", "How many bananas?", "--plugin", "mistyped").err
        outside = "What is <obj>it</obj><box>[900, 900, 990, 990]</box> in desk.png?"
        assert "lies outside" in cli("ask", outside, "--plugin", tiny_plugin).err

    def test_imported_examples_are_evaluated(self, cli, tiny_plugin, tmp_path):
        item = {
            "img": "desk.png",
            "question": "Is it?",
            "answer": "no",
            "coordinate": "[0, 0, 1, 1]",
        }
        (tmp_path / "gcot.json").write_text(json.dumps([item]))
        cli("examples", "gcot.json", "--format", "mm-gcot", "--images", "photos", "-o", "a.jsonl")
        scores = cli(
            "evaluate", "a.jsonl", "--plugin", tiny_plugin, "--replies", "r.jsonl", "--json"
        ).json
        assert (scores["examples"], scores["answer_accuracy"]) == (1, 0)
        written = json.loads((tmp_path / "r.jsonl").read_text())
        assert (written["answer"], written["answered"], "reply" in written) == ("no", False, True)

    def test_a_memory_gives_examples_that_are_evaluated_by_kind(self, cli, tiny_plugin):
        cli("remember", "photos")
        assert "model-labelled" in cli("examples", "--format", "memory", "-o", "a.jsonl").out
        scored = cli("evaluate", "a.jsonl", "--plugin", tiny_plugin, "--json")
        assert scored.json["by_kind"]["name"]["answer_accuracy"] == 0
        assert "model-labelled" in scored.err
        assert "--format memory" in cli("examples", "-o", "b.jsonl").err

    def test_video_commands(self, cli, tmp_path):
        write_video(tmp_path / "a.mp4", walk(frames=8) + walk("apple", frames=8))
        assert cli("remember", "a.mp4", "--fps", "4").code == 0
        cup, apple = (a["evidence"]["id"] for a in cli("timeline", "--json").json["appearances"])
        entity = cli("name", cup, "Blue", "--json").json["entity"]
        assert "a.mp4 at" in cli("find", "blue").out
        assert "Appeared: 1" in cli("changes", "0", "1.5").out
        assert cli("merge", "Blue", apple, "--json").json["entity"] == entity
        assert "Distinct objects: 1" in cli("timeline").out
        assert cli("split", apple).code == cli("export", "a.mp4", "a.txt").code == 0
        assert cli("summarise", "--keep-days", "0", "--json").json["summarised"] == 1

    def test_a_video_is_reported_as_one(self, cli, tmp_path):
        write_video(tmp_path / "a.mp4", walk())
        assert "a.mp4: video of 3.0 s with 1 track." in cli("remember", "a.mp4", "photos").out
        (video,) = cli("remember", "a.mp4", "--json").json["videos"]
        assert (video["seconds"], video["tracks"]) == (3, 1)

    def test_sources_are_listed_with_filters_and_a_limit(self, cli):
        cli("remember", "photos")
        cli("remember", "photos/hall.png", "--metadata", "site=a")
        assert "photos/desk.png" in cli("sources").out
        assert "3 images.\nNot shown: 2." in cli("sources", "-k", "1").out
        listed = cli("sources", "--where", "site=a", "--json").json
        assert names(one["source"] for one in listed["sources"]) == ["hall.png"]
        assert "1 image." in cli("sources", "--source", "photos/s*").out
        assert "No sources." in cli("sources", "--until", "2001-01-01").out

    def test_an_example_is_not_its_own_hit(self, cli):
        cli("remember", "photos")
        found = cli("find", "--example", "photos/desk.png", "--box", "20,60,80,140", "--json")
        assert names(hit["source"] for hit in found.json["evidence"]) == ["hall.png"]

    def test_names_are_printed_as_text(self, cli):
        picture(cactus=LEFT).save("[red]a\x1b[2J.png")
        cli("remember", ".")
        assert "[red]a?[2J.png" in cli("find", "cactus").out

    @pytest.mark.parametrize(
        ("arguments", "complaint"),
        [
            (["find", "cup", "-m", "mistyped"], "no memory in mistyped"),
            (["find"], "either words"),
            (["find", "--example", "photos/desk.png", "--box", "a,b"], "four numbers"),
            (["find", "cup", "-o", "sheet.unknown"], "cannot be written"),
            (["remember", "missing"], "not found"),
            (["remember", "photos", "--metadata", "site"], "KEY=VALUE"),
            (["sources", "-k", "0"], "1 or more"),
            (["sources", "--where", "site"], "KEY=VALUE"),
            (["forget"], "--all"),
            (["forget", "other.png"], "No remembered image"),
            (["demo", "missing"], "not found"),
            (["mcp", "--judge", "local"], "Give --geo too"),
        ],
    )
    def test_mistakes_are_explained(self, cli, arguments, complaint):
        cli("remember", "photos")
        result = cli(*arguments)
        assert result.code == 1
        assert complaint in result.err

    def test_the_demo_asks_about_what_a_folder_holds(self, cli, photos):
        (photos / "broken.png").touch()
        result = cli("demo", "photos", "--json")
        found = {answer["query"]: len(answer["evidence"]) for answer in result.json["answers"]}
        assert found.items() >= {"cup": 1, "apple": 1, "banana": 1, "giraffe": 0}.items()
        assert "scene" not in found
        assert "broken.png is empty" in result.err


def test_help_and_info_load_no_torch(filled, tmp_path):
    code = """
import sys
from rover_agent.cli.app import app
for arguments in (["--help"], ["info", "-m", sys.argv[1]]):
    app(arguments, standalone_mode=False)
print("torch" in sys.modules)
"""
    assert run_python(code, tmp_path / "memory").split()[-1] == "False"


@pytest.mark.weights
def test_the_demo_on_the_real_models(cli):
    answers = {a["query"]: a["evidence"] for a in cli("demo", "--json").json["answers"]}
    assert answers.pop("giraffe") == []
    assert all(answers.values())
    assert names(hit["source"] for hit in answers["cat"]) == ["chelsea.png"]
    assert Image.open("rover-demo.png").width > 1000
