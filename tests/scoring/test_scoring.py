import json
import shutil

import pytest

from common.metrics import box_ap
from rover_agent import RoverError, VisualMemory, score_labels
from tests.browser import rendered
from tests.fakes import LEFT, MIDDLE, RIGHT, WHOLE, open_memory

EMPTY_CORNER = (0, 160, 100, 240)
# The cup in the hall is called a banana, and the shelf has a cup that is not there.
LABELS = {
    "desk.png": [("apple", LEFT), ("cup", MIDDLE)],
    "hall.png": [("apple", LEFT), ("banana", RIGHT)],
    "shelf.png": [("banana", LEFT), ("banana", RIGHT), ("cup", EMPTY_CORNER)],
}
CLASSES = ["apple", "banana", "cup"]


def write_coco(folder, labels=LABELS, crowds=()):
    notes = [(file, *note, 0) for file, own in labels.items() for note in own]
    notes += [(*crowd, 1) for crowd in crowds]
    names = sorted({name for _, name, _, _ in notes})
    document = {
        "images": [{"id": at, "file_name": file} for at, file in enumerate(labels)],
        "categories": [{"id": at, "name": name} for at, name in enumerate(names)],
        "annotations": [
            {
                "image_id": list(labels).index(file),
                "category_id": names.index(name),
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "iscrowd": is_crowd,
            }
            for file, name, (x0, y0, x1, y1), is_crowd in notes
        ],
    }
    (folder / "labels.json").write_text(json.dumps(document))


def write_yolo(folder):
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    for file, notes in LABELS.items():
        lines = [
            f"{CLASSES.index(name)} {(x0 + x1) / 640} {(y0 + y1) / 480} "
            f"{(x1 - x0) / 320} {(y1 - y0) / 240}"
            for name, (x0, y0, x1, y1) in notes
        ]
        (folder / file).with_suffix(".txt").write_text("\n".join(lines))


def write_voc(folder):
    for file, notes in LABELS.items():
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
            f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
            for name, (x0, y0, x1, y1) in notes
        )
        text = f"<annotation><filename>{file}</filename>{objects}</annotation>"
        (folder / file).with_suffix(".xml").write_text(text)


def by_class(scores):
    return {one.name: one for one in scores.classes}


@pytest.mark.parametrize("write", [write_coco, write_yolo, write_voc])
def test_each_format_gives_the_figures_that_are_worked_out_by_counting(memory, photos, write):
    write(photos)
    scores = score_labels(memory, photos)
    classes = by_class(scores)
    assert {name: (one.boxes, one.sure_hits, one.sure_right) for name, one in classes.items()} == {
        "apple": (2, 2, 2),
        "banana": (3, 2, 2),
        "cup": (2, 2, 1),
    }
    assert classes["apple"].box_ap == 1
    assert (scores.images, scores.sure_precision, scores.sure_recall) == (3, 5 / 6, 5 / 7)
    assert [(one.kind, one.name, one.note) for one in scores.mistakes] == [
        ("wrong", "cup", 'it is labelled "banana"'),
        ("missed", "cup", "not seen"),
        ("missed", "banana", "not seen"),
    ]


def test_box_ap_is_that_of_the_benchmarks(memory, photos):
    write_coco(photos)
    for one in score_labels(memory, photos).classes:
        truth = {
            str(photos / file): [box for name, box in notes if name == one.name]
            for file, notes in LABELS.items()
        }
        assert one.box_ap == pytest.approx(box_ap(memory.find(one.name, 300, min_score=0), truth))


def test_a_hit_in_a_crowd_is_neither_right_nor_wrong(memory, photos):
    write_coco(photos, crowds=[("hall.png", "cup", WHOLE)])
    cup = by_class(score_labels(memory, photos))["cup"]
    assert (cup.boxes, cup.sure_hits, cup.sure_precision) == (2, 1, 1)


def test_only_the_labelled_pictures_are_searched(filled, photos):
    write_coco(photos, {"desk.png": LABELS["desk.png"]})
    scores = score_labels(filled, photos / "labels.json")
    assert (scores.images, scores.box_ap, scores.sure_precision) == (1, 1, 1)


