"""What WooCommerce, Magento and Google Merchant export."""

import os
import unicodedata
from pathlib import Path

import pytest

from rover_agent import RoverError


def summary(found):
    assert found.failed == []
    return [
        (listing.sku, listing.phrase, *(Path(place).name for place, _ in listing.photos))
        for listing in found.products
    ]


def variant_skus(listing):
    return [variant["sku"] for variant in listing.attributes["variants"]]


@pytest.mark.parametrize(
    "headings",
    [
        "ID,Type,SKU,Name,Images,Parent",
        "ID,Typ,Artikelnummer,Name,Bilder,Übergeordnetes Produkt",
        "ID,Tipo,SKU,Nombre,Imágenes,Superior",
        "ID,Type,UGS,Nom,Images,Parent",
        "ID,Tipo,COD,Nome,Immagini,Genitore",
        "Identyfikator,Rodzaj,SKU,Nazwa,Obrazki,Nadrzędny",
        "ID,Тип,Артикул,Имя,Изображения,Родительский",
    ],
)
def test_woocommerce_in_any_language(read, headings):
    found = read(
        f"{headings}\n"
        "12,variation,,Mug - Small,,M-1\n"
        "11,variable,M-1,Mug,cup.png,\n"
        '13,"variation, virtual",M-1-L,Mug - Large,apple.png,M-1\n'
        "14,variation,M-1,Mug - Huge,,M-1\n"
        '15,variable,,Fruit,"apple.png, banana.png",\n'
        "16,variation,,Fruit - Ripe,,id:15\n"
        '17,"simple, downloadable, virtual",,Poster,banana.png,\n'
    )
    assert summary(found) == [
        ("M-1", "Mug", "cup.png", "apple.png"),
        ("15", "Fruit", "apple.png", "banana.png"),
        ("17", "Poster", "banana.png"),
    ]
    assert variant_skus(found.products[0]) == ["12", "M-1-L", "14"]
    assert variant_skus(found.products[1]) == ["16"]
    assert found.warnings == []


def test_an_id_does_not_take_another_products_sku(read):
    found = read("ID,SKU,Name,Images\n11,12,Mug,cup.png\n12,,Fruit,apple.png\n11,,,banana.png")
    assert summary(found) == [
        ("12", "Mug", "cup.png", "banana.png"),
        ("id:12", "Fruit", "apple.png"),
    ]


def test_a_parent_column_alone_makes_no_variants(read):
    found = read("sku,name,parent\nA,Bicycle,\nB,Wheel,A")
    assert summary(found) == [("A", "Bicycle"), ("B", "Wheel")]


def test_variations_that_name_each_other_lose_no_row(read):
    found = read("SKU,Type,Name,Parent\nA,variation,Mug,B\nB,variation,Jug,A")
    assert summary(found) == [("A", "Mug"), ("B", "Jug")]


MERCHANT = (
    "id\ttitle\titem_group_id\tprice\tcondition\timage_link\n"
    "M-S\tSmall mug - Blue\tM\t4\tnew\tcup.png\n"
    "M-L\tLarge mug - Blue\tM\t6\tnew\tcup.png\n"
    "F-1\tFruit\tF\t1\tnew\tapple.png\n"
    "P\tPoster\t\t9\tnew\tbanana.png\n"
)


def test_a_merchant_group_is_one_product(read):
    found = read(MERCHANT)
    assert summary(found) == [
        ("M", "mug - Blue", "cup.png"),
        ("F-1", "Fruit", "apple.png"),
        ("P", "Poster", "banana.png"),
    ]
    assert found.products[0].attributes["variants"] == [
        {"sku": "M-S", "name": "Small mug - Blue", "price": "4"},
        {"sku": "M-L", "name": "Large mug - Blue", "price": "6"},
    ]
    assert len(read(MERCHANT, columns={"sku": ["id"]}).products) == 4


