"""A picture of where Sift and Weave looked."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps

from rover_agent.errors import RoverError
from rover_agent.evidence import scaled_box
from rover_agent.geometry import Floats
from rover_agent.media.drawing import INK, PAPER, drawable, font
from rover_agent.perception.runtime import to_numpy
from rover_agent.routing.plugin import Plugin
from rover_agent.routing.policy import Policy
from rover_agent.routing.transcript import Event, Transcript

_COLUMNS = 3
_BARS = 5
_MAX_NAME_CHARACTERS = 40

_PICTURE_WIDTH = 400
_PICTURE_HEIGHT = 300
_LINE_HEIGHT = 20
_MARGIN = 10
_CELL_WIDTH = _PICTURE_WIDTH + _MARGIN
# The three further lines are two headings and a gap.
_CELL_HEIGHT = _PICTURE_HEIGHT + (_BARS + 3) * _LINE_HEIGHT

_ATTENDED_COLOUR = (255, 40, 0)
_SUBTRACTED_COLOUR = (0, 90, 255)
_HIGHLIGHT_COLOUR = "#ffd60a"
_MAX_OPACITY = 200


@torch.no_grad()
def draw_attention(
    policy: Policy, transcript: Transcript, pictures: Sequence[Image.Image]
) -> Image.Image:
    """Return a sheet with a cell for each event of the transcript.

    A cell shows Sift's weights on the event's image, and the entries that Weave read most.
    `pictures` are the transcript's images, in its order.
    """
    plugin = policy.plugin
    if plugin is None or not transcript.events:
        raise RoverError("Attention can be drawn only where a trained plug-in routed evidence.")
    names = [drawable(entry.phrase)[:_MAX_NAME_CHARACTERS] for entry in transcript.entries]
    (space,) = policy.embed([transcript]).spaces
    _, weave_weights = plugin.route(space[None])
    weave = to_numpy(weave_weights[0])  # (entries, entries)

    sheet = _blank_sheet(len(transcript.events))
    draw = ImageDraw.Draw(sheet)
    for number, event in enumerate(transcript.events):
        row, column = divmod(number, _COLUMNS)
        left = _MARGIN + column * _CELL_WIDTH
        top = _MARGIN + row * _CELL_HEIGHT
        entry = len(transcript.preloaded) + number
        draw.text((left, top), f"Sift: {names[entry]}", INK, font())
        top += _LINE_HEIGHT
        if isinstance(event, Event):
            picture = pictures[transcript.images.index(event.image)]
            sheet.paste(_sift_overlay(plugin, event, picture), (left, top))
        else:
            middle = top + _PICTURE_HEIGHT / 2
            draw.text((left, middle), "From the memory, without pixels.", INK, font())
        top += _PICTURE_HEIGHT
        _draw_weave(draw, left, top, weave[entry, : entry + 1], [*names[:entry], "itself"])
    return sheet


def _blank_sheet(cells: int) -> Image.Image:
    width = min(cells, _COLUMNS) * _CELL_WIDTH + _MARGIN
    height = math.ceil(cells / _COLUMNS) * _CELL_HEIGHT
    return Image.new("RGB", (width, height), PAPER)


def _sift_overlay(plugin: Plugin, event: Event, picture: Image.Image) -> Image.Image:
    """Red where Sift attends, and blue where differential attention subtracts."""
    _, sift_weights = plugin.sift([event])
    weights = to_numpy(sift_weights[0]).reshape(event.image.grid)  # (rows, columns)
    strongest = max(float(np.abs(weights).max()), 1e-9)
    strength = _MAX_OPACITY * weights / strongest

    grey = picture.convert("L").convert("RGB")
    shown = ImageOps.contain(grey, (_PICTURE_WIDTH, _PICTURE_HEIGHT))
    for colour, opacity in ((_ATTENDED_COLOUR, strength), (_SUBTRACTED_COLOUR, -strength)):
        mask = Image.fromarray(opacity.clip(min=0).astype(np.uint8))
        shown.paste(colour, mask=mask.resize(shown.size, Image.Resampling.NEAREST))
    box = scaled_box(event.box, event.image.size, shown.size)
    ImageDraw.Draw(shown).rectangle(box, outline=_HIGHLIGHT_COLOUR, width=3)
    return shown


def _draw_weave(
    draw: ImageDraw.ImageDraw, left: int, top: int, weights: Floats, names: Sequence[str]
) -> None:
    """A bar for each of the entries with the most weight."""
    draw.text((left, top + 2), "Weave:", INK, font())
    heaviest = np.argsort(-weights)[:_BARS].tolist()
    for line, entry in enumerate(heaviest, start=1):
        share = float(weights[entry])
        line_top = top + line * _LINE_HEIGHT
        bar = (left, line_top + 2, left + share * _PICTURE_WIDTH, line_top + _LINE_HEIGHT - 1)
        draw.rectangle(bar, _HIGHLIGHT_COLOUR)
        draw.text((left + 4, line_top + 1), f"{share:.2f} {names[entry]}", INK, font())
