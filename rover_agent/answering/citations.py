"""Keeping only the citations that are real."""

import re
from collections.abc import Sequence

from rover_agent.answering.context import RetrievedContext
from rover_agent.answering.wording import cite, could_not_check
from rover_agent.evidence import Answer, Evidence
from rover_agent.memory import Session, not_examined
from rover_agent.quoting import quoted

_CITATION = re.compile(r"#([0-9]{1,18})\b")
# Empty brackets and stray separators, where citations were taken out.
_LEFTOVERS = re.compile(r" ?[\[(][\s,;]*[\])]|(?<=\[)[\s,;]+|[\s,;]+(?=\])")


def checked_answer(
    text: str, context: RetrievedContext, routed: Sequence[Evidence], session: Session
) -> Answer:
    """Turn a model's reply into an answer whose citations are all real.

    A citation stands only if the model was given that evidence and the memory still holds it.
    A model that cites nothing, as small ones do, is cited with what was `routed` to it.
    """
    offered = {
        link.evidence.id: link.evidence for entry in context.entries for link in entry.related
    }
    offered |= {entry.evidence.id: entry.evidence for entry in context.entries}
    held = session.objects(offered)
    claimed = list(dict.fromkeys(int(number) for number in _CITATION.findall(text)))
    rejected = [number for number in claimed if number not in held]
    if rejected:
        text = _CITATION.sub(lambda cited: cited[0] if int(cited[1]) in held else "", text)
        text = _LEFTOVERS.sub("", text)
    evidence = [offered[number] for number in claimed if number in held]
    if not claimed:
        evidence = [hit for hit in routed if hit.id in held]
        text = f"{text} {cite(evidence)}"
    elif not evidence:
        text = "No grounded answer: the model cited only evidence that it was not given."
    unchecked = tuple(dict.fromkeys(words for hit in evidence for words in hit.unchecked))
    sentences = [text.strip()]
    if doubted := _doubted_names(evidence, context):
        sentences.append(
            f"Unsure: the evidence for {', '.join(map(quoted, doubted))} may be wrong."
        )
    sentences += not_examined(context.unexamined)
    if unchecked:
        sentences.append(could_not_check(unchecked))
    return Answer(
        text=" ".join(sentences),
        kind="generated",
        evidence=evidence,
        rejected=rejected,
        unchecked=unchecked,
    )


def _doubted_names(evidence: Sequence[Evidence], context: RetrievedContext) -> list[str]:
    """The names under which unsure evidence was found. A model seldom passes a doubt on."""
    doubted = context.unsure & {hit.id for hit in evidence}
    names = (entry.question for entry in context.entries if entry.evidence.id in doubted)
    return list(dict.fromkeys(names))
