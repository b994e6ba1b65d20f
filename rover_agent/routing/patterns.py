"""The text by which a model, a user or the memory grounds an object and gives an answer.

A pattern looks like `<obj>the cup in image 2</obj><box>[40, 60, 200, 310]</box>`. A mention is
its first half, which the memory completes with a box, or with `<box>not seen</box>`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box

_NUMBER = r"\s*([0-9]{1,7}(?:\.[0-9]+)?)\s*"
_CORNERS = rf"\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]"
PATTERN = re.compile(rf"<obj>([^<>]*)</obj>\s*<box>\s*{_CORNERS}\s*</box>")
MENTION = re.compile(r"<obj>([^<>]*)</obj>")
NOT_SEEN = "<box>not seen</box>"
_BARE_MENTION = re.compile(rf"{MENTION.pattern}(?!\s*<box>)")
_IMAGE_CLAUSE = re.compile(r"(?:\b(?:in|on|of|from) +)?\bimage ?-?[0-9]+", re.IGNORECASE)
_IMAGE_NUMBER = re.compile(r"\bimage ?(-?[0-9]+)", re.IGNORECASE)
_ANSWER = re.compile(r"<answer>([^<>]*)</answer>")
# `int` refuses thousands of digits, which a model may well write.
_MAX_IMAGE_DIGITS = 9

Size: TypeAlias = tuple[int, int]
# From an image's index and a phrase to that thing's box in the image, or None if it is not seen.
Grounder: TypeAlias = Callable[[int, str], Box | None]


class Pattern(NamedTuple):
    """A valid pattern, as it was found in a text."""

    phrase: str
    # Counted from 0, though the text counts from 1.
    image: int
    box: Box
    # The offset in the text just after the pattern.
    end: int


def image_index(phrase: str, image_count: int) -> int | None:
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
        image = image_index(phrase, len(sizes))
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


def write_box(box: Sequence[float] | None, size: Size) -> str:
    """Return a pattern's second half. The box is rounded within the image, and is never empty."""
    if box is None:
        return NOT_SEEN
    width, height = size
    x0 = _whole_pixel(box[0], 0, width - 1)
    y0 = _whole_pixel(box[1], 0, height - 1)
    x1 = _whole_pixel(box[2], x0 + 1, width)
    y1 = _whole_pixel(box[3], y0 + 1, height)
    return f"<box>[{x0}, {y0}, {x1}, {y1}]</box>"


def write_pattern(phrase: str, image: int, box: Sequence[float] | None, size: Size) -> str:
    """Return the pattern for a box in the image of index `image`, which measures `size`."""
    name = re.sub(r"[<>]", "", phrase)
    return f"<obj>{name} in image {image + 1}</obj>{write_box(box, size)}"


def rescaled(text: str, sizes: Sequence[Size], new_sizes: Sequence[Size]) -> str:
    """Return the text with its boxes on images of other sizes. One that is invalid stays so."""

    def rewritten(match: re.Match[str]) -> str:
        phrase, *corners = match.groups()
        image = image_index(phrase, len(sizes))
        if image is None or sizes[image] == new_sizes[image]:
            return match[0]
        box = scaled_box(Box(*map(float, corners)), sizes[image], new_sizes[image])
        if last_pattern(match[0], sizes) is None:
            return f"<obj>{phrase}</obj><box>[0, 0, 0, 0]</box>"
        return f"<obj>{phrase}</obj>{write_box(box, new_sizes[image])}"

    return PATTERN.sub(rewritten, text)


def grounded_box(phrase: str, sizes: Sequence[Size], ground: Grounder) -> str:
    """Return the second half of this mention's pattern. It is empty if no image is meant."""
    image = image_index(phrase, len(sizes))
    if image is None:
        return ""
    return write_box(ground(image, _IMAGE_CLAUSE.sub("", phrase).strip()), sizes[image])


def completed(text: str, sizes: Sequence[Size], ground: Grounder) -> str:
    """Return the text with a box after each mention that has none, and names its image."""
    return _BARE_MENTION.sub(lambda found: found[0] + grounded_box(found[1], sizes, ground), text)


def without_patterns(text: str) -> str:
    """Return the text with each pattern replaced by its phrase."""
    return MENTION.sub(r"\1", PATTERN.sub(r"\1", text.replace(NOT_SEEN, " (not seen)")))


def write_reply(reasoning: str, answer: str) -> str:
    """Return the reply that a model is trained to give: the reasoning, then the tagged answer."""
    return f"{reasoning} <answer>{answer}</answer>".lstrip()


def final_answer(reply: str) -> str | None:
    """Return a reply's tagged answer, or None unless it holds exactly one."""
    answers = _ANSWER.findall(reply)
    return answers[0].strip() if len(answers) == 1 else None


def check_patterns(text: str, sizes: Sequence[Size], what: str) -> None:
    """Refuse a person's text with a pattern that would be passed over. `what` names the text."""
    valid = len(list(find_patterns(text, sizes))) + text.count(NOT_SEEN)
    if valid < text.count("<obj>"):
        raise RoverError(
            f"{what} has a pattern that is malformed or lies outside its images, which measure "
            f"{list(sizes)}. Write it in pixels, as in "
            "<obj>the cup in image 1</obj><box>[10, 20, 110, 140]</box>."
        )
