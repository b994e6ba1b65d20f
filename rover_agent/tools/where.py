"""The `where` argument. Strict providers allow no open object, so it is a list of KEY=VALUE."""

import json
import math
from collections.abc import Sequence

from pydantic import JsonValue

from rover_agent.errors import RoverError
from rover_agent.memory import checked_text
from rover_agent.quoting import quoted

_MOST_CONDITIONS = 50


def metadata_filter(conditions: Sequence[str]) -> dict[str, list[JsonValue]]:
    """The values that are wanted under each key. Any one of a key's values will do."""
    if len(conditions) > _MOST_CONDITIONS:
        raise RoverError(f"`where` takes up to {_MOST_CONDITIONS} conditions. Give fewer.")
    wanted: dict[str, list[JsonValue]] = {}
    for condition in conditions:
        key, equals, value = checked_text(condition, "where").partition("=")
        key = key.strip()
        is_comparison = key.endswith(("<", ">", "!"))
        if not key or not equals or is_comparison:
            raise RoverError(
                f'Each item of `where` is KEY=VALUE, such as "site=north", and only equality can '
                f"be checked; got {quoted(condition)}."
            )
        wanted.setdefault(key, []).extend(_readings(value.strip()))
    return wanted


def _readings(text: str) -> list[JsonValue]:
    """Text does not say whether 2 was stored as a number or as "2", so both are wanted."""
    if text.startswith(("[", "{")):
        return [text]
    try:
        value = json.loads(text)
    except ValueError:
        return [text]
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return [text]
    return [text, value]
