"""The default models. Each bound is a little under the worse of its int8 and torch figures."""

import numpy as np
import pytest
import torch
from langchain.agents import create_agent
from transformers import AutoTokenizer, SiglipVisionModel

from rover_agent import RoverError, RoverTool, VisualMemory, load_image
from rover_agent.graphs.demo import sample_photos
from rover_agent.language.structure import Attribute
from rover_agent.perception import hub, runtime, vocabulary
from rover_agent.perception.first_look import VIEW_SCALES, FirstLook, Job, perceive
from rover_agent.perception.perceiver import Perceiver
from rover_agent.perception.siglip import SiglipEncoder
from rover_agent.perception.siglip_tokens import open_tokenizer
from rover_agent.search.attributes import contests_for
from rover_agent.search.people import KINDS_OF_PEOPLE
from tests.fakes import ScriptedModel, calling
from tests.helpers import names, overlap, run_python, serving

pytestmark = pytest.mark.weights
ASTRONAUT, _, CAT, COFFEE, _ = sample_photos()
SPOON = (325, 65, 425, 328)
HELMET = (275, 345, 512, 512)
TRIPOD = (235, 210, 415, 505)


@pytest.fixture(scope="module")
def samples(sample_memory):
    with VisualMemory(sample_memory) as memory:
        yield memory


@pytest.fixture(scope="module")
def perceiver():
    return Perceiver(hub.DEFAULT_ENCODER, hub.DEFAULT_DETECTOR)


@pytest.mark.parametrize(
    ("query", "photo", "box", "min_iou", "score"),
    [
        ("spoon", "coffee.png", SPOON, 0.92, 0.71),
        ("A Spoon", "coffee.png", SPOON, 0.92, 0.71),
        # The detector has no class for these.
        ("space helmet", "astronaut.png", HELMET, 0.92, 0.61),
        ("tripod", "camera.png", TRIPOD, 0.62, 0.50),
    ],
)
def test_things_are_found_where_they_are(samples, query, photo, box, min_iou, score):
    hit = samples.find(query)[0]
    assert names([hit]) == [photo]
    assert overlap(hit.box, box) > min_iou
    assert hit.score == pytest.approx(score, abs=0.04)


@pytest.mark.parametrize("query", ["cat", "spoon"])
def test_the_many_boxes_of_one_object_are_one_hit(samples, query):
    assert len(samples.find(query)) == 1


@pytest.mark.parametrize("query", ["giraffe", "pizza", "forklift", "red bicycle"])
def test_absent_things_are_not_seen(samples, query):
    assert samples.find(query) == []


def test_near_and_ground(samples):
    assert names(samples.find("spoon", near="cup"))[:1] == ["coffee.png"]
    assert samples.find("spoon", near="cat") == samples.ground("cat", COFFEE) == []


def test_a_mirrored_example_finds_its_original(samples):
    mirrored = np.asarray(load_image(COFFEE))[:, ::-1]
    hit = samples.find(example=mirrored, box=(600 - 425, 65, 600 - 325, 328))[0]
    assert overlap(hit.box, SPOON) > 0.92
    assert hit.score == pytest.approx(0.985, abs=0.02)


def test_an_agent_gets_earlier_evidence_back(sample_memory):
    script = [calling({"action": "find", "query": q, "k": 1}) for q in ("spoon", "cat", "cup")]
    agent = create_agent(ScriptedModel(replies=script), [RoverTool(memory=sample_memory)])
    (cup,) = agent.invoke({"messages": ["go"]})["messages"][-2].artifact["evidence"]
    assert cup["related"][0]["step"] == 1


def test_reading_the_whole_grid_is_the_models_own_pooling(perceiver, monkeypatch):
    image = load_image(CAT)
    whole = np.ones((1, 576), np.float32)
    tuned = perceiver.encoder.encode(image).read(whole, 1.0)
    monkeypatch.setenv("ROVER_RUNTIME", "torch")
    encoder = SiglipEncoder(perceiver.encoder.name, "cpu")
    plain = encoder.encode(image).read(whole, 1.0)
    model = runtime.load_weights(SiglipVisionModel, encoder.name, torch.device("cpu"))
    pixels = runtime.pixel_tensor(image, (384, 384), [0.5] * 3, [0.5] * 3)
    own = torch.nn.functional.normalize(model(pixels).pooler_output)
    assert np.allclose(plain, runtime.to_numpy(own), atol=1e-4)
    assert (tuned @ plain.T).item() > 0.997


def test_the_shipped_name_vectors_are_the_default_encoders(perceiver):
    for listed in (perceiver.names, perceiver.detector.classes):
        file = vocabulary.SHIPPED_VECTORS / vocabulary.vectors_file_name(perceiver.encoder, listed)
        fresh = perceiver.encoder.embed_text(listed[::60])
        assert np.allclose(np.load(file)[::60], fresh, atol=2e-3)


