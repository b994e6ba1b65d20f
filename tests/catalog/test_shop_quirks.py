"""Scripts, escapes, stray quotes, nested variants, archives and continuation rows."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import pytest

from rover_agent import Catalog, RoverError
from rover_agent.catalog.products import CATALOG
from rover_agent.memory import ProductRecord, session_of
from tests.fakes import WHOLE, picture


def names(found):
    assert found.failed == []
    return {listing.sku: listing.name for listing in found.products}


@pytest.mark.parametrize(
    "headings",
    [
        "ID,タイプ,SKU,名前,画像",
        "ID,类型,SKU,名称,图片",
        "ID,類型,貨號,名稱,圖片",
        "ID,유형,SKU,이름,이미지",
        "ID,Típus,Cikkszám,Név,Képek",
    ],
)
def test_woocommerce_in_other_scripts(read, headings):
    found = read(f"{headings}\n1,simple,M,Mug,https://a.example/77")
    assert names(found) == {"M": "Mug"}
    assert found.products[0].photos == [("https://a.example/77", None)]
    assert found.warnings == []


def test_an_unknown_heading_for_the_name_gets_a_warning(read):
    text = "SKU,Heiti,Image\nM,Mug,cup.png"
    (warning,) = read(text).warnings
    assert "columns={'name'" in warning
    assert read(text, columns={"name": ["Heiti"]}).warnings == []
    assert read("SKU,Price,Image\nM,4,cup.png").warnings == []


@pytest.mark.parametrize("between", ["", "C\tJug\tcup.png\n", "\n"])
def test_stray_quotes_between_tabs_lose_no_row(read, between):
    found = read(f'id\ttitle\timage_link\nA\t"Big Mug\tcup.png\n{between}B\tTV 55"\tapple.png')
    assert names(found).items() >= {("A", '"Big Mug'), ("B", 'TV 55"')}
    assert ("C" in names(found)) == ("C" in between)
    assert "line 2: a stray quote" in found.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        'id,title,image\nA,"Big Mug,cup.png\nB,TV 55",apple.png',
        'id\ttitle\timage\tprice\nA\t"Big Mug\tcup.png\nB\tTV 55"\tapple.png\t4',
    ],
    ids=["commas", "short row"],
)
def test_a_cell_that_may_hold_rows_gets_a_warning(read, text):
    assert "looks like further rows" in read(text).warnings[0]


def test_a_quoted_description_may_hold_tabs_and_lines(read):
    found = read('id\tdescription\timage\nA\t"<ul>\n\t<li>Blue</li>\n</ul>"\tcup.png')
    assert found.products[0].attributes == {"description": "Blue"}
    assert found.warnings == []


def test_woocommerces_escapes_are_undone(read):
    (listing,) = read(
        "Type,SKU,Name,Short description,Description,Stock,Tags,Parent\n"
        r"""variable,'-5,Salt &amp; Pepper,'- a\nb,One\ntwo C:\\new,'-3,"hot\, dry","""
        "\nvariation,'+6,Salt &amp; Pepper&copy,,,,,'-5"
    ).products
    assert listing.sku == "-5"
    assert listing.name == "Salt & Pepper"
    assert listing.attributes["Short description"] == "- a b"
    assert listing.attributes["Description"] == r"One two C:\new"
    assert listing.attributes["Stock"] == "-3"
    assert listing.attributes["Tags"] == "hot, dry"
    assert listing.attributes["variants"][0]["sku"] == "+6"
    assert listing.attributes["variants"][0]["name"] == "Salt & Pepper&copy"


@pytest.mark.contract
@pytest.mark.parametrize(
    ("key", "text", "sku"),
    [
        ("'-5", "SKU,Name,Images\n'-5,Mug,cup.png", "-5"),
        ("'-5", "Type,SKU,Name,Images,Parent\nvariation,'-5,Mug,cup.png,M\nvariable,M,Mug,,", "M"),
        ("A &amp; B", "Name,Images\nA &amp; B,cup.png", "A & B"),
    ],
)
def test_a_key_stored_with_its_escapes_keeps_its_feedback(memory, shop, key, text, sku):
    catalog = Catalog(memory, "shop")
    catalog.load(shop / "catalog.csv")
    stored = session_of(memory).collection(CATALOG, "shop")
    details = {"sku": key, "name": key, "attributes": {}, "is_logo": False}
    with stored.writing():
        stored.put_product(ProductRecord(key, details))
    catalog.confirm(picture(cactus=WHOLE), key)
    (shop / "export.csv").write_text(text)
    assert catalog.load(shop / "export.csv").updated == [sku]
    assert catalog.load(shop / "export.csv").unchanged == [sku]
    assert [match.sku for match in catalog.match(picture(cactus=WHOLE))] == [sku]


MUG = {
    "id": 1,
    "handle": "mug",
    "title": "Mug",
    "images": [{"src": "cup.png"}],
    "variants": [
        {"sku": "M-A", "price": "4.00", "featured_image": None},
        {"sku": "M-B", "grams": 300, "url": "/mug?variant=2"},
    ],
}


@pytest.mark.contract
def test_shopifys_json_has_variants_like_any_other(memory, shop):
    jug = {"id": 2, "handle": "jug", "title": "Jug", "variants": [{"sku": "J-1"}]}
    (shop / "products.json").write_text(json.dumps({"products": [MUG, jug]}))
    catalog = Catalog(memory, "shop")
    assert catalog.load(shop / "products.json").added == ["1", "2"]
    assert catalog.product("M-B").attributes["variants"] == [
        {"sku": "M-A", "price": "4.00"},
        {"sku": "M-B", "grams": "300", "url": "/mug?variant=2"},
    ]
    assert catalog.product("J-1").name == "Jug"


def test_shopifys_json_of_one_product(read):
    assert names(read(json.dumps({"product": MUG}))) == {"1": "Mug"}


def test_variants_in_words_stay_text(read):
    (listing,) = read("sku,name,variants\nM,Mug,red or blue").products
    assert listing.attributes == {"variants": "red or blue"}


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("feed.xml", content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_a_packed_feed_is_to_be_unpacked(read, pack):
    with pytest.raises(RoverError, match="Unpack it"):
        read(pack(b"<rss><item><id>1</id></item></rss>"))


def test_magento_1_continues_a_product_in_rows_without_a_sku(read):
    found = read(
        "sku,_store,_type,_category,name,image,_media_image,_super_products_sku\n"
        "M-S,,simple,Mugs,Mug S,cup.png,,\n"
        "M,,configurable,Mugs,Mug,cup.png,cup.png,\n"
        ",de,,,Becher,,,\n"
        ",,,Sale,,,apple.png,M-S\n"
        "B,,simple,,Banana,banana.png,,\n"
    )
    assert names(found) == {"M": "Mug", "B": "Banana"}
    mug = found.products[0]
    assert [Path(place).name for place, _ in mug.photos] == ["cup.png", "apple.png"]
    assert [variant["sku"] for variant in mug.attributes["variants"]] == ["M-S"]


def test_a_type_column_alone_does_not_join_rows_as_magento_does(read):
    found = read("_type,sku,name,image\nproduct,A1,Cup,cup.png\nproduct,,,apple.png\n")
    assert ["sku is empty" in failure.reason for failure in found.failed] == [True]
