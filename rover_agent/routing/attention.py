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
from rover_agent.routing.policy import Policy
from rover_agent.routing.transcript import Event, Transcript

_WIDTH, _HEIGHT, _LINE, _MARGIN, _COLUMNS, _BARS = 400, 300, 20, 10, 3, 5
_ATTENDED, _SUBTRACTED = (255, 40, 0), (0, 90, 255)


@torch.no_grad()
def draw_attention(
    policy: Policy, transcript: Transcript, pictures: Sequence[Image.Image]
) -> Image.Image:
    """For each event: Sift's weights on its image, and the entries that Weave read most."""
    if (plugin := policy.plugin) is None or not transcript.events:
        raise RoverError("Attention can be drawn only where a trained plug-in routed evidence.")
    entries = [*transcript.preloaded, *transcript.events]
    names = [drawable(entry.phrase)[:40] for entry in entries]
    weave = to_numpy(plugin.route(policy.embed([transcript]).spaces[0][None])[1][0])
    count, cell = len(transcript.events), (_WIDTH + _MARGIN, _HEIGHT + (_BARS + 3) * _LINE)
    size = min(count, _COLUMNS) * cell[0] + _MARGIN, math.ceil(count / _COLUMNS) * cell[1]
    sheet = Image.new("RGB", size, PAPER)
    draw = ImageDraw.Draw(sheet)
    for number, event in enumerate(transcript.events):
        left, top = _MARGIN + number % _COLUMNS * cell[0], _MARGIN + number // _COLUMNS * cell[1]
        row = len(transcript.preloaded) + number
        draw.text((left, top), f"Sift: {names[row]}", INK, font())
        top += _LINE
        if isinstance(event, Event):
            weights = to_numpy(plugin.sift([event])[1][0]).reshape(event.image.grid)
            picture = pictures[transcript.images.index(event.image)]
            sheet.paste(_overlay(picture, weights, event), (left, top))
        else:
            draw.text((left, top + _HEIGHT / 2), "From the memory, without pixels.", INK, font())
        top += _HEIGHT
        draw.text((left, top + 2), "Weave:", INK, font())
        for line, other in enumerate(np.argsort(-weave[row, : row + 1])[:_BARS].tolist(), start=1):
            share, y = float(weave[row, other]), top + line * _LINE
            draw.rectangle((left, y + 2, left + share * _WIDTH, y + _LINE - 1), "#ffd60a")
            name = "itself" if other == row else names[other]
            draw.text((left + 4, y + 1), f"{share:.2f} {name}", INK, font())
    return sheet


def _overlay(picture: Image.Image, weights: Floats, event: Event) -> Image.Image:
    """Red where Sift attends, and blue where differential attention subtracts."""
    shown = ImageOps.contain(picture.convert("L").convert("RGB"), (_WIDTH, _HEIGHT))
    strength = 200 * weights / max(float(np.abs(weights).max()), 1e-9)
    for colour, part in ((_ATTENDED, strength), (_SUBTRACTED, -strength)):
        mask = Image.fromarray(part.clip(min=0).astype(np.uint8))
        shown.paste(colour, mask=mask.resize(shown.size, Image.Resampling.NEAREST))
    box = scaled_box(event.box, event.image.size, shown.size)
    ImageDraw.Draw(shown).rectangle(box, outline="#ffd60a", width=3)
    return shown
