"""What an instruction's words say about how its edits are to be measured."""

import re
from typing import Literal

COLOURS = "red|orange|yellow|green|cyan|blue|purple|magenta"
_NUMBER = r"\d+(?:[, ]\d{3})*(?:\.\d+)?"
_METRES = r"(?:m|metres?|meters?)"
_UNITS = rf"(?:{_METRES}|km|kilomet\w+|ft|feet|miles?|px|pixels)\b|%|(?:degrees|\u00b0)(?! ?[CF])"
_QUANTITY = rf"{_NUMBER}\s*(?:{_UNITS})"
_MARKING = (
    r"draws?|mark\w*|outline\w*|trace|highlight\w*|shade|colou?r|fill|plot|delineate|annotate"
    r"|sketch|circle|indicate|paint|hatch"
)
_CONSTRUCTION = (
    r"buffer\w*|intersection|union|overlay|overlap\w*|clip\w*|voronoi|thiessen|convex hull|exactly"
    rf"|within {_NUMBER}|(?:all|every) (?:\w+ ){{0,3}}(?:between|inside|outside|within|above|below)"
)
_HEIGHT = (
    r"contours?|elevations?|altitudes?|heights?|(?:is|one|same|single|stays?) level|horizontal"
    r"|snow ?line|tree ?line|watershed|catchment|drainage basin|lowest ground|highest ground"
)
# "Do not add labels" asks for none.
_DENIED = r"(?i)\b(?:no|not|never|without|avoid|don't|free of)\b[^.;?]*"
_FAKES = {
    "text": r"label\w*|annotat\w*|caption\w*|legend|text|words?|names?|write|title|letters?"
    r"|numbers?|symbols?",
    "shape": r"rectang\w*|square|box(?:es)?|circ(?:le|ular)\w*|oval|ellip\w*|round|dis[ck]|crater"
    r"|caldera|pivot|buffer\w*|eddy|fields?|ponds?|buildings?|solar",
    "cloud": r"cloud\w*|fog\w*|mist|haz[ey]|smoke|plume|ash|dust|storm|cyclone|hurricane|typhoon"
    r"|steam|erupt\w*",
    "shadow": r"shadows?|shad(?:e|ing)|burn\w*|\w*fires?|scars?|slick|night|eclipse|darken\w*",
}


def says(pattern: str, text: str) -> bool:
    """Return whether `text` has the whole words that the regular expression `pattern` matches."""
    return re.search(rf"(?<!\w)(?:{pattern})(?!\w)", text, re.IGNORECASE) is not None


def asks_for_marks(text: str) -> bool:
    """Return whether something is to be drawn on the picture, and not to happen in it."""
    return says(_MARKING, text)


def leaves_colour_open(text: str) -> bool:
    return asks_for_marks(text) and not says(f"{COLOURS}|white|black|brown|gr[ae]y|pink", text)


def asks_for(fake: str, text: str) -> bool:
    """Return whether a label, shape, cloud or shadow is what `text` asks for."""
    return says(_FAKES[fake], re.sub(_DENIED, "", text))


def asks_for_route(text: str) -> bool:
    return says(r"route|voyage|itinerary|shipping lane|sea lane|path|course", text) and says(
        r"ships?|shipping|vessels?|boats?|sail\w*|ferry|sea|road|trail|hik\w+|pipeline|flight|"
        r"ports?|shortest|safe\w*|route",
        text,
    )


def asks_for_turn(text: str) -> bool:
    """Return whether a right picture may be the input, turned or mirrored."""
    return says(r"rotat\w+|upside down|mirror\w*|flip\w*|overturn\w*|\w*clockwise|hemisphere", text)


def fault_kinds(text: str) -> set[Literal["normal", "reverse"] | None]:
    """Return the kinds of fault that `text` names."""
    kinds: set[Literal["normal", "reverse"] | None] = set()
    if says("normal fault", text):
        kinds.add("normal")
    if says("(?:reverse|thrust) fault", text):
        kinds.add("reverse")
    return kinds


def asks_for_sliding(text: str) -> bool:
    return says(
        r"slip\w*|slid\w*|lateral|dextral|sinistral|offset|displac\w+|drift\w*|transform fault",
        text,
    )


def asks_for_storm(text: str) -> bool:
    return says(r"cyclone|hurricane|typhoon|storm|vortex|eddy", text)


def asks_for_drying(text: str) -> bool:
    return says(
        r"drought|dr(?:y|ies|ied|ying)|evaporat\w+|diver(?:sion|ted)|drawdown|drain(?:s|ed)?"
        r"|shr[iau]nk\w*|reced\w+|desiccat\w+|irrigation",
        text,
    )


def asks_for_no_change(text: str) -> bool:
    """Return whether the whole instruction is to leave the picture as it is."""
    keeps = r"(?:keep|leave|return|copy|reproduce|do nothing|(?:do not|don't) (?:change|edit))\b"
    return (
        re.fullmatch(rf"(?i)\s*{keeps}(?:(?!\b(?:but|and|except|while)\b)[^.;,])*\.?\s*", text)
        is not None
    )


def precision_asked(text: str) -> Literal["loose", "close", "exact"]:
    """Return how closely an outline must match: a buffer is exact, and a stated height close."""
    if says(_CONSTRUCTION, text) and (asks_for_marks(text) or says(COLOURS, text)):
        return "exact"
    if states_quantity(text) or says(_HEIGHT, text):
        return "close"
    return "loose"


def states_quantity(text: str) -> bool:
    """Return whether `text` gives a height, a distance, an angle or a share. Years are none."""
    return re.search(_QUANTITY, text, re.IGNORECASE) is not None


def names_a_place(text: str) -> bool:
    return says(
        r"(?:north|south|east|west)\w*|left|right|upper|lower|top|bottom|cent(?:re|er|ral)|middle"
        r"|mouth|corner",
        text,
    )


def states_metres(text: str) -> bool:
    return says(rf"{_NUMBER}\s*{_METRES}", text)


def height_in(text: str) -> float | None:
    """Return the height in "up to 1,200 m", or in "the sea rises by 5 m". None if it has none."""
    lead = r"to|at|above|below|of|reach\w*|under|over"
    if says(r"sea|ocean", text):
        lead += r"|by|ris\w+|rose"
    elif says(r"rise of|drop of|fall of|depth of|deep", text):
        return None
    found = re.findall(rf"(?i)\b(?:{lead})\s+(?:the |about )?({_NUMBER})\s*{_METRES}\b", text)
    return float(re.sub("[, ]", "", found[-1])) if found else None


def asks_what_is_kept(question: str) -> bool:
    """Return whether a question is about what the edit must leave as it was."""
    state = r"bare|dry|there|visible|present|in place|the same|as (?:it|they|before)|alone"
    # "Is the land above 20 m still dry?" is about the level of what changed.
    return precision_asked(question) == "loose" and says(
        r"kept|preserved?|preserves|unchanged|untouched|unaltered|unaffected|intact|retain(?:s|ed)?"
        rf"|(?:still|remains?|stays?|left) (?:{state})",
        question,
    )


def needs_reading(question: str) -> bool:
    """Return whether a question is about words or a count, which a likeness cannot vouch for."""
    asked = re.sub(_DENIED, "", question)
    count = r"(?:exactly|at least|at most) (?:\d+|one|two|three|four|five|six|seven|eight|nine|ten)"
    words = r"label\w*|spel[lt]\w*|legend|caption\w*|title[ds]?|text|written|says?"
    return says(rf"{words}|{count}(?! ?(?:k?m|%))", asked)
