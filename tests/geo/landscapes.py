"""Generated photographs of a lake and of mountains, and ways to edit them."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from rover_agent.geo.pack.canvas import FOREST, SAND, WATER, Canvas, X, Y, as_image
from rover_agent.geo.pack.relief import catchments
from rover_agent.geo.rasters import hillshade

CANVAS = Canvas([5])
GROUND = CANVAS.ground(SAND)
FROM_LAKE = CANVAS.blob(0.5, 0.5)
RAGGED = 0.012 * CANVAS.noise(5)


def painted(pixels, where, colour, grain=1.0):
    return CANVAS.paint(pixels, where, colour, grain)


def lake(radius=0.3, colour=WATER):
    return painted(GROUND, radius > FROM_LAKE + RAGGED, colour, grain=0.3)


def patch(x, y, radius):
    return np.hypot(X - x, Y - y) + 1.5 * RAGGED < radius


def wooded(*patches, colour=FOREST):
    return painted(GROUND, np.any([patch(*place) for place in patches], axis=0), colour)


def labelled(pixels, text, colour):
    picture = as_image(pixels)
    font = ImageFont.load_default(36)
    ImageDraw.Draw(picture).text((192, 192), text, colour, font, "mm", stroke_width=1)
    return picture


def with_line(pixels, points, colour="red"):
    picture = as_image(pixels)
    ImageDraw.Draw(picture).line(points, colour, 4, joint="curve")
    return picture


def picture_of(edit):
    return edit if isinstance(edit, Image.Image) else as_image(edit)


def sample(instruction, source, reference, rubric, **fields):
    """A task with its pictures in it. `reference` may be None."""
    return {
        "instruction": instruction,
        "input": picture_of(source),
        "reference": None if reference is None else picture_of(reference),
        "rubric": rubric,
        **fields,
    }


def checked(check):
    return [{"question": "Is it right?", "check": check}]


def _mountains():
    """Ground that rises to the east, with valleys cut into it."""
    heights = 400 + 900 * X + 60 * CANVAS.noise(24) + 10 * CANVAS.noise(8)
    channels = catchments(heights) > 1500
    heights += 70 * (1 - np.exp(-ndimage.distance_transform_edt(~channels) / 14))
    return ndimage.gaussian_filter(heights, 1).astype(np.float32), ndimage.maximum_filter(
        channels, 3
    )


HEIGHTS, STREAMS = _mountains()
LIGHT = hillshade(HEIGHTS)[..., None]
RELIEF = np.array([0.7, 0.62, 0.48]) * (0.3 + 0.6 * LIGHT)


def snowed(where):
    """The snow keeps the ground's shading."""
    return np.where(where[..., None], 0.78 + 0.22 * LIGHT, RELIEF)
