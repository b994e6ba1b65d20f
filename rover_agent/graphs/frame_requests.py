"""The tool call that a language model would make, for some plain kinds of message about footage."""

import re
from collections.abc import Sequence
from typing import Any

from rover_agent.answering.english import names_in

_LISTED = 20
# For "tell me when a van stays", which gives no time.
_STAY_SECONDS = 30.0
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
_MOVING = re.compile(
    r"\b(come|came|go|went|gone|arrived?|leave|pass(ed)?|enter(ed)?|return(ed)?|before|ever"
    r"|happened)\b",
    re.IGNORECASE,
)
_AT_A_ZONE = re.compile(
    r"\b(cross(es|ed)?|enters|comes|goes|leaves|left(?! of)|passes|arrives|stay(s|ed)?|stands?"
    r"|stood|waits?|waited|walk(s|ed)?|drives?|drove|parks|through|into|across|over|long|anything"
    r"|things|objects|events?)\b",
    re.IGNORECASE,
)
_SOMEONE = re.compile(r"\b(who|(some|any)(one|body))\b", re.IGNORECASE)
_WATCH = re.compile(r"(?:(?:tell|alert|warn) me (?:when|if)|watch for) (.+)", re.IGNORECASE)
_ZONE = re.compile(r"zone (\D+?):? ((?:[-\d.]+[, ]*){4,})(?:in (.+))?", re.IGNORECASE)
_CLIP = re.compile(r"(?:clip of|export) (\S+)(?: at \D+?)?(?: at ([\d.]+)(?: s)?)?", re.IGNORECASE)
_DURATION = re.compile(
    r"\b(?:for|(?:for )?(?:over|at least|(?:more|longer) than)) (\d+(?:\.\d+)?|an?) ?"
    r"(s|secs?|seconds?|min|minutes?|h|hours?)\b",
    re.IGNORECASE,
)
_STAYING = re.compile(r"\b(stays|waits|stands|parks)\b", re.IGNORECASE)
_PLACE = re.compile(r"\b(?:through|cross(?:es|ed)?|enters|into|in) the (\w+)", re.IGNORECASE)
_CROSSING = re.compile(r"\b(through|cross(es|ed)?)\b", re.IGNORECASE)


def request_for(text: str, zones: Sequence[str]) -> dict[str, Any]:
    """`zones` are the names of those that are kept."""
    if given := re.fullmatch(r"remember (.+)", text, re.IGNORECASE):
        return {"action": "remember", "source": given[1]}
    if span := re.search(r"changed? between (\S+)(?: s)? and ([^\s?]+)", text, re.IGNORECASE):
        return {"action": "changes", "since": span[1], "until": span[2].rstrip("."), "k": _LISTED}
    if given := _ZONE.fullmatch(text):
        points = re.findall(r"[-\d.]+", given[2])
        return {"action": "zone", "zone": given[1], "box": points, "source": given[3] or ""}
    if re.fullmatch(r"(any )?(alerts|watches)\??", text, re.IGNORECASE):
        return {"action": "alerts", "k": _LISTED}
    if given := re.fullmatch(r"stop watch (\d+)\.?", text, re.IGNORECASE):
        return {"action": "unwatch", "query": given[1]}
    zone = _zone_in(text, zones)
    if given := _CLIP.fullmatch(text):
        named = "" if zone is None or zone in given[1] else zone
        return {"action": "export", "source": given[1], "zone": named, "since": given[2] or ""}
    if given := _WATCH.fullmatch(text):
        request = _at_zone(given[1], zone or _unknown_place(text))
        if _STAYING.search(text) and not request["longer_than"]:
            request["longer_than"] = _STAY_SECONDS
        return {"action": "watch", **request}
    # A timeline would count everyone, wherever they went. The tool says that the zone is missing.
    if zone is None and _CROSSING.search(text):
        zone = _unknown_place(text)
    if zone is not None:
        return {"action": "events", **_at_zone(text, zone), "k": _LISTED}
    return {"action": "timeline", "query": _thing_in(text), "k": _LISTED}


def _whole_words(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)


def _zone_in(text: str, zones: Sequence[str]) -> str | None:
    return max((name for name in zones if _whole_words(name).search(text)), key=len, default=None)


def _unknown_place(text: str) -> str | None:
    found = _PLACE.search(text)
    return found[1] if found else None


def _at_zone(text: str, zone: str | None) -> dict[str, Any]:
    seconds = 0.0
    if duration := _DURATION.search(text):
        count = 1.0 if duration[1].isalpha() else float(duration[1])
        seconds = count * _SECONDS_IN[duration[2][0].lower()]
    rest = _DURATION.sub(",", text if zone is None else _whole_words(zone).sub(",", text))
    thing = _thing_in(_AT_A_ZONE.sub(",", _SOMEONE.sub(", person,", rest)))
    return {"query": thing, "zone": zone or "", "longer_than": seconds}


def _thing_in(text: str) -> str:
    things = re.findall(r'"([^"]+)"', text) or names_in(_MOVING.sub(",", text))
    return things[0] if things else ""
