"""A search with all that can be said of its result."""

from collections.abc import Mapping

from rover_agent.evidence import Evidence, Value
from rover_agent.language.structure import Description
from rover_agent.memory.glances import only_glanced
from rover_agent.memory.reading import not_read
from rover_agent.memory.session import Session
from rover_agent.quoting import quoted
from rover_agent.search.matches import GLANCED, UNREAD
from rover_agent.search.ranking import SearchOptions
from rover_agent.search.reasons import Reasons

_SENTENCES = {GLANCED: only_glanced, UNREAD: not_read}


class NearMiss(Value):
    """What came close, where there is no hit. `seen` is such as "a sofa, but grey"."""

    evidence: Evidence
    seen: str


class Explanation(Value):
    """What `explain` returns."""

    hits: list[Reasons]
    misses: list[NearMiss]
    # Sentences on the pictures that the search could not fully use.
    caveats: list[str]
    # The kind of thing that was asked for. None for a given name, a bare text or "something".
    kind: str | None


def explanation(session: Session, description: Description, k: int) -> Explanation:
    findings = session.search(description, SearchOptions(k))
    caveats = not_examined(findings.unexamined)
    if UNREAD in findings.unexamined:
        caveats.append(session.reader.remedy())
    return Explanation(
        hits=session.reasons(description, findings),
        misses=[NearMiss(evidence=hit, seen=seen) for hit, seen in findings.misses],
        caveats=caveats,
        kind=session.kind_in(description),
    )


def not_examined(unexamined: Mapping[str, int]) -> list[str]:
    """Return a sentence for each taught name with pictures left, and for glanced or unread ones."""
    sentences = []
    for name, count in unexamined.items():
        if name in _SENTENCES:
            sentences.append(_SENTENCES[name](count))
            continue
        pictures = "1 picture has" if count == 1 else f"{count:,} pictures have"
        sentences.append(f"{pictures} not been examined for {quoted(name)}, so there may be more.")
    return sentences
