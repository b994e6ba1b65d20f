"""How much of the English that people write about things in photos is understood."""

import random
from statistics import fmean
from typing import Any

from common import command
from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import attribute_phrase, pick_phrase, unchecked_words
from rover_agent.language.structure import Description

# Lines count from 0. The word lists were written with only the even ones in view.
HALVES = {"even": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}


def shares(wordings: list[str]) -> dict[str, Any]:
    parses = [parse(wording) for wording in wordings]
    return {
        "phrases": len(parses),
        "with_a_head_noun": fmean(bool(each.thing) for each in parses),
        "with_nothing_unchecked": fmean(not unchecked_words(each) for each in parses),
        "with_both": fmean(bool(each.thing) and not unchecked_words(each) for each in parses),
    }


def outline(description: Description) -> str:
    """Return every part of a parse on one line, with each other thing in brackets."""
    parts = [description.thing or "(no thing)"]
    parts += [attribute_phrase(attribute) for attribute in description.attributes]
    for relation in description.relations:
        others = " ".join(f"[{outline(other)}]" for other in relation.others)
        parts.append(f"{'not ' if relation.negated else ''}{relation.kind} {others}")
    if pick := description.pick:
        ranked = f"{pick.order} #{pick.rank}"
        parts.append(f"{ranked} [{outline(pick.other)}]" if pick.other else pick_phrase(pick))
    parts += [f"?{words}" for words in description.unchecked]
    return " | ".join(parts)


def main() -> None:
    parser = command.parser(__doc__)
    parser.add_argument("--sample", type=int, help="print this many parses; ? marks the unchecked")
    parser.add_argument("--half", choices=HALVES, default="odd", help="the lines to sample")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    lines = (options.data / "scenes" / "wordings.txt").read_text(encoding="utf-8").splitlines()
    if options.sample is None:
        results = {name: shares(lines[half]) for name, half in HALVES.items()}
    else:
        wordings = lines[HALVES[options.half]]
        random.Random(options.seed).shuffle(wordings)
        results = {wording: outline(parse(wording)) for wording in wordings[: options.sample]}
    command.report(results, options.json)


if __name__ == "__main__":
    main()
