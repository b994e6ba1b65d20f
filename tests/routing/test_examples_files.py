import json
import os
import unicodedata

import av
import numpy as np
import pytest

from rover_agent import RoverError, load_image
from rover_agent.routing.training.coco import from_coco
from rover_agent.routing.training.evaluation import ReplyScore, score_reply, summarise
from rover_agent.routing.training.examples import Example, is_right, read_examples, write_examples
from rover_agent.routing.training.importers import from_mm_gcot, from_videoespresso
from rover_agent.routing.training.settings import read_settings
from tests.fakes import LEFT, picture
from tests.helpers import names

LINE = '{"images": ["photos/desk.png"], "question": "Café?", "answer": 2}'


def written(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_lines_as_editors_save_them(tmp_path, photos, encoding):
    (tmp_path / "set.jsonl").write_bytes(f"\r\n{LINE}\r\n\r\n".encode(encoding))
    expected = Example(images=[str(photos / "desk.png")], question="Café?", answer="2")
    assert read_examples(tmp_path / "set.jsonl") == [expected]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (LINE[:-5], "line 2: Invalid JSON"),
        (LINE.replace("answer", "anwser"), "line 2: .*answer: Field required"),
        (LINE.replace("desk", "gone"), "line 2: .*gone.png was not found"),
    ],
)
def test_a_bad_line_is_named(tmp_path, photos, line, complaint):
    (tmp_path / "set.jsonl").write_text(f"{LINE}\n{line}", encoding="utf-8")
    with pytest.raises(RoverError, match=complaint):
        read_examples(tmp_path / "set.jsonl")


def test_coco_labels_give_grounded_questions_on_the_largest_box(tmp_path, photos):
    boxes = [(0, 1, [20, 60, 60, 80]), (0, 1, [200, 0, 40, 40]), (0, 2, [100, 60, 60, 80])]
    labels = {
        "images": [
            {"id": at, "file_name": name, "width": 320, "height": 240}
            for at, name in enumerate(["desk.png", "shelf.png"])
        ],
        "categories": [{"id": 1, "name": "apple"}, {"id": 2, "name": "cup"}],
        "annotations": [
            {"image_id": image, "category_id": category, "bbox": box}
            for image, category, box in boxes
        ],
    }
    examples = from_coco(written(tmp_path / "coco.json", labels), photos, 0)
    built = {example.question: example for example in examples}
    which = built["Which image shows the apple?"]
    assert names(which.images)[int(which.answer) - 1] == "desk.png"
    assert f"image {which.answer}</obj><box>[20, 60, 80, 140]</box>" in which.reasoning
    assert {example.kind for example in examples} == {"name", "nearest", "absent"}
    assert {example.labelled_by for example in examples} == {None}
    with pytest.raises(RoverError, match="--images"):
        from_coco(tmp_path / "coco.json", tmp_path, 0)


def test_mm_gcot_fractions_become_pixel_patterns_ending_on_the_answers_box(tmp_path, photos):
    steps = (
        "Step 1: The desk is at [0.000, 0.500, 1.000, 0.502].\n"
        "Step 2: The cups are at [0.25, 0.25, 0.25, 0.5]\nStep 3: They are blue."
    )
    item = {"id": 4, "img": "desk.png", "question": "Colour?", "cot": steps, "answer": "Blue"}
    items = [{**item, "coordinate": box} for box in ("[0.25, 0.25, 0.25, 0.5]", "[0, 0, 0.5, 0.5]")]
    first, second = from_mm_gcot(written(tmp_path / "gcot.json", items), photos)
    assert first.reasoning == (
        "<obj>The desk in image 1</obj><box>[0, 120, 320, 240]</box>. "
        "<obj>The cups in image 1</obj><box>[80, 60, 160, 180]</box> They are blue."
    )
    assert second.reasoning.endswith("<box>[0, 0, 160, 120]</box>.")


