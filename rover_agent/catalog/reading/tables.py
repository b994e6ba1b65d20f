"""CSV, TSV, XLSX, JSON and XML feeds, each as headings and rows of text."""

import codecs
import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from defusedxml import DefusedXmlException, ElementTree

from rover_agent.catalog.reading.columns import Mapped, recognised
from rover_agent.errors import RoverError
from rover_agent.limits import MAX_BYTES, MAX_ROWS
from rover_agent.media.access import Access

_DELIMITERS = ",\t;|"
_TITLE_ROWS = 30
_FIELD_LIMIT = 1 << 24

# A line's number, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[Row]


def read_table(path: Path, access: Access, mapping: Mapped, encoding: str | None) -> Table:
    """The kind of file is told from its content."""
    data, file = access.read(path), str(path)
    if data.startswith(b"PK\x03\x04"):
        return _workbook(data, file, mapping)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise RoverError(f"{file} is an old or encrypted Excel file. Save it as .xlsx or .csv.")
    text = _decoded(data, file, encoding)
    if not (start := text.lstrip()[:1]):
        raise RoverError(f"{file} is empty. Export the catalog again.")
    if start == "<":
        is_declared = encoding is None and re.match(rb"<\?xml[^>]*encoding=.(?!(?i:utf))", data)
        return _from_records(_feed(data if is_declared else text.lstrip(), file), file)
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl") or (start in "{[" and suffix not in (".csv", ".tsv")):
        return _from_records(_json_records(text, file), file)
    return _delimited(text, file, mapping)


def _decoded(data: bytes, file: str, encoding: str | None) -> str:
    if encoding is None:
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-16" if is_wide else "utf-8"
        if not is_wide and not _is_utf8(data):
            encoding = _legacy_encoding(data, file)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
    except (UnicodeError, LookupError) as fault:
        raise RoverError(
            f"{file} cannot be read as {encoding} ({fault}). Save it as UTF-8, or give `encoding`."
        ) from None
    if "\0" in text:
        raise RoverError(f"{file} is not a text file. Give CSV, TSV, XLSX, JSON Lines or XML.")
    return text


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeError:
        return False
    return True


def _legacy_encoding(data: bytes, file: str) -> str:
    # Western text has its accents among plain letters. Other scripts come in runs.
    high, runs = re.findall(rb"[\x80-\xff]", data), re.findall(rb"[\x80-\xff]{3,}", data)
    if sum(map(len, runs)) < len(high) / 4:
        return "cp1252"
    guess = from_bytes(data).best()
    raise RoverError(
        f"{file} is neither UTF-8 nor Western Windows text. Save it as UTF-8, or give its "
        f"`encoding`{f', which may be {guess.encoding}' if guess else ''}."
    )


def _bounded(rows: Iterable[Row], file: str) -> list[Row]:
    kept = list(islice((row for row in rows if any(row[1])), MAX_ROWS + 1))
    if len(kept) > MAX_ROWS:
        raise RoverError(f"{file} has over {MAX_ROWS:,} rows. Split it, and load each part.")
    return kept


def _heading_score(rows: Iterable[Row], mapping: Mapped) -> tuple[int, int, int]:
    """The best row's known headings, its cells, and minus its place, so that the first wins."""
    scores = (
        (recognised(cells, mapping), sum(map(bool, cells)), -at)
        for at, (_, cells) in enumerate(islice(rows, _TITLE_ROWS))
    )
    return max(scores, default=(0, 0, 0))


def _below_headings(rows: list[Row], file: str, mapping: Mapped) -> Table:
    if not rows:
        raise RoverError(f"{file} is empty. Export the catalog again.")
    known, _, place = _heading_score(rows, mapping)
    start = -place if known else 0
    headings = rows[start][1]
    return Table(headings, [row for row in rows[start + 1 :] if row[1] != headings])


def _split(text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _FIELD_LIMIT))
    # Merchant feeds are not quoted, so a quote there is an inch mark.
    is_unquoted = delimiter == "\t" and not re.search(r'(^|\t)"([^"]|"")*"(\t|\r|$)', text, re.M)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if is_unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=strict,
    )
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as fault:
        raise csv.Error(f"line {line}: {fault}") from None


