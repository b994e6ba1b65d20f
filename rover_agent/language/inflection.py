"""The singular and the plural of a name, and what kind of thing it names."""

import re
from collections.abc import Callable

from rover_agent.language.names import ANIMALS, NOT_PEOPLE, PEOPLE, listed

_PLURALS = {
    "person": "people",
    "child": "children",
    "mouse": "mice",
    "foot": "feet",
    "tooth": "teeth",
    "goose": "geese",
    "ox": "oxen",
    "cactus": "cacti",
    "die": "dice",
    **{word: f"{word}es" for word in listed("tomato, potato, mango, hero, domino, mosquito")},
    **{word: f"{word}es" for word in listed("bus, minibus, lens, gas, canvas, atlas, octopus")},
    **{word: f"{word}es" for word in listed("walrus, thermos, iris, virus, circus")},
    **{word: f"{word}s" for word in listed("human, german, roman, ottoman, shaman, talisman")},
    **{word: f"{word}s" for word in listed("cookie, brownie, hoodie, beanie, smoothie, movie")},
    **{word: f"{word}s" for word in listed("veggie, selfie, goalie, collie, necktie, bowtie")},
    **{word: f"{word}s" for word in listed("ski, taxi, kiwi, bikini, menu, emu, tutu, safari")},
    **{word: f"{word}s" for word in listed("quiche, mustache, moustache, brioche, axe, magpie")},
}
_SINGULARS = {many: one for one, many in _PLURALS.items()}
# Endings that change in any word, as in "bookshelf" and "policeman".
_ENDINGS = {
    "knife": "knives",
    "wife": "wives",
    "shelf": "shelves",
    "leaf": "leaves",
    "loaf": "loaves",
    "scarf": "scarves",
    "calf": "calves",
    "half": "halves",
    "wolf": "wolves",
    "man": "men",
}
_ALWAYS_PLURAL = listed(
    """glasses, sunglasses, eyeglasses, spectacles, goggles, binoculars, scissors, shears, pliers
    tongs, tweezers, trousers, pants, jeans, shorts, leggings, overalls, pajamas, pyjamas, clothes
    stairs, headphones, earphones, cosmetics, cattle, police"""
)
_UNCHANGING = listed("sheep, deer, moose, bison, aircraft, series, species, ramen, abdomen")
_UNCOUNTED = listed(
    """water, milk, juice, wine, coffee, tea, soup, rice, pasta, bread, cheese, butter, meat, food
    broccoli, lettuce, corn, grass, snow, sand, soil, gravel, smoke, hair, wood, metal, plastic
    furniture, luggage, clothing, equipment, cutlery, silverware, text, darkness, soap, sugar"""
)


def singular(noun: str) -> str:
    """Return `noun` in the singular: "cups of tea" becomes "cup of tea", and "scissors" stays."""
    # Only those that are worn lack a singular.
    if re.search(r"\b(wine|drinking|beer|shot|water) glasses$|^glasses of ", noun):
        return noun.replace("glasses", "glass", 1)
    return _with_head_changed(noun, _singular_word)


def plural(noun: str) -> str:
    """Return `noun` in the plural. One that is plural already, or is not counted, stays."""
    return _with_head_changed(noun, _plural_word)


def head_word(noun: str) -> str:
    """Return the word that says what `noun` is, in the singular: "cup" for "tea cups"."""
    return _singular_word(_around_head(noun)[1])


def takes_article(noun: str) -> bool:
    """Return whether "a" may stand before `noun`, as it may not before "cups" or "rice"."""
    word = _around_head(noun)[1]
    if word in _ALWAYS_PLURAL or word in _UNCOUNTED:
        return False
    return _singular_word(word) == word


def is_person(thing: str) -> bool:
    """Return whether `thing` names a person or people, as "skier" and "tennis players" do."""
    name = singular(thing.lower())
    return head_word(name) in PEOPLE and name not in NOT_PEOPLE


def is_animate(thing: str) -> bool:
    """Return whether `thing` names something that has a posture, and may be dressed."""
    return is_person(thing) or (head_word(thing) in ANIMALS and singular(thing) != "hot dog")


def _around_head(noun: str) -> tuple[str, str, str]:
    """Split `noun` into what comes before its head, the head, and what comes after."""
    tail = re.search(r" of | \(", noun)
    end = tail.start() if tail else len(noun)
    before, space, word = noun[:end].rpartition(" ")
    return before + space, word, noun[end:]


def _with_head_changed(noun: str, change: Callable[[str], str]) -> str:
    before, word, after = _around_head(noun)
    return f"{before}{change(word)}{after}"


def _singular_word(word: str) -> str:
    if word in _SINGULARS:
        return _SINGULARS[word]
    if word in _PLURALS or word in _ALWAYS_PLURAL or word in _UNCHANGING:
        return word
    for one, many in _ENDINGS.items():
        if word.endswith(many):
            return word.removesuffix(many) + one
    if len(word) < 3 or word.endswith(("ss", "us", "is", "'s")):
        return word
    if re.search(r"..ies$", word):
        return word.removesuffix("ies") + "y"
    if word.endswith(("sses", "shes", "ches", "xes")):
        return word.removesuffix("es")
    return word.removesuffix("s")


def _plural_word(word: str) -> str:
    if word in _PLURALS:
        return _PLURALS[word]
    if not re.search(r"[a-z]$", word) or not takes_article(word):
        return word
    if word in _UNCHANGING or word.endswith("fish"):
        return word
    for one, many in _ENDINGS.items():
        if word.endswith(one):
            return word.removesuffix(one) + many
    if re.search(r"[^aeiou]y$", word):
        return word.removesuffix("y") + "ies"
    if word.endswith(("s", "sh", "ch", "x", "z")):
        return f"{word}es"
    return f"{word}s"
