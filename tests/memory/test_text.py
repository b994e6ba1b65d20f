"""Reading and searching text and barcodes, with a reader that is told what to read."""

import shutil

import pytest

from rover_agent import RoverError, RoverTool
from rover_agent.evidence import Box
from rover_agent.memory import copy_memory
from rover_agent.perception.lines import Line
from tests.clips import walk, write_video
from tests.fakes import LEFT, MIDDLE, RIGHT, ColourEncoder, open_memory, picture
from tests.helpers import names, overlap, run_on_store
from tests.printing import ON_LEFT, ON_MIDDLE, ON_WALL, with_code

pytestmark = pytest.mark.contract
UNREAD = "not been read"


@pytest.fixture
def memory(literate, labelled):
    literate.remember(labelled)
    return literate


def texts(hits):
    return [hit.text for hit in hits]


def test_a_photos_lines_come_in_reading_order_on_their_objects(memory, labelled):
    cafe, fragile, on_wall = memory.read(labelled / "desk.png")
    assert texts([cafe, fragile, on_wall]) == ["Café Nº 10", "FRAGILE", "Emergency exit"]
    assert (fragile.label, fragile.box, fragile.sure) == ("text", ON_MIDDLE, True)
    assert fragile.on.label == "cup"
    assert overlap(cafe.on.box, LEFT) > 0.8
    assert memory.show([fragile, fragile.on]).width > 100


def test_exact_matches_come_first(memory, reader):
    memory.remember(reader.printed({"Brexit": ON_LEFT, "EX1T": ON_WALL}))
    hits = memory.find(text="exit")
    assert texts(hits) == ["EXIT", "Emergency exit", "Brexit", "EX1T"]
    assert [hit.sure for hit in hits] == [True, True, False, False]
    assert texts(memory.find(text="exit", k=1)) == ["EXIT"]
    assert texts(memory.find(text="exit", min_score=0.8)) == ["EXIT", "Emergency exit"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("cafe no10", "Café Nº 10"),
        ("ab103cd", "AB 1O3 CD"),
        ("fragila", "FRAGILE"),
        ("gragile", "FRAGILE"),
        ("emrgency", "Emergency exit"),
        ("10", "Café Nº 10"),
    ],
)
def test_the_index_forgives(memory, text, line):
    assert texts(memory.find(text=text)) == [line]


def test_what_is_not_there_is_not_found(memory, caplog):
    assert memory.find(text="entrance") == memory.find(text="100%_") == []
    assert UNREAD not in caplog.text


def test_a_phrase_may_run_over_lines_that_follow_each_other(literate, reader):
    lines = {"NO": (20, 20, 60, 40), "PARKING": (10, 45, 90, 65), "HERE": (250, 200, 300, 220)}
    literate.remember(reader.printed(lines))
    (hit,) = literate.find(text="no parking")
    assert (hit.text, hit.box, hit.sure) == ("NO PARKING", (10, 20, 90, 65), True)
    assert literate.find(text="parking here") == literate.find(text="parking no") == []


def test_an_exact_match_is_found_behind_many_near_ones(literate, reader):
    near = {f"exited {number}": (0, number, 50, number + 1) for number in range(60)}
    literate.remember([reader.printed(near), reader.printed({"the exit": ON_WALL})])
    assert texts(literate.find(text="exit", k=1)) == ["the exit"]


def test_a_doubtful_reading_is_unsure(literate, reader):
    (handle,) = literate.remember(reader.printed({"SALE": ON_WALL}, confidence=0.6)).added
    assert [hit.sure for hit in (*literate.find(text="sale"), *literate.read(handle))] == [
        False
    ] * 2


def test_filters_and_namespaces_apply(memory, labelled, reader, tmp_path):
    memory.remember(labelled / "desk.png", metadata={"site": "north"})
    assert texts(memory.find(text="exit", k=1, where={"site": "north"})) == ["Emergency exit"]
    assert texts(memory.find(text="exit", source=labelled / "hall.png")) == ["EXIT"]
    assert memory.find(text="exit", until="2001-01-01") == []
    assert [hit.label for hit in memory.find(text="fragile", label="cup")] == ["cup"]
    assert memory.find(text="fragile", label="apple") == []
    with open_memory(tmp_path / "memory", "other", reader=reader) as other:
        assert other.find(text="exit") == []


