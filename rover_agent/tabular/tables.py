"""Any table or feed as headings and rows of text. The kind of file is told from its content."""

import re
from dataclasses import replace
from pathlib import Path

from rover_agent.errors import RoverError
from rover_agent.files import WESTERN, decode_text
from rover_agent.media.access import Access
from rover_agent.media.filenames import printable
from rover_agent.tabular.delimited import read_delimited
from rover_agent.tabular.records import read_feed, read_json_records
from rover_agent.tabular.rows import HeadingTest, Table
from rover_agent.tabular.workbooks import read_workbook

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_PACKED = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bzip2": re.compile(rb"BZh\d1AY&SY"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "Zstandard": re.compile(rb"\x28\xb5\x2f\xfd"),
    "7-Zip": re.compile(rb"7z\xbc\xaf\x27\x1c"),
    "RAR": re.compile(rb"Rar!\x1a\x07"),
    "tar": re.compile(rb".{257}ustar(\x00|  \x00)", re.DOTALL),
}
_XML_CODE_PAGE = re.compile(rb"""\s*<\?xml[^>]{0,80}encoding=["'](?!(?i:utf))([\w.-]+)""")


def read_table(path: Path, access: Access, is_heading: HeadingTest, encoding: str | None) -> Table:
    """Read the file at `path`, and return its headings and rows.

    `is_heading` marks the heading row, which may lie below a title. `encoding` is that of a text
    file which is not Unicode.
    """
    data = access.read(path)
    file = printable(str(path))
    if data.startswith(_ZIP):
        return read_workbook(data, file, is_heading)
    if data.startswith(_OLD_OFFICE):
        raise RoverError(f"{file} is an old or encrypted Excel file. Save it as .xlsx or .csv.")
    for packer, signature in _PACKED.items():
        if signature.match(data):
            raise RoverError(f"{file} is packed with {packer}. Unpack it, and give its table.")
    declared = _XML_CODE_PAGE.match(data)
    code_page = declared[1].decode() if declared else WESTERN
    decoded = decode_text(data, file, encoding, code_page=code_page)
    table = _from_text(decoded.text, path.suffix.lower(), file, is_heading)
    if decoded.assumed and not declared:
        table.warnings.append(
            f"{file} is not UTF-8, so it was read as {decoded.assumed}. If letters look wrong, "
            "save it as UTF-8, or give its `encoding`."
        )
    return replace(table, encoding=encoding or decoded.assumed)


def _from_text(text: str, suffix: str, file: str, is_heading: HeadingTest) -> Table:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise RoverError(
            f"{file} is not a text file: line {line} holds a NUL. Give CSV, TSV, XLSX, JSON Lines "
            "or XML, or the file's `encoding`, such as utf-16-le."
        )
    content = text.lstrip()
    if not content:
        raise RoverError(f"{file} is empty. Export it again.")
    if content.startswith("<"):
        return read_feed(content, file)
    looks_like_json = content.startswith(("{", "[")) and suffix not in (".csv", ".tsv")
    if looks_like_json or suffix in (".json", ".jsonl"):
        return read_json_records(text, file)
    return read_delimited(text, file, is_heading)
