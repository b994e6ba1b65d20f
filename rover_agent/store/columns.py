"""Column types that convert values on their way in and out."""

import json
from functools import lru_cache
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Dialect, Integer, LargeBinary, Text, TypeDecorator

from rover_agent.geometry import Floats

# SQLite numbers rows only in a column whose type is spelled INTEGER.
Number = BigInteger().with_variant(Integer(), "sqlite")


def unpack(blob: bytes) -> Floats:
    return np.frombuffer(blob, "<f2").astype(np.float32)


class Vector(TypeDecorator[Floats]):
    """An array of any shape, stored flat as little-endian float16."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Floats | None, dialect: Dialect) -> bytes | None:
        return None if value is None else value.astype("<f2").tobytes()

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Floats | None:
        return None if value is None else unpack(value)


class Json(TypeDecorator[Any]):
    """JSON in a text column. None is SQL's NULL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: object, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Names(TypeDecorator[tuple[str, ...]]):
    """A JSON list of names. Many rows hold the same one, so it is parsed once."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: Dialect) -> str:
        return json.dumps(value or ())

    def process_result_value(self, value: str | None, dialect: Dialect) -> tuple[str, ...]:
        return _parsed_names(value)


@lru_cache(maxsize=1024)
def _parsed_names(stored: str | None) -> tuple[str, ...]:
    return tuple(json.loads(stored or "[]"))
