"""The few expressions that SQLite and PostgreSQL spell differently."""

import json
from collections.abc import Iterable
from typing import Any

from sqlalchemy import BindParameter, ColumnElement, Dialect, Text, TypeDecorator, literal
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType


class Values(TypeDecorator[list[Any]]):
    """A list as one parameter, so that its length meets no limit and changes no statement."""

    impl = NullType
    cache_ok = True

    def process_bind_param(self, value: list[Any] | None, dialect: Dialect) -> object:
        return json.dumps(value) if dialect.name == "sqlite" else value


# None of these is typed as Boolean: SQLite would get "... = 1", and then use no index.


class _Among(FunctionElement[bool]):
    inherit_cache = True


class _HasValue(FunctionElement[bool]):
    inherit_cache = True


class _Unindexed(FunctionElement[Any]):
    inherit_cache = True


def among(
    column: ColumnElement[Any], values: Iterable[object] | BindParameter[list[Any]]
) -> ColumnElement[bool]:
    """Whether `column` has one of the values. A bound parameter must be of the type `Values`."""
    if not isinstance(values, BindParameter):
        values = literal(list(values), Values)
    return _Among(column, values)


def has_value(metadata: ColumnElement[Any], key: str, wanted: list[Any]) -> ColumnElement[bool]:
    """Whether the JSON object's value under `key` is wanted, or is a list with a wanted value."""
    return _HasValue(metadata, literal(key, Text), literal(json.dumps(wanted), Text))


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Keeps SQLite's planner from starting a query at this column's index."""
    return _Unindexed(column)


def _arguments(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> list[str]:
    return [compiler.process(argument, **options) for argument in element.clauses]


@compiles(_Among, "sqlite")
def _among_in_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = _arguments(element, compiler, **options)
    return f"({column} IN (SELECT value FROM json_each({values})))"


@compiles(_Among, "postgresql")
def _among_in_postgres(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = _arguments(element, compiler, **options)
    return f"({column} = ANY({values}))"


@compiles(_HasValue, "sqlite")
def _has_value_in_sqlite(element: _HasValue, compiler: SQLCompiler, **options: Any) -> str:
    metadata, key, wanted = _arguments(element, compiler, **options)
    return (
        f"EXISTS (SELECT 1 FROM json_each({metadata}) field,"
        " json_each(iif(field.type = 'array', field.value, '[0]')) item,"
        f" json_each({wanted}) wanted WHERE field.key = {key}"
        " AND iif(field.type = 'array', item.value, field.value) IS wanted.value)"
    )


@compiles(_HasValue, "postgresql")
def _has_value_in_postgres(element: _HasValue, compiler: SQLCompiler, **options: Any) -> str:
    metadata, key, wanted = _arguments(element, compiler, **options)
    return (
        f"EXISTS (SELECT 1 FROM jsonb_array_elements({_as_jsonb(wanted)}) wanted"
        f" WHERE ({_as_jsonb(metadata)} -> {key}::text) @> wanted.value)"
    )


def _as_jsonb(text: str) -> str:
    """JSON may hold a NUL, which jsonb refuses."""
    return rf"replace({text}, '\u0000', '')::jsonb"


@compiles(_Unindexed, "sqlite")
def _unindexed_in_sqlite(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    (column,) = _arguments(element, compiler, **options)
    return f"+{column}"


@compiles(_Unindexed, "postgresql")
def _unindexed_in_postgres(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    (column,) = _arguments(element, compiler, **options)
    return column
