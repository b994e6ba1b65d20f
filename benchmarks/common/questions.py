"""Questions with known answers about a group of labelled photos, and reading replies to them."""

import random
import re
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from common.scenes import Scenes, beside

PER_KIND = 8
# So that a baseline which retrieves this many images can be wholly right.
MAX_IMAGES_IN_ANSWER = 4
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PLURALS = {"person": "people", "knife": "knives", "mouse": "mice", "shelf": "shelves"}
_PEOPLE = r"person|people|man|woman|men|women|boy|girl|child"


class Question(NamedTuple):
    kind: str
    text: str
    # What a retrieval pipeline should look for.
    subject: str
    answer: bool | int | frozenset[str]


def _plural(name: str) -> str:
    if name in _PLURALS or name.endswith(("sheep", "skis", "scissors")):
        return _PLURALS.get(name, name)
    return name + ("es" if name.endswith(("s", "ch", "sh")) else "s")


def questions_about(photos: Sequence[str], scenes: Scenes, chance: random.Random) -> list[Question]:
    truths = {
        name: {photo: truth[photo] for photo in photos if photo in truth}
        for name, truth in scenes.classes.items()
    }
    few = {name: t for name, t in truths.items() if 0 < len(t) <= MAX_IMAGES_IN_ANSWER}
    counts = {name: sum(map(len, truth.values())) for name, truth in few.items()}
    pairs = {(a, b): frozenset(few[a].keys() & few[b].keys()) for a, b in combinations(few, 2)}
    neighbours = {
        name: frozenset(o for o in truths if o != name and beside(truth, truths[o]))
        for name, truth in few.items()
        if len(truth) == 1
    }

    def some(options: Sequence, count: int = PER_KIND) -> list:
        return chance.sample(options, min(count, len(options)))

    half = PER_KIND // 2
    there = some([n for n in truths if truths[n]], half) + some(
        [n for n in truths if not truths[n]], half
    )
    return [
        *(
            Question("is_there", f"Is there a {n} in any of the images?", n, bool(truths[n]))
            for n in there
        ),
        *(
            Question("how_many", f"How many {_plural(n)} are there in total?", n, counts[n])
            for n in some([n for n in counts if counts[n] < len(_NUMBERS)])
        ),
        *(
            Question("which_images", f"Which images show a {n}?", n, frozenset(few[n]))
            for n in some(list(few), half)
        ),
        *(
            Question(
                "which_images",
                f"Which images show both a {a} and a {b}?",
                f"{a} and a {b}",
                pairs[a, b],
            )
            for a, b in some([pair for pair in pairs if pairs[pair]], half)
        ),
        *(
            Question("next_to", f"What is next to the {n}?", n, neighbours[n])
            for n in some([n for n in neighbours if neighbours[n]])
        ),
    ]


def reply_is_right(question: Question, reply: str, shown: Sequence[str]) -> bool:
    """Reads a model's free text. `shown` are the images in the order that it numbers them."""
    text = reply.lower()
    if question.kind == "is_there":
        return question.answer == (not re.search(r"\b(no|not|none)\b", text))
    if question.kind == "next_to":
        names = (_PEOPLE if name == "person" else name.split()[-1] for name in question.answer)
        return bool(re.search(rf"\b({'|'.join(names)})", text))
    words = re.findall(rf"\b(?:[0-9]+|{'|'.join(_NUMBERS)})\b", text)
    numbers = [int(word) if word.isdigit() else _NUMBERS.index(word) for word in words]
    if question.kind == "how_many":
        return numbers[:1] == [question.answer]
    return question.answer == {shown[n - 1] for n in numbers if 1 <= n <= len(shown)}
