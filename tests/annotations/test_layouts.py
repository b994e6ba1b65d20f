import pytest

from rover_agent.annotations.reading import read_labels
from rover_agent.errors import RoverError
from rover_agent.media.access import Access
from tests.annotations.samples import BOX, IMAGE, YOLO, coco, helmets, read, voc, write

PROJECT = [{"id": 0, "name": "helmets"}, {"id": 1, "name": "helmet", "supercategory": "helmets"}]
# Each with its files, and the locations besides its folder that must work.
LAYOUTS = {
    "coco": (
        {
            "annotations/instances_val2017.json": coco(),
            "annotations/captions_val2017.json": coco(caption="A helmet"),
            "val2017/a.jpg": IMAGE,
            "train2017/a.jpg": IMAGE,
        },
        ["annotations", "annotations/instances_val2017.json"],
    ),
    "roboflow coco": (
        {
            "train/_annotations.coco.json": coco(categories=PROJECT),
            "train/a.jpg": IMAGE,
            "README.roboflow.txt": "Exported",
        },
        ["train"],
    ),
    "label studio coco": (
        {"result.json": coco("/home/ann/upload/3/a.jpg"), "images/a.jpg": IMAGE},
        ["result.json"],
    ),
    "windows coco": ({"x.JSON": coco("C:\\Set\\A.JPG"), "pictures/a.jpg": IMAGE}, []),
    "roboflow yolo": (
        {
            "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['helmet']",
            "train/images/a.jpg": IMAGE,
            "train/labels/a.txt": YOLO,
        },
        ["data.yaml", "train", "train/labels"],
    ),
    "ultralytics": (
        {
            "set.yaml": "path: D:\\sets\\x\ntrain: images/train\nnames:\n  0: helmet",
            "images/train/a.jpg": IMAGE,
            "labels/train/a.txt": YOLO,
        },
        ["set.yaml", "labels", "labels/train", "labels/train/a.txt"],
    ),
    "label studio yolo": (
        {"classes.txt": "helmet", "notes.json": "{}", "images/a.jpg": IMAGE, "labels/a.txt": YOLO},
        ["labels", "classes.txt"],
    ),
    "darknet": (
        {
            "obj.names": "helmet\n",
            "train.txt": "data/obj_train_data/a.jpg",
            "obj_train_data/a.jpg": IMAGE,
            "obj_train_data/a.txt": YOLO,
        },
        ["obj_train_data"],
    ),
    "labelimg yolo": (
        {"classes.txt": "helmet", "a.jpg": IMAGE, "A.TXT": YOLO, "._a.txt": b"\0\5"},
        [],
    ),
    "labelimg voc": (
        {"a.jpg": IMAGE, "a.xml": voc("old name.jpg"), "__MACOSX/a.xml": b"\0\5"},
        ["a.xml"],
    ),
    "voc": (
        {
            "Annotations/a.xml": voc(),
            "JPEGImages/a.jpg": IMAGE,
            "SegmentationClass/a.png": IMAGE,
            "ImageSets/Main/train.txt": "a\n",
        },
        ["Annotations", "Annotations/a.xml"],
    ),
    "voc by filename": ({"1.xml": voc("C:\\x\\a.jpg"), "a.jpg": IMAGE}, []),
}


@pytest.mark.parametrize("layout", list(LAYOUTS))
def test_a_layout_is_read_from_each_of_its_places(layout, tmp_path):
    files, locations = LAYOUTS[layout]
    for location in [".", *locations]:
        labels = read(tmp_path, files, location)
        assert helmets(labels) == {"a.jpg": [BOX]}, location
        assert labels.names == ("helmet",)
        assert labels.failed == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["coco", "ultralytics", "darknet", "voc"])
def test_files_saved_on_windows_read_alike(layout, encoding, tmp_path):
    files = {
        name: text.replace("\n", "\r\n").encode(encoding) if text else text
        for name, text in LAYOUTS[layout][0].items()
    }
    labels = read(tmp_path, files)
    assert helmets(labels) == {"a.jpg": [BOX]}
    assert labels.names == ("helmet",)


def test_a_data_yaml_leads_to_its_data_set(tmp_path):
    files = {
        "config/x.yaml": "path: ../set\nval: [images/val]\nnames: [helmet]",
        "set/images/val/a.jpg": IMAGE,
        "set/labels/val/a.txt": YOLO,
    }
    assert helmets(read(tmp_path, files, "config/x.yaml")) == {"a.jpg": [BOX]}


