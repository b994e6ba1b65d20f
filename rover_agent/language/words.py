"""The words and set phrases that the parser knows, and the part that each plays."""

from enum import Enum, auto

from rover_agent.language.attributes import COLOURS, GARMENTS, MATERIALS, PATTERNS, STATES
from rover_agent.language.names import listed


class Role(Enum):
    NAME = auto()
    GARMENT = auto()
    # "One" and "thing", which stand where a name would.
    STAND_IN = auto()
    COLOUR = auto()
    MATERIAL = auto()
    PATTERN = auto()
    STATE = auto()
    # A modifier that makes a claim which cannot be checked.
    ADJECTIVE = auto()
    VERB = auto()
    PLACE = auto()
    SUPERLATIVE = auto()
    DISTANCE = auto()
    ORDINAL = auto()
    RELATION = auto()
    WEARING = auto()
    # A preposition that is not a relation between boxes.
    PREPOSITION = auto()
    DETERMINER = auto()
    PRONOUN = auto()
    # "That", "which" and "who".
    RELATIVE = auto()
    COPULA = auto()
    # A word that opens a clause about something else, such as "while".
    ASIDE = auto()
    NOT = auto()
    AND = auto()
    OR = auto()
    COMMA = auto()
    # A word that adds nothing to the claim.
    FILLER = auto()
    END = auto()


