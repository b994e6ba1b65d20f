"""Contact sheets with evidence boxes."""

import base64
import math
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

from PIL import Image, ImageDraw, ImageFont, ImageOps

from rover_agent.evidence import Box, Evidence, scaled_box
from rover_agent.geometry import Floats
from rover_agent.media.decode import encode, reduced

PAPER = (246, 246, 244)
INK = (30, 30, 30)
_COLOURS = ("#ffd60a", "#4cc9f0", "#ff8fab", "#80ed99", "#ff9f1c", "#c8b6ff")
_TINT = (255, 40, 0)
_MAX_TINT_OPACITY = 150

_CELL_WIDTH = 480
_TAGGED_CHARACTERS = 24
_CELL_HEIGHT = 360
_CAPTION_HEIGHT = 26
_EMPTY_SHEET_HEIGHT = 80
_MARGIN = 8
# A sheet's only cell is drawn larger.
_SINGLE_CELL_ZOOM = 1.6
_MAX_CELLS_IN_ONE_ROW = 3

_OUTLINE_WIDTH = 3
_DASH = 9
_TAG_HEIGHT = 20
_TAG_PADDING = 4
_TAG_STEP = 11
# A tag within a lower box would hide the object.
_LEAST_HEIGHT_FOR_TAG = 3 * _TAG_HEIGHT
_MAX_TAG_CHARACTERS = 40

_SHOWN_SIDE = 1500
_SHOWN_QUALITY = 85


@dataclass(frozen=True)
class Panel:
    """A picture, the full size that its boxes refer to, and the evidence in it."""

    picture: Image.Image
    full_size: tuple[int, int]
    evidence: list[Evidence]
    title: str = ""


