"""Just enough English to pick the names of things out of a question."""

import re
from functools import cache
from itertools import groupby

from rover_agent.language.inflection import singular
from rover_agent.perception.vocabulary import everyday_names

_DETERMINERS = "a|an|the|any|some|my|our|your|his|her|their|its|this|that|these|those|both|either"


def _word_set(words: str) -> frozenset[str]:
    """The words between bars and line breaks."""
    return frozenset(re.findall(r"\w+", words))


_FUNCTION_WORDS = _word_set(
    f"""{_DETERMINERS}|what|which|who|whom|whose|where|when|why|how|is|are|was|were|be|been|being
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
    |just|still|very|too|empty|full|open|closed|clean|dirty|broken|damaged"""
)
# What is asked about a thing, or says where in a picture it is. These are never searched for.
_ASPECTS = _word_set(
    """colour|color|colours|colors|size|shape|kind|kinds|type|types|sort|brand|breed|make|model
    |name|number|material|condition|state|age|time|times|price|difference|left|right|top|bottom|front
    |back|side|middle|centre|center|corner|background|foreground|image|images|photo|photos|scene|video|clip
    |old|big|large|tall|far"""
)
# An adjective that can open a name, as in "empty bottle", though it ends one in "is it empty".
_OPENERS = frozenset({"empty", "full", "open", "closed", "clean", "dirty", "broken", "damaged"})
# Function words that are also the names of things.
_NOUNS_TOO = ("can", "saw", "stand")


@cache
def _known_words() -> frozenset[str]:
    return frozenset(word for name in everyday_names() for word in name.split())


def is_known_word(word: str) -> bool:
    """Return whether `word` is part of an everyday name, as "table" and "dining" are."""
    return word in _known_words()


def _is_action(word: str) -> bool:
    return word.endswith("ing") and len(word) > len("thing") and not is_known_word(word)


def is_name(text: str) -> bool:
    """Return whether `text` only says what a thing is, as "cup still there" does not."""
    words = text.lower().split()
    if not words or any(word in _FUNCTION_WORDS for word in _without_exceptions(words)):
        return False
    return words[-1] not in _ASPECTS and words[0] not in ("kinds", "types", "sorts")


def _without_exceptions(words: list[str]) -> list[str]:
    """Drop the function words that a name may hold, as in "empty can" and "cup of tea"."""
    ends = (0, len(words) - 1)
    rest = [word for at, word in enumerate(words) if word != "of" or at in ends]
    if len(rest) > 1 and rest[0] in _OPENERS:
        rest = rest[1:]
    if rest and rest[-1] in _NOUNS_TOO:
        rest = rest[:-1]
    return rest


def names_in(question: str) -> list[str]:
    """Return the runs of words in `question` that may name things, in order and in the singular."""
    # A possessive parts two names, as a comma does.
    text = re.sub(r"['\u2019]s\b", ",", question.lower())
    tokens = re.findall(r"\w[\w-]*|[^\w\s]", text)
    runs = [" ".join(run) for may_name, run in groupby(tokens, _may_be_in_name) if may_name]
    return list(dict.fromkeys(singular(run) for run in runs))


def _may_be_in_name(token: str) -> bool:
    if token in _FUNCTION_WORDS or token in _ASPECTS:
        return False
    return token[0].isalpha() and not _is_action(token)