def test_the_thing_that_says_it(memory, labelled):
    (cup,) = memory.find("the cup that says FRAGILE")
    assert (cup.label, cup.text, cup.sure) == ("cup", "FRAGILE", True)
    assert overlap(cup.box, MIDDLE) > 0.8
    assert memory.find("cup", text="fragile") == [cup]
    assert [hit.id for hit in memory.ground("cup", labelled / "desk.png", text="fragile")] == [
        cup.id
    ]
    assert memory.find("the apple that says FRAGILE") == []
    assert memory.find("the red cup that says FRAGILE") == []
    assert names(memory.find("apple left of the cup that says FRAGILE")) == ["desk.png"]
    assert memory.count("cups that say FRAGILE") == 1


def test_a_text_stands_for_a_sign_that_was_missed(memory):
    hit = memory.find("the sign that says EXIT")[0]
    assert (hit.text, hit.sure, hit.unchecked) == ("EXIT", False, ("sign",))


def test_lines_are_no_objects(memory, labelled):
    (line,) = memory.find(text="fragile")
    listed = [*memory.find("something", 100, min_score=0), *memory.describe(labelled / "desk.png")]
    assert not any(hit.text for hit in listed)
    assert not {"text", "barcode"} & {kind.name for kind in memory.inventory()}
    for misuse in (
        lambda: memory.name(line, "mine"),
        lambda: memory.same(line, line.on),
        lambda: memory.reject("cup", line),
    ):
        with pytest.raises(RoverError, match="object"):
            misuse()
    assert memory.outline(line).any()


@pytest.mark.parametrize("text", ["", "  ", "?!", 7, "x" * 3000])
def test_bad_text_is_refused(memory, text):
    with pytest.raises(RoverError, match="text"):
        memory.find(text=text)


def test_two_texts_are_refused(memory):
    with pytest.raises(RoverError, match="two texts"):
        memory.find("cup that says A1", text="B2")


def test_unchanged_and_copied_photos_are_not_read_again(memory, labelled, reader):
    shutil.copy(labelled / "hall.png", labelled / "twin.png")
    memory.sync(labelled)
    assert reader.passes == 2
    assert names(memory.find(text="AB 1O3 CD")) == ["hall.png", "twin.png"]


def test_unread_photos_are_named_and_read_by_sync(literate, labelled, reader, caplog):
    literate.remember([labelled, reader.printed({"ATTACHED": ON_WALL})], read=False)
    assert literate.find(text="fragile") == []
    assert f"3 pictures have {UNREAD}" in caplog.text
    unknown = literate.find("cup that says FRAGILE")
    assert [(hit.sure, hit.unchecked) for hit in unknown] == [(False, ('saying "FRAGILE"',))] * 2
    assert reader.passes == 0
    literate.sync(labelled)
    caplog.clear()
    assert literate.find(text="fragile") and literate.find(text="attached")
    assert UNREAD not in caplog.text


def test_a_named_photo_is_read_on_demand(literate, labelled, reader):
    literate.remember(labelled, read=False)
    assert len(literate.read(labelled / "hall.png")) == 2
    assert literate.ground("cup that says FRAGILE", labelled / "desk.png")[0].sure


def test_a_glanced_photo_is_read_after_its_look(literate, labelled, reader, caplog):
    literate.remember(labelled, glance=True)
    assert (literate.find(text="fragile"), reader.passes) == ([], 0)
    assert f"2 pictures have {UNREAD}" in caplog.text
    literate.remember(labelled)
    assert literate.find(text="fragile")[0].on.label == "cup"


def test_reading_goes_on_where_it_was_stopped(literate, labelled, reader):
    def stop(done, total, source):
        if reader.passes:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        literate.remember(labelled, progress=stop)
    literate.remember(labelled)
    assert (reader.passes, len(literate.find(text="exit"))) == (2, 2)


