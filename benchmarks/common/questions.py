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
    things: tuple[str, ...]
    answer: bool | int | frozenset[str]

    @property
    def subject(self) -> str:
        """What a retrieval pipeline should look for."""
        return " and a ".join(self.things)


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
    present = [name for name in truths if truths[name]]
    absent = [name for name in truths if not truths[name]]
    questions = []
    for name in some(present, half) + some(absent, half):
        text = f"Is there a {name} in any of the images?"
        questions.append(Question("is_there", text, (name,), name in present))
    for name in some([name for name in counts if counts[name] < len(_NUMBERS)]):
        text = f"How many {_plural(name)} are there in total?"
        questions.append(Question("how_many", text, (name,), counts[name]))
    for name in some(list(few), half):
        text = f"Which images show a {name}?"
        questions.append(Question("which_images", text, (name,), frozenset(few[name])))
    for pair in some([pair for pair in pairs if pairs[pair]], half):
        text = f"Which images show both a {pair[0]} and a {pair[1]}?"
        questions.append(Question("which_images", text, pair, pairs[pair]))
    for name in some([name for name in neighbours if neighbours[name]]):
        text = f"What is next to the {name}?"
        questions.append(Question("next_to", text, (name,), neighbours[name]))
    return questions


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
