"""CatalogTool: a product catalog as one LangChain tool."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from rover_agent.answering.quoting import as_data
from rover_agent.catalog.catalog import Catalog
from rover_agent.catalog.reporting import audit_in_words
from rover_agent.catalog.results import Likeness, Match
from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Progress
from rover_agent.media.discovery import image_names
from rover_agent.memory import Session
from rover_agent.tools.base import MemoryTool
from rover_agent.tools.call import Result
from rover_agent.tools.conversation import Conversation
from rover_agent.tools.schema import Arguments
from rover_agent.tools.wording import bounded, quoted

UNKNOWN = "unknown"
_LISTED, _MOST_PHOTOS, _ATTRIBUTE_CHARACTERS = 20, 200, 120
_DESCRIPTION = """\
A catalog of products or logos, matched to photos. Actions:
- load: read or update the catalog from the file or folder `source`.
- match: which products the photo `source`, or each photo in that folder, shows, with boxes, \
prices and stock. "Unknown" means that it shows nothing from the catalog: say so rather than guess.
- confirm: record that a person says `source` (or `box` in it) shows the one product in `skus`, \
or "unknown". Later matches learn from it. Never confirm on your own judgement.
- undo: take back the latest confirmation.
- compare: the products in `skus`, side by side.
- duplicates: listings that look like one product.
- audit: where each logo appears in the folder `source` or in all remembered images, which lack \
one of `required_brands`, and which show one of `forbidden_brands`.\
"""


class CatalogRequest(Arguments):
    action: Literal["load", "match", "confirm", "undo", "compare", "duplicates", "audit"]
    source: str = Field("", description="A path, folder or image handle (image:...).")
    skus: list[str] = Field([], description="For confirm and compare.")
    box: list[float] = Field(
        [], description="For confirm: x0, y0, x1, y1, as match gave it, or []."
    )
    required_brands: list[str] = Field([], description="For audit.")
    forbidden_brands: list[str] = Field([], description="For audit.")


class CatalogTool(MemoryTool):
    """Lets an agent match photos to the catalog called `catalog`."""

    catalog: str = "shop"
    name: str = "catalog"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.args_schema = CatalogRequest
        self.description = self.description or _DESCRIPTION + self._folders_note()

    def _perform(
        self, arguments: dict[str, Any], conversation: Conversation, progress: Progress
    ) -> Result:
        request, session = CatalogRequest(**arguments), conversation.session
        catalog, artifact = Catalog(session, self.catalog), dict[str, Any]()
        match request.action:
            case "load":
                report = catalog.load(request.required("source"), progress=progress)
                counts = {outcome: len(held) for outcome, held in report if outcome != "warnings"}
                artifact = {"counts": counts, "warnings": report.warnings}
                text = ", ".join(f"{count} {outcome}" for outcome, count in counts.items())
                notes = [*report.warnings, *(failure.reason for failure in report.failed[:5])]
                text += "".join(f"\n{quoted(note)}" for note in notes)
            case "match":
                text, artifact = _match(catalog, session, request.required("source"), progress)
            case "confirm":
                if len(request.skus) != 1:
                    raise RoverError(f'Give one SKU, or "{UNKNOWN}", in `skus`.')
                sku = None if request.skus[0].lower() == UNKNOWN else request.skus[0]
                number = catalog.confirm(request.required("source"), sku, box=request.box or None)
                text, artifact = f"Learned: {quoted(request.skus[0])}.", {"feedback": number}
            case "undo":
                catalog.undo()
                text = "The latest confirmation is undone."
            case "compare":
                artifact = (compared := catalog.compare(*request.skus)).model_dump(mode="json")
                lines = [
                    f"{quoted(n)}: {_brief(values)}" for n, values in compared.differences.items()
                ]
                text = "\n".join([*map(_pair, compared.likeness[:_LISTED]), *lines[:_LISTED]])
            case "duplicates":
                pairs = catalog.duplicates()
                artifact = {
                    "pairs": [pair.model_dump(mode="json") for pair in pairs[:_MOST_PHOTOS]]
                }
                text = "\n".join(
                    [f"Likely duplicates: {len(pairs)}.", *map(_pair, pairs[:_LISTED])]
                )
            case "audit":
                text, artifact = _audit(catalog, session, request, progress)
        return text, {"action": request.action, "evidence": [], **artifact}


def _brief(values: Sequence[object]) -> str:
    return ", ".join(quoted(str(value or "")[:_ATTRIBUTE_CHARACTERS]) for value in values)


def _pair(pair: Likeness) -> str:
    shares = {"photos": pair.picture, "names": pair.words}
    alike = ", ".join(f"{what} {value:.2f}" for what, value in shares.items() if value is not None)
    return f"{quoted(pair.first)} and {quoted(pair.second)}: likeness of {alike or 'nothing'}"


def _line(match: Match) -> str:
    facts = {n: str(v)[:_ATTRIBUTE_CHARACTERS] for n, v in [*match.attributes.items()][:_LISTED]}
    doubt = f", doubtful: it may be {_brief(match.alternatives)}" if match.doubtful else ""
    return (
        f"{quoted(match.source)}: {quoted(match.sku)} {quoted(match.name)} box "
        f"{[round(value) for value in match.box]} score {match.score:.2f}{doubt} " + as_data(facts)
    )


def _match(catalog: Catalog, session: Session, source: str, progress: Progress) -> Result:
    photos = image_names([source], session.access)[0] or [source]
    if len(photos) > _MOST_PHOTOS:
        raise RoverError(
            f"{quoted(source)} holds over {_MOST_PHOTOS} photos. Give its parts one by one."
        )
    lines, matches, unknown = list[str](), list[Match](), list[str]()
    for done, photo in enumerate(photos, start=1):
        try:
            own = catalog.match(photo, _LISTED)
            lines += map(_line, own) if own else [f"{quoted(photo)}: unknown, not in the catalog."]
            unknown += [] if own else [photo]
            matches += own
        except BadImage as fault:
            if len(photos) == 1:
                raise
            lines.append(f"{quoted(photo)}: unreadable, {quoted(str(fault))}")
        progress(done, len(photos), photo)
    evidence = [match.model_dump(mode="json") for match in matches]
    return bounded(lines), {"evidence": evidence, "unknown": unknown}


def _audit(
    catalog: Catalog, session: Session, request: CatalogRequest, progress: Progress
) -> Result:
    source = request.source.strip() or None
    if source is not None:
        session.remember(source, progress)
    rules = {"required": request.required_brands, "forbidden": request.forbidden_brands}
    result = catalog.audit(source, progress=progress, thorough=False, **rules)
    matches = [match for found in result.found.values() for match in found]
    lines = [audit_in_words(result)]
    lines += [f"{quoted(name)} lacks {_brief(skus)}" for name, skus in result.missing.items()]
    lines += [f"{quoted(name)} shows {_brief(skus)}" for name, skus in result.forbidden.items()]
    return bounded([*lines, *map(_line, matches)]), {
        "evidence": [match.model_dump(mode="json") for match in matches[:_MOST_PHOTOS]],
        **{
            rule: dict([*getattr(result, rule).items()][:_MOST_PHOTOS])
            for rule in ("missing", "forbidden")
        },
    }
