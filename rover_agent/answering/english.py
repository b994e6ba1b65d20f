"""Just enough English to pick the names of things out of a question."""

import re
from collections.abc import Iterator
from functools import cache

from rover_agent.perception.vocabulary import everyday_names

DETERMINERS = "a|an|the|any|some|my|our|your|his|her|their|its|this|that|these|those|both|either"
_FUNCTION_WORDS = frozenset(
    f"""{DETERMINERS}|what|which|who|whom|whose|where|when|why|how|is|are|was|were|be|been|being
    |am|do|does|did|has|have|had|can|could|would|should|will|may|might|there|here|it|they|them|he
    |she|him|i|we|you|me|us|and|or|but|not|no|nor|neither|only|also|if|whether|than|as|so|of|in|on
    |at|to|for|from|with|without|by|near|next|beside|besides|between|behind|under|underneath|over
    |above|below|inside|outside|into|onto|around|about|against|along|across|among|through|up|down
    |off|out|many|much|more|most|less|least|fewer|few|several|all|each|every|other|another|same
    |different|distinct|unique|one|ones|two|three|four|five|six|seven|eight|nine|ten|first|last
    |anything|something|everything|nothing|else|thing|things|object|objects|please|tell|describe
    |compare|explain|read|say|says|said|see|seen|saw|show|shows|shown|look|looks|like|appear|appears
    |contain|contains|wear|wears|hold|holds|sit|sits|stand|stands|made|written|parked|placed|worn
    |held|located|visible|present|yes|answer|briefly|word|closest|nearest|today|yesterday|now|again
    |just|still|very|too|empty|full|open|closed|clean|dirty|broken|damaged""".replace(
        "\n    ", ""
    ).split("|")
)
# What is asked about a thing, or says where in a picture it is. These are never searched for.
_ASPECTS = frozenset(
    """colour|color|colours|colors|size|shape|kind|kinds|type|types|sort|brand|breed|make|model
    |name|number|material|condition|state|age|time|times|price|difference|left|right|top|bottom|front
    |back|side|middle|centre|center|corner|background|foreground|image|images|photo|photos|scene|video|clip
    |old|big|large|tall|far""".replace("\n    ", "").split("|")
)
_IRREGULAR = {
    **{"people": "person", "men": "man", "women": "woman", "children": "child", "mice": "mouse"},
    **{"feet": "foot", "teeth": "tooth", "geese": "goose", "buses": "bus", "cacti": "cactus"},
    **{"knives": "knife", "shelves": "shelf", "leaves": "leaf", "scarves": "scarf"},
}
_ALWAYS_PLURAL = ("jeans", "pants", "stairs", "clothes", "goggles", "binoculars", "lens")
# An adjective that can open a name, as in "empty bottle", though it ends one in "is it empty".
_OPENERS = frozenset({"empty", "full", "open", "closed", "clean", "dirty", "broken", "damaged"})
_NOUNS_TOO = ("can", "saw", "stand")


@cache
def _known_words() -> frozenset[str]:
    return frozenset(word for name in everyday_names() for word in name.split())


def singular(name: str) -> str:
    start, of, rest = name.partition(" of ")
    before, space, word = start.rpartition(" ")
    if start in everyday_names() or word in _ALWAYS_PLURAL:
        return name
    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    elif word.endswith("s") and not word.endswith(("ss", "us", "is")):
        stem = re.sub(r"(?<=..)ies$", "y", word)
        stem = re.sub(r"(ss|sh|ch|x|to|go)es$|s$", r"\1", stem)
        word = word[:-1] if word[:-1] in _known_words() else stem
    return f"{before}{space}{word}{of}{rest}"


def _is_action(word: str) -> bool:
    return word.endswith("ing") and len(word) > len("thing") and word not in _known_words()


def plain_name(text: str) -> str | None:
    """The name that `text` is, unless it says more than what the thing is."""
    words = re.sub(rf"^((?:{DETERMINERS}) )+", "", text.strip()).split()
    inner = [word for at, word in enumerate(words) if word != "of" or at in (0, len(words) - 1)]
    if len(inner) > 1 and inner[0] in _OPENERS:
        inner = inner[1:]
    if inner and inner[-1] in _NOUNS_TOO:
        inner = inner[:-1]
    if not words or any(w in _FUNCTION_WORDS or w.isdigit() for w in inner):
        return None
    if any(map(_is_action, words[1:])) or words[-1] in _ASPECTS or words[0] in ("kinds", "types"):
        return None
    return singular(" ".join(words))


def names_in(question: str) -> list[str]:
    """The runs of words that may name things, in order."""

    def runs() -> Iterator[list[str]]:
        run: list[str] = []
        for word in re.findall(r"\w[\w-]*|[^\w\s]", re.sub(r"['\u2019]s\b", ",", question.lower())):
            if (
                word in _FUNCTION_WORDS
                or word in _ASPECTS
                or _is_action(word)
                or not word[0].isalpha()
            ):
                yield run
                run = []
            else:
                run.append(word)
        yield run

    return list(dict.fromkeys(singular(" ".join(run)) for run in runs() if run))