# In each table, a canonical spelling leads to the other ways of writing it.
_COLOURS = {
    "grey": "gray, greyish, grayish",
    "brown": "brownish",
    "blue": "bluish, blueish",
    "red": "reddish",
    "green": "greenish",
    "yellow": "yellowish",
    "purple": "purplish, violet",
    "pink": "pinkish",
    "white": "whitish, wht",
    "black": "blackish, blk",
    "orange": "orangish",
}
_MATERIALS = {
    "wooden": "wood",
    "metal": "metallic",
    "fabric": "cloth",
}
_PATTERNS = {
    "striped": "stripes, stripe, stripy, stripey, stripped",
    "checked": "plaid, checkered, chequered",
    "spotted": "spots, spotty, dotted, polka dot, polka dots, polka dotted",
    "floral": "flowered, flowery",
    "camouflage": "camo, camouflaged",
    "plain": "solid colored, solid coloured",
}
_STATES = {
    "open": "opened",
    "closed": "shut",
    "switched on": "turned on, powered on",
    "switched off": "turned off, powered off",
    "intact": "unbroken",
    "whole": "uncut",
    "sliced": "cut up",
    "standing": "standing up, stood",
    "sitting": "sitting down, seated, sits, sat, siting",
    "lying": "lying down, laying, laying down, lies, lays",
    "walking": "walks",
    "running": "runs",
    "jumping": "jumps",
}
_GARMENTS = {
    "shirt": "shirts, shirted, shrit, shirt top",
    "jacket": "jackets, coat, coats",
    "sweater": "sweaters, jumper, pullover",
    "dress": "dresses",
    "suit": "suits",
    "vest": "vests, waistcoat",
    "apron": "aprons",
    "trousers": "pants, pant, slacks",
    "skirt": "skirts",
    "hat": "hats",
    "helmet": "helmets, hard hat, hard hats, hardhat",
    "glasses": "spectacles, eyeglasses, eye glasses, specs",
    "tie": "ties, necktie, neck tie",
    "scarf": "scarves",
    "gloves": "glove",
    "shoes": "shoe",
    "boots": "boot",
}
_PLACES = {
    "left": "leftmost, lft, lt, lef, leftt, lefty, letf, lefft, leftest, lefthand",
    "right": "rightmost, rt, rght, rigt, righ, rigth, riht, rite, rightest, righthand",
    "top": "topmost, upper, uppermost, highest, higher",
    "bottom": "bottommost, lower, lowest, lowermost, btm, bttm, botom, bottm, buttom",
    "middle": "center, centre, central, centered, centred, mid, ctr, midle, middel, middlemost",
    "front": "frontmost, foreground, forefront, foremost, frt, frnt, fron, infront",
    "back": "backmost, background, rear, rearmost, distance, bck, backround, back ground",
}
_SUPERLATIVES = {
    "largest": "biggest, bigger, larger",
    "smallest": "smaller, littlest, littler, tiniest",
    "tallest": "taller",
    "shortest": "shorter",
}
_DISTANCES = {
    "nearest": "closest, closer, nearer",
    "farthest": """furthest, farther, further, fartest, farthest away, furthest away, farther away
        further away, most distant""",
}
ORDINALS = (
    *("first", "second", "third", "fourth", "fifth"),
    *("sixth", "seventh", "eighth", "ninth", "tenth"),
)
# "Left of" and "in front of" are read as a place, followed by "of".
_RELATIONS = {
    "above": "over",
    "below": "under, beneath, underneath",
    "on": "upon, atop, ontop of",
    "in": "inside, inside of, within",
    "near": """next to, nextto, beside, besides, by, close to, close by, near to, nearby, near by
        alongside, adjacent to""",
    "between": "in between, inbetween, btwn",
    "holding": "holds, carrying, carries, holding onto, holding on to",
    "with": "w, w/, wth, wit, has, have, having",
    "without": "w/o, with out, lacking",
    "behind": "behing, behide",
    "far from": "far away from",
}
# Words that say more than the value which is checked for them: not all that is blue is navy.
_NARROWER = {
    Role.COLOUR: {
        "grey": "silver, charcoal",
        "brown": "tan, beige, khaki, taupe",
        "blue": "navy, navy blue, sky blue, baby blue, royal blue, teal, turquoise, cyan, indigo",
        "red": "maroon, burgundy, crimson, scarlet",
        "green": "lime green, olive green, mint green",
        "purple": "mauve",
        "pink": "hot pink, magenta",
        "white": "off white",
    },
    Role.MATERIAL: {
        "metal": "steel, stainless steel, stainless, aluminium, aluminum, chrome",
        "ceramic": "porcelain",
    },
    Role.PATTERN: {"striped": "pinstriped", "checked": "tartan, gingham"},
    Role.STATE: {"broken": "smashed, shattered, broken down", "sliced": "chopped"},
    Role.GARMENT: {
        "shirt": """t shirt, t shirts, tshirt, tshirts, tee, tee shirt, blouse, jersey, polo
            polo shirt, tank top""",
        "jacket": "blazer, parka, raincoat, windbreaker",
        "sweater": "sweatshirt, sweat shirt, hoodie, hoody, cardigan",
        "suit": "tuxedo, tux",
        "trousers": "jeans, leggings, sweatpants",
        "hat": "cap, caps, baseball cap, ball cap, baseball hat, beanie",
        "glasses": "sunglasses, sun glasses",
        "gloves": "mittens",
        "shoes": "sneakers, trainers",
    },
    Role.RELATION: {
        "on": "riding, riding on, rides",
        "in": "riding in",
        "holding": "holding up",
        "with": "containing, contains, topped with",
    },
}
_ADJECTIVES = """big, large, small, little, tiny, huge, giant, tall, short, long, wide, narrow, thin
    thick, fat, skinny, slim, heavy, medium, high, low, old, young, new, elderly, older, oldest
    younger, youngest, longer, longest, wider, widest, thinner, thinnest, thicker, thickest, fatter
    dark, light, bright, pale, darker, darkest, lightest, brighter, brightest, whitest, blackest
    gold, golden, clear, transparent, shiny, colorful, colourful, blond, blonde, bald, curly, hairy
    furry, fluffy, fuzzy, expensive, cheap, fancy, modern, antique, vintage, pretty, beautiful, ugly
    cute, nice, good, bad, best, happy, sad, angry, asleep, awake, blurry, visible, invisible
    hidden, partial, half, entire, main, favorite, favourite, fresh, ripe, rotten, raw, burnt, rusty
    dusty, muddy, messy, tidy, torn, bent, worn, held, shown, seen, eaten, bitten, frozen, fallen
    lit, unlit, hot, cold, warm, soft, hard, sharp, round, square, rectangular, circular, oval, flat
    upright, upside down, cut off, cut, missing, lost, fake, real, dead, alone, single, only, same
    different, last, next, very, almost, too, more, less, least, most, far, distant, other, another
    two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, dozen, several, many, few
    thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen, twenty, thirty, forty
    fifty, sixty, seventy, eighty, ninety, hundred, thousand
    both, all, each, every, lots of, lot of, couple of, out of focus, shirtless, barefoot, naked
    weird, strange, random, odd, normal, unusual, suspicious, dangerous, unsafe, faulty, defective
    loose, spare, vacant, busy, stolen, sunny, cloudy, snowy, rainy, foggy, smoky, greasy, leaky
    moldy, mouldy, wavy, chubby, overweight, pregnant, sick, tired, cleanest, dirtiest, fullest
    emptiest, newest, heaviest, fattest, shiniest, prettiest, o'clock, o clock, oclock
    massive, gigantic, petite, plump, slender, lanky, chunky, bulky, muscular, ancient, rustic
    ornate, elegant, stylish, sleek, decorative, attractive, handsome, adorable, comfortable, cozy
    cosy, comfy, spooky, scary, creepy, funny, silly, goofy, sleepy, hungry, thirsty, grumpy, fierce
    calm, serene, healthy, tasty, yummy, juicy, crispy, creamy, spicy, stale, unripe, overripe
    filthy, grimy, grubby, shabby, scruffy, shaggy, soggy, damp, oily, sandy, grassy, leafy, mossy
    rocky, icy, frosty, misty, hazy, glossy, matte, glittery, vibrant, vivid, dull, dim, opaque
    translucent, reflective, smooth, rough, bumpy, pointy, spiky, wobbly, baggy, tight, hollow
    triangular, cylindrical, spherical, horizontal, vertical, diagonal, ajar, askew, unknown
    unfamiliar, familiar, similar, identical, lone, stray, woven, swollen, sunken, overgrown
    forgotten, stuck, spilt, taken, fragile, delicate, toxic, valuable, unstable, salty"""
