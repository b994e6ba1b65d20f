"""A glance makes photos searchable, queries look where they point, and nothing pretends."""

import logging
from dataclasses import replace

import pytest
from PIL import Image

from rover_agent import Catalog, RoverError, RoverTool, ask
from rover_agent.catalog.audit import AUDIT
from rover_agent.memory import session_of
from rover_agent.memory.glance_queue import GLANCE_ORDER
from rover_agent.memory.glances import GLANCE_BUDGET
from rover_agent.perception.region_batch import PEAK_BOXES
from rover_agent.search.queries import CUT_OFF
from rover_agent.store.indexes import faiss_tables
from rover_agent.store.indexes.server import REPLICATION
from rover_agent.store.records import Filters
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourEncoder, NamingDetector, open_memory, picture
from tests.helpers import names, overlap, vary
from tests.tools.calls import call

pytestmark = pytest.mark.contract
NOTE = "only been glanced at"


class Counting(NamingDetector):
    passes = 0

    def propose(self, image):
        self.passes += 1
        return super().propose(image)


@pytest.fixture
def detector():
    return Counting()


@pytest.fixture
def library(tmp_path):
    folder = tmp_path / "library"
    folder.mkdir()
    for number in range(8):
        picture(banana=LEFT, serial=number).save(folder / f"banana{number}.png")
    picture(cup=MIDDLE).save(folder / "cup.png")
    picture(cup=MIDDLE, apple=LEFT).save(folder / "both.png")
    return folder


@pytest.fixture
def glanced(tmp_path, library, encoder, detector, monkeypatch):
    vary(monkeypatch, GLANCE_BUDGET, most=3, at_a_time=1)
    with open_memory(tmp_path / "memory", encoder=encoder, detector=detector) as memory:
        assert len(memory.remember(library, glance=True).added) == 10
        yield memory


def test_a_glance_is_one_pass_without_the_detector(glanced, library, encoder, detector):
    assert (encoder.passes, detector.passes) == (10, 0)
    assert glanced.glanced() == glanced.sources()
    assert len(glanced.remember(library, glance=True).unchanged) == 10
    (library / "copy.png").write_bytes((library / "cup.png").read_bytes())
    assert names(glanced.remember(library, glance=True).added) == ["copy.png"]
    assert encoder.passes == 10


def test_a_query_looks_at_the_likeliest_photos_and_keeps_the_result(glanced, detector):
    hits = glanced.find("cup", 2)
    assert sorted(names(hits)) == ["both.png", "cup.png"]
    assert all(hit.sure and overlap(hit.box, MIDDLE) > 0.95 for hit in hits)
    assert detector.passes == 2
    assert len(glanced.glanced()) == 8
    assert glanced.find("cup", 2) == hits
    assert detector.passes == 2


def test_a_question_spends_its_budget_once_and_other_hits_are_unsure(glanced, detector):
    for _ in range(2):
        hits = glanced.find("banana", 20)
        assert detector.passes == 3
    assert len(hits) == 8
    assert {hit.source for hit in hits if not hit.sure} <= set(glanced.glanced())
    assert sum(hit.sure for hit in hits) == 3


def test_the_look_goes_to_a_photo_with_all_the_things(glanced, detector):
    (hit,) = glanced.find("cup near the apple", 1)
    assert (names([hit]), hit.sure, detector.passes) == (["both.png"], True, 1)


def test_filters_apply_before_the_shortlist(glanced, library):
    assert glanced.find("banana", 1, source=library / "banana7.png")[0].sure
    assert "banana7.png" not in names(glanced.glanced())
    assert len(glanced.glanced()) == 9


@pytest.mark.parametrize(
    "question",
    [
        "Is there a cactus?",
        "How many cups are there?",
        "Which images have no cup?",
        "Where is the cup?",
        "Are all the cups blue?",
        "Are there more cups than apples?",
        "What objects are there?",
    ],
)
def test_no_answer_about_everything_is_sure(glanced, question):
    answer = ask(glanced, question)
    assert not answer.sure
    assert len(glanced.glanced()) >= 10 - GLANCE_BUDGET.most
    assert f"{len(glanced.glanced())} photos have {NOTE}" in answer.text


def test_a_yes_is_sure_after_one_look(glanced, detector):
    answer = ask(glanced, "Is there a cup?")
    assert (answer.value, answer.sure, detector.passes) == (True, True, 1)
    assert f"9 photos have {NOTE}" in answer.text


