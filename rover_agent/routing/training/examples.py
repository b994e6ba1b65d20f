"""Training and evaluation examples, as JSON Lines."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rover_agent.errors import RoverError
from rover_agent.files import explain_invalid, read_text, replace_atomically
from rover_agent.routing.patterns import final_answer

MAX_IMAGES = 64


class Example(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    images: list[str] = Field(min_length=1, max_length=MAX_IMAGES)
    question: str = Field(min_length=1)
    reasoning: str = ""
    answer: str = Field(pattern=r"^[^<>]+$")


def read_examples(path: Path) -> list[Example]:
    """Image paths come back absolute; in the file they may be relative to it."""
    examples = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            example = Example.model_validate_json(line)
        except ValidationError as fault:
            raise RoverError(
                f"{path}, line {number}: {explain_invalid(fault)}. Each line is a JSON object "
                "with images, question, reasoning and answer."
            ) from None
        images = [os.path.abspath(path.parent / image) for image in example.images]
        if missing := [image for image in images if not os.path.isfile(image)]:
            raise RoverError(f"{path}, line {number}: {missing[0]} was not found. Check the path.")
        examples.append(example.model_copy(update={"images": images}))
    if not examples:
        raise RoverError(f"{path} holds no examples. Build some with `rover-agent examples`.")
    return examples


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    lines = "".join(json.dumps(example.model_dump()) + "\n" for example in examples)
    try:
        replace_atomically(path, lines.encode())
    except OSError as fault:
        raise RoverError(f"{path} cannot be written ({fault.strerror}). Give another.") from fault


def _plain(answer: str) -> list[str]:
    words = re.findall(r"-?\d+(?:\.\d+)?|\w+", answer.casefold())
    return words[1:] if len(words) > 1 and words[0] in ("a", "an", "the") else words


def is_right(reply: str, example: Example) -> bool:
    """Whether the reply parses and its answer matches, apart from case and punctuation."""
    answer = final_answer(reply)
    return answer is not None and _plain(answer) == _plain(example.answer)
