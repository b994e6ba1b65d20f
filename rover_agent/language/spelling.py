"""Whether a printed line has some words in it, forgiving what a reader gets wrong."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from rover_agent.language.codes import gtins_of

# From this many characters on, one of them may be wrong.
_LONG_WORD = 6
# A shorter text must be a word of its own.
_SHORTEST_PART = 3

# These have no accent that Unicode could take off.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)
_LOOK_ALIKES = str.maketrans("01l58", "oiisb")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_THOUSANDS = r"[1-9]\d{0,2}(?:[.,]\d{3})+"
_DECIMAL = rf"(?<!\d[.,])(?:{_THOUSANDS}(?:[.,]\d\d?)?|\d+[.,]\d\d?)(?![.,]?\d)"
_THOUSANDS_MARK = re.compile(r"[.,](?=\d{3})")
# These make other syllables of Japanese ones, and are no accents.
_VOICING_MARKS = "\u3099\u309a"
_CURRENCY = re.compile(r"[$€£¥₹]")
# A hyphen after a letter or digit is no minus.
_SIGNED = re.compile(r"((?<!\w)-)?(\d+)")
_WORD = re.compile(rf"{_DECIMAL}|\d+|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")


class Closeness(IntEnum):
    """How a line matches."""

    ONE_WRONG = 1
    # Such as O for 0, a decimal point in another place, or another currency.
    LOOK_ALIKE = 2
    PART_OF_WORD = 3
    WHOLE_WORDS = 4
    WHOLE_LINE = 5


def words_of(text: str) -> list[str]:
    """Return the words and numbers, without case or accents. A decimal comma becomes a point."""
    letters = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
    kept = (one for one in letters if not unicodedata.combining(one) or one in _VOICING_MARKS)
    bare = unicodedata.normalize("NFC", "".join(kept)).translate(_PLAIN_LETTERS)
    return [_THOUSANDS_MARK.sub("", word).replace(",", ".") for word in _WORD.findall(bare)]


def _key_of_word(word: str) -> str:
    return word.replace(".", "").translate(_LOOK_ALIKES)


@lru_cache(maxsize=4096)
def key_of(text: str) -> str:
    """Return the form in which a text is indexed: without spaces, and with look-alikes made one."""
    return _key_of_word("".join(words_of(text)))


class Piece(NamedTuple):
    """What an index is asked for: keys that have `start` in them, and soon after it `then`."""

    start: str
    then: str = ""


class Wanted:
    """The text that is searched for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.key = key_of(text)
        self.gtins = gtins_of(text)
        self._spelling = "".join(words_of(text))
        # With one digit wrong, a number is another number.
        has_letters = any(map(str.isalpha, self._spelling))
        self._is_forgiving = has_letters and len(self.key) >= _LONG_WORD

    @property
    def exact_pieces(self) -> list[Piece]:
        """Every line that has the text, or a look-alike of it, has one of these."""
        codes = [key_of(gtin.lstrip("0")) for gtin in sorted(self.gtins)]
        return [Piece(key) for key in dict.fromkeys([self.key, *codes])]

    @property
    def forgiving_pieces(self) -> list[Piece]:
        """Every line that has the text with one wrong character has one of these."""
        if not self._is_forgiving:
            return []
        key = self.key
        # The wrong character is among the first three, or from the middle on, or in between.
        middle = min(3 + (len(key) - 3) // 2, 7)
        return [Piece(key[3:]), Piece(key[:middle]), Piece(key[:3], key[middle:11])]

    def closeness(self, text: str, key: str, *, is_code: bool = False) -> Closeness | None:
        """Return how the line with this text and key matches, or None if it does not."""
        if self.gtins and self.gtins & gtins_of(text):
            return Closeness.WHOLE_LINE
        if self.key in key:
            words = words_of(text)
            found = [self._at(start, words) for start in _occurrences(self.key, key)]
            if closest := max(filter(None, found), default=None):
                return min(closest, Closeness.LOOK_ALIKE) if self._differs(text) else closest
        # A barcode is read right or not at all.
        if self._is_forgiving and not is_code and self._has_one_wrong(text, key):
            return Closeness.ONE_WRONG
        return None

    def _differs(self, text: str) -> bool:
        """Whether the line gives the same digits another currency, or another sign."""
        currencies = [set(_CURRENCY.findall(one)) for one in (self.text, text)]
        if all(currencies) and not currencies[0] & currencies[1]:
            return True
        wanted, printed = (set(_SIGNED.findall(one)) for one in (self.text, text))
        numbers = {digits for _, digits in printed}
        return any(digits in numbers for _, digits in wanted - printed)

    def _at(self, start: int, words: list[str]) -> Closeness | None:
        """How the line matches where its key has the wanted one, from `start` on."""
        stop = start + len(self.key)
        edges = _edges(words)
        if start in edges and stop in edges:
            covered = words[edges.index(start) : edges.index(stop)]
            if "".join(covered) != self._spelling:
                return Closeness.LOOK_ALIKE if len(self.key) >= _SHORTEST_PART else None
            return Closeness.WHOLE_LINE if covered == words else Closeness.WHOLE_WORDS
        if len(self.key) < _SHORTEST_PART or not _is_aligned(start, stop, edges):
            return None
        is_spelled = "".join(words).replace(".", "")[start:stop] == self._spelling.replace(".", "")
        return Closeness.PART_OF_WORD if is_spelled else Closeness.LOOK_ALIKE

    def _has_one_wrong(self, text: str, key: str) -> bool:
        half = len(self.key) // 2
        left = self.key[:half]
        right = self.key[half:]
        spans = []
        for start in _occurrences(left, key):
            if length := _nearly_begins(key[start + half :], right):
                spans.append((start, start + half + length))
        for middle in _occurrences(right, key):
            if length := _nearly_begins(key[:middle][::-1], left[::-1]):
                spans.append((middle - length, middle + len(right)))
        return any(_is_aligned(*span, _edges(words_of(text))) for span in spans)


def _occurrences(part: str, key: str) -> list[int]:
    return (
        [start for start in range(len(key)) if key.startswith(part, start)] if part in key else []
    )


def _edges(words: list[str]) -> list[int]:
    """Where in the key each word begins, and where the last one ends."""
    return list(accumulate((len(_key_of_word(word)) for word in words), initial=0))


def _is_aligned(start: int, stop: int, edges: list[int]) -> bool:
    """False for letters that only happen to meet across a space, as "rest" does in "more stuff"."""
    return start in edges or stop in edges or not any(start < edge < stop for edge in edges)


def _nearly_begins(key: str, part: str) -> int:
    """The length of the start of `key` that is `part` with one character changed, lost or added."""
    at = next((at for at, letter in enumerate(part) if key[at : at + 1] != letter), len(part))
    rest = part[at + 1 :]
    if at < len(key) and key.startswith(rest, at + 1):
        return len(part)
    if key.startswith(rest, at):
        return len(part) - 1
    return len(part) + 1 if key.startswith(part[at:], at + 1) else 0