def test_barcodes_are_read_with_reading_off(tmp_path):
    with open_memory(tmp_path / "memory", read=False) as memory:
        memory.remember(with_code(picture(), "042100005264", "UPCA", at=(40, 40)))
        memory.remember(with_code(picture(), "https://example.org/a?b=1\0", "QRCode"))
        for spelling in ("042100005264", "0042100005264", "00042100005264", "04252614"):
            (hit,) = memory.find(text=spelling)
            assert (hit.label, hit.sure, hit.score) == ("barcode", True, 1)
        assert 40 <= hit.box.x0 < hit.box.x1 <= 280
        assert memory.find(text="042100005271") == []
        assert memory.find(text="example.org")[0].text.startswith("https://example.org/a?b=1")


def test_a_barcode_keeps_its_id_when_the_text_is_read(literate):
    (handle,) = literate.remember(with_code(picture(), "ID-7", "QRCode"), read=False).added
    (before,) = literate.find(text="ID-7")
    assert [hit.id for hit in literate.read(handle)] == [before.id]


def test_a_videos_views_are_read_and_give_each_text_once(literate, reader, tmp_path):
    reader.in_any_other = [Line("DOCK 4", Box(*ON_WALL), 0.99)]
    frames = [*walk(frames=12), *walk("apple", frames=12, cactus=RIGHT)]
    literate.remember(clip := write_video(tmp_path / "clip.mp4", frames))
    (hit,) = literate.find(text="dock 4")
    assert hit.time is not None
    assert len(literate.find(text="dock 4", k=50, all_hits=True)) == reader.passes > 1
    assert texts(literate.read(clip)) == ["DOCK 4"]
    assert literate.find(text="dock 4", since=100) == []


def test_summarised_footage_loses_the_text_of_the_frames_that_go(literate, reader, tmp_path):
    reader.in_any_other = [Line("DOCK 4", Box(*ON_WALL), 0.99)]
    literate.remember(write_video(tmp_path / "clip.mp4", walk()))
    run_on_store(literate, "DELETE FROM objects WHERE label <> 'text'")
    literate.summarise(0)
    assert run_on_store(literate, "SELECT count(*) FROM suffixes") == [(0,)]


def test_forgetting_and_changing_a_photo_erase_its_text(memory, labelled):
    picture(cup=LEFT).save(labelled / "hall.png")
    memory.sync(labelled)
    assert texts(memory.find(text="exit")) == ["Emergency exit"]
    memory.forget(labelled / "desk.png")
    for table in ("lines", "suffixes"):
        assert run_on_store(memory, f"SELECT count(*) FROM {table}") == [(0,)]


@pytest.mark.folder_only
def test_no_byte_of_forgotten_text_stays_in_the_files(memory, reader, tmp_path):
    filler = {f"crate {number} of many": (0, number, 50, number + 1) for number in range(200)}
    (secret,) = memory.remember(reader.printed({"Qwzxkvj 99": ON_WALL, **filler})).added
    memory.remember(reader.printed(filler))
    RoverTool(memory=memory).invoke(
        {"action": "read", "source": secret}, {"configurable": {"thread_id": "t"}}
    )

    def stored():
        files = [path for path in (tmp_path / "memory").rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files).lower()

    memory.close()
    assert b"zxkvj" in stored()
    with open_memory(tmp_path / "memory") as reopened:
        reopened.forget(secret)
    assert b"zxkvj" not in stored()


def test_text_survives_a_copy_and_another_encoder(memory, tmp_path):
    (before,) = memory.find(text="fragile")
    copy_memory(tmp_path / "memory", tmp_path / "copy")
    with open_memory(tmp_path / "copy", encoder=ColourEncoder(2)) as copy:
        copy.reembed()
        (after,) = copy.find(text="fragila")
        assert (after.id, after.on.id) == (before.id, before.on.id)
        assert not any(hit.text for hit in copy.find("something", 100, min_score=0))
