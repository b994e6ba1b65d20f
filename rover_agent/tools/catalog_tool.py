"""CatalogTool: a product catalog as one LangChain tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar, TypeVar

from rover_agent.catalog.catalog import Catalog
from rover_agent.catalog.conditions import is_price, where_of
from rover_agent.catalog.reporting import audit_in_words
from rover_agent.catalog.results import Likeness, Match, Product, Unlisted
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.media.discovery import image_names
from rover_agent.quoting import as_data
from rover_agent.tools.actions import action
from rover_agent.tools.base import MemoryTool, ToolDefinition
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.paths import ShortPaths, scope_name, source_name
from rover_agent.tools.wording import bounded, counted, quoted, rounded

UNKNOWN = "unknown"
_LISTED = 20
_LISTED_FAILURES = 5
_MOST_PHOTOS = 200
_ATTRIBUTE_CHARACTERS = 120
_VARIANTS = 8
_VARIANT_CELLS = 4

Value = TypeVar("Value")
SourceText = Annotated[str, "A path, folder or image handle (image:...)."]
Skus = Annotated[list[str], "For lookup, confirm and compare."]
ProductBox = Annotated[list[float], "For confirm: x0, y0, x1, y1, as match gave it, or []."]
Brands = Annotated[list[str], "For audit."]
Words = Annotated[str, "For search: what is wanted, such as 'oat milk'."]
Conditions = Annotated[
    list[str], "For search: conditions on columns, such as ['price<3', 'brand=Oatly']. Or []."
]


@dataclass(frozen=True)
class CatalogCall(ToolCall):
    catalog: Catalog


@action(destructive=True)
def load(call: CatalogCall, source: SourceText) -> Result:
    """Read or update the catalog from the file or folder `source`."""
    report = call.catalog.load(source, progress=call.progress)
    counts = {outcome: len(held) for outcome, held in report if outcome != "warnings"}
    lines = [", ".join(f"{count} {outcome}" for outcome, count in counts.items())]
    lines += [quoted(warning) for warning in report.warnings]
    for failure in report.failed[:_LISTED_FAILURES]:
        lines.append(quoted(call.path.within(failure.reason, failure.source)))
    return "\n".join(lines), {"counts": counts, "warnings": report.warnings}


@action(read_only=True)
def match(call: CatalogCall, source: SourceText) -> Result:
    """Which products the photo `source`, or each photo in that folder, shows, with boxes, prices
    and stock. "Unknown" means that it shows nothing from the catalog: say so rather than guess.
    """
    name = source_name(call.session, source)
    names, _ = image_names([name], call.session.access)
    photos = names or [name]
    if len(photos) > _MOST_PHOTOS:
        raise RoverError(
            f"{quoted(source)} holds over {_MOST_PHOTOS} photos. Give its parts one by one."
        )
    lines = []
    evidence = []
    unknown = []
    unlisted = []
    outcomes = zip(photos, call.catalog.match_each(photos, _LISTED), strict=True)
    for done, (photo, matches) in enumerate(outcomes, start=1):
        if isinstance(matches, Failure):
            if len(photos) == 1:
                raise BadImage(matches.reason)
            reason = call.path.within(matches.reason, photo)
            lines.append(f"{quoted(call.path(photo))}: unreadable, {quoted(reason)}")
        else:
            lines += [_match_line(found, call.path) for found in matches]
            evidence += [found.model_dump(mode="json") for found in matches]
            if not matches:
                lines.append(f"{quoted(call.path(photo))}: unknown, not in the catalog.")
                unknown.append(photo)
            # Of a photo of one unknown thing, all has been said.
            if matches or len(matches.unlisted) > 1:
                lines += [_unlisted_line(thing, call.path) for thing in matches.unlisted]
            unlisted += [thing.model_dump(mode="json") for thing in matches.unlisted]
        call.progress(done, len(photos), photo)
    return bounded(lines), {"evidence": evidence, "unknown": unknown, "unlisted": unlisted}


@action(read_only=True)
def search(call: CatalogCall, query: Words = "", where: Conditions | None = None) -> Result:
    """The products that fit `query` and `where`, with their prices and other columns."""
    hits = call.catalog.search(query, _LISTED + 1, where=where_of(where or ()))
    shown = hits[:_LISTED]
    artifact = {
        "products": [hit.model_dump(mode="json") for hit in shown],
        "warnings": hits.warnings,
    }
    if not hits:
        return "\n".join(["No product in the catalog fits.", *hits.warnings]), artifact
    more = " There are more: narrow the search." if len(hits) > _LISTED else ""
    lines = [f"{counted(len(shown), 'product')}, the best first.{more}"]
    for hit in shown:
        doubt = "" if hit.sure else f" (unsure; not checked: {_brief(hit.unchecked)})"
        lines.append(f"{_named(hit)}{doubt} {_facts(hit)}")
    return "\n".join([*lines, *hits.warnings]), artifact


@action(read_only=True)
def lookup(call: CatalogCall, skus: Skus) -> Result:
    """The product for each SKU or barcode in `skus`."""
    lines = []
    products = []
    for sku in skus[:_MOST_PHOTOS]:
        try:
            product = call.catalog.product(sku)
        except RoverError as fault:
            if len(skus) == 1:
                raise
            lines.append(f"{quoted(sku)}: {quoted(str(fault))}")
        else:
            lines.append(f"{_named(product)} {_facts(product)}")
            products.append(product.model_dump(mode="json"))
    return bounded(lines), {"products": products}


@action
def confirm(
    call: CatalogCall, source: SourceText, skus: Skus | None = None, box: ProductBox | None = None
) -> Result:
    """Record that a person says `source` (or `box` in it) shows the one product in `skus`, or
    "unknown". Later matches learn from it. Never confirm on your own judgement.
    """
    if not skus or len(skus) != 1:
        raise RoverError(f'Give one SKU, or "{UNKNOWN}", in `skus`.')
    sku = None if skus[0].lower() == UNKNOWN else skus[0]
    number = call.catalog.confirm(source_name(call.session, source), sku, box=box)
    return f"Learned: {quoted(skus[0])}.", {"feedback": number}


@action(destructive=True)
def undo(call: CatalogCall) -> str:
    """Take back the latest confirmation."""
    call.catalog.undo()
    return "The latest confirmation is undone."


@action(read_only=True)
def compare(call: CatalogCall, skus: Skus) -> Result:
    """The products in `skus`, side by side."""
    compared = call.catalog.compare(*skus)
    lines = [_pair_line(pair) for pair in compared.likeness[:_LISTED]]
    for attribute, values in _first(compared.differences, _LISTED).items():
        lines.append(f"{quoted(attribute)}: {_brief(values)}")
    return "\n".join(lines), compared.model_dump(mode="json")


@action(read_only=True)
def duplicates(call: CatalogCall) -> Result:
    """Listings that look like one product."""
    pairs = call.catalog.duplicates()
    lines = [f"Likely duplicates: {len(pairs)}."]
    lines += [_pair_line(pair) for pair in pairs[:_LISTED]]
    listed = [pair.model_dump(mode="json") for pair in pairs[:_MOST_PHOTOS]]
    return "\n".join(lines), {"pairs": listed}


@action
def audit(
    call: CatalogCall,
    source: SourceText = "",
    required_brands: Brands | None = None,
    forbidden_brands: Brands | None = None,
) -> Result:
    """Where each logo appears in the folder `source` or in all remembered images, which lack one
    of `required_brands`, and which show one of `forbidden_brands`.
    """
    name = scope_name(call.session, source.strip()) if source.strip() else None
    if name:
        call.session.remember(name, call.progress)
    result = call.catalog.audit(
        name,
        required=required_brands or [],
        forbidden=forbidden_brands or [],
        thorough=False,
        progress=call.progress,
    )
    matches = [found for of_brand in result.found.values() for found in of_brand]
    lines = [audit_in_words(result)]
    for image, skus in result.missing.items():
        lines.append(f"{quoted(call.path(image))} lacks {_brief(skus)}")
    for image, skus in result.forbidden.items():
        lines.append(f"{quoted(call.path(image))} shows {_brief(skus)}")
    lines += [_match_line(found, call.path) for found in matches]
    artifact = {
        "evidence": [found.model_dump(mode="json") for found in matches[:_MOST_PHOTOS]],
        "missing": _first(result.missing, _MOST_PHOTOS),
        "forbidden": _first(result.forbidden, _MOST_PHOTOS),
    }
    return bounded(lines), artifact


class CatalogTool(MemoryTool):
    """Lets an agent match photos to the catalog called `catalog`."""

    definition: ClassVar[ToolDefinition] = ToolDefinition(
        title="Product catalog",
        summary="A catalog of products or logos, to search and to match to photos.",
        actions=(load, match, search, lookup, confirm, undo, compare, duplicates, audit),
    )

    catalog: str = "shop"
    name: str = "catalog"

    def _call(self, conversation: Conversation, progress: Progress) -> CatalogCall:
        return CatalogCall(conversation, progress, Catalog(conversation.session, self.catalog))


def _first(mapping: Mapping[str, Value], count: int) -> dict[str, Value]:
    return dict(islice(mapping.items(), count))


def _brief(values: Sequence[object]) -> str:
    return ", ".join(quoted(str(value or "")[:_ATTRIBUTE_CHARACTERS]) for value in values)


def _pair_line(pair: Likeness) -> str:
    shares = {"photos": pair.picture, "names": pair.words}
    alike = ", ".join(f"{what} {value:.2f}" for what, value in shares.items() if value is not None)
    return f"{quoted(pair.first)} and {quoted(pair.second)}: likeness of {alike or 'nothing'}"


def _named(product: Product) -> str:
    return f"{quoted(product.sku)} {quoted(product.name)}"


def _facts(product: Product) -> str:
    """Its first columns and variants. The price is among them, wherever the file has it."""
    facts: dict[str, object] = {**_first_cells(product.attributes)}
    if isinstance(variants := product.attributes.get("variants"), list):
        facts["variants"] = [_first_cells(one, _VARIANT_CELLS) for one in variants[:_VARIANTS]]
        if len(variants) > _VARIANTS:
            facts["more variants"] = len(variants) - _VARIANTS
    return as_data(facts)


def _first_cells(cells: Mapping[str, object], count: int = _LISTED) -> dict[str, str]:
    first = {*islice(cells, count), *filter(is_price, cells)}
    return {
        name: str(cell)[:_ATTRIBUTE_CHARACTERS] for name, cell in cells.items() if name in first
    }


def _match_line(found: Match, path: ShortPaths) -> str:
    doubt = f", doubtful: it may be {_brief(found.alternatives)}" if found.doubtful else ""
    if found.code is not None:
        doubt += f", by its barcode {quoted(found.code)}"
    return (
        f"{quoted(path(found.source))}: {_named(found)} "
        f"box {rounded(found.box)} score {found.score:.2f}{doubt} {_facts(found)}"
    )


def _unlisted_line(thing: Unlisted, path: ShortPaths) -> str:
    verdict = "perhaps not in the catalog" if thing.doubtful else "not in the catalog"
    text = f", says {_brief(thing.text[:_LISTED_FAILURES])}" if thing.text else ""
    return f"{quoted(path(thing.source))}: a thing in box {rounded(thing.box)}, {verdict}{text}"
