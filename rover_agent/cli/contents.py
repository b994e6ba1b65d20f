"""The commands that say what is there: `describe`, `read`, `inventory` and so on."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.evidence import Comparison, Evidence, InventoryEntry
    from rover_agent.memory import Session, StoredObject

Limit = Annotated[int, typer.Option("-k", help="The most rows to print.")]
Distinct = Annotated[
    bool,
    typer.Option("--distinct", help="Also count the different objects, in one place's photos."),
]

_MASK = Path("rover-mask.png")


def describe(
    source: Annotated[str, typer.Argument(help="A photo, or a remembered video.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Limit = 20,
    closely: options.Closely = False,
    show: options.Show = False,
    picture: options.Picture = None,
    segmenter: options.Segmenter = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """List the things in one photo or video, the clearest first."""
    options.check_limit(k)
    options.check_segmenter(segmenter, closely)
    with options.open_existing(memory, namespace, device=device, segmenter=segmenter) as opened:
        things = opened.describe(source, closely=closely)
        shown = things[:k]
        left_out = len(things) - len(shown)
        if as_json:
            listed = [hit.model_dump(mode="json") for hit in shown]
            output.print_json({"evidence": listed, "left_out": left_out})
        elif shown:
            output.print_judged(shown)
            _print_left_out(left_out)
        else:
            output.say("Nothing was recognised.")
        if show or picture:
            output.save_judged(opened, shown, picture or options.SHEET)


def read(
    source: Annotated[str, typer.Argument(help="A photo, or a remembered video.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    show: options.Show = False,
    picture: options.Picture = None,
    reader: options.Reader = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """List the text and the barcodes in one photo or video, in reading order."""
    from rover_agent.memory import session_of
    from rover_agent.tools.shortfalls import pictures_left

    with options.open_existing(memory, namespace, device=device, reader=reader) as opened:
        session = session_of(opened)
        findings = session.read(source)
        if as_json:
            listed = [hit.model_dump(mode="json") for hit in findings.hits]
            output.print_json({"evidence": listed, **pictures_left(findings.unexamined)})
        elif findings.hits:
            output.print_judged(findings.hits)
        elif not findings.unexamined:
            output.say("No text was made out.")
        if findings.unexamined and not as_json:
            output.print_unexamined(findings.unexamined)
            output.note(session.reader.remedy())
        if show or picture:
            output.save_judged(opened, findings.hits, picture or options.SHEET)


def inventory(
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Limit = 50,
    source: options.Sources = None,
    where: options.Where = None,
    since: options.Since = None,
    until: options.Until = None,
    distinct: Distinct = False,
    show: options.Show = False,
    picture: options.Picture = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Count the kinds of things that are remembered. An object in several photos counts in each."""
    from rover_agent.memory import session_of
    from rover_agent.tools.shortfalls import pictures_left

    options.check_limit(k)
    metadata = options.key_values(where, "--where")
    with options.open_existing(memory, namespace, device=device) as opened:
        kinds = opened.inventory(
            source or None, where=metadata, since=since, until=until, distinct=distinct
        )
        session = session_of(opened)
        filters = replace(session.window(source or None, since, until), where=metadata or {})
        unexamined = session.unexamined(None, filters)
        shown = kinds[:k]
        left_out = len(kinds) - len(shown)
        if as_json:
            unasked = set() if distinct else {"distinct"}
            listed = [kind.model_dump(mode="json", exclude=unasked) for kind in shown]
            output.print_json(
                {"inventory": listed, "left_out": left_out, **pictures_left(unexamined)}
            )
        elif shown:
            counts = ("Count", "Sure", "Different") if distinct else ("Count", "Sure")
            headings = ("Name", *counts, "Sources", "Clearest", "In")
            output.print_table(headings, map(_inventory_row, shown))
            _print_left_out(left_out)
        else:
            output.say("Nothing was recognised.")
        if not as_json:
            output.print_unexamined(unexamined)
        if show or picture:
            clearest = [kind.evidence[0] for kind in shown]
            output.save_judged(opened, clearest, picture or options.SHEET)


