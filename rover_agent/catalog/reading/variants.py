"""Variants that lie inside their product's record, as in Shopify's `products.json`."""

import json

from rover_agent.tabular.records import json_text


def nested_variants(cell: str) -> list[dict[str, str]]:
    """Return the variants in a cell of JSON objects, one on each line or all in a list.

    A cell that holds anything else has none.
    """
    listed = cell if cell.startswith("[") else f"[{','.join(cell.splitlines())}]"
    try:
        records = json.loads(listed, parse_float=str, parse_int=str)
        if not all(isinstance(record, dict) for record in records):
            return []
        return [_variant(record) for record in records]
    except (ValueError, RecursionError):
        return []


def _variant(record: dict[str, object]) -> dict[str, str]:
    variant = {}
    for name, value in record.items():
        text = json_text(value)
        if text:
            variant["sku" if name.casefold() == "sku" else json_text(name)] = text
    return variant
