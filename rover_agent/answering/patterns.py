"""The wordings of English questions, as regular expressions."""

import re

from rover_agent.answering.numbers import AMOUNT, NUMBER
from rover_agent.answering.plans import Change, Form

IMAGES = r"(?:image|photo|photograph|picture|pic|shot|video|clip)s?"
_SOURCES = rf"(?:remembered )?(?P<medium>{IMAGES}|files?|sources?)"
_THESE = r"(?:(?:all|any|one) (?:of )?)?(?:(?:the|this|that|these|those|my|your|our) )?"
_WHICH = rf"(?:(?:in )?(?:which|what) (?:of )?|(?:list|find|show|show me) ){_THESE}{_SOURCES}"
_HOW_MANY = rf"(?:in )?how many (?:of )?{_THESE}{_SOURCES}"
_ANY = rf"(?:(?:is|are) there (?:an?|any) |(?:does|do) {_THESE}){_SOURCES}"
_ALL = (
    r"(?P<quantifier>all|both|each|every)(?: one)? (?:of )?(?:(?:the|these|those|my|your|our) )?"
    rf"{_SOURCES}"
)
SHOW = r"(?:shows?|contains?|has|have|includes?|features?)"
_SHOWING = (
    rf"(?:(?:are there )?(?:that |which )?{SHOW}"
    r"|(?:are there )?(?:with|showing|containing)|of|(?:is|are) there|(?:do|did|can) you see)"
)
_LACKING = (
    rf"(?:(?:that |which )?(?:(?:do|does)(?: not|n't)|not) {SHOW}|lacks?"
    r"|(?:are there |are |is )?without)"
)
_SEEN = r"(?:have you (?:ever )?seen|(?:do|did|can) you (?:ever )?see)"
_HELD = rf"(?:are there|do (?:you|i|we) (?:remember|have|know)|are remembered|{_SEEN})"
_THERE = (
    rf"(?:(?:are|were|is) (?:there|here|visible|present|shown)|{_HELD}|appear"
    rf"|(?:does|do) (?:{_THESE}{IMAGES}|image \d+) {SHOW})"
)
_DETERMINER = r"(?:the|this|that|my|your|our|an?|any)"
_OBJECTS = r"(?:(?:kinds?|types?|sorts?) of )?(?:object|thing|item)s?"
_PHOTO = rf"(?:image \d+|{_THESE}(?:two )?{IMAGES}|them|the two)"
_PAIR = rf"(?: (?:between|from|in|since|to|and|with|compared (?:to|with)) {_PHOTO})*"
CHANGES: dict[Change, str] = {
    "appeared": "new|appear(?:ed)?|(?:been )?added",
    "disappeared": "missing|gone|disappear(?:ed)?|(?:been )?removed",
    "moved": "(?:been )?moved?",
}
_CHANGED = rf"(?P<change>changed?|different|differs?|{'|'.join(CHANGES.values())})"
_COMPARING = r"(?P<form>more|fewer|less)"
_THINGS = r"(?P<things>.+)"
_ABSENT = r"(?P<absent>.+)"

FILLER = re.compile(
    rf"\b(?:(?:in|across|among) {_THESE}(?:remembered )?"
    rf"(?P<whole>{IMAGES}|memory|collection|footage)(?! of| \d)"
    r"|in total|in all|altogether|anywhere|please|at least one"
    r"|in (?:it|them)(?=\W*$))\b",
    re.IGNORECASE,
)
POLITE = re.compile(
    r"^(?:please,? )?(?:(?:can|could|would) you (?:please )?(?=tell|count|list|show|find))?"
    r"(?:tell me,? (?=how many|which|what|where))?",
    re.IGNORECASE,
)
IN_ALL = re.compile(rf"(?:^| )in {_ALL}(?=,|(?: please)?[?.!\s]*$)", re.IGNORECASE)
IN_SEVERAL = re.compile(
    r" in (?:both |either )?image \d+(?:, image \d+)*,? (?P<joint>and|or) (?:in )?image \d+$",
    re.IGNORECASE,
)
# In "What is new in image 2 since image 1?", the earlier photo comes last.
EARLIER_LAST = re.compile(r"(?:since|compared (?:to|with)|from) image \d+$", re.IGNORECASE)
AMOUNT_OF = rf"(?P<amount>{AMOUNT}) (?!or |to |{NUMBER} |hundred|thousand|dozen)"
# "Different kinds of fruit" and "different colours" are not about individual objects.
DIFFERENT = re.compile(
    r"(?:different|distinct|unique|separate|individual) "
    rf"(?!(?:kind|type|sort|colou?r|breed|brand|object|thing|item)s?\b|species\b|{IMAGES}$)",
    re.IGNORECASE,
)
EVERY = re.compile(r"(?:all|both|each|every) (?:of )?", re.IGNORECASE)
NUMBERED = re.compile(r"\bimage (\d{1,9})\b", re.IGNORECASE)
IN_NUMBERED = re.compile(r" (?:in|on) image \d+\b", re.IGNORECASE)

