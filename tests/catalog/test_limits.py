"""Small files that would take minutes or gigabytes to read naively."""

import io
import json
import random
import tracemalloc
import zipfile
from contextlib import suppress

import pytest
from openpyxl import Workbook

from rover_agent import RoverError

MANY = 20_000
SHEET = "xl/worksheets/sheet1.xml"


def workbook(extra_rows=""):
    """One product, followed by rows written as XML."""
    book = Workbook()
    book.active.append(["sku", "name"])
    book.active.append(["M", "Mug"])
    saved = io.BytesIO()
    book.save(saved)
    changed = io.BytesIO()
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name).decode()
            if name == SHEET:
                content = content.replace("</sheetData>", f"{extra_rows}</sheetData>")
            new.writestr(name, content)
    return changed.getvalue()


def test_distant_cells_cost_only_themselves(read):
    rows = "".join(f'<row r="{line}"><c r="XFD{line}"/></row>' for line in range(3, MANY))
    rows += '<row r="2000000000"><c r="A2000000000"><v>7</v></c></row>'
    assert [listing.sku for listing in read(workbook(rows)).products] == ["M", "7"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ('<c r="A3" t="s"><v>99</v></c>', "not a readable"),
        ('<c r="A3" s="99"><v>1</v></c>', "not a readable"),
        ('<c r="3A"><v>1</v></c>', "not a readable"),
        ("<c/>" * 3_000_000, "too large once unpacked"),
    ],
    ids=["string", "style", "address", "bomb"],
)
def test_a_damaged_sheet_is_refused(read, cell, cause):
    with pytest.raises(RoverError, match=cause):
        read(workbook(f'<row r="3">{cell}</row>'))


def test_damaged_bytes_give_a_load_or_our_error(read):
    whole = workbook()
    chance = random.Random(0)
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(4, len(whole))] = chance.randrange(256)
        with suppress(RoverError):
            read(bytes(damaged))


@pytest.mark.parametrize("depth", [600, MANY])
@pytest.mark.parametrize(
    ("start", "opening", "closing", "end"),
    [
        ('{"sku": "M", "name": ', "[", "]", "}"),
        ('{"sku": "M", "name": ', '{"a": [', "]}", "}"),
        ("<rss>", "<item><id>1</id>", "</item>", "</rss>"),
    ],
)
def test_deep_nesting_is_refused(read, depth, start, opening, closing, end):
    with pytest.raises(RoverError, match="nested over 100"):
        read(start + opening * depth + closing * depth + end)


def test_a_key_for_each_record_takes_little_memory(read):
    lines = "\n".join(json.dumps({"sku": f"S{n}", f"key {n}": "x"}) for n in range(MANY // 5))
    tracemalloc.start()
    try:
        found = read(lines)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.products[7].attributes == {"key 7": "x"}
    assert peak < 30_000_000


@pytest.mark.parametrize("markup", ["<script " * 50_000, "&#" + "9" * 50_000], ids=["tag", "code"])
def test_endless_markup_is_dropped(read, markup):
    (listing,) = read(f"sku,description\nM,Blue {markup}").products
    assert listing.attributes == {"description": "Blue"}


@pytest.mark.parametrize(
    "start", ["https://a.example/" + " " * 100_000, "a" + " " * 100_000, "é/" * 2000], ids=len
)
def test_an_endless_link_costs_only_that_photo(read, start):
    found = read(f"sku,image,image 2\nM,{start}x.png,cup.png")
    assert len(found.products[0].photos) == 1
    assert "over 8,000 characters" in found.failed[0].reason


def test_an_endless_heading_is_refused(read):
    with pytest.raises(RoverError, match="heading of over"):
        read(f"sku,{'x' * 100_000}\nM,1")