def test_a_taught_name_counts_but_not_where_it_was_taught(filled, photos, quick_training):
    labels = {"desk.png": [("Tea_Beaker", MIDDLE)], "hall.png": [("Tea_Beaker", RIGHT)]}
    write_coco(photos, labels)
    assert score_labels(filled, photos).sure_recall == 0
    filled.teach("tea beaker", {photos / "desk.png": [MIDDLE]}, budget=0)
    (beaker,) = score_labels(filled, photos).classes
    assert (beaker.boxes, beaker.taught_from, beaker.box_ap) == (1, 1, 1)
    filled.teach("tea beaker", {photos / "hall.png": [RIGHT]}, budget=0)
    with pytest.raises(RoverError, match="Score it on others"):
        score_labels(filled, photos)


def test_a_copy_of_a_teaching_picture_is_left_out(memory, photos, tmp_path, quick_training):
    write_coco(photos)
    memory.teach("cup", {shutil.copy(photos / "desk.png", tmp_path): [MIDDLE]})
    assert by_class(score_labels(memory, photos))["cup"].taught_from == 1


def test_a_name_is_not_scored_where_it_was_not_looked_for(filled, photos, tmp_path, quick_training):
    write_coco(photos)
    filled.teach("cup", {photos / "desk.png": [MIDDLE]}, budget=0)
    with open_memory(tmp_path / "memory", read_only=True) as reader:
        scores = score_labels(reader, photos)
    assert "cup" not in by_class(scores)
    assert "not been examined" in scores.failed[0].reason


def test_a_class_says_how_its_name_was_understood(memory, photos):
    names = ["Apple", "without_mask", "antique_cup", "cup " * 900]
    write_coco(photos, {"desk.png": [(name, MIDDLE) for name in names]})
    scores = score_labels(memory, photos)
    notes = {one.name: " ".join(one.notes()) for one in scores.classes}
    assert notes["Apple"] == ""
    assert "person without a mask" in notes["without_mask"]
    assert '"antique" cannot be checked' in notes["antique_cup"]
    assert "over the limit" in scores.failed[0].reason


def test_bad_files_are_reported_and_the_rest_is_scored(memory, photos):
    write_coco(photos, LABELS | {"desk.png": [("cup", (900, 900, 950, 950))]})
    (photos / "hall.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    scores = score_labels(memory, photos)
    assert scores.images == 1
    reasons = " ".join(one.reason for one in scores.failed)
    assert all(cause in reasons for cause in ("desk.png", "hall.png", '"apple" was not scored'))


def test_classes_are_chosen_and_numbers_are_not_searched_for(memory, photos):
    write_yolo(photos)
    assert list(by_class(score_labels(memory, photos, classes="Apples"))) == ["apple"]
    (photos / "classes.txt").unlink()
    with pytest.raises(RoverError, match=r"classes\.txt"):
        score_labels(memory, photos)


def test_the_report_draws_the_mistakes_and_keeps_names_as_text(memory, photos, tmp_path):
    hostile = "<script>document.title='x'</script>"
    write_coco(photos, LABELS | {"desk.png": [*LABELS["desk.png"], (hostile, EMPTY_CORNER)]})
    scores = score_labels(memory, photos)
    page = rendered(scores.save(tmp_path / "score.html"))
    assert (page.scripts, page.pictures) == (0, len(scores.mistakes))
    assert hostile in page.text
    assert len(scores.save(tmp_path / "score.csv").read_text().splitlines()) == 5


@pytest.mark.weights
def test_real_photos_are_scored(data, tmp_path):
    document = json.loads((data / "scenes" / "labels.json").read_bytes())
    images = document["images"][:4]
    kept = {image["id"] for image in images}
    for image in images:
        image["file_name"] = str(data / "scenes" / image["file_name"])
    notes = [note for note in document["annotations"] if note["image_id"] in kept]
    (tmp_path / "labels.json").write_text(
        json.dumps(document | {"images": images, "annotations": notes})
    )
    with VisualMemory(tmp_path / "memory") as memory:
        scores = score_labels(memory, tmp_path / "labels.json")
    assert scores.images == 4
    assert scores.box_ap > 0.4
    assert scores.sure_precision > 0.7