def compare(
    before: Annotated[str, typer.Argument(help="The earlier photo.")],
    after: Annotated[str, typer.Argument(help="The later photo.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    show: options.Show = False,
    picture: options.Picture = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """List what appeared, disappeared or moved between two photos."""
    with options.open_existing(memory, namespace, device=device) as opened:
        found = opened.compare(before, after)
        if as_json:
            output.print_json(found.model_dump(mode="json"))
        else:
            _print_comparison(found)
        if show or picture:
            output.save_judged(opened, _labelled_changes(found), picture or options.SHEET)


def outline(
    evidence: Annotated[str, typer.Argument(help="An evidence id, as `find` prints it.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    mask_file: Annotated[Path, typer.Option("--mask", help="The .png file to write.")] = _MASK,
    show: options.Show = False,
    picture: options.Picture = None,
    segmenter: options.Segmenter = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Write a hit's mask: a picture of its photo's size, which is white where the object is."""
    from PIL import Image

    from rover_agent.media.drawing import tinted, with_boxes
    from rover_agent.memory import session_of
    from rover_agent.tools.outlines import outline_of

    if mask_file.suffix.lower() != ".png":
        raise RoverError(f"--mask takes a .png file, which keeps every pixel; got {mask_file}.")
    with options.open_existing(memory, namespace, device=device, segmenter=segmenter) as opened:
        session = session_of(opened)
        found = _cited(session, evidence)
        mask = opened.outline(found.evidence(1.0))
        output.save_picture(Image.fromarray(mask).convert("L"), mask_file)
        traced = outline_of(mask)
        about = {"id": found.id, "source": found.source, "mask": str(mask_file)}
        text = f"#{found.id} in {output.short_path(found.source)}: {traced.in_words()}."
        output.result(about | traced.model_dump(mode="json"), text, as_json)
        if show or picture:
            preview, size = session.preview(found)
            boxes = [] if traced.box is None else [(traced.box, f"#{found.id}")]
            drawn = with_boxes(tinted(preview, mask.astype("float32")), size, boxes)
            output.save_picture(drawn, picture or options.SHEET)


def _cited(session: "Session", text: str) -> "StoredObject":
    from rover_agent.tools.paths import cited_object

    found = cited_object(session, f"#{text.removeprefix('#')}")
    if found is None:
        raise RoverError(f"{text!r} is not an evidence id. Give a number that `find` printed.")
    return found


def _print_left_out(count: int) -> None:
    if count:
        output.say(f"Not shown: {count:,}. Raise -k.")


def _inventory_row(kind: "InventoryEntry") -> list[object]:
    clearest = kind.evidence[0]
    sources = len({hit.source for hit in kind.evidence})
    path = output.short_path(clearest.source)
    distinct = [kind.distinct.in_words()] if kind.distinct else []
    return [kind.name, kind.count, kind.sure_count, *distinct, sources, f"#{clearest.id}", path]


def _print_comparison(found: "Comparison") -> None:
    for title, hits in (("Appeared", found.appeared), ("Disappeared", found.disappeared)):
        output.say(f"{title}: {len(hits)}")
        if hits:
            output.print_judged(hits)
    if not found.same_view:
        output.say("The views differ, so only the numbers of things are compared.")
        return
    output.say(f"Moved: {len(found.moved)}")
    if found.moved:
        output.print_judged([hit for move in found.moved for hit in (move.before, move.after)])


def _labelled_changes(found: "Comparison") -> "list[Evidence]":
    """Those of the earlier photo come first, so that it is drawn first."""
    groups = [
        ("gone", found.disappeared),
        ("moved", [move.before for move in found.moved]),
        ("moved", [move.after for move in found.moved]),
        ("new", found.appeared),
    ]
    return [
        hit.model_copy(update={"label": f"{hit.label}, {change}"})
        for change, hits in groups
        for hit in hits
    ]
