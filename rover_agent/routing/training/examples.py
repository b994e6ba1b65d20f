"""Training and evaluation examples, as JSON Lines."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError

from rover_agent.errors import RoverError
from rover_agent.files import explain_invalid, parse_json, read_text, replace_atomically
from rover_agent.media.access import on_disk
from rover_agent.media.filenames import composed, printable
from rover_agent.memory_files import is_memory_file
from rover_agent.routing.patterns import final_answer

MAX_IMAGES = 64
_MAX_SHOWN_PATH_CHARACTERS = 300
_ARTICLES = ("a", "an", "the")


def _file_name(given: object) -> str:
    """pydantic's own strings refuse the surrogates of a name that is not UTF-8."""
    if not isinstance(given, str):
        raise ValueError("a file's name must be text")
    return given.strip()


FileName = Annotated[str, PlainValidator(_file_name), PlainSerializer(printable, when_used="json")]


class Example(BaseModel):
    """A question about some images, with its answer and the reasoning that leads there."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True
    )

    images: list[FileName] = Field(min_length=1, max_length=MAX_IMAGES)
    question: str = Field(min_length=1)
    reasoning: str = ""
    answer: str = Field(pattern=r"^[^<>]+$")
    # What sort of question it is, for scoring each sort apart.
    kind: str | None = None
    # "model" where the answer rests on what models saw, and no person has checked it.
    labelled_by: str | None = None


def existing_image(path: Path, place: str, remedy: str) -> Path:
    """Return an image's path as it is spelled on the disk.

    An error begins with the `place` that named the image, and suggests `remedy` if it is missing.
    """
    found = on_disk(Path(printable(str(path))))
    shown = printable(str(found))[:_MAX_SHOWN_PATH_CHARACTERS]
    if not os.path.isfile(found):
        raise RoverError(f"{place}: {shown} was not found. {remedy}")
    if is_memory_file(found):
        raise RoverError(f"{place}: {shown} is one of a memory's own files. Give an image.")
    return found


def _parse_example(line: str, folder: Path, place: str) -> Example:
    text = line.lstrip("\ufeff").strip()
    if text in ("[", "{"):
        raise RoverError(f"{place}: This is JSON over several lines. Put one example on each line.")
    fields = parse_json(text, place)
    try:
        example = Example.model_validate(fields)
    except ValidationError as fault:
        raise RoverError(
            f"{place}: {explain_invalid(fault)}. Each line is a JSON object "
            "with images, question, reasoning and answer."
        ) from None
    images = []
    for name in example.images:
        absolute = Path(os.path.abspath(folder / name))
        images.append(str(existing_image(absolute, place, "Check the path.")))
    return example.model_copy(update={"images": images})


def read_examples(path: Path) -> list[Example]:
    """Return a file's examples, with absolute image paths. In it, they may be relative to it."""
    examples = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            place = printable(f"{path}, line {number}")
            examples.append(_parse_example(line, path.parent, place))
    if not examples:
        raise RoverError(f"{path} holds no examples. Build some with `rover-agent examples`.")
    return examples


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Write the examples to `path`, one JSON object a line."""
    write_json_lines(path, (example.model_dump(exclude_none=True) for example in examples))


def write_json_lines(path: Path, rows: Iterable[object]) -> None:
    lines = "".join(f"{json.dumps(row)}\n" for row in rows)
    try:
        replace_atomically(path, lines.encode())
    except OSError as fault:
        raise RoverError(f"{path} cannot be written ({fault.strerror}). Give another.") from fault


def _compared_words(answer: str) -> list[str]:
    words = re.findall(r"-?\d+(?:\.\d+)?|\w+", composed(answer).casefold())
    # On its own, "A" is an answer: an option's letter.
    if len(words) > 1 and words[0] in _ARTICLES:
        return words[1:]
    return words


def is_right(reply: str, example: Example) -> bool:
    """Return whether the reply holds one answer, and that is the example's.

    Case, punctuation and a leading article do not count.
    """
    answer = final_answer(reply)
    return answer is not None and _compared_words(answer) == _compared_words(example.answer)
