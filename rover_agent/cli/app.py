"""The `rover-agent` command. Each subcommand imports what it needs, so that help is instant."""

import io
import logging
import sys

import typer

from rover_agent.cli import (
    ask,
    cameras,
    catalog,
    contents,
    demo,
    doctor,
    find,
    geo,
    inspection,
    manage,
    remember,
    score,
    serve,
    sources,
    teaching,
    training,
    ui,
    video,
)
from rover_agent.cli.output import SHORTFALL_LOGGERS, note
from rover_agent.errors import RoverError

app = typer.Typer(
    help="A grounded visual memory: remember photos and videos, then find the objects in them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(remember.remember)
app.command("sync", help=remember.SYNC_HELP)(remember.remember)
for command in (
    ui.ui,
    find.find,
    ask.ask,
    contents.describe,
    contents.read,
    contents.inventory,
    contents.compare,
    contents.outline,
    sources.sources,
    video.timeline,
    video.changes,
    video.export,
    video.name,
    video.same,
    video.merge,
    video.split,
    video.summarise,
    cameras.zone,
    cameras.events,
    cameras.watch,
    cameras.alerts,
    cameras.unwatch,
    teaching.teach,
    teaching.reject,
    teaching.doubts,
    teaching.lessons,
    teaching.undo,
    score.score,
    manage.forget,
    manage.info,
    manage.reembed,
    manage.copy,
    serve.mcp,
    doctor.doctor,
    training.examples,
    training.train,
    training.evaluate,
):
    app.command()(command)
app.add_typer(catalog.app, name="catalog")
app.add_typer(inspection.app, name="inspect")
app.add_typer(geo.app, name="geo")


def main() -> None:
    # Each command prints these warnings as a part of its answer.
    for name in SHORTFALL_LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale cannot spell
    try:
        app(prog_name="rover-agent")
    except RoverError as error:
        note(f"Error: {error}", "red")
        sys.exit(1)
