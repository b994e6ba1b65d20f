"""A timeline of what fits a description, on which each appearance says how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass

from rover_agent.evidence import Appearance, Evidence
from rover_agent.language.structure import Description
from rover_agent.memory import Filters, Findings, Look, SearchOptions, Session


@dataclass(frozen=True)
class JudgedTimeline:
    appearances: list[Appearance]
    # Those of the search behind it, for its misses and unchecked words.
    findings: Findings


def judged_timeline(
    session: Session, query: str, description: Description, filters: Filters, look: Look | None
) -> JudgedTimeline:
    """`description` is that of `query`, with any parts that other arguments have added."""
    findings = session.search(description, SearchOptions(filters=filters), look)
    surest_last = sorted(findings.hits, key=lambda hit: hit.sure)
    is_sure = {_identity(hit): hit.sure for hit in surest_last}
    if description == session.description(query):
        found = session.timeline(query, filters)
    else:
        found = _appearances_of(session, findings.hits, filters)
    appearances = []
    for seen in found:
        sure = is_sure.get(_identity(seen.evidence), False)
        evidence = seen.evidence.model_copy(update={"sure": sure, "unchecked": findings.unchecked})
        appearances.append(seen.model_copy(update={"evidence": evidence}))
    return JudgedTimeline(appearances, findings)


def _appearances_of(
    session: Session, hits: Sequence[Evidence], filters: Filters
) -> list[Appearance]:
    """The session's timeline takes only words, so it cannot be asked for these hits."""
    entities = {hit.entity for hit in hits if hit.entity}
    tracked = session.timeline(None, filters) if entities else []
    found = [seen for seen in tracked if seen.entity in entities]
    found += [_moment_of(hit) for hit in hits if hit.entity is None]
    return sorted(found, key=lambda seen: (seen.first_seen, seen.evidence.id))


def _moment_of(hit: Evidence) -> Appearance:
    assert hit.seen_at is not None
    return Appearance(
        entity=None,
        name=hit.name,
        label=hit.label,
        source=hit.source,
        start=hit.time,
        end=hit.time,
        first_seen=hit.seen_at,
        last_seen=hit.seen_at,
        link_score=None,
        evidence=hit,
    )


def _identity(hit: Evidence) -> str | int:
    """A track is shown by its clearest view, which may not be the one that a search found."""
    return hit.entity or hit.id
