"""`rover-agent ask`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rover_agent.cli import options, output
from rover_agent.errors import RoverError

if TYPE_CHECKING:
    from rover_agent.evidence import Answer


def ask(
    question: Annotated[list[str], typer.Argument(help="The question, in English.")],
    memory: options.Memory = options.DEFAULT_MEMORY,
    namespace: options.Namespace = "default",
    source: options.Sources = None,
    model: Annotated[
        str | None, typer.Option(help="PROVIDER:MODEL, or a local model's hub name or folder.")
    ] = None,
    plugin: Annotated[Path | None, typer.Option(help="A folder written by `train`.")] = None,
    picture: Annotated[
        Path | None, typer.Option("--output", "-o", help="Draw the evidence in this file.")
    ] = None,
    attention: Annotated[
        Path | None, typer.Option(help="Draw the plug-in's attention in this file.")
    ] = None,
    closely: options.Closely = False,
    segmenter: options.Segmenter = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Answer a question from the memory, citing the evidence."""
    from rover_agent.answering.answerer import Answerer
    from rover_agent.answering.inquiry import Inquiry
    from rover_agent.memory import GLANCED, session_of
    from rover_agent.tools.shortfalls import pictures_left

    options.check_segmenter(segmenter, closely)
    if attention and not plugin:
        raise RoverError("--attention draws a trained plug-in's attention. Give --plugin too.")
    if plugin is not None and not plugin.expanduser().exists():
        raise RoverError(f"There is no plug-in at {plugin}. Give a folder written by `train`.")
    with options.open_existing(memory, namespace, device=device, segmenter=segmenter) as opened:
        session = session_of(opened)
        answerer = Answerer(session, options.chat_or_local_model(model), plugin)
        inquiry = Inquiry.of(session, " ".join(question), source or None)
        answer = answerer.answer(inquiry, closely=closely)
        if as_json:
            left = pictures_left({GLANCED: session.glanced_count(inquiry.filters)})
            output.print_json(answer.model_dump(mode="json") | left)
        else:
            _print(answer)
        if plugin is not None and answer.kind == "generated":
            output.note("A plug-in answers well only the kinds of question that it was trained on.")
        # A model also cites whole images, which no search has judged.
        if picture and answer.kind == "computed":
            output.save_judged(opened, answer.evidence, picture)
        elif picture:
            output.save_picture(opened.show(answer.evidence), picture)
        if attention and answerer.local_replies:
            output.save_picture(answerer.local_replies[-1].attention(), attention)
        elif attention:
            output.note("The answer was computed without the model, so there is no attention.")


def _print(answer: "Answer") -> None:
    from rover_agent.answering.wording import further_doubts

    output.say(answer.text)
    for sentence in further_doubts(answer):
        output.say(sentence)
    if answer.evidence and answer.kind == "computed":
        output.print_judged(answer.evidence)
    elif answer.evidence:
        output.print_table(output.EVIDENCE_COLUMNS, map(output.evidence_row, answer.evidence))
    if answer.rejected:
        output.note(f"Rejected citations: {answer.rejected}", "yellow")
