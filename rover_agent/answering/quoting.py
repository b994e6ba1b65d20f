"""Names and labels as data, in text that a model reads."""

import json
import re

_QUOTED_CHARACTERS = 300
# Line breaks of every kind, other controls, and the marks that reorder what follows.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_EVERYDAY_NAME = re.compile(r"[^\W_]+(?:[ '-][^\W_]+){0,3}")


def on_one_line(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def as_data(value: object) -> str:
    """JSON on one line."""
    return on_one_line(json.dumps(value, ensure_ascii=False))


def quoted(text: str) -> str:
    return as_data(text[:_QUOTED_CHARACTERS])


def for_local_model(name: str) -> str:
    """A few plain words stay bare, as a plug-in met them in training. Anything else is quoted,
    and loses the angle brackets with which it could spell a grounding pattern."""
    if _EVERYDAY_NAME.fullmatch(name):
        return name
    return quoted(name).replace("<", "\\u003c").replace(">", "\\u003e")
