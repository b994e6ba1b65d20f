"""Models of one's own: subclasses of the protocols, and objects that only have their methods."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rover_agent import Detector, Encoder, Proposals, RoverError, VisualMemory
from rover_agent.perception.first_look import perceive
from rover_agent.perception.perceiver import Perceiver
from tests.fakes import LEFT, BlobDetector, ColourEncoder, picture
from tests.helpers import run_python

PHOTOS = [picture(cup=LEFT, serial=serial) for serial in range(8)]
BOX = np.float32([[0.1, 0.1, 0.5, 0.5]])
SURE = np.float32([1])
NO_CLASSES = np.zeros((1, 0), np.float32)


class BareEncoder:
    """Has only the methods for one image, and subclasses nothing."""

    name = "bare"
    fingerprint = "bare-print"

    def encode(self, image):
        return ColourEncoder().encode(image)

    def embed_text(self, phrases):
        return ColourEncoder().embed_text(phrases)


class BareDetector:
    """Has only the method for one image, and subclasses nothing."""

    def __init__(self):
        self.name = "bare"
        self.classes = tuple(BlobDetector().classes)

    def propose(self, image):
        return BlobDetector().propose(image)


class DeclaredEncoder(BareEncoder, Encoder):
    pass


class DeclaredDetector(BareDetector, Detector):
    pass


class BatchingEncoder(DeclaredEncoder):
    def __init__(self):
        self.batch_size = 3
        self.sizes = []

    def encode_many(self, images):
        self.sizes.append(len(images))
        return super().encode_many(images)


class BatchingDetector(DeclaredDetector):
    def __init__(self):
        super().__init__()
        self.batch_size = 3
        self.sizes = []

    def propose_many(self, images):
        self.sizes.append(len(images))
        return super().propose_many(images)


class UndeclaredBatchingEncoder(BareEncoder):
    def __init__(self):
        self.batches = SimpleNamespace(size=3)
        self.sizes = []

    def encode_many(self, images):
        self.sizes.append(len(images))
        return map(self.encode, images)


class UndeclaredBatchingDetector(BareDetector):
    def __init__(self):
        super().__init__()
        self.sizes = []

    def propose_many(self, images):
        self.sizes.append(len(images))
        return map(self.propose, images)


PAIRS = [
    (BareEncoder, BareDetector),
    (DeclaredEncoder, DeclaredDetector),
    (BatchingEncoder, BatchingDetector),
    (UndeclaredBatchingEncoder, UndeclaredBatchingDetector),
]


def remembered(folder, encoder, detector):
    with VisualMemory(folder, encoder=encoder, detector=detector) as memory:
        memory.remember(PHOTOS)
        return [(hit.source, hit.box, hit.score) for hit in memory.find("cup", 20)]


@pytest.mark.parametrize(("encoder_class", "detector_class"), PAIRS[1:])
def test_every_way_of_writing_a_model_gives_the_same_hits(tmp_path, encoder_class, detector_class):
    expected = remembered(tmp_path / "bare", BareEncoder(), BareDetector())
    assert len(expected) == len(PHOTOS)
    assert remembered(tmp_path / "other", encoder_class(), detector_class()) == expected


@pytest.mark.parametrize(
    ("encoder_class", "detector_class"),
    [
        (BatchingEncoder, BareDetector),
        (BareEncoder, BatchingDetector),
        (UndeclaredBatchingEncoder, UndeclaredBatchingDetector),
    ],
)
def test_a_model_gets_the_batches_it_asks_for(tmp_path, encoder_class, detector_class):
    models = [encoder_class(), detector_class()]
    remembered(tmp_path, *models)
    for model in models:
        if hasattr(model, "sizes"):
            assert model.sizes == [1, 1, 3, 3]


@pytest.mark.parametrize(("encoder_class", "detector_class"), PAIRS)
def test_a_model_can_be_sent_to_a_worker(encoder_class, detector_class):
    here = Perceiver(encoder_class(), detector_class())
    expected = [percept.box for percept in perceive(here, PHOTOS[0])]
    there = Perceiver(*pickle.loads(pickle.dumps(here.recipe)))
    assert [percept.box for percept in perceive(there, PHOTOS[0])] == expected


@pytest.mark.parametrize("encoder_class", [BareEncoder, DeclaredEncoder])
@pytest.mark.parametrize(
    "members", [{"batches": 4}, {"batches": [1]}, {"batch_size": None}, {"batch_size": 256}]
)
def test_members_that_mean_something_else_ask_for_no_batches(tmp_path, encoder_class, members):
    encoder = encoder_class()
    detector = BareDetector()
    vars(encoder).update(members)
    vars(detector).update(members)
    assert Perceiver(encoder, detector).batch_size == 1
    assert len(remembered(tmp_path, encoder, detector)) == len(PHOTOS)


def test_proposals_take_tensors_and_lists():
    proposals = Proposals(torch.from_numpy(BOX), SURE.tolist(), NO_CLASSES)
    assert np.array_equal(proposals.boxes, BOX)
    assert proposals.objectness.shape == (1,)


def test_the_protocols_load_no_torch():
    code = (
        "import sys\n"
        "from rover_agent import Detector, Encoder, PatchGrid, Proposals\n"
        "print(sorted({'torch', 'transformers', 'onnxruntime'} & set(sys.modules)))"
    )
    assert run_python(code).strip() == "[]"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ((BOX * 320, SURE, NO_CLASSES), "in pixels"),
        (([[0.1], [0.2, 0.3]], SURE, NO_CLASSES), "NumPy arrays"),
        ((BOX[0], SURE, NO_CLASSES), "shapes"),
        ((BOX, SURE[:0], NO_CLASSES), "shapes"),
        ((BOX, SURE, SURE), "shapes"),
        ((np.float32([[0.5, 0.5, 0.1, 0.1]]), SURE, NO_CLASSES), "width and a height"),
    ],
)
def test_malformed_proposals_are_explained(fields, cause):
    with pytest.raises(RoverError, match=cause):
        Proposals(*fields)


@pytest.mark.parametrize(("score", "kept"), [(-2.0, [0, 1]), (95.0, [1, 1]), (np.nan, [1])])
def test_unusable_scores_are_warned_of_and_never_reach_the_store(tmp_path, caplog, score, kept):
    proposals = Proposals(np.vstack([BOX, BOX / 2]), np.float32([score, 1]), np.zeros((2, 0)))
    assert proposals.objectness.tolist() == kept
    assert "A detector gave" in caplog.text
    detector = SimpleNamespace(name="mine", classes=(), propose=lambda _: proposals)
    assert remembered(tmp_path, BareEncoder(), detector)


def test_a_subclass_may_give_its_batches_lazily(tmp_path):
    class Lazy(DeclaredDetector):
        def propose_many(self, images):
            return map(self.propose, images)

    assert len(remembered(tmp_path, BareEncoder(), Lazy())) == len(PHOTOS)


def test_probabilities_must_match_the_classes(tmp_path):
    detector = SimpleNamespace(
        name="mine", classes=["cup", "apple"], propose=lambda _: Proposals(BOX, SURE, NO_CLASSES)
    )
    with pytest.raises(RoverError, match="has 2 classes, but gave probabilities for 0"):
        remembered(tmp_path, BareEncoder(), detector)


def test_an_object_that_is_no_model_is_explained(tmp_path):
    with pytest.raises(RoverError, match="has no `propose`"):
        remembered(tmp_path, BareEncoder(), SimpleNamespace(name="mine", classes=()))
    with pytest.raises(RoverError, match="has no `fingerprint`"):
        remembered(tmp_path, BareDetector(), BareDetector())


def test_an_encoder_of_words_alone_can_search_but_not_remember(tmp_path):
    whole = BareEncoder()
    expected = remembered(tmp_path, whole, BareDetector())
    words = SimpleNamespace(
        name=whole.name, fingerprint=whole.fingerprint, embed_text=whole.embed_text
    )
    with VisualMemory(tmp_path, encoder=words, detector=BareDetector()) as memory:
        assert [(hit.source, hit.box, hit.score) for hit in memory.find("cup", 20)] == expected
        with pytest.raises(RoverError, match="has no `encode`"):
            memory.remember(picture(apple=LEFT))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"propose": lambda _: None}, "must return Proposals"),
        ({"propose_many": lambda _: []}, "for each image"),
        ({"classes": "marker"}, "list of names"),
    ],
)
def test_a_detectors_mistakes_are_explained(tmp_path, members, cause):
    sound = {"name": "mine", "classes": (), "propose": lambda _: Proposals(BOX, SURE, NO_CLASSES)}
    with pytest.raises(RoverError, match=cause):
        remembered(tmp_path, BareEncoder(), SimpleNamespace(**sound | members))


def test_a_class_in_place_of_an_object_is_explained(tmp_path):
    with pytest.raises(RoverError, match=r"DeclaredDetector\(\)"):
        remembered(tmp_path, BareEncoder(), DeclaredDetector)


def test_a_detector_that_is_not_passed_again_is_asked_for(tmp_path):
    detector = DeclaredDetector()
    detector.name = "red patches"
    with VisualMemory(tmp_path, encoder=BareEncoder(), detector=detector) as memory:
        memory.remember(picture(cup=LEFT))
    with (
        VisualMemory(tmp_path, "other", encoder=BareEncoder()) as memory,
        pytest.raises(RoverError, match="pass it again as `detector=`"),
    ):
        memory.remember(picture(cup=LEFT))
