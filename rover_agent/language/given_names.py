"""Keeps whole the names that a user gave, such as "Red Rover", wherever they stand in a query."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from rover_agent.errors import RoverError
from rover_agent.language.arguments import described
from rover_agent.language.structure import Description
from rover_agent.language.words import LEXICON, Role

# The parser takes a word with a digit for a name, and leaves it as it is.
_STAND_IN = re.compile(r"\bname\d+x\b")
_LONGEST_RUN = 4
_WORDS_READ = 100


def word_runs(texts: Iterable[object]) -> list[str]:
    """Return each short run of words in `texts` that might be a name, in lower case."""
    runs = []
    for text in texts:
        words = re.findall(r"[\w'-]+", text.lower())[:_WORDS_READ] if isinstance(text, str) else []
        for start, word in enumerate(words):
            if word in LEXICON and LEXICON[word][0] is Role.DETERMINER:
                continue
            ends = range(start + 1, min(start + _LONGEST_RUN, len(words)) + 1)
            runs += [" ".join(words[start:end]) for end in ends]
    return list(dict.fromkeys(runs))


def described_with_names(
    names: Iterable[str],
    text: str,
    attributes: Sequence[str] | str | None = None,
    relation: str | None = None,
    other: str | None = None,
    pick: str | None = None,
) -> Description:
    """Return what `described` does, but with each of `names` kept whole where it is a thing."""
    masks = _Masks(sorted(map(_tidied, names), key=len, reverse=True))
    while True:
        masks.restart()
        masked_text = masks.hide(text)
        masked_other = masks.hide(other) if isinstance(other, str) else other
        masked_pick = masks.hide(pick) if isinstance(pick, str) else pick
        try:
            description = described(masked_text, attributes, relation, masked_other, masked_pick)
        except RoverError as error:
            raise RoverError(masks.reveal(str(error))) from None
        # In "red cup holder", an entity called "red cup" is not meant.
        misplaced = masks.typed.keys() - set(things_of(description))
        if not misplaced:
            return _revealed(description, masks)
        masks.passed_over |= misplaced


def things_of(description: Description) -> Iterator[str]:
    """Yield the name of the thing, and then those of all its others."""
    yield description.thing
    for relation in description.relations:
        for other in relation.others:
            yield from things_of(other)
    if description.pick and description.pick.other:
        yield from things_of(description.pick.other)


@dataclass
class _Masks:
    """Swaps names for stand-ins, and back."""

    # The longest first.
    names: list[str]
    # The words behind each stand-in, in the order of the texts.
    typed: dict[str, str] = field(default_factory=dict)
    # The stand-ins whose words are to be parsed after all.
    passed_over: set[str] = field(default_factory=set)
    # How many names have been met, which numbers their stand-ins.
    met: int = 0

    def restart(self) -> None:
        self.typed = {}
        self.met = 0

    def hide(self, text: str) -> str:
        tidied = _tidied(text)
        present = [name for name in self.names if name and name.lower() in tidied.lower()]
        if not present:
            return text
        pattern = rf"(?<![\w'-])(?:{'|'.join(map(re.escape, present))})(?![\w'-])"
        return re.sub(pattern, self._stand_in, tidied, flags=re.IGNORECASE)

    def _stand_in(self, match: re.Match[str]) -> str:
        words = match[0]
        # An entity called "Red" must not take the colour from "a man in red".
        if words in LEXICON and words != match.string:
            return words
        self.met += 1
        stand_in = f"name{self.met}x"
        if stand_in in self.passed_over:
            return words
        self.typed[stand_in] = words
        return stand_in

    def reveal(self, text: str) -> str:
        return _STAND_IN.sub(lambda match: self.typed.get(match[0], match[0]), text)


def _tidied(text: str) -> str:
    return " ".join(text.replace("\u2019", "'").split())


def _revealed(description: Description, masks: _Masks) -> Description:
    relations = tuple(
        replace(relation, others=tuple(_revealed(other, masks) for other in relation.others))
        for relation in description.relations
    )
    pick = description.pick
    if pick and pick.other:
        pick = replace(pick, other=_revealed(pick.other, masks))
    thing = masks.reveal(description.thing)
    return replace(description, thing=thing, relations=relations, pick=pick)
