"""What a search could not confirm, as JSON for artifacts and for the command line."""

from rover_agent.memory import Findings


def shortfalls(findings: Findings) -> dict[str, object]:
    """The objects that fail a part of the query, and the words not checked."""
    misses = [
        {**miss.evidence.model_dump(mode="json"), "seen": miss.seen} for miss in findings.misses
    ]
    return {"misses": misses, "unchecked": list(findings.unchecked)}