_PRINTED = r"(?:written|printed|stamped)"
_ON = r"(?: (?:on|in) (?P<thing>.+))?"
_WRITING = r"(?:text|writing|words?|lettering|inscription)"
_FIELD = (
    r"(?P<field>(?:serial|part|lot|phone) number|number(?= on | of (?:the|this|that) )"
    r"|(?:number|licen[cs]e) plate(?: number)?|(?:bar ?|qr )code|title|headline)"
)
# Questions about what is printed. They come before all others, since they may hold "say".
READINGS = [
    rf"what (?:does|do|did) (?:it|they) (?:say|read){_ON}",
    r"what (?:does|do|did) (?P<thing>.+) (?:say|read)",
    rf"what(?:'s| is| was| {_WRITING} (?:is|are)) {_PRINTED}(?: there| here)?{_ON}",
    rf"(?:what|which) {_WRITING} (?:is|are|appears?|(?:do|can) you see)(?: there| visible)?{_ON}",
    rf"(?:what(?:'s| is| are)|(?:(?:can|could) you )?read(?: me)?) (?:all )?the {_WRITING}{_ON}",
    rf"what(?:'s| is| was) the {_FIELD}(?: (?:on|of) (?P<thing>.+))?",
    r"what(?:'s| is) on (?P<thing>the (?:sign|label|tag|notice))",
    r"(?:(?:can|could) you )?read(?: me)? (?P<thing>.+)",
]
WHOLE_PICTURE = re.compile(rf"{_PHOTO}|it|this|that|everything", re.IGNORECASE)
# In a question, these words stand for the text that is asked about.
STAND_IN_TEXT = "X0X"
STAND_IN = f'saying "{STAND_IN_TEXT}"'

