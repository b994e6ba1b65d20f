"""Reading a rubric's question as a check, by rule."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from rover_agent.geo.wording import COLOURS, height_in

# The words for each thing. Every pattern is matched as whole words, in lower case.
_COVERS = {
    "water": r"water|lakes?|reservoirs?|seas?(?! ice)|ocean|flood(?:s|ing|waters?|ed)?|ponds?"
    r"|lagoon|rivers?|inundat(?:ion|ed)",
    "ice": r"(?:sea |pack )?ice(?: sheet| shelf| cap)?|glaciers?|snow(?:pack)?|floes?|terminus"
    r"|snout|tongue",
    "vegetation": r"vegetation|vegetated|(?:rain)?forests?|forested|woodland|trees?|greenery",
    "land": r"land|delta|beach|spit|coast(?:line)?",
}
_TRENDS = {
    "increase": r"gr[oe]wn?|grows|increas(?:e[sd]?|ing)|expand(?:s|ed|ing)?|spread(?:s|ing)?"
    r"|larger|bigger|wider|widen(?:s|ed)?|enlarged|swollen|greater|more(?! \w+s\b)",
    "decrease": r"shr[iau]nk(?:s|en|ing)?|decreas(?:e[sd]?|ing)|reduced|smaller|less|narrower"
    r"|contract(?:s|ed)|diminish(?:es|ed)",
}
# Only of its own cover does each of these mean that there is less.
_LOSSES = {"water": "dried", "ice": r"melt(?:s|ed)", "vegetation": "cleared"}
_MOTIONS = {
    "advance": r"advanc(?:e[sd]?|ing)|prograd(?:e[sd]?|ing)|surge[sd]?|built out",
    "retreat": r"retreat(?:s|ed|ing)?|reced(?:e[sd]?|ing)|pulled back|eroded",
}
_SENSES = {
    "counterclockwise": r"(?:counter|anti) ?clockwise",
    "clockwise": r"(?<!counter )(?<!anti )clockwise",
}
_COMPASS = {
    **{
        f"{first}{second}": rf"{first} ?{second}(?:wards?)?"
        for first in ("north", "south")
        for second in ("east", "west")
    },
    **{way: rf"{way}(?:wards?)?(?! east| west)" for way in ("north", "south")},
    **{way: rf"(?<!north )(?<!south ){way}(?:wards?)?" for way in ("east", "west")},
}
_POINTING = {
    **_COMPASS,
    **{way: rf"{way}(?:wards?)?(?! way| direction)" for way in ("left", "right", "up", "down")},
    "apart": r"apart|away from (?:each other|one another)|diverg(?:e|es|ing)|outwards?",
    "together": r"(?:towards?|at) (?:each other|one another)|converg(?:e|es|ing)|inwards?",
}
# No rule understands a longer question whole, and some take long over one.
_MAX_CHARACTERS = 400
_SIDES = ("left", "right")
_OPPOSITES = "|".join([r"[a-z-]*clockwise", *_TRENDS.values(), *_MOTIONS.values()])
_CHANNELS = r"streams?|rivers?|channels?|tributar(?:y|ies)|drainage|network"
_NEGATION = r"not|no|never|without|neither|nor|none|or|\w+n't"
# Words that add nothing to what is asked.
_FILLER = (
    r"a|an|the|is|are|has|have|had|does|do|did|be|been|it|its|their|this|that|there|to|of"
    r"|in|on|as|and|now|new|must|should|clearly|visibly|noticeably|correctly|overall|shown?|shows"
    r"|drawn|edit|edited|output|result|image|picture|scene"
    r"|(?:than|compared (?:with|to))(?: in)?(?: the)? (?:before|input|original)"
)


@dataclass(frozen=True)
class Reading:
    """A check that a question calls for, as a task would spell it."""

    check: dict[str, Any]
    # False if the question asks for more than the check measures.
    is_whole: bool = True
    # A check that holds where the very opposite happened.
    opposite: dict[str, Any] | None = None


class _Question:
    """A question's words, and which of them a rule has understood."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._unread = text

    def has(self, pattern: str) -> bool:
        """Return whether it has such words, which are then understood."""
        whole_words = rf"(?<!\w)(?:{pattern})(?!\w)"
        self._unread = re.sub(whole_words, " ", self._unread)
        return re.search(whole_words, self.text) is not None

    def only(self, patterns: dict[str, str]) -> str | None:
        """Return the name of the one pattern that it has. None if it has none, or several."""
        found = [name for name, words in patterns.items() if _Question(self.text).has(words)]
        if len(found) != 1:
            return None
        self.has(patterns[found[0]])
        return found[0]

    def reading(
        self, check: dict[str, Any], also: str, opposite: dict[str, Any] | None = None
    ) -> Reading | None:
        """Return `check` as the reading. The words `also` ask nothing beyond it."""
        self.has(also)
        self.has(_FILLER)
        if _Question(self._unread).has(_NEGATION):
            return None
        return Reading(check, not self._unread.strip(), opposite)


