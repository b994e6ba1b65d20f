"""Contact sheets with evidence boxes."""

import base64
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

from PIL import Image, ImageDraw, ImageFont, ImageOps

from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.geometry import Floats
from rover_agent.media.decode import encode, reduced

_CELL_WIDTH, _CELL_HEIGHT, _CAPTION_HEIGHT, _MARGIN = 480, 360, 26, 8
PAPER, INK = (246, 246, 244), (30, 30, 30)
COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fab", "#80ed99", "#ff9f1c", "#c8b6ff")
_TAG_HEIGHT = 20
_SHOWN_SIDE = 1500


@dataclass(frozen=True)
class Panel:
    """A picture, the full size that its boxes refer to, and the evidence in it."""

    picture: Image.Image
    full_size: tuple[int, int]
    evidence: list[Evidence]
    title: str = ""


@cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15)


def drawable(text: str) -> str:
    """Pillow's own font has no accented letters, so they lose their accents."""
    letters = unicodedata.normalize("NFKD", " ".join(text.split()))
    return "".join(c if c.isascii() else "?" for c in letters if not unicodedata.combining(c))


def image_block(image: Image.Image) -> dict[str, str]:
    """For a multimodal chat model."""
    data = base64.b64encode(encode(reduced(image, _SHOWN_SIDE), "JPEG", quality=85)).decode()
    return {"type": "image", "base64": data, "mime_type": "image/jpeg"}


def contact_sheet(panels: Sequence[Panel]) -> Image.Image:
    if not panels:
        sheet = Image.new("RGB", (_CELL_WIDTH, 80), PAPER)
        ImageDraw.Draw(sheet).text((_CELL_WIDTH / 2, 40), "Not seen", INK, font(), anchor="mm")
        return sheet
    columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    zoom = 1.6 if len(panels) == 1 else 1
    cell = round(_CELL_WIDTH * zoom), round(_CELL_HEIGHT * zoom)
    step_x, step_y = cell[0] + _MARGIN, cell[1] + _CAPTION_HEIGHT + _MARGIN
    size = columns * step_x + _MARGIN, math.ceil(len(panels) / columns) * step_y + _MARGIN
    sheet = Image.new("RGB", size, PAPER)
    for number, panel in enumerate(panels):
        corner = _MARGIN + number % columns * step_x, _MARGIN + number // columns * step_y
        sheet.paste(_cell(panel, cell), corner)
    return sheet


def _cell(panel: Panel, size: tuple[int, int]) -> Image.Image:
    scale = min(size[0] / panel.picture.width, size[1] / panel.picture.height)
    width, height = (max(1, round(side * scale)) for side in panel.picture.size)
    picture = panel.picture.resize((width, height), Image.Resampling.LANCZOS)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    border = left, top, size[0] - width - left, size[1] - height - top + _CAPTION_HEIGHT
    cell = ImageOps.expand(picture, border, PAPER)
    draw = ImageDraw.Draw(cell)
    boxes = []
    for number, hit in enumerate(panel.evidence):
        x0, y0, x1, y1 = scaled_box(hit.box, panel.full_size, picture.size)
        boxes.append(Box(x0 + left, y0 + top, x1 + left, y1 + top))
        draw.rectangle(boxes[-1], outline=COLOURS[number % len(COLOURS)], width=3)
    tags: list[Box] = []
    for number, (hit, box) in enumerate(zip(panel.evidence, boxes, strict=True)):
        text = drawable(f"#{hit.id} {hit.name or hit.label} {hit.score:.2f}")
        tags.append(place_tag(box, draw.textlength(text, font()) + 8, size, tags))
        draw.rectangle(tags[-1], fill=COLOURS[number % len(COLOURS)])
        draw.text((tags[-1].x0 + 4, tags[-1].y0 + 1), text, INK, font())
    first = panel.evidence[0]
    moment = "" if first.time is None else f" at {first.time:.1f} s"
    caption = drawable(panel.title or PurePath(first.source).name + moment)
    while draw.textlength(caption, font()) > size[0]:
        caption = "..." + caption[4:]
    draw.text((size[0] / 2, size[1] + 4), caption, INK, font(), anchor="ma")
    return cell


def place_tag(box: Box, width: float, size: tuple[int, int], taken: Sequence[Box]) -> Box:
    """At the first edge of the box where it hides no other tag."""
    left = max(0.0, min(box.x0, size[0] - width))
    tops = (box.y0 - _TAG_HEIGHT, box.y1, box.y0, box.y1 - _TAG_HEIGHT)
    places = [
        Box(left, top, left + width, top + _TAG_HEIGHT)
        for top in (max(0.0, min(top, size[1] - _TAG_HEIGHT)) for top in tops)
    ]
    for tag in places:
        if not any(
            tag.x0 < t.x1 and t.x0 < tag.x1 and tag.y0 < t.y1 and t.y0 < tag.y1 for t in taken
        ):
            return tag
    return places[0]


def with_boxes(
    picture: Image.Image, full_size: tuple[int, int], boxes: Sequence[tuple[Box, str]]
) -> Image.Image:
    """A copy with each box outlined, and tagged unless its text is empty."""
    marked = picture.copy()
    draw, tags = ImageDraw.Draw(marked), list[Box]()
    for number, (corners, text) in enumerate(boxes):
        box, colour = scaled_box(corners, full_size, picture.size), COLOURS[number % len(COLOURS)]
        draw.rectangle(box, outline=colour, width=3)
        if text := drawable(text)[:40]:
            tags.append(place_tag(box, draw.textlength(text, font()) + 8, marked.size, tags))
            draw.rectangle(tags[-1], fill=colour)
            draw.text((tags[-1].x0 + 4, tags[-1].y0 + 1), text, INK, font())
    return marked


def tinted(picture: Image.Image, strength: Floats) -> Image.Image:
    """Red where `strength`, a map of any size from 0 to 1, is high."""
    alpha = Image.fromarray((strength.clip(0, 1) * 150).astype("uint8")).resize(picture.size)
    return Image.composite(Image.new("RGB", picture.size, (255, 40, 0)), picture, alpha)