def test_lists_warn_and_tools_say_how_much_is_left(glanced, library, caplog):
    with caplog.at_level(logging.WARNING, "rover_agent.glanced"):
        assert glanced.find("cactus") == []
        assert glanced.timeline("cactus") == []
    assert caplog.text.count(f"7 photos have {NOTE}") == 2
    tool = RoverTool(memory=glanced, roots=[library])
    picture(serial=9).save(library / "wall.png")
    for request in (
        {"action": "remember", "source": str(library), "glance": True},
        {"action": "find", "query": "cactus"},
        {"action": "timeline", "query": "cactus"},
        {"action": "inventory"},
    ):
        result = call(tool, **request)
        assert result.artifact["glanced"] == len(glanced.glanced()) > 0
        assert NOTE in result.text


def test_remembering_again_deepens_and_every_id_stays_valid(glanced, library, tmp_path):
    rough = [hit for hit in glanced.find("banana", 20) if not hit.sure]
    assert len(glanced.remember(library).added) == 7
    assert glanced.glanced() == []
    assert glanced.show(rough).width > 100
    assert len(glanced.remember(library, glance=True).unchanged) == 10
    assert glanced.glanced() == []
    assert ask(glanced, "How many bananas are there?").value == 8
    with open_memory(tmp_path / "direct", detector=Counting()) as direct:
        direct.remember(library)
        for name in ("banana", "cup"):
            found = [
                sorted((hit.source, hit.box, hit.sure) for hit in memory.find(name, 20))
                for memory in (glanced, direct)
            ]
            assert found[0] == found[1]


def test_a_question_about_one_photo_looks_at_it(glanced, library):
    assert {hit.label for hit in glanced.describe(library / "both.png")} >= {"cup", "apple"}
    assert glanced.ground("cup", library / "cup.png")[0].sure
    assert glanced.inventory(library / "banana0.png")[0].sure_count == 1
    assert len(glanced.glanced()) == 7


def test_a_photo_whose_file_is_away_or_changed_stays_glanced(glanced, library, caplog):
    (library / "cup.png").unlink()
    picture(cactus=RIGHT).save(library / "both.png")
    hits = glanced.find("cup")
    assert sorted(names(hits)) == ["both.png", "cup.png"]
    assert not any(hit.sure for hit in hits)
    assert caplog.text.count("since its file is away") == 1
    with pytest.raises(RoverError, match=NOTE):
        glanced.describe(library / "cup.png")


def test_a_picture_without_a_file_is_looked_at_from_the_memory(memory):
    (handle,) = memory.remember(picture(cup=LEFT), glance=True).added
    assert memory.describe(handle)[0].sure
    assert memory.glanced() == []


def test_a_photo_that_is_forgotten_during_its_look_stays_forgotten(glanced, library, detector):
    def forgetting(image):
        glanced.forget(library / "both.png")
        return NamingDetector().propose(image)

    detector.propose = forgetting
    assert glanced.find("apple", 1) == []
    assert "both.png" not in names(glanced.sources())


def test_a_shared_namespace_is_searched_but_not_looked_at(glanced, detector):
    visitor = replace(session_of(glanced), namespace="visitor", shared=("default",))
    assert [hit.sure for hit in visitor.find("cup", 5)] == [False, False]
    assert detector.passes == 0


def test_a_name_given_to_a_glimpse_survives_the_look(glanced, library):
    rough = next(hit for hit in glanced.find("banana", 20) if not hit.sure)
    glanced.name(rough, "Bendy")
    named = glanced.find("Bendy", 20)
    assert {hit.source for hit in named}.intersection(glanced.glanced()) <= {rough.source}
    glanced.remember(library)
    assert rough.id in [hit.id for hit in glanced.find("Bendy", 20)]


def test_a_glimpse_can_be_named_after_the_look(glanced, library):
    rough = next(hit for hit in glanced.find("banana", 20) if not hit.sure)
    glanced.remember(library)
    glanced.name(rough, "Bendy")
    assert rough.source in [hit.source for hit in glanced.find("Bendy", 20)]


def test_a_looked_at_glance_leaves_nothing_to_search(glanced, library, tmp_path):
    def searched(memory):
        backend = memory._backend
        listed = backend.store.objects.ids("default", Filters())
        return len(listed), backend.index("default", backend.space()).size()

    glanced.find("banana", 20)
    glanced.remember(library)
    with open_memory(tmp_path / "direct", detector=NamingDetector()) as direct:
        direct.remember(library)
        assert searched(glanced) == searched(direct)
        glanced.forget(library / "cup.png")
        direct.forget(library / "cup.png")
        assert searched(glanced) == searched(direct)


def test_a_glimpse_keeps_its_id_through_a_change_of_encoder(glanced, library, tmp_path):
    rough = next(hit for hit in glanced.find("banana", 20) if not hit.sure)
    glanced.remember(library)
    glanced.close()
    with open_memory(tmp_path / "memory", encoder=ColourEncoder(2)) as memory:
        memory.reembed()
        assert rough.id not in [hit.id for hit in memory.find("banana", 50, min_score=0)]
        assert rough.id in session_of(memory).objects([rough.id])