def test_magento_store_views_variations_and_images(read, shop):
    (shop / "pub/media/catalog/product/c/u").mkdir(parents=True)
    (shop / "pub/media/catalog/product/c/u/cut.png").touch()
    found = read(
        "sku,store_view_code,product_type,name,base_image,base_image_label,swatch_image,"
        "additional_images,configurable_variations\n"
        "M,de,configurable,Becher,no_selection,,,,\n"
        'M,,configurable,Mug,/c/u/cut.png,a.png,banana.png,cup.png,"sku=M-S,size=S"\n'
        "M-S,,simple,Mug-S,apple.png,,,,\n"
        "M-S,fr,simple,Tasse-S,,,,,\n"
    )
    assert summary(found) == [("M", "Mug", "cut.png", "cup.png", "apple.png")]
    assert variant_skus(found.products[0]) == ["M-S"]
    assert "store_view_code" not in found.products[0].attributes


def test_two_names_in_one_store_view_still_clash(read):
    (failure,) = read("sku,store_view_code,name\nM,,Mug\nM,de,Becher\nM,,Plate").failed
    assert "row 4" in failure.reason


@pytest.mark.parametrize(
    ("columns", "cells", "photos"),
    [
        ("Vorne,Hinten", "cup.png,APPLE.PNG", ["cup.png", "apple.png"]),
        ("link,shot", "https://a.example/mug,https://a.example/1.jpg?v=2", ["1.jpg?v=2"]),
        ("link,Hauptbild", "https://a.example/mug,https://a.example/77", ["77"]),
        ("image,Download URL", "cup.png,apple.png", ["cup.png"]),
        ("image,Ansicht", ",apple.png", ["apple.png"]),
    ],
)
def test_photos_are_found_by_what_a_column_holds(read, columns, cells, photos):
    assert summary(read(f"sku,name,{columns}\nM,Mug,{cells}")) == [("M", "Mug", *photos)]


def test_a_catalog_without_photos_says_so(read):
    (warning,) = read("sku,name,link\nM,Mug,https://a.example/mug").warnings
    assert "names no photos" in warning


def test_a_wordpress_export_is_refused_with_the_remedy(read):
    with pytest.raises(RoverError, match="Products > Export"):
        read(
            '<rss xmlns:wp="http://wordpress.org/export/1.2/"><channel><item><title>cup</title>'
            "<wp:post_type>attachment</wp:post_type></item></channel></rss>"
        )


def test_an_assumed_encoding_is_named_and_can_be_overruled(read):
    name = "Çay bardağ\N{LATIN SMALL LETTER DOTLESS I}"
    content = f"sku,name,image\nT,{name},cup.png".encode("cp1254")
    assert "read as cp1252" in read(content).warnings[0]
    told = read(content, encoding="cp1254")
    assert told.products[0].name == name
    assert told.warnings == []


@pytest.mark.parametrize(
    ("declared", "actual"), [("windows-1251", "cp1251"), ("Shift_JIS", "cp932"), ("latin1", "utf8")]
)
def test_a_feed_declares_its_code_page_but_valid_utf8_wins(read, declared, actual):
    item = "<item><id>1</id><title>чашка</title><image>cup.png</image></item>"
    found = read(f'<?xml version="1.0" encoding="{declared}"?><rss>{item}</rss>'.encode(actual))
    assert found.products[0].name == "чашка"
    assert found.warnings == []


DECOMPOSED = unicodedata.normalize("NFD", "café.png")


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("café.png", DECOMPOSED),
        (DECOMPOSED, "café.png"),
        ("C:\\Shop\\CAFÉ.PNG", DECOMPOSED),
        ("café.png", os.fsdecode(b"caf\xe9.png")),
        ("caf\\udce9.png", os.fsdecode(b"caf\xe9.png")),
    ],
    ids=["decomposed", "composed", "windows", "code page", "escaped"],
)
def test_a_photo_is_found_however_its_name_is_spelled(read, shop, written, stored):
    (shop / "cup.png").rename(shop / stored)
    (listing,) = read(f"sku,name,image\nM,Mug,{written}").products
    assert os.path.samefile(listing.photos[0][0], shop / stored)
