"""Ids from different columns may be equal by chance, and stored keys outlast a reload."""

import pytest

from rover_agent import Catalog
from tests.fakes import WHOLE, picture

FEED = (
    "id,title,item_group_id\n1,Mug small,1\n2,Mug large,1\n3,Shirt red,2\n4,Shirt blue,2\n"
    "5,Lamp tall,3\n6,Lamp short,3\n"
)
GERMAN = "ID,Typ,Artikelnummer,Name\n1,simple,2,Becher\n2,simple,1,Lampe\n"


def with_photos(text):
    """So that only feedback can make a product match a cactus."""
    headings, *rows = text.splitlines()
    return "\n".join([f"{headings},image", *(f"{row},apple.png" for row in rows)])


def families(found):
    assert found.failed == []
    assert len({listing.key for listing in found.products}) == len(found.products)
    return {
        listing.sku: [variant["sku"] for variant in listing.attributes.get("variants", [])]
        for listing in found.products
    }


@pytest.mark.parametrize("heading", ["item_group_id", "parent sku"])
def test_rows_are_grouped_by_the_group_alone(read, heading):
    found = read(FEED.replace("item_group_id", heading))
    assert families(found) == {"1": ["1", "2"], "2:group": ["3", "4"], "3:group": ["5", "6"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id,title,item_group_id\n1,Lamp,\n1:group,Jug,\n2,Mug S,1.0\n3,Mug L,1.0",
            {"1": [], "1:group": [], "1:group:group": ["2", "3"]},
        ),
        ("sku,name,parent sku\n1,Mug,\n2,Mug S,1\n3,Mug L,1", {"1": ["2", "3"]}),
        (
            "ID,Type,SKU,Name,Parent\n1,simple,,Lamp,\n2,variation,S,Mug S,1\n"
            "3,variation,L,Mug L,1",
            {"id:1": [], "1": ["S", "L"]},
        ),
        (
            "ID,Type,SKU,Name,Parent\n2,variation,S,Mug S,1\n3,variation,T,Lamp tall,id:1",
            {"S": [], "T": []},
        ),
        (
            "ID,Type,Name,Parent\n1,simple,Lamp,\n2,variation,Mug S,1\n3,variation,Mug L,1",
            {"1": [], "1:group": ["2", "3"]},
        ),
        ("ID,Type,SKU,Name,Parent\n1,variable,,Mug,\n2,variation,S,Mug S,1", {"1": ["S"]}),
        (
            "id,sku,name,configurable_variations\n1,,Lamp,\n2,M,Mug,sku=1|sku=3\n4,3,Mug L,",
            {"id:1": [], "M": ["3"]},
        ),
    ],
    ids=["lone row", "parent sku", "row id", "absent parents", "no skus", "bare id", "magento"],
)
def test_a_link_reaches_only_the_row_that_it_means(read, text, expected):
    assert families(read(text)) == expected


@pytest.mark.parametrize(
    ("headings", "key", "sku"),
    [
        ("Product ID,Artikelnummer,Name", "1", "1"),
        ("ID,Artikelnr,Name", "1", "1"),
        ("Item Code,Artikelnummer,Name", "1", "1"),
        ("Product ID,Artikelnummer,Name,Typ", "1", "1"),
        ("EAN,UGS,Nom,Type", "1", "1"),
        ("Brand,Varenummer,Navn,Type", "1", "1"),
        ("ID,Artikelnummer,Name,Typ", "1", "A-1"),
        ("ID,SKU,Name,Type", "A-1", "A-1"),
    ],
)
def test_the_column_that_keys_a_product(read, headings, key, sku):
    cells = ["1", "A-1", "Mug", "simple"][: headings.count(",") + 1]
    (listing,) = read(f"{headings}\n{','.join(cells)}").products
    assert listing.key == key
    assert listing.sku == sku


@pytest.mark.contract
@pytest.mark.parametrize("retire", [False, True])
@pytest.mark.parametrize(
    ("before", "column", "taught", "after", "heir"),
    [
        (FEED, "id", "1", FEED, "Mug"),
        (FEED, "id", "2", FEED, "Mug"),
        (FEED, "id", "3", FEED, "Shirt"),
        (FEED, "id", "6", FEED, "Lamp"),
        (FEED, "id", "2", FEED.replace("2,Mug large,1\n", ""), None),
        (GERMAN, "ID", "1", GERMAN, "Becher"),
        ("Nom\nTasse", "Nom", "Tasse", "Type,UGS,Nom\nsimple,M,Tasse", "Tasse"),
        ("SKU,Name\nM,Mug", "SKU", "M", "ID,Typ,Artikelnummer,Name\n1,simple,M,Mug", "Mug"),
    ],
    ids=["1", "2", "3", "6", "row gone", "crossed ids", "by name", "other language"],
)
def test_feedback_stays_with_its_product(memory, shop, before, column, taught, after, heir, retire):
    catalog = Catalog(memory, "shop")
    export = shop / "export.csv"
    export.write_text(with_photos(before))
    catalog.load(export, columns={"sku": column})
    assert catalog.match(picture(cactus=WHOLE)) == []
    taught_name = catalog.product(taught).name
    catalog.confirm(picture(cactus=WHOLE), taught)
    export.write_text(with_photos(after))
    report = catalog.load(export, retire=retire)
    assert len(catalog.load(export).unchanged) == len(report.added + report.updated)
    matched = [match.name for match in catalog.match(picture(cactus=WHOLE))]
    if heir is None:
        assert matched == ([] if retire else [taught_name])
    else:
        assert matched == [heir]
        assert report.added == report.retired == []