def _other(patterns: dict[str, str], name: str) -> str:
    return next(other for other in patterns if other != name)


def _rotation(question: _Question) -> Reading | None:
    sense = question.only(_SENSES)
    if sense is None:
        return None
    return question.reading(
        {"type": "rotation", "sense": sense},
        r"arrows?|\w*bands?|arms?|into|towards?|a?round|cent(?:re|er)|eye|clouds?|spiral\w*|storm|cyclone|hurricane|typhoon|gyre|eddy|vortex|winds?"
        r"|currents?|turn\w*|rotat\w+|runs?|circulat\w+|flows?|spins?|curl|point|inwards?|go(?:es)?"
        r"|direction|sense",
        {"type": "rotation", "sense": _other(_SENSES, sense)},
    )


def _arrows(question: _Question) -> Reading | None:
    # "Are the arrows in the east?" asks where they are, and "are they right?" for no direction.
    pointing = r"(?:point\w*|runs?|directed|head(?:ing)?|go|diverg\w+|converg\w+)(?! in the)"
    if not (question.has("arrows?") and question.has(pointing)):
        return None
    direction = question.only(_POINTING)
    if direction is None:
        return None
    return question.reading({"type": "arrows", "direction": direction}, r"both|all|towards?")


def _fault(question: _Question) -> Reading | None:
    is_stepped = question.has(r"(?:step(?:s|ped)?|dropped|drops?|thrown|moved) down|downthrown")
    if not (question.has(r"faults?|faulted|hanging wall|footwall") or is_stepped):
        return None
    check: dict[str, Any] = {"type": "fault_offset"}
    if kind := question.only({"normal": "normal", "reverse": "reverse|thrust"}):
        check["kind"] = kind
    elif question.has(
        r"(?:dip|slop|inclin)\w* (?:to|towards?|under) the (?:dropped|downthrown|lower)"
    ):
        check["kind"] = "normal"
    if side := question.only({way: rf"dip\w* (?:to|towards?) the {way}" for way in _SIDES}):
        check["dips"] = side
    elif is_stepped and (side := question.only({way: way for way in _SIDES})):
        check["down"] = side
    if question.has(r"(?:every|all(?: the)?) (?:beds?|layers?|strata)"):
        check["cuts_every_bed"] = True
    return question.reading(
        check,
        r"cuts?|offsets?|displace[sd]?|block|side|beds?|layers?|strata|section|through|across|by"
        r"|marker|\w+stone|shale|clay|coal|chalk|basalt|conglomerate",
    )


def _cutoff(question: _Question) -> Reading | None:
    is_cut_off = question.has(r"meander|loop|bend") and question.has(r"cut ?off|abandoned")
    if not (question.has(r"ox ?bow") or is_cut_off):
        return None
    return question.reading(
        {"type": "cutoff"},
        r"old|former|left|behind|separated?|isolated|lake|form(?:s|ed)?|become|remains?|from|main"
        r"|river|channel",
    )


def _runs_through(question: _Question) -> Reading | None:
    stays_whole = r"(?:runs?|flows?|pass(?:es)?) (?:through|across)|continuous|unbroken"
    if not (
        question.has("river")
        and question.has("still|remains?|stays?")
        and question.has(stays_whole)
    ):
        return None
    return question.reading({"type": "runs_through"}, r"main|channel|whole|frame|continuously")


def _placement(question: _Question) -> Reading | None:
    keeps_out = r"avoids?|(?:stays?|keeps?) (?:off|clear of|out of)|(?:never|not) cross(?:es)?"
    keeps_in = r"(?:stays?|keeps?|remains?|lies?) (?:\w+ly )?(?:in|on|at|within|over)"
    kind = question.only({"avoids": keeps_out, "within": keeps_in})
    area = question.only({name: _COVERS[name] for name in ("water", "land")})
    subject = r"route|path|track|line|ship|lane|arrows?|road|change"
    if kind is None or area is None or not question.has(subject):
        return None
    return question.reading({"type": kind, "area": area}, rf"all|any|open|whole|way|{COLOURS}")


def _buffer(question: _Question) -> Reading | None:
    width = re.search(r"\b(\d+(?:\.\d+)?) ?(m|km|px)\b", question.text)
    if width is None or not question.has("buffer|within"):
        return None
    # The zone is named first, and what it surrounds last.
    names = re.findall(rf"\b({COLOURS}|{_COVERS['water']})\b", question.text)
    if len(names) != 2 or not re.fullmatch(COLOURS, names[0]):
        return None
    around = names[1] if re.fullmatch(COLOURS, names[1]) else "water"
    check = {"around": around, "cover": names[0], "distance": width[1], "unit": width[2]}
    return question.reading(
        {"type": "buffer", **check},
        rf"{re.escape(width[0])}|{names[0]}|{names[1]}|zone|area|all|around|every|land|exactly",
    )


