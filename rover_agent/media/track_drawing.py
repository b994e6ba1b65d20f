"""Tracks and zones on a frame, and tracks on a timeline."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps

from rover_agent.events import Corner
from rover_agent.evidence import ENTITY_PREFIX, Appearance, Box, Evidence
from rover_agent.media.drawing import INK, PAPER, TagWriter, colour_of, drawable, font

_MAX_NAME_CHARACTERS = 24
_MAX_ROWS = 200
_TICKS = 8
_GRID_COLOUR = (215, 215, 212)

_AREA_TINT = (255, 255, 255, 40)
_LEGEND_SHADE = (0, 0, 0, 170)
_LEGEND_LINE_HEIGHT = 20
_LEGEND_PADDING = 6

_MARGIN = 16
_ROW_HEIGHT = 56
# The axis starts to the right of the thumbnails and names.
_AXIS_LEFT = 270
_AXIS_WIDTH = 760
# The space above and below a row's thumbnail, and its bars.
_THUMBNAIL_INSET = 3
_BAR_INSET = 18
_MIN_BAR_WIDTH = 3


def _entity_number(seen: Evidence | Appearance) -> int:
    return int(seen.entity.removeprefix(ENTITY_PREFIX)) if seen.entity else 0


def _name(seen: Evidence | Appearance) -> str:
    name = seen.name or f"{seen.label} {_entity_number(seen)}"
    return drawable(name)[:_MAX_NAME_CHARACTERS]


def _colour(seen: Evidence | Appearance) -> str:
    return colour_of(_entity_number(seen))


def annotate(picture: Image.Image, sightings: Sequence[Evidence]) -> Image.Image:
    """Draw each sighting's box and name on the picture itself, and return it."""
    draw = ImageDraw.Draw(picture)
    for hit in sightings:
        draw.rectangle(hit.box, outline=_colour(hit), width=2)
    tags = TagWriter(draw, picture.size)
    for hit in sightings:
        tags.write(hit.box, _name(hit), _colour(hit))
    return picture


def draw_zones(picture: Image.Image, zones: Sequence[tuple[str, Sequence[Corner]]]) -> None:
    """Draw each line or area on the picture itself, with its name at its highest point."""
    draw = ImageDraw.Draw(picture, "RGBA")
    for _, points in zones:
        outline = list(points)
        if len(points) > 2:
            draw.polygon(outline, fill=_AREA_TINT)
            outline.append(points[0])
        draw.line(outline, INK, width=5, joint="curve")
        draw.line(outline, PAPER, width=3, joint="curve")
    tags = TagWriter(draw, picture.size)
    for name, points in zones:
        x, y = min(points, key=lambda point: point[1])
        top = min(max(y, 0), picture.height)
        left = min(max(x, 0), picture.width)
        if name:
            tags.write(Box(left, top, left, top), drawable(name)[:_MAX_NAME_CHARACTERS], "white")


def draw_legend(picture: Image.Image, lines: Sequence[str]) -> None:
    """Write the lines in the picture's bottom left corner."""
    draw = ImageDraw.Draw(picture, "RGBA")
    top = picture.height - _LEGEND_LINE_HEIGHT * len(lines)
    for row, line in enumerate(map(drawable, lines)):
        y = top + row * _LEGEND_LINE_HEIGHT
        width = draw.textlength(line, font()) + 2 * _LEGEND_PADDING
        draw.rectangle((0, y, width, y + _LEGEND_LINE_HEIGHT - 1), _LEGEND_SHADE)
        draw.text((_LEGEND_PADDING, y + 1), line, PAPER, font())


def timeline_picture(
    tracks: Sequence[tuple[Appearance, Image.Image]], length: float
) -> Image.Image:
    """Return a chart with a row for each entity, and a bar for each stretch that it is in view.

    Each track comes with a crop of its entity. `length` is that of the time axis, in seconds.
    """
    entities = list(dict.fromkeys(track.entity for track, _ in tracks))
    rows = {entity: row for row, entity in enumerate(entities[:_MAX_ROWS])}
    bottom = _MARGIN + max(len(rows), 1) * _ROW_HEIGHT
    width = _AXIS_LEFT + _AXIS_WIDTH + 3 * _MARGIN
    sheet = Image.new("RGB", (width, bottom + 3 * _MARGIN), PAPER)
    draw = ImageDraw.Draw(sheet)
    _draw_axis(draw, length, bottom)

    for track, crop in tracks:
        if track.entity in rows:
            top = _MARGIN + rows[track.entity] * _ROW_HEIGHT
            _draw_heading(sheet, track, crop, top)
            _draw_bar(draw, track, length, top)

    note_corner = (_MARGIN, bottom + 6)
    if not rows:
        draw.text(note_corner, "Nothing was tracked.", INK, font())
    elif len(entities) > len(rows):
        draw.text(note_corner, f"and {len(entities) - len(rows):,} more", INK, font())
    return sheet


def _draw_axis(draw: ImageDraw.ImageDraw, length: float, bottom: int) -> None:
    for tick in range(_TICKS + 1):
        across = _AXIS_LEFT + tick * _AXIS_WIDTH / _TICKS
        minutes, seconds = divmod(length * tick / _TICKS, 60)
        draw.line((across, _MARGIN, across, bottom), _GRID_COLOUR)
        draw.text((across, bottom + 6), f"{minutes:.0f}:{seconds:04.1f}", INK, font(), anchor="ma")


def _draw_heading(sheet: Image.Image, track: Appearance, crop: Image.Image, top: int) -> None:
    side = _ROW_HEIGHT - 2 * _THUMBNAIL_INSET
    thumbnail = ImageOps.pad(crop, (side, side), color=PAPER)
    sheet.paste(thumbnail, (_MARGIN, top + _THUMBNAIL_INSET))
    name_start = (_MARGIN + _ROW_HEIGHT + 4, top + _ROW_HEIGHT / 2)
    ImageDraw.Draw(sheet).text(name_start, _name(track), INK, font(), anchor="lm")


def _draw_bar(draw: ImageDraw.ImageDraw, track: Appearance, length: float, top: int) -> None:
    pixels_per_second = _AXIS_WIDTH / max(length, 1e-3)
    left = _AXIS_LEFT + (track.start or 0) * pixels_per_second
    right = _AXIS_LEFT + (track.end or 0) * pixels_per_second
    right = max(right, left + _MIN_BAR_WIDTH)
    bar = (left, top + _BAR_INSET, right, top + _ROW_HEIGHT - _BAR_INSET)
    draw.rectangle(bar, fill=_colour(track), outline=INK)