def test_a_thing_of_four_patches_is_glimpsed_with_its_box(memory, tmp_path):
    small = (200, 30, 240, 60)
    picture(cup=small, banana=LEFT).save(tmp_path / "small.png")
    memory.remember(tmp_path / "small.png", glance=True)
    (tmp_path / "small.png").unlink()
    assert overlap(memory.find("cup")[0].box, small) > 0.7


@pytest.mark.parametrize(("weight", "second"), [(5, "last.png"), (0, "other1.png")])
def test_looks_go_on_to_photos_like_one_that_held_the_thing(
    memory, tmp_path, monkeypatch, weight, second
):
    vary(monkeypatch, GLANCE_BUDGET, most=2, at_a_time=1)
    # Beside such a score for an unseen thing, the glimpses tell no photos apart.
    vary(monkeypatch, GLANCE_ORDER, unseen_score=1e12, likeness_weight=weight)
    pictures = {
        "first.png": picture(cup=MIDDLE, cactus=RIGHT),
        "other1.png": picture(banana=LEFT, serial=1),
        "other2.png": picture(banana=LEFT, serial=2),
        "last.png": picture(cup=MIDDLE, cactus=RIGHT, serial=3),
    }
    for name, image in pictures.items():
        image.save(tmp_path / name)
        memory.remember(tmp_path / name, glance=True)
    memory.find("cup", 2)
    assert {*pictures} - {*names(memory.glanced())} == {"first.png", second}


def test_a_clear_glimpse_counts_under_a_large_memorys_cut_off(glanced, monkeypatch):
    vary(monkeypatch, CUT_OFF, lowest=CUT_OFF.highest)
    vary(monkeypatch, GLANCE_BUDGET, most=0)
    assert {*names(glanced.find("cup"))} == {"both.png", "cup.png"}
    assert glanced.find("cactus") == []


def test_a_rejected_glimpse_does_not_return_in_a_better_box(glanced, library, monkeypatch):
    vary(monkeypatch, GLANCE_BUDGET, most=0)
    vary(monkeypatch, PEAK_BOXES, reach_patches=0.5)
    picture(cactus=MIDDLE).save(library / "cactus.png")
    glanced.remember(library, glance=True)
    (rough,) = glanced.find("cactus", 1)
    assert overlap(rough.box, MIDDLE) < 0.5
    glanced.reject("cactus", rough)
    glanced.remember(library)
    assert glanced.find("cactus") == []


def test_looked_at_glances_can_be_forgotten_from_a_compressed_index(memory, monkeypatch):
    monkeypatch.setattr(faiss_tables, "COMPRESSED_FROM", 150)
    things = {"cup": MIDDLE, "apple": LEFT, "cactus": RIGHT}
    photos = [picture(serial=number, **things) for number in range(20)]
    handles = memory.remember(photos, glance=True).added
    memory.remember(photos)
    for _ in range(REPLICATION.scans_before_building):
        assert memory.find("cup")
    memory.forget(handles)
    assert memory.find("cup") == []


def test_a_large_turned_jpeg_is_decoded_small_and_boxed_at_full_size(memory, encoder, tmp_path):
    upright = picture(cup=MIDDLE).resize((4000, 3000), Image.Resampling.NEAREST)
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "large.jpg", exif=exif)
    sizes = []
    encode = encoder.encode
    encoder.encode = lambda image: sizes.append(image.size) or encode(image)
    memory.remember(tmp_path / "large.jpg", glance=True)
    (tmp_path / "large.jpg").unlink()
    assert sizes == [(1000, 750)]
    assert overlap(memory.find("cup")[0].box, [12.5 * edge for edge in MIDDLE]) > 0.7


def test_videos_are_remembered_in_full_after_the_photos(memory, photos):
    write_video(photos / "a.mp4", walk())
    assert names(memory.remember(photos, glance=True).added)[-1] == "a.mp4"
    assert len(memory.glanced()) == 3
    with pytest.raises(RoverError, match="Leave out `glance`"):
        memory.remember(photos / "desk.png", boxes=[LEFT], glance=True)


def test_an_audit_passes_over_no_glanced_photo(glanced, shop, monkeypatch):
    vary(monkeypatch, AUDIT, min_logo_fit=2, min_product_fit=2)  # no glimpse is a trace
    catalog = Catalog(glanced, "things")
    catalog.load(shop / "catalog.csv")
    assert names(catalog.audit(forbidden="007").forbidden) == ["both.png"]
