"""The real reader, from the models that come with rapidocr."""

import shutil

import onnx
import pytest
import yaml
from PIL import Image

from rover_agent import RoverError
from rover_agent.perception import readers
from rover_agent.perception.hub import DEFAULT_READER
from rover_agent.perception.readers import ReaderChoice
from tests.fakes import open_memory, picture
from tests.printing import sign


@pytest.fixture
def real_reader(reader_folder):
    return ReaderChoice(reader_folder).opened()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The repositories that the hub has, as folders by name. No other is downloaded."""
    repositories = {}

    def snapshot_download(name, **options):
        if name not in repositories:
            raise OSError("404")
        return str(repositories[name])

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ROVER_READER")
    yield repositories
    readers._shared_reader.cache_clear()
    readers._default_reader.cache_clear()


@pytest.mark.weights
@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_text_is_read_whichever_way_up(real_reader, turn):
    lines = real_reader.read(sign("Handle with care", "AB 123 CD").rotate(turn, expand=True))
    assert {line.text.replace(" ", "") for line in lines} == {"Handlewithcare", "AB123CD"}


@pytest.mark.weights
def test_boxes_are_in_pixels_of_a_large_photo(reader_folder, tmp_path):
    photo = Image.new("RGB", (4000, 3000), "white")
    photo.paste(sign("Serial 48213", height=40), (3000, 2200))
    photo.save(tmp_path / "large.jpg")
    with open_memory(tmp_path / "memory", reader=reader_folder) as memory:
        memory.remember(tmp_path / "large.jpg")
        (hit,) = memory.find(text="48213")
    assert hit.sure
    assert hit.box == pytest.approx((3040, 2265, 3270, 2305), abs=25)


@pytest.mark.weights
@pytest.mark.parametrize("size", [(1, 1), (3000, 2), (2, 3000), (640, 480)])
def test_a_blank_picture_of_any_shape_has_no_text(real_reader, size):
    assert real_reader.read(Image.new("RGB", size, "grey")) == []


@pytest.mark.weights
def test_the_default_is_two_repositories_with_the_characters_beside_the_model(
    hub, reader_folder, tmp_path
):
    for role in ("det", "rec"):
        folder = hub[DEFAULT_READER.replace("_det", f"_{role}")] = tmp_path / role
        folder.mkdir()
        shutil.copy(next(reader_folder.glob(f"*_{role}_*.onnx")), folder / "inference.onnx")
    model = onnx.load(folder / "inference.onnx")
    (listed,) = (entry.value for entry in model.metadata_props if entry.key == "character")
    del model.metadata_props[:]
    onnx.save(model, folder / "inference.onnx")
    with pytest.raises(RoverError, match="does not list its characters"):
        ReaderChoice(tmp_path).opened()
    settings = {"PostProcess": {"character_dict": listed.splitlines()}}
    (folder / "inference.yml").write_text(yaml.safe_dump(settings))
    assert [line.text for line in ReaderChoice(None).opened().read(sign("Gate 12"))] == ["Gate 12"]


def test_without_the_default_reader_all_else_goes_on(hub, tmp_path, caplog):
    with open_memory(tmp_path / "memory") as memory:
        assert memory.remember(picture()).added and memory.remember(picture(serial=1)).added
        assert memory.find(text="exit") == []
    assert caplog.text.count("Text is not read") == 1
    assert "2 pictures have not been read" in caplog.text


def test_without_the_extra_the_remedy_is_named(hub, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(readers, "has_text_extra", lambda: False)
    with open_memory(tmp_path / "memory") as memory:
        assert memory.read(picture()) == []
    assert "rover-agent[text]" in caplog.text
    with pytest.raises(RoverError, match="text extra"):
        ReaderChoice(tmp_path).opened()


def test_a_chosen_readers_faults_are_raised(hub, tmp_path, monkeypatch):
    with pytest.raises(RoverError, match="no folder, and could not be downloaded"):
        ReaderChoice("someone/nothing").opened()
    monkeypatch.setenv("ROVER_READER", str(tmp_path))
    with pytest.raises(RoverError, match="0 detection and 0 recognition"):
        ReaderChoice(None).opened()
    for name in ("det.onnx", "rec.onnx"):
        (tmp_path / name).write_text("no model")
    with pytest.raises(RoverError, match="cannot be run"):
        ReaderChoice(None).opened()
    with pytest.raises(RoverError, match="only one of them"):
        ReaderChoice(tmp_path, read=False)