def _front(question: _Question) -> Reading | None:
    motion = question.only(_MOTIONS)
    cover = question.only(_COVERS)
    if motion is None or cover is None:
        return None
    check = {"type": "front", "cover": cover, "motion": motion}
    opposite = check | {"motion": _other(_MOTIONS, motion)}
    # "The north glacier" names a thing, and "to the north" a direction.
    heading = {
        way: rf"(?:to|towards?) the {words}|(?=[\w ]*ward){words}"
        for way, words in _COMPASS.items()
    }
    if direction := question.only(heading):
        check["direction"] = direction
    elif cover == "water":  # a lake draws in from all sides
        trend = "increase" if motion == "advance" else "decrease"
        check = {"type": "area_change", "cover": cover, "direction": trend}
    also = r"edge|front|margin|shore(?:line)?"
    also += r"|up(?: the| its)? ?valley|inland|landwards?" if motion == "retreat" else ""
    also += r"|down(?: the| its)? ?valley|seawards?" if motion == "advance" else ""
    return question.reading(check, also, opposite)


def _area(question: _Question) -> Reading | None:
    cover = question.only(_COVERS) or question.only({name: name for name in COLOURS.split("|")})
    trends = dict(_TRENDS)
    if cover in _LOSSES:
        trends["decrease"] += f"|{_LOSSES[cover]}"
    trend = question.only(trends)
    if trend is None or cover is None:
        return None
    check = {"type": "area_change", "cover": cover, "direction": trend}
    opposite = check | {"direction": _other(_TRENDS, trend)}
    also = r"areas?|extent|surface|size|cover(?:age|ed)?|body|total|become|got|amount"
    return question.reading(check, also, opposite)


def _at_height(question: _Question, beyond: str) -> dict[str, Any]:
    """The height that the question states. `beyond` is the side of it that is covered."""
    height = height_in(question.text)
    if height is None:
        return {"height": "any"}
    question.has(rf"-?[\d.]+ ?(?:m|metres?|meters?|ft|feet)|at|about|up|reach\w*|{beyond}")
    return {"height": height}


def _snowline(question: _Question) -> Reading | None:
    # "Is the snowline higher?" asks for a direction, which this check does not measure.
    follows = (
        r"contours?|heights?|elevations?|altitudes?|peaks|summits|high(?:er|est)? (?:ground|land)"
    )
    height = _at_height(question, "above")
    if not question.has(r"snow(?: ?line)?") or not (
        question.has(follows) or height["height"] != "any"
    ):
        return None
    return question.reading(
        {"type": "snowline", **height}, r"follows?|lies?|covers?|only|ground|one|same|constant|all"
    )


def _flooding(question: _Question) -> Reading | None:
    if not question.has(r"flood\w*|water|sea|shore(?:line)?|coast(?:line)?|reservoir|lake"):
        return None
    check = {"type": "flooding", **_at_height(question, "below")}
    is_asked = check["height"] != "any" or question.has(r"low(?:est|er)? (?:ground|land)|valleys?")
    if question.has(r"(?<!sea )(?<!water )level|contours?|flat|horizontal"):
        check["level"] = is_asked = True
    if question.has(r"connected|joined|continuous"):
        check["connected"] = is_asked = True
    also = r"follows?|fills?|covers?|stands?|only|ground|land|surface|one|same|single|level|all"
    return question.reading(check, also) if is_asked else None


def _drainage(question: _Question) -> Reading | None:
    follows = r"valleys?|downhill|whole|unbroken|connected|continuous"
    if not (question.has(_CHANNELS) and question.has(follows)):
        return None
    return question.reading(
        {"type": "drainage"}, r"follows?|runs?|flows?|lies?|down|along|floors?|bottoms?|all|blue"
    )


_Rule = Callable[[_Question], Reading | None]
_RULES: tuple[_Rule, ...] = (
    _rotation,
    _arrows,
    _fault,
    _cutoff,
    _runs_through,
    _placement,
    _buffer,
    _front,
    _area,
)
_TERRAIN_RULES: tuple[_Rule, ...] = (_snowline, _drainage, _flooding)


def readings_of(question: str, *, has_heights: bool) -> Iterator[Reading]:
    """Yield the checks that `question` calls for. `has_heights` allows those of the terrain."""
    if len(question) > _MAX_CHARACTERS:
        return
    text = question.lower().replace("\u2019", "'")
    # "Clockwise rather than counterclockwise" asks for the first.
    text, *rest = re.split(r"\b(?:rather than|instead of|as opposed to|and not)\b|, not\b", text)
    asks_more = any(not re.fullmatch(rf"\W*(?:{_OPPOSITES})\W*", part) for part in rest)
    text = re.sub(r"(?<=\d),(?=\d{3})|'s\b", "", text)
    text = " ".join(re.findall(r"(?<!\w)-?\d+(?:\.\d+)?|[\w']+", text))
    for rule in (*(_TERRAIN_RULES if has_heights else ()), *_RULES):
        reading = rule(_Question(text))
        if reading is not None:
            yield replace(reading, is_whole=False) if asks_more else reading
