"""Detectors given by name or folder, each checked against transformers' own way of running it."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from rover_agent import RoverError, VisualMemory
from rover_agent.perception import detectors
from rover_agent.perception.detectors import open_detector, register_detector
from tests.fakes import LEFT, RIGHT, BlobDetector, picture
from tests.perception.tiny_detectors import FAMILIES, LABELS, save_tiny_detector

PHOTO = picture(cup=LEFT, apple=RIGHT)
PADDING = {
    "size": {"max_height": 128, "max_width": 128},
    "do_pad": True,
    "pad_size": {"height": 128, "width": 128},
}


def own_detections(model, processor, image, canvas):
    """Scores, label ids and pixel boxes, from the model's own processor."""
    width, height = canvas
    with torch.no_grad():
        output = model(**processor(images=image, return_tensors="pt"))
    (found,) = processor.post_process_object_detection(
        output, threshold=0.0, target_sizes=[(height, width)]
    )
    assert len(found["scores"]) >= 10
    return zip(
        found["scores"].tolist(), found["labels"].tolist(), found["boxes"].numpy(), strict=True
    )


def assert_all_proposed(detections, proposals, image):
    boxes = proposals.boxes * np.tile(image.size, 2)
    for score, label, box in detections:
        same_box = np.abs(boxes - box).max(axis=1) < 0.01
        same_score = np.isclose(proposals.probabilities[:, label], score, rtol=1e-4)
        assert (same_box & same_score & (proposals.objectness >= score - 1e-5)).any()


@pytest.fixture(scope="module", params=FAMILIES)
def tiny(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    model, processor = save_tiny_detector(request.param, folder)
    return str(folder), model, processor


@pytest.mark.parametrize("size", [(320, 240), (200, 333)])
def test_proposals_are_the_models_own_detections(tiny, size):
    folder, model, processor = tiny
    image = PHOTO.resize(size)
    detector = open_detector(folder, "cpu")
    assert tuple(detector.classes) == LABELS
    detections = own_detections(model, processor, image, image.size)
    assert_all_proposed(detections, detector.propose(image), image)


def test_images_of_any_shape_are_remembered(tiny, tmp_path, encoder):
    folder, _, _ = tiny
    photos = [PHOTO.resize(size) for size in [(320, 240), (1, 1), (3, 900), (900, 3)]]
    with VisualMemory(tmp_path, encoder=encoder, detector=folder) as memory:
        assert len(memory.remember(photos).added) == len(photos)
        assert memory.find("cup", min_score=0)


@pytest.mark.parametrize("model_type", ["rt_detr", "yolos", "conditional_detr"])
def test_boxes_on_a_padded_canvas_come_back_in_the_image(model_type, tmp_path):
    model, processor = save_tiny_detector(model_type, tmp_path, **PADDING)
    # The photo is scaled to the canvas's width, so the canvas stands for 320 by 320 of its pixels.
    detections = own_detections(model, processor, PHOTO, canvas=(320, 320))
    assert_all_proposed(detections, open_detector(str(tmp_path), "cpu").propose(PHOTO), PHOTO)


@pytest.mark.parametrize("model_type", ["rt_detr", "yolos"])
def test_unused_unnamed_and_repeated_labels(model_type, tmp_path):
    save_tiny_detector(model_type, tmp_path / "plain", labels=["a", "b", "c", "d", "e"])
    save_tiny_detector(model_type, tmp_path / "odd", ["N/A", "cup", "LABEL_2", "apple", "cup"])
    by_label = open_detector(str(tmp_path / "plain"), "cpu").propose(PHOTO).probabilities
    detector = open_detector(str(tmp_path / "odd"), "cpu")
    cup, apple = detector.propose(PHOTO).probabilities.T
    assert detector.classes == ["cup", "apple"]
    assert np.allclose(cup, by_label[:, [1, 4]].max(axis=1))
    assert np.allclose(apple, by_label[:, 3])


def test_a_model_with_no_named_class_gives_boxes_alone(tmp_path):
    save_tiny_detector("rt_detr", tmp_path, labels=["LABEL_0", "LABEL_1"])
    proposals = open_detector(str(tmp_path), "cpu").propose(PHOTO)
    assert proposals.probabilities.shape == (10, 0)
    assert proposals.objectness.min() > 0


def test_a_folder_without_its_processor_is_explained(tmp_path):
    save_tiny_detector("yolos", tmp_path)
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(RoverError, match="could not be loaded") as caught:
        open_detector(str(tmp_path), "cpu").propose(Image.new("RGB", (64, 64)))
    assert "its processor" in str(caught.value)
    assert "delete" not in str(caught.value)


def test_a_kind_of_model_is_added_by_registering_it(tmp_path, monkeypatch):
    monkeypatch.setattr(detectors, "_REGISTER", {})
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "blobs"}))
    with pytest.raises(RoverError, match="is of type 'blobs'"):
        open_detector(str(tmp_path))
    register_detector(lambda name, device: BlobDetector(), ["blobs"])
    assert isinstance(open_detector(str(tmp_path)), BlobDetector)
