"""Models that declare a batch size get batches, and give the results of those that do not."""

import pytest

from rover_agent import Catalog, RoverError
from rover_agent.evidence import Failure
from tests.fakes import LEFT, RIGHT, WHOLE, BlobDetector, ColourEncoder, open_memory, picture

THINGS = ("apple", "cup", "banana")


class BatchEncoder(ColourEncoder):
    batch_size = 4

    def __init__(self):
        super().__init__()
        self.sizes = []
        self.phrase_lists = []

    def encode_many(self, images):
        self.sizes.append(len(images))
        return [self.encode(image) for image in images]

    def embed_text(self, phrases):
        self.phrase_lists.append(list(phrases))
        return super().embed_text(phrases)


class BatchDetector(BlobDetector):
    batch_size = 4

    def __init__(self):
        self.sizes = []

    def propose_many(self, images):
        self.sizes.append(len(images))
        return [self.propose(image) for image in images]


@pytest.fixture
def encoder():
    return BatchEncoder()


@pytest.fixture
def detector():
    return BatchDetector()


@pytest.fixture
def memories(tmp_path, encoder, detector):
    """One whose models take batches, and one whose models have only the methods for one image."""
    with (
        open_memory(tmp_path / "batched", encoder=encoder, detector=detector) as batched,
        open_memory(tmp_path / "plain") as plain,
    ):
        yield batched, plain


@pytest.fixture
def catalogs(memories, shop, encoder):
    loaded = [Catalog(memory, "shop") for memory in memories]
    for catalog in loaded:
        catalog.load(shop / "catalog.csv")
    encoder.sizes.clear()
    return loaded


@pytest.fixture
def large_shop(tmp_path):
    """Twenty products. The third's file is damaged, and the last shares the first's."""
    rows = ["sku,name,image"]
    for number in range(19):
        picture(**{THINGS[number % 3]: WHOLE}, serial=number).save(tmp_path / f"{number}.png")
        rows.append(f"P{number},item {number % 18},{number}.png")
    (tmp_path / "2.png").write_bytes(b"cut off")
    (tmp_path / "large.csv").write_text("\n".join([*rows, "P19,item 19,0.png"]))
    return tmp_path / "large.csv"


def test_a_load_encodes_each_new_photo_once_in_batches(memories, large_shop, encoder):
    batched, plain = (Catalog(memory, "shop") for memory in memories)
    done = []
    report = batched.load(large_shop, progress=lambda count, *_: done.append(count))
    assert report == plain.load(large_shop)
    assert len(report.added) == 20
    assert [failure.source for failure in report.failed] == [str(large_shop.with_name("2.png"))]
    assert done == list(range(1, 21))
    assert encoder.sizes == [3, 4, 4, 4, 3]
    assert encoder.passes == 18
    names = [len(phrases) for phrases in encoder.phrase_lists if phrases[0].startswith("item")]
    assert names == [19, 1]
    assert batched.duplicates() == plain.duplicates()

    assert len(batched.load(large_shop).unchanged) == 20
    assert encoder.passes == 18


def test_a_load_that_is_stopped_keeps_what_it_reported(memories, large_shop):
    def stop(done, total, sku):
        if done == 5:
            raise RoverError("Cancelled.")

    catalog = Catalog(memories[0], "shop")
    with pytest.raises(RoverError, match="Cancelled"):
        catalog.load(large_shop, progress=stop)
    assert len(catalog.load(large_shop).added) == 15


def test_photos_are_matched_in_batches_and_a_bad_one_stops_nothing(catalogs, encoder, detector):
    batched, plain = catalogs
    photos = [picture(**{THINGS[n % 3]: LEFT, THINGS[(n + 1) % 3]: RIGHT}) for n in range(6)]
    found = list(batched.match_each([*photos[:2], b"cut off", *photos[2:]]))
    assert isinstance(found.pop(2), Failure)
    assert found == [plain.match(photo) for photo in photos] == list(plain.match_each(photos))
    assert all(len(matches) == 2 for matches in found)
    assert encoder.sizes == detector.sizes == [3, 3]
    assert all(isinstance(one, Failure) for one in batched.match_each([b"cut", b"off"]))


def test_wrong_arguments_are_refused_before_the_first_photo_is_asked_for(catalogs):
    with pytest.raises(RoverError):
        catalogs[0].match_each([picture()], k=0)


def test_a_large_photos_tiles_are_one_batch(catalogs, encoder, detector):
    batched, plain = catalogs
    photo = picture(apple=LEFT, cup=RIGHT).resize((2000, 1500), 0)
    assert batched.match(photo) == plain.match(photo)
    (tiles,) = encoder.sizes
    assert tiles > 1
    assert detector.sizes == [tiles]


def test_an_audit_batches_too(memories, catalogs, photos, encoder):
    for memory in memories:
        memory.remember(photos)
    encoder.sizes.clear()
    batched, plain = (catalog.audit(required="apple", thorough=True) for catalog in catalogs)
    assert batched == plain
    assert batched.found and batched.missing
    assert encoder.sizes == [3]


def test_logos_need_no_detector(memories, shop, detector):
    batched, plain = (Catalog(memory, "brands") for memory in memories)
    for catalog in (batched, plain):
        catalog.load(shop / "catalog.csv", logos=True)
    photos = [picture(apple=LEFT), picture(cup=RIGHT)]
    assert list(batched.match_each(photos)) == [plain.match(photo) for photo in photos]
    assert detector.sizes == []
