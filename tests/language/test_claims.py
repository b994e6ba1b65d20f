"""However words are thrown together, each that makes a claim is in some part of the parse."""

import random

import pytest

from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import phrase, unchecked_words

# Each claim, and the words of which one shows that it was kept.
CLAIMS = {
    **{word: [word] for word in ("goat", "woman", "kettle", "jars", "barn", "hair", "kitchen")},
    **{word: [word] for word in ("red", "blue", "orange", "white", "wooden", "glass", "striped")},
    **{word: [word] for word in ("open", "standing", "running", "jacket", "helmet", "goggles")},
    **{word: [word] for word in ("old", "dark", "three", "smiling", "dented", "quickly", "7")},
    **{word: [word] for word in ("left", "bottom", "middle", "largest", "second", "outside")},
    **{word: [word] for word in ("above", "behind", "between", "holding", "against", "than")},
    "jars": ["jar"],
    "middle": ["middle", "between"],
    # "Beside the left" and "farthest left" are both the place itself.
    "beside": ["beside", "near", "left", "bottom", "middle"],
    "farthest": ["farthest", "the back", "left", "bottom", "middle"],
}
NEGATIONS = ("not", "no", "without")
JOINS = ("a", "the", "of", "in", "on", "with", "and", ",", "that", "is", "to", "from", "wearing")


def jumble(rng):
    """Return a text, and the claims in it."""
    claims = rng.sample(sorted(CLAIMS), rng.randint(1, 6))
    words = [*claims, *rng.choices(JOINS, k=rng.randint(0, 4))]
    rng.shuffle(words)
    if rng.random() < 0.3:
        words.insert(rng.randrange(len(words)), rng.choice(NEGATIONS))
    if rng.random() < 0.7:
        words.insert(0, rng.choice(["boy", "cat", "bowl"]))
    return words, claims


@pytest.mark.parametrize("seed", range(4))
def test_no_claim_is_dropped(seed):
    rng = random.Random(seed)
    for _ in range(750):
        words, claims = jumble(rng)
        text = " ".join(words)
        description = parse(text)
        kept = " ".join([phrase(description), *unchecked_words(description)])
        for claim in claims:
            assert any(sign in kept for sign in CLAIMS[claim]), f"{claim!r} of {text!r}: {kept}"
        if set(words) & set(NEGATIONS):
            assert set(kept.replace(",", "").split()) & set(NEGATIONS), f"{text!r}: {kept}"


def test_any_characters_are_accepted():
    rng = random.Random(0)
    pieces = [*"()\"'-/&.,;:#? \n\0éİß红²", "a", "A", "1", "1st", "'s", " of ", " red ", " left "]
    for _ in range(1000):
        phrase(parse("".join(rng.choices(pieces, k=rng.randint(1, 12)))))
