"""Barcodes and words on packs, and the things on a shelf that match nothing."""

import runpy
import sys

import pytest
from PIL import Image, ImageDraw, ImageFont

from rover_agent import Catalog, CatalogTool, VisualMemory, catalog_graph
from tests.fakes import LEFT, RIGHT, WHOLE, picture
from tests.helpers import ROOT, overlap
from tests.printing import with_code
from tests.tools.calls import call

LARGE = (10, 10, 310, 230)


@pytest.fixture
def catalog(memory, shop):
    (shop / "catalog.csv").write_text(
        "sku,name,price,EAN,image\n"
        "007,apple,1.50,4006381333931,apple.png\n"
        "C-1,cup,2,042100005264,cup.png\n"
        "C-2,mug,4,96385074,\n"
    )
    loaded = Catalog(memory, "shop")
    loaded.load(shop / "catalog.csv")
    return loaded


def test_a_barcode_settles_a_match_against_the_looks(catalog):
    (match,) = catalog.match(
        with_code(picture(cup=LARGE), "96385074", "EAN8", at=(150, 100), scale=1)
    )
    assert (match.sku, match.score, match.doubtful, match.code) == ("C-2", 1, False, "96385074")
    assert overlap(match.box, LARGE) > 0.7


def test_a_barcode_alone_is_a_match_in_any_spelling(catalog):
    (match,) = catalog.match(with_code(picture(), "0042100005264", at=(40, 40)))
    assert (match.sku, match.doubtful) == ("C-1", False)


def test_a_pack_with_an_unlisted_barcode_is_unknown(catalog):
    matches = catalog.match(
        with_code(picture(cup=LARGE), "73513537", "EAN8", at=(150, 100), scale=1)
    )
    assert matches == []
    assert matches.unlisted


def test_things_on_a_shelf_that_match_nothing_are_listed(catalog, memory, tmp_path):
    picture(apple=LEFT, cactus=RIGHT).save(shelf := tmp_path / "shelf.png")
    matches = catalog.match(shelf)
    (thing,) = matches.unlisted
    assert [match.sku for match in matches] == ["007"]
    assert overlap(thing.box, RIGHT) > 0.8 and not thing.doubtful
    assert catalog.match(picture(apple=WHOLE)).unlisted == []
    assert "unknown" in catalog.report(matches, tmp_path / "shelf.csv").read_text("utf-8")
    reply = call(CatalogTool(memory=memory, roots=[tmp_path]), action="match", source="shelf.png")
    assert "a thing in box [240, 60, 300, 140], not in the catalog" in reply.content
    assert len(reply.artifact["unlisted"]) == 1


@pytest.mark.usefixtures("catalog")
@pytest.mark.parametrize("question", ["How much is desk.png?", "What does the apple cost?"])
def test_the_graph_answers_a_price_question(memory, photos, question):
    agent = catalog_graph(CatalogTool(memory=memory, roots=[photos]))
    assert '"price": "1.50"' in agent.invoke({"messages": [question]})["messages"][-1].text


def carton(*words, backdrop="white"):
    image = Image.new("RGB", (400, 400), backdrop)
    draw = ImageDraw.Draw(image)
    draw.polygon([(100, 90), (140, 30), (260, 30), (300, 90)], "lightsteelblue", "black")
    draw.rectangle((100, 90, 300, 385), "lightblue", "black")
    for row, word in enumerate(words):
        draw.text((200, 160 + 65 * row), word, "black", ImageFont.load_default(38), anchor="mm")
    return image


@pytest.mark.weights
def test_words_on_the_pack_cast_doubt_on_an_unlisted_sibling(tmp_path, reader_folder):
    carton("Nordmark", "HAVRE", "DRYCK").save(tmp_path / "drink.png")
    (tmp_path / "shop.csv").write_text("sku,name,image\nD,Nordmark oat drink,drink.png\n")
    same = carton("Nordmark", "HAVRE", "DRYCK", backdrop="tan").rotate(4)
    sibling = carton("Nordmark", "VANILJ", "GURT", backdrop="tan").rotate(4)
    with VisualMemory(tmp_path / "memory", reader=reader_folder) as memory:
        catalog = Catalog(memory, "shop")
        catalog.load(tmp_path / "shop.csv")
        assert not catalog.match(same)[0].doubtful
        (read,) = catalog.match(sibling, 1, min_score=0)
    with VisualMemory(tmp_path / "memory", read=False) as memory:
        (unread,) = Catalog(memory, "shop").match(sibling, 1, min_score=0)
    assert read.doubtful
    assert read.score < unread.score - 0.1


@pytest.mark.weights
def test_the_example_answers_a_price_question_from_a_photo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["catalog.py"])
    runpy.run_path(str(ROOT / "examples" / "catalog.py"), run_name="__main__")
    _, answer = capsys.readouterr().out.split("> How much is ")
    assert '"Espresso cup"' in answer and '"price": "9.50"' in answer
