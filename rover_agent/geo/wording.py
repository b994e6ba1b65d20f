"""What the words of an instruction or a question say about how an edit is to be measured."""

import re
from typing import Literal

Precision = Literal["loose", "close", "exact"]
Half = Literal["north", "east", "south", "west"]

COLOURS = "red|orange|yellow|green|cyan|blue|purple|magenta"
_ANY_COLOUR = f"{COLOURS}|white|black|brown|gr[ae]y|pink"
_METRES_PER_FOOT = 0.3048

_NUMBER = r"(?<![\d.])-?\d{1,6}(?:[, ]\d{3})?(?:\.\d{1,6})?"
_HEIGHT_UNIT = r"m|metres?|meters?|ft|feet"
_AMOUNT = rf"{_NUMBER} ?(?:{_HEIGHT_UNIT}|km|kilomet\w+|miles?|px|pixels|%|per ?cent)"
_HEDGE = r"(?:(?:the|about|roughly|around|some) )?"
# A number says how far the change goes only beside such words. "A 30 m scene" does not.
_QUANTITY = (
    r"(?:by|to|within|at|above|below|beyond|ris\w+|rose|drop\w*|fall\w*|fell|retreat\w*|advanc\w+"
    rf"|reach\w*|los[et]s?) {_HEDGE}{_AMOUNT}"
    rf"|{_AMOUNT} (?:above|below|higher|lower|inland|further|farther|contour|rise|smaller|larger)"
    r"|(?:by|to) (?:half|a third|a quarter|two thirds)|halved?|doubled?|twice as"
)
# A verb of drawing, where a command begins.
_MARKING = (
    r"(?:^|(?<=[.;:,] )|(?<=and )|(?<=then )|(?<=please ))"
    r"(?:draw|mark|outline|trace|highlight|shade|colou?r|plot|delineate|annotate|sketch|circle"
    rf"|indicate|paint|hatch|fill in|fill(?= .{{0,80}}\b(?:{_ANY_COLOUR})\b))|arrows?"
)
_CONSTRUCTION = (
    r"buffer\w*|intersection|union|overlay|overlap\w*|clip\w*|voronoi|thiessen|convex hull|exactly"
    rf"|within {_NUMBER}"
    r"|(?:all|every|parts?) (?:\w+ ){0,8}(?:between|inside|outside|within|above|below)"
)
_CONTOUR = (
    r"contours?|elevations?|altitudes?|heights?|(?<!sea )(?<!water )(?<!lake )level|horizontal"
    r"|snow ?line|tree ?line|watershed|catchment|drainage basin|lowest ground|highest ground"
    r"|completely|entirely|fully"
)
# "Do not add labels" asks for none.
_DENIED = r"(?i)\b(?:no|not|never|without|avoid|don't|free of)\b[^.,;?]*"
# "Add a pond" asks for a new shape. "Enlarge the pond" and "show it after the storm" do not.
_ADDING = (
    r"(?:add|draw|show|place|put|create|build|paint|insert|include|with|under|form)\w* "
    r"(?:(?!the |this |these |its |after )[\w-]+ ){0,3}"
)
_ASKED = {
    "text": r"label(?:l?ed|s)?|annotate|caption|legend|scale bar|write"
    rf"|{_ADDING}(?:text|words?|names?|titles?|letters?|numbers?|symbols?)",
    "shape": rf"buffer|circle|{_ADDING}(?:rectang\w+|squares?|box(?:es)?|circular|ovals?|ellip\w+"
    r"|round|dis[ck]|craters?|caldera|eddy|fields?|ponds?|buildings?|\w*houses?|solar|runway)",
    "cloud": r"cyclone|hurricane|typhoon|this storm|erupt(?:s|ing)"
    rf"|{_ADDING}(?:clouds?|fog|mist|haze|smoke|plume|steam|\w*storms?)",
    "shadow": rf"burn(?:s|t|ed)?|\w*fires?|darken|{_ADDING}(?:shadows?|shading|slick)",
    "tint": r"night|dusk|dawn|sunset|sunrise|tint|sepia|brighten|darken|gr[ae]yscale",
}


def says(pattern: str, text: str) -> bool:
    """Return whether `text` has the whole words that the regular expression `pattern` matches."""
    one_line = " ".join(text.split())
    return re.search(rf"(?<!\w)(?:{pattern})(?!\w)", one_line, re.IGNORECASE) is not None


def asks_for(kind: str, text: str) -> bool:
    """Return whether `text` asks for a "text", "shape", "cloud", "shadow" or "tint"."""
    wanted = re.sub(r"(?i)\b(?:keep|preserve|retain)\b[^.,;?]*", "", re.sub(_DENIED, "", text))
    return says(_ASKED[kind], wanted)


def asks_for_marks(text: str) -> bool:
    """Return whether something is to be drawn on the picture, and not to happen in it."""
    return says(_MARKING, text)


def names_a_colour(text: str) -> bool:
    return says(_ANY_COLOUR, text)


def leaves_colour_open(text: str) -> bool:
    return asks_for_marks(text) and not names_a_colour(text)


