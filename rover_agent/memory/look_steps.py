"""The three things that a look can do in one photo, and what makes each worth doing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rover_agent.geometry import Floats
from rover_agent.perception.examining import Examination
from rover_agent.perception.tiling import whole_window, zoom_on
from rover_agent.search.matches import Match


class Lead(NamedTuple):
    """An object that makes its photo worth examining."""

    match: Match
    # The vector of what it may be.
    wanted: Floats


class Step(NamedTuple):
    # It goes into the stored digest of a question.
    name: str
    # Those of a thing's candidates that the step may teach something about.
    worth: Callable[[Sequence[Match]], list[Match]]
    take: Callable[[Examination, Lead], None]
    # Whether it is the same for every question, so that a photo needs it only once.
    is_general: bool = False


def _in_doubt(matches: Sequence[Match]) -> list[Match]:
    return [match for match in matches if match.is_doubtful or match.is_marginal]


def _hints(matches: Sequence[Match]) -> list[Match]:
    """Where nothing sure was seen, the faintest hint is followed."""
    settled = {match.found.frame_id for match in matches if match.sure}
    return [one for one in matches if one.is_doubtful or one.found.frame_id not in settled]


def _zoom(examination: Examination, lead: Lead) -> None:
    examination.mirror()
    if window := zoom_on(lead.match.found.percept.box, examination.size):
        examination.zoom(window)


def _point(examination: Examination, lead: Lead) -> None:
    _zoom(examination, lead)
    window = zoom_on(lead.match.found.percept.box, examination.size)
    examination.point(window or whole_window(examination.size), lead.wanted)


ZOOM = Step("zoom", _in_doubt, _zoom)
POINT = Step("point", _hints, _point)
SURVEY = Step("survey", list, lambda examination, _: examination.survey(), is_general=True)
