"""The text by which a model, a user or the memory grounds an object and gives an answer."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rover_agent.evidence import Box

_NUMBER = r"\s*([0-9]{1,7}(?:\.[0-9]+)?)\s*"
PATTERN = re.compile(rf"<obj>([^<>]*)</obj>\s*<box>\s*\[{','.join([_NUMBER] * 4)}\]\s*</box>")
_IMAGE_NUMBER = re.compile(r"\bimage ?(-?[0-9]+)", re.IGNORECASE)
_ANSWER = re.compile(r"<answer>([^<>]*)</answer>")


class Pattern(NamedTuple):
    phrase: str
    # Counted from 0, though the text counts from 1.
    image: int
    box: Box
    end: int


def find_patterns(text: str, sizes: Sequence[tuple[int, int]]) -> Iterator[Pattern]:
    """The patterns that are well formed and lie within one of the images."""
    for match in PATTERN.finditer(text):
        numbers = _IMAGE_NUMBER.findall(match[1]) or (["1"] if len(sizes) == 1 else ["0"])
        image, box = int(numbers[-1][:9]) - 1, Box(*map(float, match.groups()[1:]))
        if 0 <= image < len(sizes):
            width, height = sizes[image]
            if box.x0 < box.x1 <= width and box.y0 < box.y1 <= height:
                yield Pattern(match[1], image, box, match.end())


def write_pattern(phrase: str, image: int, box: Sequence[float], size: tuple[int, int]) -> str:
    """Always valid: the box is rounded to whole pixels within the image, and is never empty."""
    x0, y0 = (min(max(round(box[axis]), 0), size[axis] - 1) for axis in (0, 1))
    x1, y1 = min(max(round(box[2]), x0 + 1), size[0]), min(max(round(box[3]), y0 + 1), size[1])
    name = re.sub(r"[<>]", "", phrase)
    return f"<obj>{name} in image {image + 1}</obj><box>[{x0}, {y0}, {x1}, {y1}]</box>"


def without_patterns(text: str) -> str:
    return PATTERN.sub(r"\1", text)


def write_reply(reasoning: str, answer: str) -> str:
    return f"{reasoning} <answer>{answer}</answer>".lstrip()


def final_answer(reply: str) -> str | None:
    """None unless the reply holds exactly one answer."""
    answers = _ANSWER.findall(reply)
    return answers[0].strip() if len(answers) == 1 else None
