"""Inspections in words and as a report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from rover_agent.errors import RoverError
from rover_agent.inspection.results import Defect, History, Inspection
from rover_agent.media.reports import Picture, Report
from rover_agent.memory import Session

_GROWING, _SHRINKING = 1.25, 0.8


def recurrence_in_words(history: History) -> str:
    if not (earlier := history.earlier):
        return "not seen before"
    names = ", ".join(dict.fromkeys(PurePath(seen.source).name for seen in earlier[:3]))
    text = (
        f"like {len(earlier)} earlier ({names}), {sum(e.same_place for e in earlier)} in this place"
    )
    if (growth := history.growth) is None:
        return text
    trend = "growing" if growth > _GROWING else "shrinking" if growth < _SHRINKING else "steady"
    return f"{text}; {trend}, at {growth:.1f} times its first area"


def restored(dumped: Mapping[str, Any], session: Session) -> Inspection:
    """From a tool's artifact, which holds no pixels. The shot is read again, without its heat."""
    result = Inspection.model_validate(dumped)
    with suppress(RoverError):
        shot = result.defects[0].source if result.defects else result.source
        result._preview = Picture.of(session.pixels_of(shot)[0]).jpeg
    return result


def tally(results: Sequence[Inspection]) -> str:
    counts = Counter(result.verdict for result in results)
    return f"{len(results)} inspected" + "".join(
        f", {n} {verdict}" for verdict, n in counts.items()
    )


def report_of(
    part: str, results: Sequence[Inspection], history: Callable[[Defect], History | None]
) -> Report:
    def in_words(defect: Defect) -> str:
        past = history(defect)
        label, corners = (past.defect if past else defect).label, [round(v) for v in defect.box]
        number = "" if defect.id is None else f"#{defect.id} "
        return f"{number}{label} at {corners}" + (f": {recurrence_in_words(past)}" if past else "")

    rows = [
        {
            "picture": Picture.of(result.show()),
            "source": result.source,
            **({} if result.time is None else {"seconds": result.time}),
            "verdict": result.verdict,
            "score": result.score,
            "doubtful": "yes" if result.doubtful else "",
            "findings": result.reason or "\n".join(map(in_words, result.defects)),
        }
        for result in sorted(results, key=lambda r: (r.verdict == "good", -r.score))
    ]
    summary = [f"{tally(results)}. A score of 0.5 is the threshold."]
    return Report(f"Inspection of {part}", summary, {"": rows})
