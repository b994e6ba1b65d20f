import pytest
from PIL import Image

from rover_agent.annotations.labels import LabelSet
from rover_agent.errors import BadImage, RoverError
from rover_agent.limits import MAX_LABEL_BYTES
from rover_agent.media.decode import decode
from tests.annotations.samples import BOX, IMAGE, SIZE, YOLO, coco, helmets, read, save_turned, voc

PART = "<part><bndbox><xmin>1</xmin></bndbox></part>"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0 0.2 0.3 0.2 0.4 0.93"),
        ("a.txt", "0 0.1 0.1 0.3 0.2 0.2 0.5"),
        ("a.txt", "0 0.1 0.3 0.2 0.1 0.3 0.3 0.2 0.5 0.93"),
        ("a.txt", "\n0.0\t0,2\t0,3\t0,2\t0,4 \n\n"),
        ("a.txt", "0,0.2,0.3,2e-1,0.4"),
        ("a.txt", YOLO + YOLO),
        ("a.xml", voc(box=(60.0, "50,0", 20, 10), size=(0, 0), extra=PART)),
        ("a.xml", voc(box=(40, 20, 120, 100), size=(400, 201))),
        ("a.json", coco(image_id="0", category_id=1.0, bbox=["20", 10, 40, 40], iscrowd="0")),
        ("a.json", coco(bbox=[], segmentation=[[20, 10, 60, 20, 30, 50]])),
    ],
)
def test_spellings_of_one_box(name, text, tmp_path):
    assert helmets(read(tmp_path, {name: text, "a.jpg": IMAGE})) == {"a.jpg": [BOX]}


def test_key_points_are_not_taken_for_a_polygon(tmp_path):
    files = {"data.yaml": "names: [helmet]\nkpt_shape: [1, 2]", "a.jpg": IMAGE}
    assert helmets(read(tmp_path, files | {"a.txt": "0 .2 .3 .2 .4 .9 .9"})) == {"a.jpg": [BOX]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "0 40 30 40 40", "line 1: 40 looks like pixels"),
        ("a.txt", YOLO + "0 0.2 nan 0.2 0.4", 'line 2: "nan" is not a number'),
        ("a.txt", "1 0.2 0.3 0.2 0.4", "class 1 is not in"),
        ("a.txt", "0 0.2 0.3", "a width and a height"),
        ("a.xml", voc()[:-5], "not readable XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + voc(), "not readable XML"),
        ("a.xml", voc(box=(1, 2, 3, "")), "no <bndbox>"),
        ("a.json", coco()[:-5], "Invalid JSON"),
        ("a.json", coco(category_id=7), 'category "7"'),
        ("a.json", coco(bbox=[1, 2]), "four numbers"),
        ("a.json", coco(categories=None), "`categories`"),
    ],
)
def test_a_bad_file_is_reported_and_the_rest_go_on(name, text, cause, tmp_path):
    files = {"a.jpg": IMAGE, "b.jpg": IMAGE, "b.txt": YOLO, "classes.txt": "helmet"}
    labels = read(tmp_path, files | {name: text})
    assert helmets(labels) == {"b.jpg": [BOX]}
    assert labels.failed[0].source == str(tmp_path / name)
    assert cause in labels.failed[0].reason


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data.yaml": "names: [yes, no]"}, "in quotes"),
        ({"data.yaml": "names: [a"}, "not readable YAML"),
        ({"data.yaml": "a: &a b\nnames: [" + "*a, " * 11 + "]"}, "aliases"),
        ({"classes.txt": "a\n\nb"}, "empty line"),
        ({"classes.txt": ""}, "is empty"),
        ({"a.names": "a", "b.names": "b"}, "different classes"),
        ({"a.txt": b" " * (MAX_LABEL_BYTES + 1)}, "too large"),
    ],
)
def test_a_refusal_names_its_cause(files, cause, tmp_path):
    with pytest.raises(RoverError, match=cause):
        read(tmp_path, {"a.jpg": IMAGE, "a.txt": YOLO} | files)


@pytest.mark.parametrize(
    "files", [{"a.json": coco(iscrowd=1)}, {"a.xml": voc(extra="<difficult>1</difficult>")}]
)
def test_crowds_and_difficult_objects_are_kept_apart(files, tmp_path):
    (image,) = read(tmp_path, files | {"a.jpg": IMAGE}).images
    assert image.boxes("helmet", SIZE) == []
    assert image.ignored("helmet", SIZE) == [BOX]


def test_a_slight_overshoot_is_clipped(tmp_path):
    labels = read(tmp_path, {"a.xml": voc(box=(-2, 10, 60, 103)), "a.jpg": IMAGE})
    assert helmets(labels) == {"a.jpg": [(0, 10, 60, 100)]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (voc(box=(300, 10, 340, 50)), "outside the 200x100 image"),
        (voc(box=(20, 10, 20, 50)), "no width"),
        (voc(box=(0.1, 0.1, 0.3, 0.5)), "fractions"),
        (voc(size=(200, 200)), "cropped or stretched"),
        (voc(size=(100, 200)), "swapped"),
        (voc(size=(100, 200), box=(10, 150, 30, 190)), "swapped"),
    ],
)
def test_labels_that_do_not_fit_name_their_file(text, cause, tmp_path):
    labels = read(tmp_path, {"a.xml": text, "a.jpg": IMAGE})
    with pytest.raises(BadImage, match=rf"a\.xml does not fit a\.jpg.*{cause}"):
        helmets(labels)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_on_stored_pixels_turn_with_the_photo(orientation, tmp_path):
    box = (10, 150, 30, 190)
    stored = Image.new("RGB", (100, 200))
    stored.paste("white", box)
    save_turned(tmp_path / "a.png", stored, orientation)
    upright = decode((tmp_path / "a.png").read_bytes(), "a.png")
    labels = read(tmp_path, {"a.xml": voc(box=box, size=stored.size)})
    assert helmets(labels, upright.size) == {"a.png": [upright.getbbox()]}


def test_boxes_that_fit_only_the_upright_photo_stay(tmp_path):
    box = (150, 10, 190, 30)
    labels = read(tmp_path, {"a.xml": voc(box=box, size=(100, 200)), "a.jpg": IMAGE})
    assert helmets(labels) == {"a.jpg": [box]}


def test_a_typed_name_finds_its_class():
    labels = LabelSet(names=("Hard_Hat", "person", "K", "k", "glass", "glasses"))
    for typed in ("hard hats", "hardhat", " HARD-HAT "):
        assert labels.name_like(typed) == "Hard_Hat"
    assert labels.name_like("people") == "person"
    assert labels.name_like("Glasses") == "glasses"
    assert labels.name_like("k") == "k"
    with pytest.raises(RoverError, match="could mean"):
        labels.name_like(" k")
    with pytest.raises(RoverError, match='"Hard_Hat", "person"'):
        labels.name_like("vest")


def test_a_no_break_space_makes_no_other_class(tmp_path):
    categories = [{"id": 1, "name": "hard\xa0hat"}, {"id": 2, "name": "hard hat "}]
    labels = read(tmp_path, {"a.json": coco(categories=categories), "a.jpg": IMAGE})
    assert labels.names == ("hard hat",)


def test_yolo_classes_go_by_number(tmp_path):
    labels = read(tmp_path, {"a.jpg": IMAGE, "a.txt": YOLO + "1 .5 .5 .1 .1"})
    assert labels.name_like("1") == "1"
    with pytest.raises(RoverError, match=r"classes\.txt"):
        labels.name_like("helmet")
    assert read(tmp_path, {"classes.txt": "helmet\nvest"}).name_like("1") == "vest"
