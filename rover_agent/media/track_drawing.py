"""Tracks on a frame, and on a timeline."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageOps

from rover_agent.evidence import ENTITY_PREFIX, Appearance, Box, Evidence
from rover_agent.media.drawing import COLOURS, INK, PAPER, drawable, font, place_tag

_ROW, _NAMES, _AXIS, _MARGIN, _TICKS, _MAX_ROWS = 56, 270, 760, 16, 8, 200


def _style(seen: Evidence | Appearance) -> tuple[str, str]:
    number = int((seen.entity or "0").removeprefix(ENTITY_PREFIX))
    return drawable(seen.name or f"{seen.label} {number}")[:24], COLOURS[number % len(COLOURS)]


def annotate(picture: Image.Image, sightings: Sequence[Evidence]) -> Image.Image:
    draw = ImageDraw.Draw(picture)
    tags: list[Box] = []
    for hit in sightings:
        draw.rectangle(hit.box, outline=_style(hit)[1], width=2)
    for hit in sightings:
        text, colour = _style(hit)
        tags.append(place_tag(hit.box, draw.textlength(text, font()) + 8, picture.size, tags))
        draw.rectangle(tags[-1], fill=colour)
        draw.text((tags[-1].x0 + 4, tags[-1].y0 + 1), text, INK, font())
    return picture


def timeline_picture(
    tracks: Sequence[tuple[Appearance, Image.Image]], length: float
) -> Image.Image:
    """A row for each entity, with its picture and a bar for each stretch in view."""
    entities = list(dict.fromkeys(track.entity for track, _ in tracks))
    rows = {entity: row for row, entity in enumerate(entities[:_MAX_ROWS])}
    bottom = _MARGIN + max(len(rows), 1) * _ROW
    sheet = Image.new("RGB", (_NAMES + _AXIS + 3 * _MARGIN, bottom + 3 * _MARGIN), PAPER)
    draw, scale = ImageDraw.Draw(sheet), _AXIS / max(length, 1e-3)
    for tick in range(_TICKS + 1):
        x, (minutes, seconds) = _NAMES + tick * _AXIS / _TICKS, divmod(length * tick / _TICKS, 60)
        draw.line((x, _MARGIN, x, bottom), (215, 215, 212))
        draw.text((x, bottom + 6), f"{minutes:.0f}:{seconds:04.1f}", INK, font(), anchor="ma")
    for track, crop in tracks:
        if track.entity in rows:
            (text, colour), top = _style(track), _MARGIN + rows[track.entity] * _ROW
            sheet.paste(ImageOps.pad(crop, (_ROW - 6, _ROW - 6), color=PAPER), (_MARGIN, top + 3))
            draw.text((_MARGIN + _ROW + 4, top + _ROW / 2), text, INK, font(), anchor="lm")
            left, right = (_NAMES + (time or 0) * scale for time in (track.start, track.end))
            draw.rectangle((left, top + 18, max(right, left + 3), top + _ROW - 18), colour, INK)
    if len(entities) != len(rows) or not rows:
        note = f"and {len(entities) - len(rows):,} more" if rows else "Nothing was tracked."
        draw.text((_MARGIN, bottom + 6), note, INK, font())
    return sheet
