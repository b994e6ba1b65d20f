"""Names and labels as data, in text that a model reads."""

import json
import re

_QUOTED_CHARACTERS = 300
# Line breaks of every kind, other controls, and the marks that reorder what follows.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def on_one_line(text: str) -> str:
    """Return `text` with its control characters written as escapes."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_data(value: object) -> str:
    """Return `value` as JSON on one line."""
    return on_one_line(json.dumps(value, ensure_ascii=False))


def quoted(text: str) -> str:
    """Return the start of `text` as a JSON string."""
    return as_data(text[:_QUOTED_CHARACTERS])