@cache
def font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Return the font of every drawn text."""
    return ImageFont.load_default(15)


def colour_of(number: int) -> str:
    """Return the colour of the box or track with this number. Neighbouring numbers differ."""
    return _COLOURS[number % len(_COLOURS)]


def drawable(text: str) -> str:
    """Return the text on one line, in letters that Pillow's own font has.

    Accented letters lose their accents, and other letters outside ASCII become question marks.
    """
    decomposed = unicodedata.normalize("NFKD", " ".join(text.split()))
    letters = [letter for letter in decomposed if not unicodedata.combining(letter)]
    return "".join(letter if letter.isascii() else "?" for letter in letters)


def image_block(image: Image.Image) -> dict[str, str]:
    """Return the image as a content block for a multimodal chat model, reduced if it is large."""
    jpeg = encode(reduced(image, _SHOWN_SIDE), "JPEG", quality=_SHOWN_QUALITY)
    return {"type": "image", "base64": base64.b64encode(jpeg).decode(), "mime_type": "image/jpeg"}


def with_doubt(hit: Evidence) -> Evidence:
    """Return a copy to draw, whose tag says "unsure" unless the hit is sure.

    It is for hits that a search has judged. Others are not `sure` either, but claim nothing.
    """
    if hit.sure:
        return hit
    return hit.model_copy(update={"name": f"{_tag_of(hit)} (unsure)"})


def _tag_of(hit: Evidence) -> str:
    if hit.name or hit.text is None:
        return hit.name or hit.label
    is_long = len(hit.text) > _TAGGED_CHARACTERS
    return f'"{hit.text[:_TAGGED_CHARACTERS]}{"..." if is_long else ""}"'


def contact_sheet(panels: Sequence[Panel]) -> Image.Image:
    """Return a grid with a captioned cell for each panel. With none, it says "Not seen".

    The box of a hit that is `sure` is solid, and any other is dashed.
    """
    if not panels:
        return _empty_sheet()
    columns = len(panels)
    if columns > _MAX_CELLS_IN_ONE_ROW:
        columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    zoom = _SINGLE_CELL_ZOOM if len(panels) == 1 else 1
    cell_width = round(_CELL_WIDTH * zoom)
    cell_height = round(_CELL_HEIGHT * zoom)
    step_x = cell_width + _MARGIN
    step_y = cell_height + _CAPTION_HEIGHT + _MARGIN

    sheet = Image.new("RGB", (columns * step_x + _MARGIN, rows * step_y + _MARGIN), PAPER)
    for number, panel in enumerate(panels):
        row, column = divmod(number, columns)
        corner = (_MARGIN + column * step_x, _MARGIN + row * step_y)
        sheet.paste(_cell(panel, cell_width, cell_height), corner)
    return sheet


def _empty_sheet() -> Image.Image:
    sheet = Image.new("RGB", (_CELL_WIDTH, _EMPTY_SHEET_HEIGHT), PAPER)
    centre = (sheet.width / 2, sheet.height / 2)
    ImageDraw.Draw(sheet).text(centre, "Not seen", INK, font(), anchor="mm")
    return sheet


def _cell(panel: Panel, width: int, height: int) -> Image.Image:
    """The picture, centred in `width` by `height`, with its boxes and a caption below."""
    picture = _scaled_to_fit(panel.picture, width, height)
    left = (width - picture.width) // 2
    top = (height - picture.height) // 2
    right = width - picture.width - left
    bottom = height - picture.height - top + _CAPTION_HEIGHT
    cell = ImageOps.expand(picture, (left, top, right, bottom), PAPER)
    draw = ImageDraw.Draw(cell)

    boxes = []
    for number, hit in enumerate(panel.evidence):
        x0, y0, x1, y1 = scaled_box(hit.box, panel.full_size, picture.size)
        box = Box(x0 + left, y0 + top, x1 + left, y1 + top)
        if hit.sure:
            draw.rectangle(box, outline=colour_of(number), width=_OUTLINE_WIDTH)
        else:
            _dashed_rectangle(draw, box, colour_of(number))
        boxes.append(box)
    # Tags come after all the outlines, so that none is struck through.
    tags = TagWriter(draw, (width, height), boxes)
    for number, hit in enumerate(panel.evidence):
        text = drawable(f"#{hit.id} {_tag_of(hit)} {hit.score:.2f}")
        tags.write(boxes[number], text, colour_of(number))

    caption = drawable(_caption(panel))
    while draw.textlength(caption, font()) > width:
        caption = "..." + caption[4:]  # one letter shorter, and it keeps its end
    draw.text((width / 2, height + 4), caption, INK, font(), anchor="ma")
    return cell


def _dashed_rectangle(draw: ImageDraw.ImageDraw, box: Box, colour: str) -> None:
    thickness = _OUTLINE_WIDTH - 1
    for start, end in _dashes(box.x0, box.x1):
        for top in (box.y0, box.y1 - thickness):
            draw.rectangle((start, top, end, top + thickness), colour)
    for start, end in _dashes(box.y0, box.y1):
        for left in (box.x0, box.x1 - thickness):
            draw.rectangle((left, start, left + thickness, end), colour)


def _dashes(start: float, end: float) -> list[tuple[float, float]]:
    """A side begins and ends with a dash, so that even a small box shows corners and a gap."""
    gaps = max(1, round((end - start) / (2 * _DASH)))
    length = (end - start) / (2 * gaps + 1)
    return [(start + 2 * at * length, start + (2 * at + 1) * length) for at in range(gaps + 1)]


def _scaled_to_fit(picture: Image.Image, width: int, height: int) -> Image.Image:
    scale = min(width / picture.width, height / picture.height)
    new_width = max(1, round(picture.width * scale))
    new_height = max(1, round(picture.height * scale))
    return picture.resize((new_width, new_height), Image.Resampling.LANCZOS)


def _caption(panel: Panel) -> str:
    if panel.title:
        return panel.title
    first = panel.evidence[0]
    name = PurePath(first.source).name
    return name if first.time is None else f"{name} at {first.time:.1f} s"


@dataclass(frozen=True)
class _Tag:
    place: Box
    text: str
    colour: str


class TagWriter:
    """Writes boxes' tags within an area of `size`, where they do not hide each other.

    While there is room, they also keep off the small ones among `boxes`.
    """

    def __init__(
        self, draw: ImageDraw.ImageDraw, size: tuple[int, int], boxes: Sequence[Box] = ()
    ) -> None:
        self._draw = draw
        self._size = size
        self._small_boxes = [box for box in boxes if _is_small(box)]
        self._tags: list[_Tag] = []

    def write(self, box: Box, text: str, colour: str) -> None:
        """Write `text` on a strip of `colour`, at the free place that is nearest to `box`."""
        place = self._best_place(box, self._draw.textlength(text, font()) + 2 * _TAG_PADDING)
        self._tags.append(_Tag(place, text, colour))
        if _touch(place, box):
            self._paint(self._tags[-1])
            return
        # A line leads to a tag that stands apart, and passes under the others.
        middle = (box.x0 + box.x1) / 2
        edge = box.y0 if place.y1 < box.y0 else box.y1
        end = (min(max(middle, place.x0), place.x1), place.y0)
        self._draw.line([(middle, edge), end], colour, width=2)
        for tag in self._tags:
            self._paint(tag)

    def _paint(self, tag: _Tag) -> None:
        self._draw.rectangle(tag.place, fill=tag.colour)
        self._draw.text((tag.place.x0 + _TAG_PADDING, tag.place.y0 + 1), tag.text, INK, font())

    def _best_place(self, box: Box, tag_width: float) -> Box:
        taken = [tag.place for tag in self._tags]
        for obstacles in (taken + self._small_boxes, taken):
            for place in self._places(box, tag_width):
                if not any(_overlap(place, obstacle) for obstacle in obstacles):
                    return place
        return next(self._places(box, tag_width))

    def _places(self, box: Box, tag_width: float) -> Iterator[Box]:
        """Above the box, below it, inside it if it has room, and then ever further away."""
        width, height = self._size
        tops = [box.y0 - _TAG_HEIGHT, box.y1]
        if not _is_small(box):
            tops += [box.y0, box.y1 - _TAG_HEIGHT]
        for distance in range(_TAG_STEP, height, _TAG_STEP):
            tops += [box.y0 - _TAG_HEIGHT - distance, box.y1 + distance]
        # In a crowd the box's own column fills up, and those beside it are tried.
        for columns_away in (0, -1, 1, -2, 2):
            left = max(0.0, min(box.x0 + columns_away * tag_width, width - tag_width))
            for wanted_top in tops:
                top = max(0.0, min(wanted_top, height - _TAG_HEIGHT))
                yield Box(left, top, left + tag_width, top + _TAG_HEIGHT)


def _is_small(box: Box) -> bool:
    return box.y1 - box.y0 < _LEAST_HEIGHT_FOR_TAG


def _touch(first: Box, second: Box) -> bool:
    return _overlap(Box(first.x0 - 1, first.y0 - 1, first.x1 + 1, first.y1 + 1), second)


def _overlap(first: Box, second: Box) -> bool:
    across = first.x0 < second.x1 and second.x0 < first.x1
    down = first.y0 < second.y1 and second.y0 < first.y1
    return across and down


def with_boxes(
    picture: Image.Image, full_size: tuple[int, int], boxes: Sequence[tuple[Box, str]]
) -> Image.Image:
    """Return a copy of the picture with each box outlined, and tagged unless its text is empty.

    The boxes are in pixels of `full_size`, of which the picture may be a reduced copy.
    """
    marked = picture.copy()
    draw = ImageDraw.Draw(marked)
    scaled = [scaled_box(box, full_size, picture.size) for box, _ in boxes]
    for number, box in enumerate(scaled):
        draw.rectangle(box, outline=colour_of(number), width=_OUTLINE_WIDTH)
    # Tags come after all the outlines, so that none is struck through.
    tags = TagWriter(draw, marked.size)
    for number, (_, text) in enumerate(boxes):
        if shown := drawable(text)[:_MAX_TAG_CHARACTERS]:
            tags.write(scaled[number], shown, colour_of(number))
    return marked


def tinted(picture: Image.Image, strength: Floats) -> Image.Image:
    """Return a copy of the picture that is red where `strength` is high.

    `strength` is a map (rows, columns) from 0 to 1, which is stretched over the picture.
    """
    opacity = (strength.clip(0, 1) * _MAX_TINT_OPACITY).astype("uint8")
    mask = Image.fromarray(opacity).resize(picture.size)
    return Image.composite(Image.new("RGB", picture.size, _TINT), picture, mask)