def test_videoespresso_gives_frames_from_the_whole_video_and_a_letter(tmp_path):
    with av.open(str(tmp_path / "clip.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", 8, width=320, height=240)
        for at in range(32):
            shown = picture(apple=LEFT) if at < 16 else picture(cup=LEFT)
            video.mux(stream.encode(av.VideoFrame.from_image(shown)))
        video.mux(stream.encode())
    item = {"video_path": "clip.mp4", "question": "Last?", "options": ["(A): cup", "(B): apple"]}
    file = written(tmp_path / "bench.json", [{**item, "correct_answer": "(A)", "task": "Order"}])
    (example,) = from_videoespresso(file, tmp_path, tmp_path / "frames")
    channels = [int(np.argmax(load_image(image).getpixel((50, 100)))) for image in example.images]
    assert channels == [0] * 4 + [2] * 4
    assert is_right("<answer>(a)</answer>", example)
    assert not is_right("<answer>B</answer>", example)
    (tmp_path / "clip.mp4").write_text("not a video")
    with pytest.raises(RoverError, match="not a video of a known format"):
        list(from_videoespresso(file, tmp_path, tmp_path / "frames"))


def test_answers_grounding_and_consistency():
    def box(image, right):
        return f"<obj>it in image {image}</obj><box>[0, 0, {right}, 10]</box>"

    example = Example(images=["a", "b"], question="?", reasoning=box(1, 10), answer="red cup")
    replies = {
        f"{box(1, 20)}<answer>The red cup.</answer>": ReplyScore(True, True),
        f"{box(1, 21)}<answer>red cup</answer>": ReplyScore(True, False),
        f"{box(1, 10)} red cup": ReplyScore(False, True),
        f"{box(2, 10)}<answer>cup</answer>": ReplyScore(False, False),
        "": ReplyScore(False, False),
    }
    for reply, expected in replies.items():
        assert score_reply(reply, example, [(50, 50), (50, 50)]) == expected
    assert list(summarise(list(replies.values())).values()) == [5, 2 / 5, 2 / 5, 1 / 3]


DECOMPOSED = unicodedata.normalize("NFD", "café.png")
NOT_UTF8 = os.fsdecode(b"caf\xe9.png")


def labels_of(name, width=320):
    return {
        "images": [
            {"id": 0, "file_name": name, "width": width, "height": 240},
            {"id": 1, "file_name": "shelf.png", "width": 320, "height": 240},
        ],
        "categories": [{"id": 1, "name": "apple"}],
        "annotations": [{"image_id": 0, "category_id": 1, "bbox": [20, 60, 60, 80]}],
    }


@pytest.mark.parametrize(
    ("name", "stored"),
    [("café.png", DECOMPOSED), (DECOMPOSED, "café.png"), (NOT_UTF8, NOT_UTF8)],
    ids=["decomposed", "composed", "not UTF-8"],
)
def test_an_image_is_found_however_its_name_is_spelled(photos, name, stored):
    image = (photos / "desk.png").rename(photos / stored)
    line = {"images": [name], "question": "What?", "answer": "apple"}
    (example,) = read_examples(written(photos / "set.jsonl", line))
    assert os.path.samefile(example.images[0], image)
    assert example.model_dump_json()
    built = from_coco(written(photos / "coco.json", labels_of(name)), photos, 0)
    write_examples(photos / "built.jsonl", built)
    assert read_examples(photos / "built.jsonl") == built


def test_an_example_cannot_name_a_memorys_own_file(memory, tmp_path):
    line = {"images": ["memory/memory.sqlite"], "question": "What?", "answer": "apple"}
    with pytest.raises(RoverError, match=r"line 1: .*memory's own files"):
        read_examples(written(tmp_path / "set.jsonl", line))


@pytest.mark.parametrize("depth", [600, 20_000])
def test_deep_or_endless_files_are_refused(tmp_path, depth):
    path = tmp_path / "file"
    nested = "[\n" * depth + "]" * depth
    path.write_text('{"images": ' + nested.replace("\n", "") + "}")
    with pytest.raises(RoverError):
        read_examples(path)
    with pytest.raises(RoverError):
        from_coco(path, tmp_path, 0)
    for recipe in (f"seed = {nested}", "a." * depth + "a = 1", "seed = " + "9" * 9 * depth):
        path.write_text(recipe)
        with pytest.raises(RoverError):
            read_settings(path)


def test_an_absurd_image_size_is_refused(photos):
    with pytest.raises(RoverError, match="width"):
        from_coco(written(photos / "coco.json", labels_of("desk.png", 10**400)), photos, 0)


def test_an_answer_matches_in_either_unicode_form():
    example = Example(images=["a.png"], question="Where?", answer="cafe\u0301")
    assert is_right("<answer>caf\u00e9</answer>", example)


def test_json_over_several_lines_is_named_as_the_cause(tmp_path):
    (tmp_path / "examples.json").write_text('[\n  {"question": "Where?"}\n]')
    with pytest.raises(RoverError, match="one example on each line"):
        read_examples(tmp_path / "examples.json")
