"""The records in a YAML, JSON or JSON Lines file of tasks."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import yaml

from rover_agent.errors import RoverError
from rover_agent.files import read_text
from rover_agent.limits import MAX_ALIASED_VALUES, MAX_NESTING, MAX_TASK_BYTES, too_deep
from rover_agent.media.filenames import printable

# A long text counts as several values.
_CHARACTERS_PER_VALUE = 100


def read_records(path: Path) -> Iterator[tuple[str, object]]:
    """Yield each record of the file, after the words that say where it is."""
    text = read_text(path, MAX_TASK_BYTES)
    file = printable(str(path))
    suffix = path.suffix.lower()
    if suffix == ".jsonl" and not text.lstrip().startswith("["):
        yield from _json_lines(text, file)
        return
    documents = _parsed(text, file, is_json=suffix in (".json", ".jsonl"))
    records = [record for document in documents for record in _listed(document)]
    for number, record in enumerate(records, start=1):
        place = f"{file}, task {number}" if len(records) > 1 else file
        yield place, record


def _json_lines(text: str, file: str) -> Iterator[tuple[str, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if content := line.strip().lstrip("\ufeff"):
            place = f"{file}, line {number}"
            (record,) = _parsed(content, place, is_json=True)
            yield place, record


def _parsed(text: str, place: str, *, is_json: bool) -> list[object]:
    try:
        if is_json:
            return [json.loads(text, object_pairs_hook=_unique)]
        return list(yaml.load_all(text, _Loader))
    except RecursionError:
        raise too_deep(place) from None
    except (ValueError, OverflowError, yaml.YAMLError) as fault:
        cause = printable(" ".join(str(fault).split()))
        raise RoverError(f"{place} cannot be read ({cause:.400}). Mend it.") from None


def _listed(document: object) -> list[object]:
    if not document:
        return []
    if isinstance(document, dict) and list(document) == ["tasks"]:
        document = document["tasks"]
    return document if isinstance(document, list) else [document]


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the field `{key}` is given twice")
        found[key] = value
    return found


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


class _Loader(yaml.SafeLoader):
    """Scalars stay text, so that the id 010 is not read as 8. The models convert them."""

    _aliased = 0

    def construct_document(self, node: yaml.Node) -> object:
        self._count_aliased(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        if isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
            _unique([(key, None) for key in keys if key != "<<"])
        return super().construct_mapping(node, deep)

    def _count_aliased(self, root: yaml.Node) -> None:
        """Aliases of aliases multiply, so they are counted before anything is built of them."""
        seen: set[yaml.Node] = set()
        level = Counter([root])
        for _ in range(MAX_NESTING + 1):
            below: Counter[yaml.Node] = Counter()
            for node, uses in level.items():
                repeats = uses if node in seen else uses - 1
                seen.add(node)
                self._aliased += repeats * (1 + len(node.value) // _CHARACTERS_PER_VALUE)
                for child in _children(node):
                    below[child] += uses
            if self._aliased > MAX_ALIASED_VALUES:
                raise ValueError(f"its aliases repeat over {MAX_ALIASED_VALUES:,} values")
            if not below:
                return
            level = below
        raise ValueError(f"it is nested over {MAX_NESTING} levels deep")


def _as_written(loader: yaml.SafeLoader, node: yaml.Node) -> str:
    return str(node.value)


for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _as_written)
