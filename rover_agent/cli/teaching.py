"""`rover-agent teach`, `reject`, `doubts`, `lessons` and `undo`."""

import os
import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.evidence import Evidence, Lesson
    from rover_agent.memory import Session

Name = Annotated[str, typer.Argument(help='A kind of thing, such as "hard hat".')]

_ID = re.compile(r"#?([0-9]{1,18})")
_LISTED_FAILURES = 10


def teach(
    name: Name,
    examples: Annotated[
        list[str] | None,
        typer.Argument(help="Evidence ids, or one folder of COCO, YOLO or VOC labels."),
    ] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    image: Annotated[list[str] | None, typer.Option(help="A photo to teach from.")] = None,
    box: Annotated[
        list[str] | None,
        typer.Option(metavar="X0,Y0,X1,Y1", help="An example in --image. Give it once for each."),
    ] = None,
    fully_marked: Annotated[
        bool,
        typer.Option("--fully-marked", help="Their photos show no others, so the rest is not it."),
    ] = False,
    budget: Annotated[
        int | None, typer.Option(help="The most remembered pictures to examine now.")
    ] = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Learn a kind of thing from examples. Without any, examine more pictures for it."""
    from rover_agent.memory import VisualMemory, session_of
    from rover_agent.tools.lessons import lesson_ids

    if budget is not None and budget < 0:
        raise RoverError(f"--budget must be 0 or more; got {budget}.")
    if examples and (image or box):
        raise RoverError("Give evidence ids, or a label folder, or --image with --box.")
    if fully_marked and not (examples or image):
        raise RoverError("--fully-marked is about examples. Give --image or evidence ids too.")
    given: Any = _marked_image(image or [], box or [], fully_marked) or _labels(examples or [])
    ids = [] if given else _evidence_ids(examples or [])
    # Files can be taught before anything is remembered, so they may begin a memory.
    open_memory = VisualMemory if given else options.open_existing
    limit = {} if budget is None else {"budget": budget}
    with (
        output.progress_bar("Teaching") as progress,
        open_memory(memory, namespace, device=device) as opened,
    ):
        session = session_of(opened)
        if ids:
            given = _marked_hits(session, ids, fully_marked)
        earlier = lesson_ids(session, name)
        lesson = opened.teach(name, given, progress=progress, **limit)
    if as_json:
        output.print_json(lesson.model_dump(mode="json"))
    else:
        _print_taught(lesson, is_new=lesson.id not in earlier, has_examples=given is not None)


def reject(
    name: Name,
    evidence: Annotated[list[str], typer.Argument(help="Evidence ids, as `find` prints them.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Say that hits are not what the name says. They never return for it."""
    from rover_agent.memory import session_of
    from rover_agent.tools.lesson_wording import lesson_line
    from rover_agent.tools.lessons import cited_hits, failures_as_json, not_rejected, reject_each

    ids = _evidence_ids(evidence)
    with options.open_existing(memory, namespace, device=device) as opened:
        session = session_of(opened)
        given, failed = reject_each(session, name, cited_hits(session, ids))
    if not given:
        raise RoverError(" ".join(not_rejected(failed)))
    if as_json:
        listed = [lesson.model_dump(mode="json") for lesson in given]
        output.print_json({"lessons": listed, "failed": failures_as_json(failed)})
        return
    for sentence in not_rejected(failed):
        output.note(sentence, "yellow")
    for lesson in given:
        output.say(lesson_line(lesson, output.short_path))


def doubts(
    name: Name,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    k: Annotated[int, typer.Option("-k", help="The most hits to print.")] = 5,
    show: options.Show = False,
    picture: options.Picture = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """List the unsure hits that a yes (`teach`) or a no (`reject`) would teach the most."""
    options.check_limit(k)
    with options.open_existing(memory, namespace, device=device) as opened:
        hits = opened.doubts(name, k)
        if as_json:
            output.print_json({"evidence": [hit.model_dump(mode="json") for hit in hits]})
        elif hits:
            output.print_table(output.EVIDENCE_COLUMNS, map(output.evidence_row, hits))
            output.say("Give the right ones to `teach NAME ID...`, and the wrong ones to `reject`.")
        else:
            output.say(f"No hit for {name} is in doubt.")
        if show or picture:
            output.save_judged(opened, hits, picture or options.SHEET)


def lessons(
    name: Annotated[str | None, typer.Argument(help="Only those about this name.")] = None,
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    as_json: options.Json = False,
) -> None:
    """List what has been taught and rejected, the oldest first."""
    from rover_agent.tools.lesson_wording import latest_of_each_name, standing

    with options.open_existing(memory, namespace) as opened:
        given = opened.lessons(name)
    if as_json:
        output.print_json({"lessons": [lesson.model_dump(mode="json") for lesson in given]})
    elif given:
        output.print_table(("Lesson", "Name", "Says", "In", "Given"), map(_lesson_row, given))
        for lesson in latest_of_each_name(given):
            output.say(standing(lesson))
    else:
        output.say(f"There are no lessons about {name}." if name else "There are no lessons.")


def undo(
    lesson: Annotated[str, typer.Argument(help="A lesson's number, as `lessons` prints it.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Take back a lesson. Its name is then learned afresh from its other lessons."""
    from rover_agent.tools.lesson_wording import undone
    from rover_agent.tools.lessons import lesson_id

    number = lesson_id(lesson)
    stopped = "Stopped. If `lessons` no longer lists it, `teach NAME` goes on with the others."
    with (
        output.progress_bar("Undoing", stopped) as progress,
        options.open_existing(memory, namespace, device=device) as opened,
    ):
        taken_back = opened.undo(number, progress=progress)
    text = undone(taken_back, output.short_path)
    output.result(taken_back.model_dump(mode="json"), text, as_json)


def _marked_image(images: list[str], boxes: list[str], fully_marked: bool) -> object:
    """The examples that --image and --box give, or None without them."""
    if not images and not boxes:
        return None
    if len(images) != 1:
        raise RoverError("Give one --image with its boxes. For several, use a label folder.")
    corners = [options.corners(box) for box in boxes]
    if fully_marked:
        return {images[0]: corners}
    if not corners:
        raise RoverError("Give a --box for each example, or --fully-marked if --image shows none.")
    return [(images[0], one) for one in corners]


def _labels(examples: list[str]) -> str | None:
    """The label folder, if that is what the arguments name."""
    if len(examples) != 1:
        return None
    (text,) = examples
    if not _ID.fullmatch(text):
        return text
    if text.isdigit() and os.path.isdir(text):
        raise RoverError(f"{text} could be a folder or an evidence id. Give ./{text} or '#{text}'.")
    return None


def _evidence_ids(texts: list[str]) -> list[int]:
    ids = []
    for text in texts:
        cited = _ID.fullmatch(text)
        if cited is None:
            raise RoverError(f"{text!r} is not an evidence id. Give numbers that `find` printed.")
        ids.append(int(cited[1]))
    return ids


def _marked_hits(session: "Session", ids: list[int], fully_marked: bool) -> object:
    from rover_agent.tools.lessons import cited_hits

    hits = cited_hits(session, ids)
    if not fully_marked:
        return hits
    by_photo: dict[str, list[Evidence]] = {}
    for hit in hits:
        by_photo.setdefault(hit.source, []).append(hit)
    for source, (first, *_) in by_photo.items():
        if first.frame is not None:
            raise RoverError(f"--fully-marked is for photos, and #{first.id} is in a video.")
        # A fully marked photo is read from its file, which the boxes must still fit.
        if os.path.exists(source) and session.original(source) is None:
            raise RoverError(f"{source} has changed. Remember it again, and use the new ids.")
    return by_photo


def _print_taught(lesson: "Lesson", *, is_new: bool, has_examples: bool) -> None:
    from rover_agent.tools.lesson_wording import taught

    for failure in lesson.failed[:_LISTED_FAILURES]:
        output.note(f"Not used: {failure.reason}", "yellow")
    if len(lesson.failed) > _LISTED_FAILURES:
        left_out = len(lesson.failed) - _LISTED_FAILURES
        output.note(f"Not used: {left_out:,} more, which --json lists.", "yellow")
    lines = taught(lesson, output.short_path, is_new=is_new, has_examples=has_examples)
    if lesson.remaining:
        lines.append("To examine more, teach again without examples, or raise --budget.")
    output.say("\n".join(lines))


def _lesson_row(lesson: "Lesson") -> list[object]:
    from rover_agent.tools.lesson_wording import boxes_in_words
    from rover_agent.tools.wording import clock

    says = f"not #{lesson.evidence.id}" if lesson.evidence else boxes_in_words(lesson)
    first, *others = lesson.sources
    where = output.short_path(first) + (f" and {len(others):,} more" if others else "")
    return [lesson.id, lesson.name, says, where, clock(lesson.made_at)]