_VERBS = """smiling, laughing, crying, sleeping, eating, talking, looking, facing, leaning, hanging
    flying, moving, falling, burning, leaking, floating, glowing, flashing, kneeling, crouching
    bending, waving, grazing, melting, looks, eats, plays, says, reads, hangs, leans, flies
    playing, watching, using, throwing, catching, hitting, kicking, doing, making, taking, touching
    pulling, pushing, covering, blocking, showing, getting, speeding, approaching, departing
    oncoming, sinking, dripping, overflowing, boiling, blooming, wilting, dying, rotting, rusting
    crumbling, peeling, sagging, fading, dangling, swaying, fluttering, shining, gleaming, blinking
    flickering, matching, interesting, amazing, stunning, charming"""
# Participles that are too short, or too irregular, to be known by their ending.
_PARTICIPLES = """tied, used, aged, dyed, fed, hung, kept, sold, built, made, thrown, drawn, sewn
    driven, ridden, written, given, chosen, blown, grown, flown, caught, bought, brought, found"""
# These say when or where. They end a name, and no box can confirm them.
_ADVERBS = """here, there, over here, over there, somewhere, anywhere, everywhere, elsewhere
    downstairs, indoors, outdoors, overhead, ahead, apart, together, now, right now, today, tonight
    yesterday, tomorrow, ago, earlier, later, then, again, still, already, yet, ever, always, often
    sometimes, once, twice, soon, anymore, overnight, monday, tuesday, wednesday, thursday, friday
    saturday, sunday, upstairs"""
