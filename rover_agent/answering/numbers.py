"""The numbers that an English question names, as in "Are there at least two cups?"."""

import re

from rover_agent.answering.plans import Bounds

_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
)
NUMBER = rf"(?:[0-9]{{1,9}}|{'|'.join(_WORDS)})"
_AT_LEAST = "at least|no (?:fewer|less) than|or more"
_AT_MOST = "at most|no more than|up to|or fewer|or less"
_ABOVE = "more than|over"
_BELOW = "fewer than|less than|under"
AMOUNT = (
    rf"(?:(?:exactly|only|just|{_AT_LEAST}|{_AT_MOST}|{_ABOVE}|{_BELOW}) {NUMBER}"
    rf"|{NUMBER}(?: or (?:more|fewer|less))?|multiple)"
)


def bounds_of(amount: str) -> Bounds:
    """Return the counts that words matching `AMOUNT` allow. A bare number means exactly that."""
    words = amount.lower().split()
    if words == ["multiple"]:
        return Bounds(2, None)
    (written,) = (word for word in words if re.fullmatch(NUMBER, word))
    number = _WORDS.index(written) if written in _WORDS else int(written)
    limit = " ".join(word for word in words if word != written)
    if re.fullmatch(_AT_LEAST, limit):
        return Bounds(number, None)
    if re.fullmatch(_AT_MOST, limit):
        return Bounds(0, number)
    if re.fullmatch(_ABOVE, limit):
        return Bounds(number + 1, None)
    if re.fullmatch(_BELOW, limit):
        return Bounds(0, number - 1)
    return Bounds(number, number)