def _delimited(text: str, file: str, mapping: Mapped) -> Table:
    head = text[:200_000]
    try:
        delimiter = max(_DELIMITERS, key=lambda d: _heading_score(_split(head, d, False), mapping))
        # Strict reading would refuse padding after a closing quote.
        text = re.sub(rf'" +(?=[{delimiter}\r\n]|$)', '"', text)
        return _below_headings(_bounded(_split(text, delimiter, True), file), file, mapping)
    except csv.Error as fault:
        raise RoverError(
            f"{file} has a stray or unclosed quote ({fault}). Mend it, or export the file again."
        ) from None


def _workbook(data: bytes, file: str, mapping: Mapped) -> Table:
    from openpyxl import load_workbook

    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).filelist)
            > 4 * MAX_BYTES
        ):
            raise RoverError(f"{file} is too large once unpacked. Save it as CSV.")
        sheets = {}
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # exporters often state them wrongly
                cells = ([_cell_text(cell) for cell in row] for row in sheet.iter_rows())
                sheets[sheet.title] = _bounded(enumerate(cells, start=1), file)
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, OSError, SyntaxError) as fault:
        raise RoverError(
            f"{file} is not a readable .xlsx workbook ({fault}). Save it again, or as CSV."
        ) from fault
    known = {title: _heading_score(rows, mapping)[0] for title, rows in sheets.items() if rows}
    best = [title for title, count in known.items() if count == max(known.values())]
    if len(best) > 1 and known[best[0]]:
        raise RoverError(
            f"The sheets {' and '.join(best)} of {file} could each be the catalog. "
            "Save each as a file of its own."
        )
    return _below_headings(sheets[best[0]] if best else [], file, mapping)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Excel shows leading zeros by a format, and stores the bare number.
    if type(value) is int and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value).strip()


def _json_records(text: str, file: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Objects one after another, or one list of them. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str)
    gap, at, line = re.compile(r"[\s\ufeff]*"), 0, 1
    while (start := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as fault:
            raise RoverError(f"{file} is not valid JSON ({fault}). Mend that line.") from None
        if (
            isinstance(value, dict)
            and len(value) == 1
            and isinstance(next(iter(value.values())), list)
        ):
            (value,) = value.values()  # {"products": [...]}
        for number, record in enumerate(value, 1) if isinstance(value, list) else [(line, value)]:
            if not isinstance(record, dict):
                raise RoverError(f"{file}, line {line}: a product must be a JSON object.")
            yield number, {key: _json_text(item) for key, item in record.items()}
        line += text.count("\n", start, at)


def _json_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_json_text, value))
    if isinstance(value, dict) and isinstance(link := value.get("src") or value.get("url"), str):
        return link
    if isinstance(value, str):
        return value.strip().encode(errors="replace").decode()
    return "" if value is None else json.dumps(value)


def _feed(content: bytes | str, file: str) -> Iterator[tuple[int, dict[str, str]]]:
    """RSS items, Atom entries, or plain `product` elements."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, DefusedXmlException, LookupError, ValueError) as fault:
        raise RoverError(f"{file} is not a readable XML feed ({fault}). Mend it.") from None
    items = (e for e in root.iter() if _tag(e).lower() in ("item", "entry", "product") and len(e))
    for number, item in enumerate(items, start=1):
        own: dict[str, list[str]] = {}
        google: dict[str, list[str]] = {}
        for field in item:
            text = " ".join(filter(None, map(str.strip, field.itertext()))) or field.get("href", "")
            (google if "base.google.com" in field.tag else own).setdefault(_tag(field), []).append(
                text
            )
        # An Atom entry has an id of its own beside Google's.
        yield number, {name: "\n".join(texts) for name, texts in (own | google).items()}


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _from_records(records: Iterable[tuple[int, dict[str, str]]], file: str) -> Table:
    places: dict[str, int] = {}
    headings: list[str] = []

    def cells(record: dict[str, str]) -> list[str]:
        row = [""] * (len(headings) + len(record))
        for name, value in record.items():
            if (place := places.setdefault(name.strip().casefold(), len(headings))) == len(
                headings
            ):
                headings.append(name.strip())
            row[place] = value
        return row[: len(headings)]

    rows = _bounded(((number, cells(record)) for number, record in records), file)
    if not rows:
        raise RoverError(f"{file} lists no products. Export the catalog again.")
    return Table(headings, [(n, row + [""] * (len(headings) - len(row))) for n, row in rows])
