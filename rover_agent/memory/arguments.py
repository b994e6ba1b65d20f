"""Checks on what callers pass to the memory."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from numbers import Integral, Real
from typing import Any, TypeAlias, cast

from rover_agent.errors import RoverError
from rover_agent.limits import MAX_K, MAX_METADATA_BYTES, MAX_QUERY_CHARACTERS
from rover_agent.media.sources import printable
from rover_agent.store.records import Time

Moment: TypeAlias = datetime | date | str | float

_LARGEST_AMOUNT = 1e6


def checked_text(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise RoverError(f"`{what}` must be text that is not empty; got {value!r:.80}.")
    if len(value) > MAX_QUERY_CHARACTERS:
        raise RoverError(
            f"`{what}` has {len(value):,} characters, over the limit of "
            f"{MAX_QUERY_CHARACTERS:,}. Use a few words."
        )
    return printable(value)


def check_parts(*parts: object) -> None:
    """A query's further arguments share the length limit of its words."""
    length = len(str([part for part in parts if part is not None]))
    if length > MAX_QUERY_CHARACTERS:
        raise RoverError(
            f"`attributes`, `relation`, `other` and `pick` have {length:,} characters, over the "
            f"limit of {MAX_QUERY_CHARACTERS:,}. Use a few words."
        )


def checked_namespace(value: object) -> str:
    name = checked_text(value, "namespace")
    # SQLite's JSON functions cut text at a NUL, which would let one name stand for another.
    if name != value or "\0" in name:
        raise RoverError(f"A namespace must be plain text; got {value!r:.80}.")
    return name


def check_limits(k: object, min_score: object) -> None:
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= MAX_K:
        raise RoverError(f"`k` must be a whole number from 1 to {MAX_K:,}; got {k!r}.")
    if min_score is not None and not (isinstance(min_score, Real) and 0 <= float(min_score) <= 1):
        raise RoverError(f"`min_score` must be a number from 0 to 1; got {min_score!r}.")


def checked_mapping(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise RoverError(f"`{what}` must be a dict with text keys; got {value!r:.80}.")
    try:
        encoded = json.dumps(dict(value), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as fault:
        raise RoverError(
            f"`{what}` must be plain JSON ({fault}). Use text, numbers, booleans and lists."
        ) from None
    if len(encoded) > MAX_METADATA_BYTES:
        raise RoverError(f"`{what}` is over {MAX_METADATA_BYTES:,} bytes. Store a key instead.")
    return dict(json.loads(encoded))


def checked_labels(value: str | Iterable[str] | None) -> tuple[str, ...] | None:
    if value is None:
        return None
    labels = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(checked_text(label, "label").strip().lower() for label in labels)


def timestamp(moment: Moment | None, what: str, time_of_day: time) -> Time | None:
    """A bare date stands for its `time_of_day`, a time without a zone is local, and a number is
    seconds into a recording."""
    if moment is None:
        return None
    if isinstance(moment, Real) and not isinstance(moment, bool) and 0 <= float(moment) < 1e9:
        return Time(float(moment), is_absolute=False)
    # At most six digits, since 20260131 is a date.
    if isinstance(moment, str) and re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?( ?s)?", moment.strip()):
        return Time(float(moment.strip().rstrip("s")), is_absolute=False)
    try:
        if isinstance(moment, str):
            is_date = len(moment) <= len("2026-01-31")
            moment = date.fromisoformat(moment) if is_date else datetime.fromisoformat(moment)
        if not isinstance(moment, datetime):
            moment = datetime.combine(cast(date, moment), time_of_day)
        return Time(moment.timestamp(), is_absolute=True)
    except (TypeError, ValueError, OverflowError, OSError):
        raise RoverError(
            f"`{what}` must be a date or a time, such as 2026-01-31 or 2026-01-31T14:00, "
            f"or seconds into a video; got {moment!r}."
        ) from None


def checked_amount(value: object, what: str, *, may_be_zero: bool = False) -> float | None:
    if value is None:
        return None
    if isinstance(value, Real) and not isinstance(value, bool):
        amount = float(value)
        if 0 < amount <= _LARGEST_AMOUNT or (amount == 0 and may_be_zero):
            return amount
    raise RoverError(f"`{what}` must be a positive number; got {value!r}.")
