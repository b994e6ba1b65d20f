"""`rover-agent catalog`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.catalog.catalog import Catalog
    from rover_agent.catalog.reporting import Result
    from rover_agent.catalog.results import Likeness

app = typer.Typer(help="Match photos to a catalog of products or logos.", no_args_is_help=True)
_SHOWN_CHARACTERS = 40
Name = Annotated[str, typer.Option("--catalog", "-c", help="The catalog's name.")]


@contextmanager
def _opened(
    memory: str, namespace: str, name: str, report: Path | None = None
) -> Iterator["Catalog"]:
    from rover_agent.catalog.catalog import Catalog

    options.check_report(report)
    with options.open_existing(memory, namespace) as opened:
        yield Catalog(opened, name)


def _write(catalog: "Catalog", result: "Result", report: Path | None) -> None:
    if report is not None:
        output.note(f"The report is in {catalog.report(result, report)}")


@app.command()
def load(
    source: Annotated[str, typer.Argument(help="A table, a feed, or a folder per product.")],
    name: Name = "shop",
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=HEADING", help="Such as sku=Article.")
    ] = None,
    retire: Annotated[bool, typer.Option("--retire", help="Retire what is not listed.")] = False,
    logos: Annotated[bool, typer.Option("--logos", help="The entries are brands.")] = False,
    encoding: Annotated[
        str | None, typer.Option(help="Of a file that is not Unicode, such as cp1251.")
    ] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Load or update a catalog. After Ctrl-C, the same command goes on."""
    from rover_agent import Catalog, VisualMemory

    columns: dict[str, list[str]] = {}
    for pair in column or ():
        for role, heading in (options.key_values([pair], "--column") or {}).items():
            columns.setdefault(role, []).append(heading)
    with output.progress_bar("Loading") as progress, VisualMemory(memory, namespace) as opened:
        report = Catalog(opened, name).load(
            source,
            columns=columns,
            retire=retire,
            logos=logos,
            encoding=encoding,
            progress=progress,
        )
    if as_json:
        output.print_json(report.model_dump(mode="json"))
        return
    for failure in report.failed:
        output.note(f"Failed: {failure.reason}", "yellow")
    for warning in report.warnings:
        output.note(warning, "yellow")
    counts = [f"{len(held)} {outcome}" for outcome, held in report if outcome != "warnings"]
    output.say(", ".join(counts) + ".")


@app.command()
def products(
    name: Name = "shop",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """List what a catalog holds."""
    with _opened(memory, namespace, name) as catalog:
        held = catalog.products()
    if as_json:
        output.print_json({"products": [product.model_dump(mode="json") for product in held]})
    else:
        output.print_table(("SKU", "Name"), ((product.sku, product.name) for product in held))


@app.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(help="Words, a SKU or a barcode.")] = None,
    name: Name = "shop",
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help='Such as "price<3" or brand=Oatly.'),
    ] = None,
    k: Annotated[int, typer.Option("-k", help="The most products to print.")] = 10,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Find products by words, by their columns, or by a SKU or barcode."""
    from rover_agent.catalog.conditions import is_price, where_of

    conditions = where_of(where or ())
    with _opened(memory, namespace, name) as catalog:
        hits = catalog.search(" ".join(words or ()), k, where=conditions)
    if as_json:
        output.print_json({"products": [hit.model_dump(mode="json") for hit in hits]})
        return
    if not hits:
        output.say("No product fits.")
        return
    headings = dict.fromkeys(heading for hit in hits for heading in hit.attributes)
    shown = [heading for heading in headings if is_price(heading) or heading in conditions]
    rows = []
    for hit in hits:
        cells = [hit.attributes.get(heading, "") for heading in shown]
        note = "" if hit.sure else f"not checked: {', '.join(hit.unchecked)}"
        rows.append([hit.sku, hit.name, *cells, f"{hit.score:.2f}", note])
    output.print_table(("SKU", "Name", *shown, "Score", "Note"), rows)


@app.command()
def match(
    photos: Annotated[list[str], typer.Argument(help="Photos, folders or patterns.")],
    name: Name = "shop",
    k: Annotated[int, typer.Option("-k", help="The most products in one photo.")] = 5,
    min_score: Annotated[float | None, typer.Option(help="0 gives the best guesses.")] = None,
    report: options.Report = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Say which products photos show."""
    from rover_agent.evidence import Failure
    from rover_agent.media.access import Access
    from rover_agent.media.discovery import image_names

    names, failed = image_names(photos, Access())
    found = {}
    with _opened(memory, namespace, name, report) as catalog:
        with output.progress_bar("Matching", "Stopped.") as progress:
            outcomes = zip(names, catalog.match_each(names, k, min_score=min_score), strict=True)
            for done, (photo, outcome) in enumerate(outcomes, start=1):
                if isinstance(outcome, Failure):
                    failed.append(outcome.reason)
                else:
                    found[photo] = outcome
                progress(done, len(names), photo)
        if not found:
            raise RoverError(failed[0])
        _write(catalog, found, report)
    for reason in failed:
        output.note(f"Failed: {reason}", "yellow")
    if as_json:
        matches = {photo: [m.model_dump(mode="json") for m in own] for photo, own in found.items()}
        unlisted = [one.model_dump(mode="json") for own in found.values() for one in own.unlisted]
        output.print_json({"matches": matches, "unlisted": unlisted, "failed": failed})
        return
    rows: list[tuple[object, ...]] = []
    for photo, own in found.items():
        rows += [
            (
                output.short_path(photo),
                m.sku,
                m.name,
                f"{m.score:.2f}{'?' * m.doubtful}",
                output.corners(m.box),
            )
            for m in own
        ]
        for thing in own.unlisted:
            verdict = "unknown?" if thing.doubtful else "unknown"
            says = " ".join(thing.text)[:_SHOWN_CHARACTERS]
            rows.append((output.short_path(photo), verdict, says, "", output.corners(thing.box)))
        if not own and not own.unlisted:
            rows.append((output.short_path(photo), "unknown"))
    output.print_table(("Photo", "SKU", "Name", "Score", "Box"), rows)


