"""Pictures with text and barcodes on them, and a reader for tests that need no real one."""

import numpy as np
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from rover_agent.evidence import Box
from rover_agent.perception.lines import Line
from tests.fakes import picture

# Within the boxes LEFT, MIDDLE and RIGHT of the fakes, and on the bare wall.
ON_LEFT = (25, 80, 75, 92)
ON_MIDDLE = (105, 80, 155, 92)
ON_RIGHT = (245, 80, 295, 92)
ON_WALL = (100, 190, 220, 205)


class ListReader:
    """Reads what `printed` was told. A picture is known by its first pixel, which `serial` sets."""

    name = "list-reader"

    def __init__(self):
        self.passes = 0
        self.in_any_other = []
        self._lines = {}

    def printed(self, lines, confidence=0.99, **things):
        """Return a picture of the things, in which `lines` maps each text to its box."""
        image = picture(serial=len(self._lines) + 1, **things)
        found = [Line(text, Box(*box), confidence) for text, box in lines.items()]
        self._lines[image.getpixel((0, 0))] = found
        return image

    def read(self, image):
        self.passes += 1
        return self._lines.get(image.getpixel((0, 0)), self.in_any_other)


def with_code(image, content, kind="EAN13", at=(100, 160), scale=2):
    code = zxingcpp.create_barcode(content, getattr(zxingcpp.BarcodeFormat, kind))
    marked = image.copy()
    marked.paste(Image.fromarray(np.array(code.to_image(scale=scale))), at)
    return marked


def sign(*rows, size=(640, 480), height=48):
    """Black rows of real letters on white."""
    image = Image.new("RGB", size, "white")
    for number, row in enumerate(rows):
        place = (40, 60 + round(1.3 * height * number))
        ImageDraw.Draw(image).text(place, row, "black", ImageFont.load_default(height))
    return image
