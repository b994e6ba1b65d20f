"""Tells other languages from English, so that a word they share is not read as a claim."""

import re

from rover_agent.language.inflection import is_animate
from rover_agent.language.names import listed
from rover_agent.language.words import LEXICON

# Articles and prepositions of the languages that are written most like English.
_FOREIGN = listed(
    """der, die, das, dem, ein, eine, einem, einer, mit, auf, und, ohne, neben, le, la, les, un
    une, du, des, sur, sous, dans, avec, el, los, las, una, del, con, sobre, en, il, gli, della, di
    nel, sul, een, het, de, met, op, o, os, um, uma, da, na, em, com, ett, och, med, på"""
)
# English words that are common in those languages too.
_SHARED = listed(
    "a, an, in, no, do, as, i, so, me, was, her, lit, over, under, orange, beige, metal, top, w"
)


def is_foreign(text: str) -> bool:
    """Return whether `text` is in another language, as "der Hund in der Küche" is."""
    words = re.findall(r"[^\W\d_]+(?:'\w+)?", text.lower())
    if words and not re.search(r"[a-z]", "".join(words)):
        return True
    known = {word for word in words if word in LEXICON or is_animate(word)}
    if not known or not known <= _SHARED:
        return False
    # Two names joined by "a" or "do", as in "gato do vizinho", are no English phrase either.
    is_joined = len(words) == 3 and words[1] in ("a", "do") and len(known) == 1
    return is_joined or not _FOREIGN.isdisjoint(words)
