import time
from importlib.resources import files

import pytest

from rover_agent.language.parsing import parse
from rover_agent.language.structure import Attribute, Description, Pick
from rover_agent.language.words import NARROWER_WORDS, Role
from tests.language.parts import RED, WHITE, WOODEN, related, state, thing, wearing

NAMES = {
    "like a modifier": "orange; glass; light; hot dog; wine glass; red wine; traffic light",
    "like a verb": "building; sewing machine; potted plant; running shoes; salad dressing; moped",
    "compound": "teddy bear; dining table; frying pan; orange juice; power drill; stuffed animal",
    "kind": "electric kettle; remote control; french fries; folding chair; hot water bottle",
    "like an adjective": "couscous salad; vegetable soup; olive oil; candy cane; night-light bulb",
    "shaped like one": "body lotion; rugby ball; laundry basket; sticky notes; tabby cat",
    "like a material": "marble; brick; concrete mixer; cardboard boxes; ball of wool",
    "with a sense": "orange (fruit); glass (for drinking); mouse (computer equipment)",
    "with a part": "cup of tea; back of a chair; front half of a bus; baby's bottle",
    "of a picture": "frame of the picture; owner of the photo",
    "product": "oat milk; whole milk; salted butter; USB-C cable; 3D printer; vitamin A",
    "brand": "Red Bull; Dr. Pepper; Old Spice; Smith & Nephew; Boeing 747; iPhone 15 Pro",
    "latin script": "der Hund in der Küche; un chat sur le lit; o gato no sofá; gato do vizinho",
    "other script": "красная чашка, синяя ложка; 红色的杯子; كوب أحمر; 🐶",
}
ATTRIBUTES = {
    "Is there a red sofa?": thing("sofa", RED),
    "find red kettles": thing("kettles", RED),
    "a photo of a reddish kettle": thing("kettle", RED),
    "gray wood stool": thing("stool", Attribute("colour", "grey"), WOODEN),
    "red-and-white tram": thing("tram", RED, WHITE),
    "mug (red)": thing("mug", RED),
    "orange orange": thing("orange", Attribute("colour", "orange")),
    "glass jug": thing("jug", Attribute("material", "glass")),
    "cushion with stripes": thing("cushion", Attribute("pattern", "striped")),
    "gate that is shut": thing("gate", state("closed")),
    "drawer that isn't open": thing("drawer", state("open", negated=True)),
    "headlights on": thing("headlights", state("switched on")),
    "a kettle that is off": thing("kettle", state("switched off")),
    "cat sitting on a mat": thing("cat", state("sitting"), related("on", "mat")),
    "jug sitting on a mat": thing("jug", related("on", "mat")),
    "the traffic light red": thing("traffic light", RED),
    "the chair made of wood": thing("chair", WOODEN),
    "chair not made of wood": thing("chair", Attribute("material", "wooden", negated=True)),
    "red chair in the picture": thing("chair", RED),
    "orange made of wood": thing("orange", WOODEN),
    "something red": thing("", RED),
}
CLOTHING = {
    "person in a yellow jacket": thing("person", wearing("jacket", "yellow")),
    "lady wearing a blue coat and gloves": thing(
        "woman", wearing("jacket", "blue"), wearing("gloves")
    ),
    "cyclist dressed in pink": thing("cyclist", wearing("", "pink")),
    "green sweater kid": thing("child", wearing("sweater", "green")),
    "worker without a hard hat": thing("worker", wearing("helmet", negated=True)),
    "worker not wearing gloves": thing("worker", wearing("gloves", negated=True)),
    "worker with no helmet or vest": thing(
        "worker", wearing("helmet", negated=True), wearing("vest", negated=True)
    ),
    "wearing a scarf": thing("person", wearing("scarf")),
    "man in red slicing bread": thing("man", wearing("", "red"), "slicing bread"),
    "man in a red canoe": thing("man", related("in", thing("canoe", RED))),
    "poodle with a sweater": thing("poodle", related("with", "sweater")),
}
RELATIONS = {
    "red mug to the left of the kettle": thing("mug", RED, related("left of", "kettle")),
    "mug right of a kettle": thing("mug", related("right of", "kettle")),
    "mug next to a kettle": thing("mug", related("near", "kettle")),
    "mug right beside a kettle": thing("mug", related("near", "kettle")),
    "mug far from the kettle": thing("mug", related("near", "kettle", negated=True)),
    "lamp over the piano": thing("lamp", related("above", "piano")),
    "box underneath a desk": thing("box", related("below", "desk")),
    "box on top of a wardrobe": thing("box", related("on", "wardrobe")),
    "girl in La Paz": thing("girl", related("in", "la paz")),
    "a bear in the picture frame": thing("bear", related("in", "picture frame")),
    "straw in the shot glass": thing("straw", related("in", "shot glass")),
    "key inside a jar": thing("key", related("in", "jar")),
    "van in front of a barn": thing("van", related("in front of", "barn")),
    "van that is not behind a barn": thing("van", related("behind", "barn", negated=True)),
    "someone carrying a ladder": thing("person", related("holding", "ladder")),
    "jar with coins in it": thing("jar", related("with", "coins")),
    "jar without a lid": thing("jar", related("with", "lid", negated=True)),
    "rug between a bed and a desk": thing("rug", related("between", "bed", "desk")),
    "rug between two beds": thing("rug", related("between", "bed", "bed")),
    "jug by a fork and a pan": thing("jug", related("near", "fork"), related("near", "pan")),
    "goat behind the white one": thing("goat", related("behind", thing("goat", WHITE))),
    "jug on the top shelf": thing("jug", related("on", thing("shelf", Pick("top")))),
    "goat near a boy in red": thing("goat", related("near", thing("boy", wearing("", "red")))),
}
PICKS = {
    "the leftmost jar": Pick("leftmost"),
    "jar on the far right": Pick("rightmost"),
    "second jar from the left": Pick("leftmost", 2),
    "jar, third from the top": Pick("top", 3),
    "12th jar from the right": Pick("rightmost", 12),
    "second from left jar": Pick("leftmost", 2),
    "jar in the lower left corner of the picture": Pick("bottom left"),
    "centre jar": Pick("middle"),
    "the second biggest jar": Pick("largest", 2),
    "jar in the background": Pick("at the back"),
    "jar closest to the camera": Pick("in front"),
    "the closest jar to the sink": Pick("nearest", other=Description("sink")),
    "jar furthest from the sink": Pick("farthest", other=Description("sink")),
}
UNCHECKED = {
    "expensive red vase": thing("vase", RED, "expensive"),
    "purple sparkly unicorn": thing("unicorn", Attribute("colour", "purple"), "sparkly"),
    "Anna's sofa": thing("sofa", "anna's"),
    "James' cup": thing("cup", "james'"),
    "Anna's red sofa": thing("sofa", RED, "anna's"),
    "rusty bike": thing("bike", "rusty"),
    "big happy dog": thing("dog", "big happy"),
    "old man": thing("man", "old"),
    "asian man": thing("man", "asian"),
    "ornate dining table": thing("dining table", "ornate"),
    "enormous red vase": thing("vase", RED, "enormous"),
    "vase that is hideous": thing("vase", "hideous"),
    "wonky chair": thing("chair", "wonky"),
    "gaudy red lamp": thing("lamp", RED, "gaudy"),
    "flimsy, white tent": thing("tent", WHITE, "flimsy"),
    "washable rug": thing("rug", "washable"),
    "mug on a marble table": thing("mug", related("on", thing("table", "marble"))),
    "squishy hot dog": thing("hot dog", "squishy"),
    "well-worn boot": thing("boot", "well-worn"),
    "egg-like stone": thing("stone", "egg-like"),
    "dripping tap": thing("tap", "dripping"),
    "snow covered car": thing("car", "snow covered"),
    "dark red vase": thing("vase", RED, "dark red"),
    "vase that is not dark red": thing("vase", "not dark red"),
    "vase (chipped)": thing("vase", "chipped"),
    "a cup yesterday": thing("cup", "yesterday"),
    "cup on Monday": thing("cup", "on monday"),
    "plant here": thing("plant", "here"),
    "boats tied": thing("boats", "tied"),
    "vase made of marble": thing("vase", "made of marble"),
    "vase made of wood or glass": thing("vase", "made of wood or glass"),
    "vase on a desk made of wood": thing("vase", related("on", "desk"), "made of wood"),
    "bear in the frame": thing("bear", "in the frame"),
    "bear in the picture on the wall": thing("bear", related("on", "wall"), "in the picture"),
    "three vases": thing("vases", "three"),
    "red or white vase": thing("vase", "red or white"),
    "vase and candle": thing("vase", "and candle"),
    "anything but a vase": thing("", "but a vase"),
    "no vase": thing("vase", "no"),
    "vase taller than the lamp": thing("vase", "taller than the lamp"),
    "vase lying on a rug": thing("vase", related("on", "rug"), "lying"),
    "vase left on a bench": thing("vase", related("on", "bench"), "left"),
    "largest vase on the left": thing("vase", Pick("largest"), "on the left"),
    "vase near an old clock": thing("vase", related("near", thing("clock", "old"))),
    "shelf with nothing on it": thing("shelf", "with nothing on it"),
    "goat facing left": thing("goat", "facing left"),
    "goat in the kitchen": thing("goat", "in the kitchen"),
    "girl smiling at the camera": thing("girl", "smiling at the camera"),
    "girl with curly hair": thing("girl", "with curly hair"),
    "girl without a straw hat": thing("girl", "without a straw hat"),
    "girl covered in mud": thing("girl", "covered in mud"),
    "white girl": thing("girl", "white"),
    'sign that says "red"': Description("sign", text="red"),
}
NARROWER = {
    "crimson kettle": thing("kettle", RED, "crimson"),
    "off-white kettle": thing("kettle", WHITE, "off-white"),
    "kettle that is not crimson": thing("kettle", "not crimson"),
    "steel kettle": thing("kettle", Attribute("material", "metal"), "steel"),
    "kettle made of steel": thing("kettle", Attribute("material", "metal"), "made of steel"),
    "shattered vase": thing("vase", state("broken"), "shattered"),
    "broken-down van": thing("van", state("broken"), "broken-down"),
    "vase on a maroon rug": thing("vase", related("on", thing("rug", RED, "maroon"))),
    "girl in sunglasses": thing("girl", wearing("glasses"), "sunglasses"),
    "girl without sunglasses": thing("girl", "without sunglasses"),
    "girl in blue jeans": thing("girl", wearing("trousers", "blue"), "jeans"),
    "girl in a red t-shirt": thing("girl", wearing("shirt", "red"), "t-shirt"),
    "girl in a dark blue shirt": thing("girl", wearing("shirt", "blue"), "dark blue"),
    "girl in navy": thing("girl", wearing("", "blue"), "navy"),
    "hoodie girl": thing("girl", wearing("sweater"), "hoodie"),
    "girl riding a pony": thing("girl", related("on", "pony"), "riding"),
    "girl not riding a pony": thing("girl", related("on", "pony", negated=True), "not riding"),
    "girl wearing a backpack": thing("girl", related("with", "backpack"), "wearing"),
    "poodle in a sweater": thing("poodle", related("with", "sweater"), "in"),
    "jar containing coins": thing("jar", related("with", "coins"), "containing"),
}
PARTS = ATTRIBUTES | CLOTHING | RELATIONS | UNCHECKED | NARROWER