def test_the_shipped_rivals_are_the_default_encoders(perceiver):
    (colours,) = contests_for(Attribute("colour", "red"), "cup")
    for listed in (colours.phrases, KINDS_OF_PEOPLE):
        file = vocabulary.SHIPPED_VECTORS / vocabulary.vectors_file_name(perceiver.encoder, listed)
        assert np.allclose(np.load(file)[-1:], perceiver.encoder.embed_text(listed[-1:]), atol=1e-5)


def test_the_default_encoders_tokens_are_those_of_transformers():
    odd = ["", "1/2 l,  café\t茶\n🍵 <b>", "very " * 80]
    texts = [f"a photo of a {phrase}." for phrase in (*vocabulary.everyday_names(), *odd)]
    tokenizer = runtime.load_pretrained(AutoTokenizer, hub.DEFAULT_ENCODER)
    expected = tokenizer(texts, padding="max_length", max_length=64, truncation=True).input_ids
    assert open_tokenizer(hub.DEFAULT_ENCODER)(texts).tolist() == expected


def test_a_text_query_imports_neither_torch_nor_transformers(sample_memory):
    code = """
import sys
from rover_agent.cli.app import app
app(["find", "white", "space", "helmet", "-m", sys.argv[1]], standalone_mode=False)
slow = {"torch", "transformers", "langchain_core", "scipy.optimize"}
print("the command:", sorted(slow & {*sys.modules}))
from rover_agent import RoverTool
print(RoverTool(memory=sys.argv[1]).invoke({"action": "find", "query": "shiny teaspoon"}))
print("the tool:", sorted({"torch", "transformers"} & {*sys.modules}))
"""
    printed = run_python(code, sample_memory)
    assert "the command: []" in printed
    assert "coffee.png" in printed
    assert "the tool: []" in printed


@pytest.mark.parametrize("size", [(1, 1), (3, 900)])
def test_odd_sizes_are_remembered(tmp_path, size):
    with VisualMemory(tmp_path) as memory:
        assert memory.remember(load_image(CAT).resize(size)).added


def test_a_model_that_cannot_be_downloaded_says_what_to_do(tmp_path, monkeypatch):
    code = """
import sys
from rover_agent import RoverError, VisualMemory
try:
    VisualMemory(sys.argv[1], encoder="nobody/nothing").find("cup")
except RoverError as error:
    print(error)
"""
    with serving(lambda *_: (404, {}, b"")) as host:
        monkeypatch.setenv("HF_ENDPOINT", f"http://{host}")
        assert "doctor --fetch" in run_python(code, tmp_path)


def test_the_wrong_kind_of_model_or_device_is_explained(tmp_path):
    with pytest.raises(RoverError, match="SigLIP"):
        VisualMemory(tmp_path, encoder=hub.DEFAULT_DETECTOR).find("cup")
    with pytest.raises(RoverError, match="not available"):
        VisualMemory(tmp_path, device="abacus").find("cup")


def test_photos_of_mixed_shapes_share_a_batch(perceiver, monkeypatch):
    images = [load_image(CAT), load_image(COFFEE).crop((100, 0, 450, 400))]
    alone = [perceive(perceiver, image) for image in images]
    monkeypatch.setattr(perceiver.detector.batches, "size", 2)
    monkeypatch.setattr(perceiver.encoder.images.batches, "size", 2)
    together = FirstLook(perceiver).percepts([Job(image, image.size) for image in images])
    for own, shared in zip(alone, together, strict=True):
        assert own[0].vector @ shared[0].vector > 0.9999
        best = max(own[1:], key=lambda percept: percept.quality)
        twin = max(shared[1:], key=lambda percept: overlap(percept.box, best.box))
        assert overlap(twin.box, best.box) > 0.9
        assert twin.label == best.label


def test_glanced_photos_are_found_in_and_looked_at(tmp_path):
    cat = load_image(CAT)
    cats = [cat.crop((shift, 0, *cat.size)) for shift in range(10)]
    threads = torch.get_num_threads()
    torch.set_num_threads(2)  # so that two cores each take a photo
    try:
        with VisualMemory(tmp_path) as memory:
            assert len(memory.remember([*cats, COFFEE], glance=True).added) == 11
            (hit,) = memory.find("spoon", 1)
            assert len(memory.glanced()) == 9
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert hit.sure
    assert overlap(hit.box, SPOON) > 0.9


def test_a_reduced_pass_sees_what_the_usual_one_does(perceiver):
    images = [load_image(photo) for photo in (ASTRONAUT, CAT, COFFEE)]
    cosines = []
    for image in images:
        (small,) = perceiver.encoder.encode_scaled([image], VIEW_SCALES.glance)
        vector = small.read(np.ones((1, 16 * 16), np.float32), 1.0)[0]
        cosines.append(vector @ perceiver.read_scene(image))
    assert min(cosines) > 0.9, cosines