# The first wording that fits decides.
WORDINGS: list[tuple[Form, str]] = [
    ("which_images", rf"{_WHICH}(?: {_SHOWING})? (?P<things>{STAND_IN})"),
    ("count_images", rf"{_HOW_MANY}(?: {_SHOWING})? (?P<things>{STAND_IN})"),
    (
        "exists",
        rf"(?:(?:does|do) (?:it|anything|{_PHOTO})|(?:is|are) there(?: anything| something)?"
        rf"|{_SEEN}(?: anything)?) (?P<things>{STAND_IN})",
    ),
    ("exists", rf"(?:does|do) (?P<things>.+ {STAND_IN})"),
    ("where", rf"(?:where (?:does it|is|{_SEEN})|what|find) (?P<things>{STAND_IN})"),
    ("where", rf"(?:what|which) (?P<things>(?!{IMAGES}|colou?rs? )\w+(?: \w+)? {STAND_IN})"),
    ("changes", rf"what(?:'s| is| was| has| have| did)? {_CHANGED}{_PAIR}"),
    ("changes", rf"(?:what|which) {_OBJECTS}(?: are| were| have| has| is)? {_CHANGED}{_PAIR}"),
    ("changes", rf"(?:has|did|is|was) (?:anything|something) {_CHANGED}{_PAIR}"),
    ("changes", rf"(?:what(?:'s| is| are)|list|spot|find) the (?:difference|change)s?{_PAIR}"),
    ("changes", rf"(?:is|are) there (?:a|any) (?:difference|change)s?{_PAIR}"),
    ("changes", rf"compare {_PHOTO}{_PAIR}|how (?:do|does) {_PHOTO}{_PAIR} differ{_PAIR}"),
    # "Is the cup new?" and "Is the cup different?" ask about no change.
    (
        "changes",
        r"(?:has|have|did|(?:is|are|was|were)(?!.* (?:new|different)\b)) "
        rf"(?P<things>{_DETERMINER} .+?) {_CHANGED}{_PAIR}",
    ),
    ("contents", rf"what(?:'s| is| {_THERE})|(?:what|which) {_OBJECTS}(?: are| {_THERE})?"),
    ("contents", rf"(?:list|name) (?:everything|(?:all )?{_THESE}{_OBJECTS})(?: you see)?"),
    ("count_contents", rf"how many (?:objects|things|items)(?: are| {_THERE})?"),
    ("commonest", rf"(?:what|which)(?:'s| is| are) the (?:most common|commonest) {_OBJECTS}"),
    ("commonest", rf"(?:what|which) {_OBJECTS} (?:is|are) (?:the )?(?:most common|commonest)"),
    ("which_images", rf"{_WHICH}(?: are| {_HELD})?"),
    ("count_images", rf"{_HOW_MANY}(?: are| {_HELD})?"),
    (
        "count_is",
        rf"(?:(?:is|are|was|were) there|{_SEEN}|(?:does|do) (?:the {IMAGES}|image \d+) {SHOW}) "
        rf"{AMOUNT_OF}(?P<things>.+?)(?: visible| present| here)?",
    ),
    (
        "count_is",
        r"(?:is|are|was|were) there (?P<absent>(?:no|not|neither) .+?)(?: visible| present| here)?",
    ),
    ("count_is", rf"(?:is|are|was|were) {_ABSENT} absent"),
    ("most", rf"{_WHICH} {_SHOWING} (?:the most|most|more) (?!than )(?P<thing>.+)"),
    ("fewest", rf"{_WHICH} {_SHOWING} (?:the )?(?:fewest|least|fewer) (?!than )(?P<thing>.+)"),
    ("count_images", rf"{_HOW_MANY} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    ("which_images", rf"{_WHICH} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    ("more", rf"(?:are|is) there {_COMPARING} (?P<thing>.+) in image \d+ than (?:in )?image \d+"),
    (
        "more",
        rf"(?:(?:are|were|is) there|{_SEEN}|(?:does|do) {_THESE}{IMAGES} {SHOW}) {_COMPARING} "
        r"(?P<thing>.+) than (?:there (?:are|is) )?(?P<rival>.+)",
    ),
    ("most", r"(?:are|were) there more (?P<things>.+ or .+)"),
    ("fewest", r"(?:are|were) there fewer (?P<things>.+ or .+)"),
    ("every_image", rf"(?:do|does) {_ALL} (?:{_LACKING} {_ABSENT}|{SHOW} {_THINGS})"),
    ("exists_together", rf"{_ANY} (?:{_LACKING} {_ABSENT}|{_SHOWING} {_THINGS})"),
    (
        "exists",
        rf"(?:(?:is|are|was|were)(?:n't)? there(?: ever)?|{_SEEN}|do you remember) "
        r"(?P<things>.+?)(?: visible| present| here)?",
    ),
    (
        "on_side",
        r"(?P<verb>is|are) (?P<things>(?:the|my|our|all|both|each|every) .+?) "
        r"(?P<side>on the (?:left|right)|at the (?:top|bottom))(?: side)?",
    ),
    ("exists", rf"does image \d+ {SHOW} {_THINGS}"),
    ("exists", rf"(?:is|are) {_THINGS} (?:visible|present|there|here)"),
    ("count", r"how many (?P<things>.+?) there (?:are|were)(?P<rest> .+)?"),
    ("count", rf"how many (?:of the )?(?P<things>.+?) (?:{_THERE}(?P<rest> .+)?|are|were)"),
    # "The number of the bus" is written on it.
    ("count", rf"(?:what(?:'s| is) the )?(?:total )?number of (?!{_DETERMINER} ){_THINGS}"),
    ("count", rf"(?:how many(?: of the)?|count(?: all)?) {_THINGS}"),
    ("where", rf"where(?:'s| is| are| was| were| {_SEEN}) {_THINGS}"),
    ("where", rf"(?P<command>list|find|show me)(?: all)? {_THINGS}"),
    ("colour", rf"(?:what|which) colou?rs? (?:is|are|was|were) {_THINGS}"),
    ("colour", rf"what(?:'s| is| are) the colou?rs? of {_THINGS}"),
]
CLAIM = re.compile(r"(?P<verb>is|was|are|were) (?P<text>.+)", re.IGNORECASE)
# No plan can answer these, so a chat model need not be asked for one.
PLAINLY_OPEN = re.compile(
    r"(?:why|who|whose|describe|explain|read)\b|how (?!many|much|often)"
    r"|what(?:'s| is| are| does| do) (?:the|this|that|in|on|inside|under|behind|near|next to)\b"
    r"(?!.*\b(?:number|count|most|fewest)\b)"
    r"|(?:what colou?rs? |where )?(?:is|are) (?:it|they)\b|is (?:the|this|that)\b",
    re.IGNORECASE,
)
# A small model sees a few images, and so cannot answer these.
NEEDS_COMPUTING = re.compile(
    rf"^(?:how many(?!.* (?:does|do) .* have)|count|list|{_WHICH})\b"
    rf"|^(?!why|describe|explain).*\b(?:all|both|each|every) (?:of )?(?:the |these |my )?{IMAGES}\b"
    r"|^(?:is|are|was|were) there (?:no|not|nobody|nothing|as many|more|fewer|the same)\b"
    r"|^(?:is|are|was|were) (?:none|there .*\bimage \d)"
    r"|(?:\bnot|n't|\bnever) (?:say|labell?ed|marked)\b|\bwithout .* (?:written|printed) on\b"
    r"|^(?!why|who)(?:.* )?(?:changed|disappeared|appeared|moved)\b",
    re.IGNORECASE,
)