def test_every_name_of_the_vocabulary_is_plain():
    text = files("rover_agent.perception").joinpath("vocabulary.txt").read_text(encoding="utf-8")
    names = [line for line in text.splitlines() if line and not line.startswith("#")]
    assert names
    assert [name for name in names if parse(name) != Description(name.lower())] == []


@pytest.mark.parametrize("name", "; ".join(NAMES.values()).split("; "))
def test_a_name_stays_plain(name):
    assert parse(name) == Description(name.lower())


@pytest.mark.parametrize("text", ["a kettle", " The  KETTLE. ", "where is my kettle?", '"kettle"'])
def test_what_surrounds_a_name_is_left_out(text):
    assert parse(text) == Description("kettle")


@pytest.mark.parametrize("text", PARTS)
def test_a_description_is_read_into_its_parts(text):
    assert parse(text) == PARTS[text]


@pytest.mark.parametrize(
    ("text", "synonym"),
    [
        ("grey mug", "gray mug"),
        ("mug below a shelf", "mug beneath a shelf"),
        ("mug near a pan", "mug next to a pan"),
        ("man in trousers", "man in pants"),
        ("man in a red shirt", "guy wearing a red shirt"),
    ],
)
def test_a_true_synonym_leaves_nothing_unchecked(text, synonym):
    assert parse(synonym) == parse(text)
    assert parse(synonym).unchecked == ()


@pytest.mark.parametrize("word", sorted(NARROWER_WORDS))
def test_every_word_that_says_more_than_is_checked_is_named(word):
    role, _ = NARROWER_WORDS[word]
    wordings = {Role.GARMENT: "girl in {}", Role.RELATION: "girl {} a box"}
    description = parse(wordings.get(role, "{} box").format(word))
    assert description.unchecked == (word,)
    assert description.attributes or description.relations


@pytest.mark.parametrize("text", PICKS)
def test_a_pick_is_read(text):
    assert parse(text) == thing("jar", PICKS[text])


@pytest.mark.parametrize("text", ["", " \n", "?!", "()", ", ,"])
def test_a_text_without_words_names_nothing(text):
    assert parse(text) == Description("")


@pytest.mark.parametrize(
    "piece", ["a", "(", "red or ", "jar of ", "near a jar that is ", "between a boy with a "]
)
def test_a_very_long_text_is_read_quickly_and_its_end_is_unchecked(piece):
    started = time.process_time()
    description = parse(f"jar {piece * 100_000} zebra")
    assert time.process_time() - started < 2
    assert description.unchecked[-1].endswith("zebra")