def test_an_image_without_a_label_file_is_empty_only_for_ultralytics(tmp_path):
    files = {f"images/{name}.jpg": IMAGE for name in "abc"}
    labels = read(tmp_path, files | {"labels/a.txt": YOLO, "labels/b.txt": ""})
    assert helmets(labels) == {"a.jpg": [BOX], "b.jpg": []}
    assert "c.jpg: left out" in labels.failed[0].reason
    labels = read(tmp_path, {"data.yaml": "names: [helmet]", "labels/b.txt": "0 1"})
    assert helmets(labels) == {"a.jpg": [BOX], "c.jpg": []}


@pytest.mark.parametrize(
    "files",
    [
        {"labels/train/a.txt": YOLO, "labels/train/b.txt": YOLO},
        {"annotations/train.json": coco("b.jpg", "a.jpg")},
        {"all.json": coco("train/b.jpg", "train/a.jpg")},
    ],
)
def test_a_missing_image_is_not_replaced_by_a_namesake(files, tmp_path):
    labels = read(tmp_path, files | {"images/train/b.jpg": IMAGE, "images/val/a.jpg": IMAGE})
    assert helmets(labels) == {"b.jpg": [BOX]}
    assert "was not found" in labels.failed[0].reason


def test_a_split_without_images_borrows_none(tmp_path):
    files = {"labels/train/a.txt": "", "labels/train/b.txt": YOLO, "labels/val/a.txt": YOLO}
    assert helmets(read(tmp_path, files | {"images/val/a.jpg": IMAGE})) == {"a.jpg": [BOX]}


def test_another_splits_image_is_not_taken_as_empty(tmp_path):
    files = {"labels/train/a.txt": YOLO, "labels/val/b.txt": YOLO, "data.yaml": "names: [helmet]"}
    labels = read(tmp_path, files | {"images/a.jpg": IMAGE, "images/b.jpg": IMAGE})
    assert helmets(labels) == {"a.jpg": [BOX], "b.jpg": [BOX]}
    assert labels.failed == []


def test_two_images_of_one_name_are_not_guessed_between(tmp_path):
    with pytest.raises(RoverError, match="could mean"):
        read(tmp_path, {"a.txt": YOLO, "a.jpg": IMAGE, "a.png": IMAGE})


def test_formats_may_be_mixed_and_an_image_counts_once(tmp_path):
    files = {"a.xml": voc(), "a.txt": YOLO, "b.txt": YOLO, "classes.txt": "helmet"}
    labels = read(tmp_path, files | {"a.jpg": IMAGE, "b.jpg": IMAGE})
    assert helmets(labels) == {"a.jpg": [BOX], "b.jpg": [BOX]}
    (failure,) = labels.failed
    assert "labelled twice" in failure.reason


def test_linked_images_are_paired_by_the_name_of_the_link(tmp_path):
    write(tmp_path, {"blobs/5f3a": IMAGE, "set/a.txt": YOLO})
    (tmp_path / "set/a.jpg").symlink_to(tmp_path / "blobs/5f3a")
    (tmp_path / "set/loop").symlink_to(tmp_path / "set")
    assert helmets(read_labels(tmp_path / "set", Access())) == {"5f3a": [BOX]}


def test_nothing_outside_the_roots_is_read(tmp_path):
    outside = tmp_path / "outside"
    root = tmp_path / "root"
    write(outside, {"b.jpg": IMAGE, "c.xml": voc(), "labels/b.txt": YOLO})
    names = ["a.jpg", "../outside/b.jpg", str(outside / "b.jpg"), "link.jpg"]
    write(root, {"x.json": coco(*names), "a.jpg": IMAGE})
    write(root, {"data.yaml": "train: ../outside\nnames: [helmet]"})
    (root / "link.jpg").symlink_to(outside / "b.jpg")
    (root / "c.xml").symlink_to(outside / "c.xml")
    (root / "more").symlink_to(outside)
    access = Access(roots=(root,))
    labels = read_labels(root, access)
    assert helmets(labels) == {"a.jpg": [BOX]}
    assert ["allowed folders" in failure.reason for failure in labels.failed] == [True] * 5
    for location in (outside, root / "data.yaml"):
        with pytest.raises(RoverError, match="allowed folders"):
            read_labels(location, access)
    assert len(read_labels(root, Access()).images) == 2


def test_a_folder_without_labels_says_what_is_read(tmp_path):
    with pytest.raises(RoverError, match=r"COCO .* YOLO .* VOC"):
        read(tmp_path, {"a.jpg": IMAGE, "a.json": '{"shapes": []}'})


@pytest.mark.parametrize(
    ("name", "count"), [("taught/cells", 35), ("taught/helmets", 55), ("defects-tile", 101)]
)
def test_the_public_sets_are_read(data, name, count):
    labels = read_labels(data / name, Access())
    assert len(labels.images) == count
    assert labels.failed == []
    for image in labels.images:
        boxes = [box for name in labels.names for box in image.boxes(name, image.stated_size)]
        assert len(boxes) == len(image.annotations)
