"""Inspections in words and as a report."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath

from rover_agent.errors import RoverError
from rover_agent.inspection.results import Defect, History, Inspection
from rover_agent.media.reports import Picture, Report
from rover_agent.memory import Session

# As multiples of a defect's first area.
_GROWING_ABOVE = 1.25
_SHRINKING_BELOW = 0.8
_SOURCES_NAMED = 3

MARKS_AND_TEMPLATES = "Against a template, marks only name defects. They change no verdict."


def recurrence_in_words(history: History) -> str:
    """A phrase such as "like 2 earlier (a.png, b.png), 1 in this place", with the trend."""
    earlier = history.earlier
    if not earlier:
        return "not seen before"
    file_names = [PurePath(seen.source).name for seen in earlier[:_SOURCES_NAMED]]
    names = ", ".join(dict.fromkeys(file_names))
    in_place = sum(seen.same_place for seen in earlier)
    text = f"like {len(earlier)} earlier ({names}), {in_place} in this place"
    if history.growth is None:
        return text
    return f"{text}; {_trend(history.growth)}, at {history.growth:.1f} times its first area"


def _trend(growth: float) -> str:
    if growth > _GROWING_ABOVE:
        return "growing"
    return "shrinking" if growth < _SHRINKING_BELOW else "steady"


def restored(dumped: Mapping[str, object], session: Session) -> Inspection:
    """The inspection in a tool's artifact. Its shot is read again, but its heat map is lost."""
    result = Inspection.model_validate(dumped)
    source = result.defects[0].source if result.defects else result.source
    with suppress(RoverError):
        image, _ = session.pixels_of(source)
        result._preview = Picture.of(image).jpeg
    return result


def tally(results: Sequence[Inspection]) -> str:
    """A phrase such as "5 inspected, 4 good (2 doubtful), 1 defective"."""
    counts = Counter(result.verdict for result in results)
    doubts = Counter(result.verdict for result in results if result.doubtful)
    phrases = [f"{len(results)} inspected"]
    for verdict, count in counts.items():
        doubt = f" ({doubts[verdict]} doubtful)" if doubts[verdict] else ""
        phrases.append(f"{count} {verdict}{doubt}")
    return ", ".join(phrases)


def verdict_in_words(result: Inspection) -> str:
    return f"{result.verdict} (doubtful)" if result.doubtful else result.verdict


def report_of(
    part: str, results: Sequence[Inspection], history: Callable[[Defect], History | None]
) -> Report:
    """A table of the results, the worst first. `history` gives None for an unknown defect."""
    rows = []
    for result in sorted(results, key=lambda result: (result.verdict == "good", -result.score)):
        findings = [_defect_in_words(defect, history(defect)) for defect in result.defects]
        row: dict[str, Picture | str | float] = {
            "picture": Picture.of(result.show()),
            "source": result.source,
        }
        if result.time is not None:
            row["seconds"] = result.time
        row["verdict"] = result.verdict
        row["score"] = result.score
        row["doubtful"] = "yes" if result.doubtful else ""
        row["findings"] = result.reason or "\n".join(findings)
        rows.append(row)
    summary = [f"{tally(results)}. A score of 0.5 is the threshold."]
    return Report(f"Inspection of {part}", summary, {"": rows})


def _defect_in_words(defect: Defect, history: History | None) -> str:
    number = "" if defect.id is None else f"#{defect.id} "
    corners = [round(edge) for edge in defect.box]
    if history is None:
        return f"{number}{defect.label} at {corners}"
    # The history has the label as it is now.
    return f"{number}{history.defect.label} at {corners}: {recurrence_in_words(history)}"
