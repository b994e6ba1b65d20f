"""The tool call that a language model would make, for some plain kinds of message on footage.

A message about a zone must fit a pattern whole. A dropped word could make it another question.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rover_agent.answering.english import names_in
from rover_agent.quoting import quoted

_LISTED = 20
# For "tell me when a van stays", which gives no time.
_STAY_SECONDS = 30.0
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600}
_COUNTS = {"a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "five": 5, "ten": 10, "thirty": 30}

_NUMBER = r"\d+(?:\.\d+)?"
_STAYS = "stays|waits|stands|parks"
_PRESENT = f"{_STAYS}|is|enters|comes|arrives|appears|crosses|goes|passes|walks|drives"
_PAST = (
    "was|were|been|stay(?:ed)?|wait(?:ed)?|stood|stand|park(?:ed)?|enter(?:ed)?|came|come|left|leave"
    "|cross(?:ed)?|went|go|gone|pass(?:ed)?|walk(?:ed)?|drove|drive|happened"
)
_PLACE = r"(?: (?:through|across|over|into|in|inside|at|to|on))?(?: the)? (?P<zone>[^,]+?)"
_DURATION = (
    rf"(?: (?:for|(?:for )?(?:over|at least|(?:more|longer) than)) (?P<count>{_NUMBER}|"
    rf"{'|'.join(_COUNTS)}) ?(?P<unit>s|secs?|seconds?|min|minutes?|h|hours?))?"
)
_WINDOW = (
    rf"(?: (?:after|between|from) (?P<since>{_NUMBER})(?: s)?)?"
    rf"(?: (?:before|and|to|until) (?P<until>{_NUMBER})(?: s)?)?"
)
_ASKING = r"(?:how many(?: times (?:did|has|have))?|(?:when|how long) did|which|what|did|has|have)"
_ALERTING = r"(?:tell|alert|warn) me (?:when|if)"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_EVENTS = _pattern(
    rf"(?:{_ASKING} )?(?:(?P<thing>.+?) )??(?:has |have )?(?:{_PAST}){_PLACE}{_DURATION}{_WINDOW}"
)
_WATCH = _pattern(rf"{_ALERTING} (?P<thing>.+?) (?P<verb>{_PRESENT})(?:{_PLACE})??{_DURATION}")
_WATCH_FOR_LEAVING = _pattern(rf"{_ALERTING} .+ (?:leaves|disappears|goes away|is gone)\b.*")
_ZONE = _pattern(r"zone (.+?):? ((?:-?[\d.]+[, ]+){3,}-?[\d.]+)(?: in (.+))?")
_CLIP = _pattern(rf"(?:clip of|export) (\S+)(?: at (\D.*?))?(?: at ({_NUMBER})(?: s)?)?")
_CROSSING = _pattern(r"\b(?:through|across|cross(?:ed)?) (the \w+)")
_SOMEONE = _pattern(r"^(?:who|(?:some|any)(?:one|body))\b")
_MOVING = _pattern(
    r"\b(come|came|go|went|gone|arrived?|leave|pass(ed)?|enter(ed)?|return(ed)?|before|ever"
    r"|happened)\b"
)
_NOT_UNDERSTOOD = (
    'That wording was not understood. Ask as in "How many people went through the gate after '
    '10 s?", or give the agent a chat model.'
)


class Request(NamedTuple):
    # None if no call can answer the message.
    arguments: dict[str, Any] | None
    # What must be said beside the result, or in its place.
    note: str = ""


def request_for(text: str, zones: Sequence[str]) -> Request:
    """`zones` are the names of those that are kept."""
    if (arguments := _command(text)) is not None:
        return Request(arguments)
    sentence = text.rstrip("?.! ")
    if _WATCH_FOR_LEAVING.fullmatch(sentence):
        return Request(None, "A watch cannot fire on leaving. Watch a line on the way out.")
    if asked := _WATCH.fullmatch(sentence):
        arguments = _at_zone(asked)
        if re.fullmatch(_STAYS, asked["verb"].lower()) and not arguments["longer_than"]:
            arguments["longer_than"] = _STAY_SECONDS
        return Request({"action": "watch", **arguments})
    known = {name.casefold() for name in zones}
    asked = _EVENTS.fullmatch(sentence)
    if asked and asked["zone"].casefold() in known:
        window = {"since": asked["since"] or "", "until": asked["until"] or ""}
        return Request({"action": "events", **_at_zone(asked), **window, "k": _LISTED})
    if any(re.search(rf"\bthe {re.escape(name)}(?!\w)", sentence.casefold()) for name in known):
        return Request(None, _NOT_UNDERSTOOD)
    return _timeline(text)


def _command(text: str) -> dict[str, Any] | None:
    if given := re.fullmatch(r"remember (.+)", text, re.IGNORECASE):
        return {"action": "remember", "source": given[1]}
    if span := re.search(r"changed? between (\S+)(?: s)? and ([^\s?]+)", text, re.IGNORECASE):
        return {"action": "changes", "since": span[1], "until": span[2].rstrip("."), "k": _LISTED}
    if given := _ZONE.fullmatch(text):
        points = re.findall(r"[-\d.]+", given[2])
        return {"action": "zone", "zone": given[1], "box": points, "source": given[3] or ""}
    if given := _CLIP.fullmatch(text):
        source, zone, since = given.groups("")
        return {"action": "export", "source": source, "zone": zone, "since": since}
    if re.fullmatch(r"(any )?(alerts|watches)\??", text, re.IGNORECASE):
        return {"action": "alerts", "k": _LISTED}
    if given := re.fullmatch(r"stop watch (\d+)\.?", text, re.IGNORECASE):
        return {"action": "unwatch", "query": given[1]}
    return None


def _at_zone(asked: re.Match[str]) -> dict[str, Any]:
    """The whole of the thing's description is passed on, so that the tool checks each part."""
    seconds = 0.0
    if count := asked["count"]:
        seconds = float(_COUNTS.get(count.lower(), count)) * _SECONDS_IN[asked["unit"][0].lower()]
    thing = _SOMEONE.sub("person", asked["thing"] or "")
    is_anything = thing.lower() in ("anything", "something", "things", "objects")
    return {
        "query": "" if is_anything else thing,
        "zone": asked["zone"] or "",
        "longer_than": seconds,
    }


def _timeline(text: str) -> Request:
    note = ""
    if place := _CROSSING.search(text):
        note = f"Not checked: {quoted(place[0])}. This is all that was in view. Set a zone for it."
        text = text.replace(place[0], ",")
    things = re.findall(r'"([^"]+)"', text) or names_in(_MOVING.sub(",", text))
    return Request({"action": "timeline", "query": things[0] if things else "", "k": _LISTED}, note)
