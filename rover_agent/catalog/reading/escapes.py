"""Undoing what shops do to text when they export it."""

import html
import re

# Only with its semicolon, or "Cut&copy" would lose its second word.
_ENTITY = re.compile(r"&(#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});", re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@])")
_LINE_BREAK = re.compile(r"\\?\\n")


def without_entities(text: str) -> str:
    """Return "Salt & Pepper" for "Salt &amp; Pepper"."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def woocommerce_text(cell: str) -> str:
    """Return a cell without its entities, its formula guard and the escapes of listed commas."""
    unguarded = _FORMULA_GUARD.sub("", cell)
    return without_entities(unguarded.replace("\\,", ","))


def woocommerce_description(cell: str) -> str:
    r"""Return a description's HTML. In the cell, `\n` is a line break and `\\n` is `\n`."""
    unguarded = _FORMULA_GUARD.sub("", cell)
    return _LINE_BREAK.sub(lambda found: "\n" if found[0] == r"\n" else r"\n", unguarded)
