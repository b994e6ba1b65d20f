import shutil

import pytest

from rover_agent.perception.few_shot import fitting
from tests.fakes import ColourBackbone, open_memory, picture
from tests.helpers import vary
from tests.teaching.gadgets import PHOTOS, fully_marked
from tests.tools.teaching import barely_train


@pytest.fixture(scope="session")
def fits():
    return {}


@pytest.fixture(autouse=True)
def shared_fits(quick_training, fits, monkeypatch):
    """Fitting is deterministic, so the same pictures are fitted once for all tests."""
    vary(monkeypatch, fitting.TRAINING, trial_steps=fitting.TRAINING.steps)
    fit_detector = fitting.fit_detector

    def fit_once(backbone, pictures):
        marks = [(p.image.tobytes(), p.boxes.tobytes(), p.is_complete) for p in pictures]
        key = (fitting.TRAINING.steps, *marks)
        if key not in fits:
            fits[key] = fit_detector(backbone, pictures)
        return fits[key]

    monkeypatch.setattr(fitting, "fit_detector", fit_once)


@pytest.fixture
def brief_training(shared_fits, monkeypatch):
    barely_train(monkeypatch)


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """Only to be read."""
    folder = tmp_path_factory.mktemp("album")
    for name, things in PHOTOS.items():
        picture(**things).save(folder / name)
    return folder


@pytest.fixture(scope="session")
def templates(tmp_path_factory, album):
    folder = tmp_path_factory.mktemp("templates")
    with open_memory(folder / "untaught") as memory:
        memory.remember(album)
    return folder


@pytest.fixture
def backbone():
    return ColourBackbone()


@pytest.fixture
def untaught(templates, tmp_path, encoder, backbone):
    """A memory of the album. It is a copied folder, so not for `contract` tests."""
    folder = shutil.copytree(templates / "untaught", tmp_path / "memory")
    with open_memory(folder, encoder=encoder, backbone=backbone) as memory:
        yield memory


@pytest.fixture
def taught(templates, album, tmp_path, encoder, backbone):
    """The same after one lesson, from `fully_marked`."""
    if not (templates / "taught").exists():
        building = shutil.copytree(templates / "untaught", tmp_path / "building")
        with open_memory(building) as memory:
            memory.teach("gadget", fully_marked(album))
        shutil.copytree(building, templates / "taught")
    folder = shutil.copytree(templates / "taught", tmp_path / "memory")
    with open_memory(folder, encoder=encoder, backbone=backbone) as memory:
        yield memory