MADE_OF = ("made of", "made from", "made out of")
_OTHERS = {
    Role.ADJECTIVE: f"{_ADJECTIVES}, {_ADVERBS}",
    Role.VERB: f"{_VERBS}, {_PARTICIPLES}",
    Role.STAND_IN: "one, ones, thing, things, object, objects, item, items, something, anything",
    Role.WEARING: "wearing, wears, dressed in, wering, waring, weaing",
    Role.PREPOSITION: """of, at, to, from, for, toward, towards, into, onto, through, across, along
        around, against, among, amongst, outside, opposite, past, beyond, up, down, off, out, away
        about, like, than, after, before, during""",
    Role.DETERMINER: "a, an, the, teh, any, some, my, our, your, his, her, their, its, this, these",
    Role.PRONOUN: "it, them, him, us, me, itself, each other",
    Role.RELATIVE: "that, those, which, who, thats, that's, whos, who's",
    Role.COPULA: "is, are, was, were, be, being, does, do",
    Role.ASIDE: """while, whose, where, when, because, as, if, so, you, i, we, he, she, they, it's
        except, other than, instead of, rather than, nothing, nobody, no one, none, maybe
        either""",
    Role.NOT: """not, no, non, neither, nor, never, isn't, isnt, aren't, arent, wasn't, weren't
        doesn't, doesnt, don't, dont, hasn't, hasnt, haven't, can't, cant, cannot""",
    Role.AND: "and, &, but, plus",
    Role.OR: "or",
    Role.FILLER: """please, just, directly, immediately, also, located, placed, positioned, situated
        in color, in colour""",
}


def _spellings(
    role: Role, synonyms: dict[str, str], canonical: tuple[str, ...] = ()
) -> dict[str, tuple[Role, str]]:
    entries = {value: (role, value) for value in canonical}
    for value, others in synonyms.items():
        entries |= dict.fromkeys(listed(others), (role, value))
        entries[value] = (role, value)
    return entries


NARROWER_WORDS: dict[str, tuple[Role, str]] = {
    word: (role, value)
    for role, table in _NARROWER.items()
    for value, words in table.items()
    for word in listed(words)
}
LEXICON: dict[str, tuple[Role, str]] = {
    **{word: (role, word) for role, words in _OTHERS.items() for word in listed(words)},
    **{words: (Role.PREPOSITION, words) for words in MADE_OF},
    **_spellings(Role.COLOUR, _COLOURS, COLOURS),
    **_spellings(Role.MATERIAL, _MATERIALS, MATERIALS),
    **_spellings(Role.PATTERN, _PATTERNS, PATTERNS),
    **_spellings(Role.STATE, _STATES, sum(STATES, ())),
    **_spellings(Role.GARMENT, _GARMENTS, sum(GARMENTS, ())),
    **_spellings(Role.PLACE, _PLACES),
    **_spellings(Role.SUPERLATIVE, _SUPERLATIVES),
    **_spellings(Role.DISTANCE, _DISTANCES),
    **{word: (Role.ORDINAL, str(rank)) for rank, word in enumerate(ORDINALS, start=1)},
    **_spellings(Role.RELATION, _RELATIONS),
    **NARROWER_WORDS,
}

POSTURES = next(group for group in STATES if "standing" in group)
# Modifiers that are the name of a thing when no other name follows.
NOUNS_TOO = listed(
    """orange, glass, paper, stone, wood, metal, steel, plastic, fabric, cloth, leather, rubber
    ceramic, porcelain, wicker, light, square, oval, blonde, blond, gold, violet, half, stripe"""
)
# Before a person these make a claim. Before a thing they name a kind, as in "french fries".
ORIGINS = listed(
    """african, american, arab, asian, british, caucasian, chinese, english, european, french
    german, hispanic, indian, italian, japanese, korean, latino, latina, mexican, russian
    spanish"""
)
# Materials that have no rivals to be checked against. By themselves they are names.
OTHER_MATERIALS = listed(
    """marble, granite, concrete, brick, bronze, brass, copper, pewter, titanium, velvet, denim
    silk, satin, suede, linen, nylon, wool, woolen, woollen, corduroy, cardboard, bamboo, mahogany
    plywood, terracotta, acrylic, silicone"""
)
SHADES = listed("dark, light, bright, pale, deep, neon, darker, lighter, medium")
# Words that sharpen the place after them, and words that round off the place before them.
BEFORE_PLACE = listed("far, very, extreme, most, all the way, way")
AFTER_PLACE = listed("most, side, corner, row, edge, hand side, hand corner")
# A place after one of these is where the thing is turned, and not where it is.
DIRECTED_VERBS = listed(
    "facing, looking, looks, pointing, pointed, turned, turning, heading, going, moving, leaning"
)