@app.command()
def confirm(
    photo: str,
    sku: Annotated[str, typer.Argument(help='What it shows, or "unknown".')],
    name: Name = "shop",
    box: Annotated[str | None, typer.Option(help="x0,y0,x1,y1 of the product.")] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Confirm or correct a match. Later ones learn from it."""
    corners: Any = box and box.split(",")
    with _opened(memory, namespace, name) as catalog:
        number = catalog.confirm(photo, None if sku == "unknown" else sku, box=corners)
    output.result({"feedback": number}, f"Learned, as feedback {number}.", as_json)


@app.command()
def undo(
    feedback: Annotated[int | None, typer.Argument(help="The latest, if left out.")] = None,
    name: Name = "shop",
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Take back a confirmation."""
    with _opened(memory, namespace, name) as catalog:
        catalog.undo(feedback)
    output.result({"undone": True}, "Undone.", as_json)


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _print_pairs(pairs: list["Likeness"]) -> None:
    rows = [(pair.first, pair.second, _share(pair.picture), _share(pair.words)) for pair in pairs]
    output.print_table(("First", "Second", "Photos alike", "Names alike"), rows)


@app.command()
def compare(
    skus: list[str],
    name: Name = "shop",
    report: options.Report = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Show products side by side."""
    with _opened(memory, namespace, name, report) as catalog:
        result = catalog.compare(*skus)
        _write(catalog, result, report)
    if as_json:
        output.print_json(result.model_dump(mode="json"))
        return
    rows = ((column, *(v or "" for v in values)) for column, values in result.differences.items())
    output.print_table(("", *(product.sku for product in result.products)), rows)
    _print_pairs(result.likeness)


@app.command()
def duplicates(
    name: Name = "shop",
    report: options.Report = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """List the listings that look like one product."""
    with _opened(memory, namespace, name, report) as catalog:
        pairs = catalog.duplicates()
        _write(catalog, pairs, report)
    if as_json:
        output.print_json({"pairs": [pair.model_dump(mode="json") for pair in pairs]})
    elif pairs:
        _print_pairs(pairs)
    else:
        output.say("No listings look like duplicates.")


@app.command()
def audit(
    name: Name = "shop",
    source: options.Sources = None,
    require: Annotated[list[str] | None, typer.Option(help="A brand each image needs.")] = None,
    forbid: Annotated[list[str] | None, typer.Option(help="A brand none may show.")] = None,
    thorough: Annotated[bool, typer.Option("--thorough", help="Look at every image.")] = False,
    report: options.Report = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """Sweep the remembered images for the catalog's logos."""
    from rover_agent.catalog.reporting import audit_in_words

    with _opened(memory, namespace, name, report) as catalog:
        with output.progress_bar("Auditing", "Stopped.") as progress:
            result = catalog.audit(
                source or None,
                required=require or (),
                forbidden=forbid or (),
                thorough=thorough,
                progress=progress,
            )
        _write(catalog, result, report)
    if as_json:
        output.print_json(result.model_dump(mode="json"))
        return
    rows = [
        (m.source, "forbidden" if sku in result.forbidden.get(m.source, ()) else "found", sku)
        for sku, matches in result.found.items()
        for m in matches
    ] + [(image, "missing", sku) for image, skus in result.missing.items() for sku in skus]
    output.print_table(
        ("Image", "", "Brand"), ((output.short_path(r[0]), *r[1:]) for r in sorted(rows))
    )
    output.say(audit_in_words(result))
