"""The text by which a model, a user or the memory grounds an object and gives an answer.

A pattern looks like `<obj>the cup in image 2</obj><box>[40, 60, 200, 310]</box>`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rover_agent.evidence import Box

_NUMBER = r"\s*([0-9]{1,7}(?:\.[0-9]+)?)\s*"
_CORNERS = rf"\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]"
PATTERN = re.compile(rf"<obj>([^<>]*)</obj>\s*<box>\s*{_CORNERS}\s*</box>")
_IMAGE_NUMBER = re.compile(r"\bimage ?(-?[0-9]+)", re.IGNORECASE)
_ANSWER = re.compile(r"<answer>([^<>]*)</answer>")
# `int` refuses thousands of digits, which a model may well write.
_MAX_IMAGE_DIGITS = 9


class Pattern(NamedTuple):
    """A valid pattern, as it was found in a text."""

    phrase: str
    # Counted from 0, though the text counts from 1.
    image: int
    box: Box
    # The offset in the text just after the pattern.
    end: int


def _image_index(phrase: str, image_count: int) -> int | None:
    """The last image that a phrase names. A phrase about the only image need not name it."""
    numbers = _IMAGE_NUMBER.findall(phrase)
    if not numbers:
        return 0 if image_count == 1 else None
    index = int(numbers[-1][:_MAX_IMAGE_DIGITS]) - 1
    return index if 0 <= index < image_count else None


def find_patterns(text: str, sizes: Sequence[tuple[int, int]]) -> Iterator[Pattern]:
    """Yield the patterns that are well formed and lie within one of the images.

    `sizes` holds each image's width and height.
    """
    for match in PATTERN.finditer(text):
        phrase, *corners = match.groups()
        image = _image_index(phrase, len(sizes))
        if image is None:
            continue
        width, height = sizes[image]
        box = Box(*map(float, corners))
        if box.x0 < box.x1 <= width and box.y0 < box.y1 <= height:
            yield Pattern(phrase, image, box, match.end())


def last_pattern(text: str, sizes: Sequence[tuple[int, int]]) -> Pattern | None:
    """Return the last valid pattern of a text, or None if it has none."""
    patterns = list(find_patterns(text, sizes))
    return patterns[-1] if patterns else None


def _whole_pixel(coordinate: float, lowest: int, highest: int) -> int:
    return min(max(round(coordinate), lowest), highest)


def write_pattern(phrase: str, image: int, box: Sequence[float], size: tuple[int, int]) -> str:
    """Return the pattern for a box in the image of index `image`, which measures `size`.

    It is always valid: the box is rounded to whole pixels within the image, and is never empty.
    """
    width, height = size
    x0 = _whole_pixel(box[0], 0, width - 1)
    y0 = _whole_pixel(box[1], 0, height - 1)
    x1 = _whole_pixel(box[2], x0 + 1, width)
    y1 = _whole_pixel(box[3], y0 + 1, height)
    name = re.sub(r"[<>]", "", phrase)
    return f"<obj>{name} in image {image + 1}</obj><box>[{x0}, {y0}, {x1}, {y1}]</box>"


def without_patterns(text: str) -> str:
    """Return the text with each pattern replaced by its phrase."""
    return PATTERN.sub(r"\1", text)


def write_reply(reasoning: str, answer: str) -> str:
    """Return the reply that a model is trained to give: the reasoning, then the tagged answer."""
    return f"{reasoning} <answer>{answer}</answer>".lstrip()


def final_answer(reply: str) -> str | None:
    """Return a reply's tagged answer, or None unless it holds exactly one."""
    answers = _ANSWER.findall(reply)
    return answers[0].strip() if len(answers) == 1 else None
