"""MM-GCoT and VideoEspresso files, in the layouts that their public repositories show."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from rover_agent.errors import RoverError
from rover_agent.files import read_json, replace_atomically
from rover_agent.media.decode import encode, reduced
from rover_agent.media.filenames import on_disk
from rover_agent.media.sources import load_image
from rover_agent.media.video import evenly_spaced_frames
from rover_agent.routing.patterns import find_patterns, write_pattern
from rover_agent.routing.training.examples import Example

_FRAMES, _FRAME_SIDE = 8, 896
# x, y, width and height, as fractions of the image.
_FRACTIONS = r"\[" + ",".join([r"\s*([01](?:\.[0-9]+)?)\s*"] * 4) + r"\]"
_STEP = re.compile(rf"([^\n\[\]]*?)(?:\s+(?:is|are))?(?:\s+(?:located\s+)?at)?\s*{_FRACTIONS}")
_Text = Annotated[str, Field(pattern=r"^[^<>]*\w[^<>]*$")]


class _GcotItem(BaseModel):
    img: str
    question: str = Field(pattern=r"\w")
    cot: str = ""
    answer: _Text
    coordinate: str = Field(pattern=f"^{_FRACTIONS}$")


class _EspressoItem(BaseModel):
    video_path: str
    question: str = Field(pattern=r"\w")
    options: list[str] = Field(min_length=2)
    correct_answer: str = Field(pattern=r"^\(?[A-Z]\b")
    evidence: str = ""


def _grounded_steps(item: _GcotItem, size: tuple[int, int]) -> str:
    def pattern(step: re.Match[str]) -> str:
        x, y, width, height = map(float, step.groups()[1:])
        box = x * size[0], y * size[1], (x + width) * size[0], (y + height) * size[1]
        return write_pattern(step[1].strip(" .,") or "the object", 0, box, size)

    steps = _STEP.sub(pattern, re.sub(r"(?m)^Step [0-9]+:\s*", "", item.cot))
    # Grounding is scored on the last box, which must therefore be the answer's.
    final = _STEP.sub(pattern, f"the answer {item.coordinate}")
    last, wanted = ([p.box for p in find_patterns(text, [size])][-1:] for text in (steps, final))
    return " ".join((steps if last == wanted else f"{steps} {final}.").split())


def from_mm_gcot(path: Path, folder: Path) -> Iterator[Example]:
    for item in read_json(path, list[_GcotItem], "an MM-GCoT file"):
        image = on_disk(folder / item.img).resolve()
        reasoning = _grounded_steps(item, load_image(image).size)
        yield Example(
            images=[str(image)], question=item.question, reasoning=reasoning, answer=item.answer
        )


def _frames(video: Path, folder: Path) -> list[str]:
    stem = hashlib.sha256(bytes(video.resolve())).hexdigest()[:16]
    files = []
    for number, frame in enumerate(evenly_spaced_frames(video, _FRAMES)):
        files.append((folder / f"{stem}-{number}.jpg").resolve())
        try:
            replace_atomically(files[-1], encode(reduced(frame, _FRAME_SIDE), "JPEG", quality=90))
        except OSError as fault:
            raise RoverError(f"{folder} cannot be written ({fault.strerror}).") from fault
    return list(map(str, files))


def from_videoespresso(path: Path, folder: Path, frames_folder: Path) -> Iterator[Example]:
    """The close-ended test layout, which has no boxes."""
    frames: dict[str, list[str]] = {}
    for item in read_json(path, list[_EspressoItem], "a VideoEspresso file"):
        if item.video_path not in frames:
            frames[item.video_path] = _frames(on_disk(folder / item.video_path), frames_folder)
        yield Example(
            images=frames[item.video_path],
            question="\n".join([item.question, *item.options, "Answer with the option's letter."]),
            reasoning=re.sub(r"<[^<>]*>", "", item.evidence),
            answer=item.correct_answer.lstrip("(")[0],
        )
