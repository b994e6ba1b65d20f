"""Catalogs as shops export them."""

import json

import pytest
from openpyxl import Workbook

from rover_agent import RoverError
from rover_agent.catalog.reading.listings import read_listings
from rover_agent.catalog.reading.wording import phrase_for
from rover_agent.media.access import Access

ROWS = [
    ["sku", "name", "price", "image"],
    ["007", "Café cup", "12,50", "img/cup.png"],
    ["AB-1", 'Apple 3" red', "1.20", "img/apple.png"],
]
PLAIN = 'sku,name,price,image\n007,Café cup,"12,50",img/cup.png\n'
PLAIN += 'AB-1,"Apple 3"" red",1.20,img/apple.png\n'
TABS = "\n".join("\t".join(row) for row in ROWS)
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
FEED = (
    '<?xml version="1.0" encoding="ISO-8859-1"?><rss xmlns:g="http://base.google.com/ns/1.0">'
    "<channel><title>Shop</title>"
    + "".join(
        f"<item><g:id>{sku}</g:id><title>{name}</title><g:price>{price}</g:price>"
        f"<g:image_link>{image}</g:image_link></item>"
        for sku, name, price, image in ROWS[1:]
    )
    + "</channel></rss>"
)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "img").mkdir()
    for name in ("cup", "apple", "side, back"):
        (tmp_path / "img" / f"{name}.png").touch()

    def read(content, mapping=None, name="shop.txt", encoding=None):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_listings(tmp_path / name, Access(), mapping or {}, encoding)

    return read


def summary(found, tmp_path):
    return [
        (
            p.sku,
            p.name,
            *p.attributes.values(),
            *(s.removeprefix(f"{tmp_path}/") for s, _ in p.photos),
        )
        for p in found.products
    ]


FORMS = {
    "plain": PLAIN,
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "utf-16 tabs": TABS.encode("utf-16"),
    "semicolons": "sep=;\n" + TABS.replace("\t", ";"),
    "title and blanks": "Products, spring,,\n,,,\n\n" + PLAIN.replace("\nAB", "\n,,,\n\nAB"),
    "upper case": PLAIN.replace("sku,name,price,image", " SKU , Product Name,PRICE,Image URL"),
    "windows paths": PLAIN.replace("img/cup.png", "C:\\Shop\\IMG\\Cup.PNG"),
    "bare file names": PLAIN.replace("img/", ""),
    "guarded zeros": PLAIN.replace("007", '"=""007"""'),
    "repeated headings": PLAIN.replace("\nAB", "\nsku,name,price,image\nAB"),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)).replace('"1.20"', "1.20"),
    "json list": json.dumps({"products": RECORDS}, indent=1),
    "feed": FEED.encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_file_changes_nothing(form, read, tmp_path):
    found = read(FORMS[form])
    assert (summary(found, tmp_path), found.failed) == (list(map(tuple, ROWS[1:])), [])


def test_a_workbook_keeps_the_zeros_that_it_shows(read, tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Products")
    for row in (["Spring range"], [], *ROWS):
        sheet.append(row)
    sheet["A4"] = 7
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "shop.xlsx")
    assert summary(read(None, name="shop.xlsx"), tmp_path) == list(map(tuple, ROWS[1:]))


@pytest.mark.parametrize(
    "headings",
    [
        "Handle,Title,Body (HTML),Option1 Value,Variant SKU,Variant Price,Image Src,Image Alt Text",
        "URL handle,Title,Description,Option1 value,SKU,Price,Product image URL,Image alt text",
    ],
)
def test_shopify_rows_belong_together_by_handle(headings, read):
    shirt, mug = read(
        f"{headings}\nshirt,Shirt,<p>Soft &amp; warm</p>,S,,20,https://shop.example/1.jpg,front\n"
        "shirt,,,M,SH-M,22,,\nshirt,,,,,,https://shop.example/2.jpg,back\nmug,Mug,,,M-1,5,,\n"
    ).products
    assert (shirt.sku, shirt.name, mug.sku, mug.key) == ("shirt", "Shirt", "M-1", "mug")
    assert [url[-5:] for url, _ in shirt.photos] == ["1.jpg", "2.jpg"]
    assert "Soft & warm" in shirt.attributes.values()
    assert [v.get("sku") for v in shirt.attributes["variants"]] == [None, "SH-M"]


def test_several_photos_boxes_and_a_mapping(read, tmp_path):
    (cup,) = read('id,image,photo 2\n1,img/cup.png|img/apple.png,"img/side, back.png"').products
    assert len(cup.photos) == 3
    (one,) = read(
        'id,additional_image_link\n1,"http://a.example/w_1,h_2/x.jpg,http://a.example/y"'
    ).products
    assert [url for url, _ in one.photos] == [
        "http://a.example/w_1,h_2/x.jpg",
        "http://a.example/y",
    ]
    (logo,) = read("brand,file_name,x,y,w,h\nAcme,img/cup.png,1,2,10,20").products
    assert (logo.sku, logo.phrase, logo.photos[0][1]) == ("Acme", "Acme logo", (1, 2, 11, 22))
    mapped = read(
        "Nr;Was;Ansicht\n1;Tasse;img/cup.png",
        {"sku": ["Nr"], "name": ["Was"], "image": ["Ansicht"]},
    )
    assert summary(mapped, tmp_path) == [("1", "Tasse", "img/cup.png")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("sku,name\n", "no rows"),
        ("a,b\n1,2", "names the product"),
        ("sku,SKU,name\n1,2,cup", "2 columns called"),
        ('sku,name\n1,"cup\n2,mug', "line 2"),
        ("sku,name\n7.31E+12,cup", "rounded the id"),
        ("sku,name\n1,コーヒー".encode("cp932"), "encoding"),
        ('{"sku": 1}\n{"sku": ', "not valid JSON"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "XML feed"),
        (b"PK\x03\x04 cut off", "workbook"),
        (b"\x89PNG\0\0", "not a text file"),
    ],
)
def test_an_unclear_file_gets_its_cause(content, cause, read):
    with pytest.raises(RoverError, match=cause):
        read(content)


def test_bad_rows_are_reported_and_the_rest_kept(read):
    found = read("sku,name,price\n1,cup,2\n2,mug,3,50\n,jug,4\n1,plate,5\nTotal,,14\n")
    assert [product.name for product in found.products] == ["cup"]
    assert sorted(failure.source[-1] for failure in found.failed) == list("3456")
    assert read("sku,name\n1,чашка".encode("cp1251"), encoding="cp1251").products[0].name == "чашка"


def test_a_code_is_not_given_to_the_encoder_as_words():
    assert [phrase_for(name) for name in ("00123", "IMG_0042", "AB-12X")] == ["", "", ""]
    assert phrase_for("Granny-Smith", "", "Fruit > Apples") == "Granny Smith Apples"
    assert phrase_for("Air Max 90", "Acme", "simple") == "Acme Air Max 90"
