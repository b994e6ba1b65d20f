"""CatalogTool: a product catalog as one LangChain tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar, TypeVar

from rover_agent.catalog.catalog import Catalog
from rover_agent.catalog.reporting import audit_in_words
from rover_agent.catalog.results import Likeness, Match
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Failure, Progress
from rover_agent.media.discovery import image_names
from rover_agent.quoting import as_data
from rover_agent.tools.actions import action
from rover_agent.tools.base import MemoryTool, ToolDefinition
from rover_agent.tools.call import Result, ToolCall
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.paths import ShortPaths, scope_name, source_name
from rover_agent.tools.wording import bounded, quoted, rounded

UNKNOWN = "unknown"
_LISTED = 20
_LISTED_FAILURES = 5
_MOST_PHOTOS = 200
_ATTRIBUTE_CHARACTERS = 120

Value = TypeVar("Value")
SourceText = Annotated[str, "A path, folder or image handle (image:...)."]
Skus = Annotated[list[str], "For confirm and compare."]
ProductBox = Annotated[list[float], "For confirm: x0, y0, x1, y1, as match gave it, or []."]
Brands = Annotated[list[str], "For audit."]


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
        call.progress(done, len(photos), photo)
    return bounded(lines), {"evidence": evidence, "unknown": unknown}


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
        summary="A catalog of products or logos, matched to photos.",
        actions=(load, match, confirm, undo, compare, duplicates, audit),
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


def _match_line(found: Match, path: ShortPaths) -> str:
    attributes = _first(found.attributes, _LISTED)
    facts = {name: str(value)[:_ATTRIBUTE_CHARACTERS] for name, value in attributes.items()}
    doubt = f", doubtful: it may be {_brief(found.alternatives)}" if found.doubtful else ""
    return (
        f"{quoted(path(found.source))}: {quoted(found.sku)} {quoted(found.name)} "
        f"box {rounded(found.box)} score {found.score:.2f}{doubt} {as_data(facts)}"
    )
