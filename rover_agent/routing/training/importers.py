"""MM-GCoT and VideoEspresso files, in the layouts that their public repositories show."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from rover_agent.errors import RoverError
from rover_agent.evidence import Box
from rover_agent.files import read_json, replace_atomically
from rover_agent.media.decode import encode, reduced
from rover_agent.media.filenames import on_disk
from rover_agent.media.sources import load_image
from rover_agent.media.video import evenly_spaced_frames
from rover_agent.routing.patterns import last_pattern, write_pattern
from rover_agent.routing.training.examples import Example

_FRAMES_PER_VIDEO = 8
_FRAME_SIDE = 896
_FRAME_QUALITY = 90

_FRACTION = r"\s*([01](?:\.[0-9]+)?)\s*"
# Left, top, width and height, as fractions of the image.
_FRACTIONS = rf"\[{_FRACTION},{_FRACTION},{_FRACTION},{_FRACTION}\]"
# A phrase and its box, as in "The desk is located at [0.1, 0.5, 0.8, 0.4]".
_STEP = re.compile(rf"([^\n\[\]]*?)(?:\s+(?:is|are))?(?:\s+(?:located\s+)?at)?\s*{_FRACTIONS}")
_STEP_NUMBER = re.compile(r"^Step [0-9]+:\s*", re.MULTILINE)
_Text = Annotated[str, Field(pattern=r"^[^<>]*\w[^<>]*$")]


class _GcotItem(BaseModel):
    img: str
    question: str = Field(pattern=r"\w")
    # The chain of thought.
    cot: str = ""
    answer: _Text
    # The box that the answer rests on.
    coordinate: str = Field(pattern=f"^{_FRACTIONS}$")


class _EspressoItem(BaseModel):
    video_path: str
    question: str = Field(pattern=r"\w")
    options: list[str] = Field(min_length=2)
    correct_answer: str = Field(pattern=r"^\(?[A-Z]\b")
    evidence: str = ""


def _with_patterns(text: str, size: tuple[int, int]) -> str:
    """Rewrites each phrase that has a box of fractions as a pattern in pixels."""
    image_width, image_height = size

    def pattern(step: re.Match[str]) -> str:
        phrase, *fractions = step.groups()
        left, top, width, height = map(float, fractions)
        box = Box(
            left * image_width,
            top * image_height,
            (left + width) * image_width,
            (top + height) * image_height,
        )
        return write_pattern(phrase.strip(" .,") or "the object", 0, box, size)

    return _STEP.sub(pattern, text)


def _last_box(text: str, size: tuple[int, int]) -> Box | None:
    pattern = last_pattern(text, [size])
    return None if pattern is None else pattern.box


def _grounded_reasoning(item: _GcotItem, size: tuple[int, int]) -> str:
    reasoning = _with_patterns(_STEP_NUMBER.sub("", item.cot), size)
    answer_pattern = _with_patterns(f"the answer {item.coordinate}", size)
    # Grounding is scored on the last box, which must therefore be the answer's.
    if _last_box(reasoning, size) != _last_box(answer_pattern, size):
        reasoning = f"{reasoning} {answer_pattern}."
    return " ".join(reasoning.split())


def from_mm_gcot(path: Path, folder: Path) -> Iterator[Example]:
    """Yield an example for each item of the MM-GCoT file at `path`, with images in `folder`."""
    for item in read_json(path, list[_GcotItem], "an MM-GCoT file"):
        image = on_disk(folder / item.img).resolve()
        reasoning = _grounded_reasoning(item, load_image(image).size)
        yield Example(
            images=[str(image)], question=item.question, reasoning=reasoning, answer=item.answer
        )


def _write_frames(video: Path, folder: Path) -> list[str]:
    stem = hashlib.sha256(bytes(video.resolve())).hexdigest()[:16]
    files = []
    for number, frame in enumerate(evenly_spaced_frames(video, _FRAMES_PER_VIDEO)):
        file = (folder / f"{stem}-{number}.jpg").resolve()
        jpeg = encode(reduced(frame, _FRAME_SIDE), "JPEG", quality=_FRAME_QUALITY)
        try:
            replace_atomically(file, jpeg)
        except OSError as fault:
            raise RoverError(f"{folder} cannot be written ({fault.strerror}).") from fault
        files.append(str(file))
    return files


def from_videoespresso(path: Path, folder: Path, frames_folder: Path) -> Iterator[Example]:
    """Yield an example for each item of the VideoEspresso file at `path`.

    It has the close-ended test layout, which has no boxes. Its videos are in `folder`, and the
    frames that stand for them are written to `frames_folder`.
    """
    frames: dict[str, list[str]] = {}
    for item in read_json(path, list[_EspressoItem], "a VideoEspresso file"):
        if item.video_path not in frames:
            video = on_disk(folder / item.video_path)
            frames[item.video_path] = _write_frames(video, frames_folder)
        yield Example(
            images=frames[item.video_path],
            question="\n".join([item.question, *item.options, "Answer with the option's letter."]),
            reasoning=re.sub(r"<[^<>]*>", "", item.evidence),
            answer=item.correct_answer.lstrip("(")[0],
        )