def asks_for_route(text: str) -> bool:
    travel = r"ships?|shipping|vessels?|boats?|sail\w*|ferry|road|trail|hik\w+|flight|ports?"
    is_a_way = says("path|course|lane|track", text) and says(travel, text)
    return is_a_way or says("route|voyage|itinerary", text)


def asks_for_turn(text: str) -> bool:
    """Return whether a right picture may be the input, turned or mirrored."""
    return says(r"rotat\w+|upside down|mirror\w*|flip\w*|overturn\w*|\w*clockwise|hemisphere", text)


def asks_for_sliding(text: str) -> bool:
    return says(r"slip\w*|slid\w*|lateral|dextral|sinistral|offset|displac\w+|drift\w*", text)


def asks_for_storm(text: str) -> bool:
    return says(r"cyclone|hurricane|typhoon|storm|vortex|eddy", text)


def asks_for_drying(text: str) -> bool:
    return says(
        r"drought|dr(?:y|ies|ied|ying)|evaporat\w+|diver(?:sion|ted)|drawdown|drain(?:s|ed)?"
        r"|shr[iau]nk\w*|reced\w+|desiccat\w+|irrigation",
        text,
    )


def asks_for_no_change(text: str) -> bool:
    """Return whether the input itself may be a right edit, as for "Remove any clouds"."""
    if says("but|and|except|while", text) or len(re.findall(r"[.;,] +\w", text)):
        return False
    keeps = r"(?:keep|leave|return|copy) .{0,40}(?:as it is|unchanged|the same|alone)"
    return says(rf"^(?:{keeps}|do nothing|(?:do not|don't) (?:change|edit)|remove any)", text)


def fault_kinds(text: str) -> set[Literal["normal", "reverse"] | None]:
    """Return the kinds of fault that `text` names."""
    kinds: set[Literal["normal", "reverse"] | None] = set()
    if says("normal fault", text):
        kinds.add("normal")
    if says("(?:reverse|thrust) fault", text):
        kinds.add("reverse")
    return kinds


def precision_asked(text: str) -> Precision:
    """Return how closely an outline must match: a buffer is exact, and a stated height close."""
    if says(_CONSTRUCTION, text) and (asks_for_marks(text) or says(COLOURS, text)):
        return "exact"
    return "close" if states_quantity(text) or says(_CONTOUR, text) else "loose"


def states_quantity(text: str) -> bool:
    """Return whether `text` says how far a change goes, as a height, a distance or a share."""
    return says(_QUANTITY, text)


def height_in(text: str) -> float | None:
    """Return the metres in "up to 1,200 m", or "the sea rises by 5 m". None if not exactly one."""
    lead = r"to|at|above|below|reach\w*|(?:level|height|elevation|snow ?line) of"
    if says(r"sea|ocean", text):
        lead += r"|by|ris\w+|rose|rise of|standing|stands"
    amount = rf"({_NUMBER}) ?({_HEIGHT_UNIT})\b"
    found = re.findall(rf"(?i)\b(?:{lead}) {_HEDGE}{amount}(?! resolution| per| pixel)", text)
    found += re.findall(rf"(?i){amount} contour", text)
    heights = {
        float(re.sub("[, ]", "", number)) * (_METRES_PER_FOOT if unit[0] in "fF" else 1)
        for number, unit in found
    }
    return heights.pop() if len(heights) == 1 else None


def names_a_place(text: str) -> bool:
    return says(
        r"(?:north|south|east|west)\w*|left|right|upper|lower|top|bottom|cent(?:re|er|ral)|middle"
        r"|mouth|corner",
        text,
    )


def half_named(question: str) -> Half | None:
    """Return the one side that a question is about: "the eastern basin", "in the north"."""
    halves: list[Half] = ["north", "east", "south", "west"]
    named = [
        half
        for half in halves
        if says(rf"(?<!-){half}ern(?! hemisphere)|in the {half}(?!-| east| west)", question)
    ]
    return named[0] if len(named) == 1 else None


def asks_what_is_kept(question: str) -> bool:
    """Return whether a question is only about what the edit must leave as it was."""
    state = r"bare|dry|there|visible|present|in place|the same|as (?:it|they|before)|alone"
    kept = (
        r"kept|preserved?|preserves|unchanged|untouched|unaltered|unaffected|intact|retain(?:s|ed)?"
        rf"|(?:still|remains?|stays?|left) (?:{state})"
    )
    # "Is the land above 20 m still dry?" is about the level of what changed.
    return says(kept, question) and not states_quantity(question)


def asks_what_goes_on(question: str) -> bool:
    """Return whether a question may be as true of the input as of the reference."""
    return says("still|remains?|stays?|keeps?", question)


def needs_reading(question: str) -> bool:
    """Return whether a question is about words or a count, which a likeness cannot vouch for."""
    asked = re.sub(_DENIED, "", question)
    count = r"(?:exactly|at least|at most) (?:\d+|one|two|three|four|five|six|seven|eight|nine|ten)"
    words = r"label\w*|spel[lt]\w*|legend|caption\w*|title[ds]?|text|written|says?"
    return says(rf"{words}|{count}(?! ?(?:k?m|%))", asked)
