import gc
import logging
import os
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rover_agent.store.opening import open_database
from tests.fakes import (
    LEFT,
    MIDDLE,
    RIGHT,
    WHOLE,
    BlobDetector,
    BlobSegmenter,
    ColourBackbone,
    ColourEncoder,
    ColourSurface,
    open_memory,
    picture,
)
from tests.helpers import ROOT
from tests.printing import ON_LEFT, ON_MIDDLE, ON_RIGHT, ON_WALL, ListReader

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")
os.environ["ROVER_READER"] = "off"  # the tests of reading give their own
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Ray then listens on loopback alone
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "127.0.0.1," + os.environ.get("no_proxy", "")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    # Each worker has one core, and NumPy and FAISS read this only as they are imported.
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_collection_finish():
    # Otherwise every full collection walks all that torch and transformers have defined.
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ROVER_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set ROVER_DATA (see docs/benchmarks.md)")
    return folder.resolve()


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    picture(apple=LEFT, cup=MIDDLE).save(folder / "desk.png")
    picture(apple=LEFT, cup=RIGHT).save(folder / "hall.png")
    picture(banana=[LEFT, RIGHT]).save(folder / "shelf.png")
    return folder


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / "shop"
    folder.mkdir()
    for thing in ("apple", "cup", "banana"):
        picture(**{thing: WHOLE}).save(folder / f"{thing}.png")
    listing = (
        "sku,name,price,image\n007,apple,1,apple.png\nC-1,cup,2,cup.png\nB,banana,3,banana.png\n"
    )
    (folder / "catalog.csv").write_text(listing)
    return folder


@pytest.fixture
def encoder():
    return ColourEncoder()


@pytest.fixture
def memory(tmp_path, encoder):
    with open_memory(tmp_path / "memory", encoder=encoder) as opened:
        yield opened


@pytest.fixture
def filled(memory, photos):
    memory.remember(photos)
    return memory


@pytest.fixture
def reader():
    return ListReader()


@pytest.fixture
def labelled(tmp_path, reader):
    """A folder of photos with text, as `reader` reads them."""
    folder = tmp_path / "labelled"
    folder.mkdir()
    desk = {"FRAGILE": ON_MIDDLE, "Café Nº 10": ON_LEFT, "Emergency exit": ON_WALL}
    reader.printed(desk, apple=LEFT, cup=MIDDLE).save(folder / "desk.png")
    hall = {"EXIT": ON_WALL, "AB 1O3 CD": ON_RIGHT}
    reader.printed(hall, apple=LEFT, cup=RIGHT).save(folder / "hall.png")
    return folder


@pytest.fixture
def literate(tmp_path, encoder, reader):
    """An empty memory that reads with `reader`."""
    with open_memory(tmp_path / "memory", encoder=encoder, reader=reader) as opened:
        yield opened


@pytest.fixture(scope="session")
def reader_folder():
    """The real models of reading. They come with rapidocr, so no hub is needed."""
    return Path(find_spec("rapidocr").origin).parent / "models"


@pytest.fixture
def fake_models(monkeypatch, encoder):
    """For code that takes models only by name."""
    monkeypatch.setattr("rover_agent.perception.perceiver._shared_encoder", lambda *_: encoder)
    monkeypatch.setattr(
        "rover_agent.perception.perceiver._shared_detector", lambda *_: BlobDetector()
    )
    monkeypatch.setattr(
        "rover_agent.perception.perceiver._shared_segmenter", lambda *_: BlobSegmenter()
    )
    monkeypatch.setattr(
        "rover_agent.perception.perceiver._shared_backbone", lambda *_: ColourBackbone()
    )
    monkeypatch.setattr(
        "rover_agent.perception.dino.shared_surface_model", lambda *_: ColourSurface()
    )


@pytest.fixture
def quick_training(monkeypatch):
    """Plain colours are learned in far fewer steps than real things."""
    from rover_agent.perception.few_shot import fitting, training

    quick = replace(training.TRAINING, steps=60, trial_steps=30, learning_rate=0.015)
    monkeypatch.setattr(training, "TRAINING", quick)
    monkeypatch.setattr(fitting, "TRAINING", quick)


@pytest.fixture(scope="session")
def sample_memory(tmp_path_factory):
    """The folder of a memory of the sample photos, made with the real models. Only to be read."""
    from rover_agent import VisualMemory
    from rover_agent.graphs.demo import sample_photos

    folder = tmp_path_factory.mktemp("samples")
    with VisualMemory(folder) as opened:
        assert len(opened.remember(sample_photos()).added) == 5
    return folder


@pytest.fixture(scope="session")
def tiny_vlms(tmp_path_factory):
    from tests.routing.tiny_vlms import save_tiny_vlm

    return {
        kind: save_tiny_vlm(kind, tmp_path_factory.mktemp(kind)) for kind in ("smolvlm", "qwen")
    }


@pytest.fixture(scope="session")
def tiny_plugin(tiny_vlms, tmp_path_factory):
    """A plug-in trained just long enough to answer in the expected form."""
    from accelerate.state import AcceleratorState

    from rover_agent.routing.training.examples import Example
    from rover_agent.routing.training.settings import Settings
    from rover_agent.routing.training.trainer import train

    folder = tmp_path_factory.mktemp("plugin")
    picture(cup=LEFT).save(folder / "cup.png")
    question = "<obj>it</obj><box>[20, 60, 80, 140]</box>?"
    example = Example(images=[str(folder / "cup.png")], question=question, answer="tea")
    plan = {"sft": {"epochs": 30, "rate": 1e-2}, "grpo": {"epochs": 0}, "batch_size": 1}
    AcceleratorState._reset_state(reset_partial_state=True)
    train(
        [example],
        Settings(model=tiny_vlms["smolvlm"], tune="full", **plan),
        folder,
        lambda *_: None,
    )
    return folder


@pytest.fixture(scope="session")
def postgres():
    from tests.postgres import Server

    with closing(Server()) as server:
        yield server


def pytest_generate_tests(metafunc):
    marks = {mark.name for mark in metafunc.definition.iter_markers()}
    if "contract" in marks and not marks & {"weights", "folder_only"}:
        metafunc.parametrize("store", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(autouse=True)
def warnings_of_plain_lists():
    """The command line turns them off for its process, which here runs other tests too."""
    for name in ("rover_agent.glanced", "rover_agent.unread"):
        logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def store(request, monkeypatch):
    """In the contract suite's second run, each folder stands for a database of its own."""
    if getattr(request, "param", None) == "postgres":
        urls = defaultdict(request.getfixturevalue("postgres").new_url)
        monkeypatch.setattr(
            "rover_agent.store.opening.open_database",
            lambda folder, **options: open_database(urls[str(folder)], **options),
        )
