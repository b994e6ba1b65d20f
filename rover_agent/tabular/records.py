"""JSON, JSON Lines and XML feeds, in which each product names its own fields."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from rover_agent.errors import RoverError
from rover_agent.limits import check_nesting, too_deep
from rover_agent.media.filenames import printable
from rover_agent.tabular.rows import Row, Table, bounded_rows, checked_headings

_VALUE_START = re.compile(r"[^\s\ufeff]")
_ITEM_TAGS = ("item", "entry", "product")


class _Record(NamedTuple):
    line: int
    fields: dict[str, str]


def read_json_records(text: str, file: str) -> Table:
    """Return a row for each object, in a list or one after another. Numbers keep their spelling."""
    return _as_table(_json_records(text, file), file)


def read_feed(text: str, file: str) -> Table:
    """Return a row for each RSS item, Atom entry, or plain `product` element."""
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, DefusedXmlException, ValueError) as fault:
        raise RoverError(f"{file} is not a readable XML feed ({fault}). Mend it.") from None
    check_nesting(root, file, children=iter)
    items = [item for item in root.iter() if _tag(item).lower() in _ITEM_TAGS and len(item)]
    if any(map(_is_wordpress_post, items)):
        raise RoverError(
            f"{file} is a WordPress export, which lists pages and attachments, not products. "
            "In WooCommerce, choose Products > Export, and load that CSV file."
        )
    records = (_Record(number, _feed_fields(item)) for number, item in enumerate(items, start=1))
    return _as_table(records, file)


def _json_values(text: str, file: str) -> Iterator[tuple[int, object]]:
    """Each value at the top of the file, with the line on which it starts."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    line = 1
    end = 0
    while True:
        found = _VALUE_START.search(text, end)
        if found is None:
            return
        line += text.count("\n", end, found.start())
        try:
            value, end = decoder.raw_decode(text, found.start())
        except RecursionError:
            raise too_deep(f"{file}, line {line}") from None
        except ValueError as fault:
            raise RoverError(f"{file} is not valid JSON ({fault}). Mend that line.") from None
        check_nesting(value, f"{file}, line {line}")
        yield line, value
        line += text.count("\n", found.start(), end)


def _json_records(text: str, file: str) -> Iterator[_Record]:
    for line, wrapped in _json_values(text, file):
        value = _unwrapped(wrapped)
        numbered = enumerate(value, start=1) if isinstance(value, list) else [(line, value)]
        for number, record in numbered:
            if not isinstance(record, dict):
                raise RoverError(f"{file}, line {line}: a product must be a JSON object.")
            fields = {printable(key): json_text(item) for key, item in record.items()}
            yield _Record(number, fields)


def _unwrapped(value: object) -> object:
    """The records of `{"products": [...]}`, or the record of `{"product": {"id": ...}}`."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    (only,) = value.values()
    is_record = isinstance(only, dict) and "id" in only
    return only if is_record or isinstance(only, list) else value


def json_text(value: object) -> str:
    """Return a JSON value as a cell. A list has a line for each item, and a picture is its link."""
    if isinstance(value, list):
        return "\n".join(map(json_text, value))
    if isinstance(value, dict) and "sku" not in value:
        link = value.get("src") or value.get("url")
        if isinstance(link, str):
            return json_text(link)
    if isinstance(value, str):
        return printable(value.replace("\0", "").strip())  # PostgreSQL cannot store a NUL
    return "" if value is None else json.dumps(value)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _is_wordpress_post(item: Element) -> bool:
    return any(field.tag.endswith("}post_type") for field in item)


def _feed_fields(item: Element) -> dict[str, str]:
    own: dict[str, list[str]] = defaultdict(list)
    google: dict[str, list[str]] = defaultdict(list)
    for field in item:
        text = " ".join(filter(None, map(str.strip, field.itertext())))
        texts = google if "base.google.com" in field.tag else own
        texts[_tag(field)].append(text or field.get("href", ""))
    # An Atom entry has an id of its own beside Google's.
    return {name: "\n".join(texts) for name, texts in (own | google).items()}


def _as_table(records: Iterable[_Record], file: str) -> Table:
    """Fields whose names differ only in case share a column."""
    columns: dict[str, int] = {}
    headings: list[str] = []

    def column_of(name: str) -> int:
        if name.casefold() not in columns:
            columns[name.casefold()] = len(headings)
            headings.append(name)
        return columns[name.casefold()]

    def row_of(record: _Record) -> Row:
        cells = {column_of(name.strip()): text for name, text in record.fields.items()}
        return Row(record.line, {column: text for column, text in cells.items() if text})

    rows = bounded_rows(map(row_of, records), file)
    if not rows:
        raise RoverError(f"{file} lists no products. Export the catalog again.")
    return Table(checked_headings(headings, file), rows)
