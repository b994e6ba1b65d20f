"""Lists of nouns. A noun that is in none of them is still understood as a name."""

import re


def listed(entries: str) -> frozenset[str]:
    """Return the entries that lie between commas and line breaks."""
    return frozenset(entry.strip() for entry in re.split(r"[,\n]", entries) if entry.strip())


# Kinds of thing whose names hold a word that would otherwise be read as a claim.
COMPOUNDS = listed(
    """black board, black bear, black bean, black pepper, black tea, black olive, black box
    white board, white wine, white bread, white rice, white chocolate, white house, egg white
    brown bear, brown rice, brown sugar, brown bread, hash brown, grey hound, grey whale
    red wine, red panda, red onion, red cabbage, red pepper, red carpet, red velvet, red bull
    red blood cell, white blood cell, red cross, green bean, green onion, green tea, green house
    green pepper, blue cheese, blue berry, blue jay, blue whale, black berry, yellow pages
    orange juice, orange slice, orange peel, orange tree, orange soda, orange wedge, blood orange
    golden retriever, golden gate, gold fish, silver ware, navy ship, great dane
    paper towel, paper bag, paper clip, paper cutter, paper shredder, paper roll, paper tray
    plastic bag, plastic wrap, wooden spoon, metal surface, metal detector, rubber band
    rubber duck, rubber stamp, glass cleaner, fabric softener, wood stove, wood chipper
    steel wool, aluminium foil, aluminum foil, stained glass, stone fruit, china cabinet
    top hat, tank top, crop top, table top, counter top, stove top, roof top, bottle top, lap top
    desk top, spinning top, front door, back door, front loader, store front, back pack, back seat
    chair back, seat back, back rest, rear view mirror, middle finger, shopping center
    shopping centre, entertainment center, center console, bell bottom, right angle
    hot dog, hot tub, hot sauce, hot plate, hot chocolate, hot air balloon, hot pot, cold cut
    high chair, high heel, hard hat, hard drive, hard disk, soft drink, soft toy, flat screen
    flat iron, long board, big ben, little finger, mini fridge, giant panda, round table
    light switch, light bulb, light fixture, light pole, light post, light house, light rail
    light box, light meter, dark chocolate, square root, wet suit, wet wipe, wet floor sign
    dry erase board, dry wall, open sign, whole wheat, dirty laundry, plain flour, sharp pencil
    running shoe, running track, running machine, walking stick, walking cane, walking frame
    walking boot, standing desk, standing lamp, sitting room, jumping rope, riding boot
    carrying case, holding tank, sleeping bag, playing card, playing field, flying saucer
    flying disc, hanging basket, reading glasses, reading lamp, drinking glass, drinking straw
    drinking fountain, cutting board, chopping board, dining table, dining chair, dining room
    washing machine, frying pan, steering wheel, parking meter, parking lot, shopping cart
    shopping bag, rocking chair, rocking horse, swimming pool, watering can, ironing board
    bathing suit, cooking pot, baking sheet, baking tray, serving spoon, living room, polar bear
    rolling pin, measuring cup, measuring tape, mixing bowl, fishing rod, praying mantis
    first aid, first aid kit, second hand, one way sign, do not enter sign, no entry sign
    no parking sign, no smoking sign, for sale sign, four poster bed, three wheeler, four wheeler
    salt and pepper, fish and chips, mac and cheese, macaroni and cheese, pick up truck
    jack in the box, corn on the cob, on off switch, close up, make up, push up, t bone
    picture frame, photo frame, photo album, number plate, license number, life jacket
    shot glass, photo paper, still life, still water, traffic light, street light, stop light
    signal light, warning light, brake light, tail light, head light, fog light, ceiling light
    wall light, night light, desk light, porch light, flood light, spot light, flash light
    bike light, indicator light, status light, power light, exit light, pendant light, tea light
    hot water bottle, rocky road, dim sum, horizontal bar, sticky note, sticky tape, floppy disk
    sippy cup, gummy bear, easy chair, lazy susan, fizzy drink, bouncy castle, cardboard box
    brick wall, concrete mixer, marble cake, marble run, brass band, linen closet, bamboo shoot
    wall hanging, whole milk, whole grain, washing up liquid, half and half, heavy cream
    black coffee, black currant, white vinegar, white sugar, red lentil, red kidney bean
    old spice, new balance, under armour, right guard, big mac, 7 up, blue moon, pink lady, new york
    golden delicious, red delicious, head & shoulders, head and shoulders, black & decker
    black and decker, ben & jerry's, ben and jerry's, bud light, coors light, red stripe, air max"""
)
# Participles that name a kind when they come before a noun, as in "potted plant".
KIND_PARTICIPLES = listed(
    """potted, framed, stuffed, boiled, fried, baked, mashed, scrambled, grilled, roasted, canned
    tinned, bottled, barbed, whipped, iced, smoked, dried, pickled, glazed, powdered, minced
    corned, poached, steamed, shredded, corrugated, printed, integrated, articulated
    skimmed, semi-skimmed, salted, unsalted, sweetened, unsweetened, condensed, evaporated"""
)
# Nouns that end as verbs, adverbs and adjectives do.
NOUNS_IN_DISGUISE = listed(
    """building, ceiling, painting, railing, drawing, string, spring, swing, sling, icing, frosting
    topping, dressing, pudding, stuffing, filling, seasoning, awning, earring, keyring, clothing
    bedding, stocking, legging, lightning, lighting, dumpling, duckling, gosling, seedling, sapling
    siding, flooring, fencing, scaffolding, packaging, wiring, tubing, piping, bearing, housing
    casing, carving, engraving, writing, lettering, marking, crossing, opening, wedding, viking
    herring, starling, bunting, netting, shelving, molding, moulding, fitting, evening, morning
    thing, something, anything, everything, hamstring, shoestring, drawstring, plumbing, paving
    moped, flatbed, bunkbed, daybed, sunbed, seabed, riverbed, flowerbed, bobsled, woodshed, hundred
    fish, dish, radish, polish, relish, varnish, garnish, danish, squash, wireless, handful
    lily, jelly, belly, family, trolly, dolly, holly, assembly, supply, gully, filly, italy"""
)
# Nouns that have the shape of "wonky" or "washable", and often open a name.
LIKE_ADJECTIVES = listed(
    """body, candy, brandy, whisky, gravy, jelly, belly, lily, holly, daisy, pansy, poppy, ivy, ruby
    rugby, army, buggy, caddy, dolly, trolly, dinghy, trophy, copy, study, lobby, hobby, derby
    nappy, dummy, mummy, daddy, mommy, tummy, tabby, husky, guppy, paddy, rally, lolly, doggy, piggy
    veggy, hanky, pinky, epoxy, crucible, mandible"""
)

INFORMAL_PEOPLE = {
    "guy": "man",
    "dude": "man",
    "bloke": "man",
    "gentleman": "man",
    "guys": "men",
    "dudes": "men",
    "lady": "woman",
    "gal": "woman",
    "ladies": "women",
    "kid": "child",
    "kids": "children",
    "ppl": "people",
    "someone": "person",
    "somebody": "person",
    "anyone": "person",
    "anybody": "person",
}
# No garment is named after these, so "woman sunglasses" is two phrases and "cowboy hat" is one.
PLAIN_PEOPLE = frozenset(INFORMAL_PEOPLE) | listed(
    "person, man, woman, boy, girl, child, player, male, female"
)
PEOPLE = PLAIN_PEOPLE | listed(
    """human, adult, baby, toddler, infant, teen, teenager, youth, blonde, brunette
    mother, father, mom, mum, dad, parent, grandma, grandpa, granny, grandmother, grandfather, son
    daughter, sister, brother, wife, husband, bride, groom, friend, lad, skier, snowboarder, surfer
    skater, skateboarder, rollerblader, cyclist, bicyclist, motorcyclist, biker, rider, jockey
    runner, jogger, hiker, swimmer, climber, dancer, athlete, batter, hitter, catcher, umpire, ump
    referee, goalie, goalkeeper, spectator, pedestrian, passenger, driver, pilot, sailor, worker
    builder, farmer, chef, cook, waiter, waitress, bartender, vendor, cashier, customer, shopper
    doctor, nurse, patient, teacher, student, officer, cop, guard, soldier, firefighter, cowboy
    policeman, policewoman, fireman, businessman, businesswoman, fisherman, postman, workman
    mechanic, engineer, courier, visitor, tourist, photographer, musician, singer, clown, intruder
    employee, technician, operator"""
)
# Machines and tools that end in a word for a person.
NOT_PEOPLE = listed(
    """record player, cd player, dvd player, mp3 player, music player, media player, cassette player
    screw driver, impact driver, table runner, cake batter, pancake batter, dream catcher
    mouth guard, shin guard, mud guard, gingerbread man, snow man"""
)
ANIMALS = listed(
    """animal, dog, puppy, cat, kitten, horse, pony, cow, calf, bull, sheep, lamb, goat, pig, bird
    chicken, duck, goose, rabbit, squirrel, deer, bear, cub, lion, tiger, elephant, giraffe, zebra
    monkey, camel, fox, wolf, donkey, pigeon, seagull, penguin, teddy, doll, snowman, mannequin
    hamster, rat, frog, lizard, turtle, owl, parrot, crow, eagle, swan, dove, hen, panda, gorilla
    koala, kangaroo, raccoon, leopard, cheetah, buffalo, moose, llama, foal, poodle, terrier, pet"""
)
# "With long hair" and "with an arm up" speak of a look or a pose, which no box can confirm.
BODY_PARTS = listed(
    """hair, beard, mustache, moustache, goatee, ponytail, head, face, eye, mouth, nose, ear, tongue
    neck, arm, hand, finger, leg, knee, foot, shoulder, hip, butt, body, skin, smile, tail
    sleeve"""
)
# Things that are worn, but are not among the garments that have rivals.
OTHER_WEAR = listed(
    """uniform, wetsuit, suit, costume, outfit, robe, gown, bikini, swimsuit, pajamas, pyjamas
    overalls, mask, goggles, headband, bandana, sock, sandal, headphones, diaper, bib, hood"""
)
# Surroundings have no box for a thing to be in or on.
SETTINGS = listed(
    """air, midair, room, kitchen, bathroom, bedroom, office, hallway, restaurant, park, zoo, city
    town, wild, rain, sun, sunlight, shade, daylight, night, day, morning, evening, winter, summer
    focus, view, motion, flight, profile, row, line, group, side, end, edge, corner, area, way"""
)
# One is "at" these by being beside them.
STATIONS = listed("table, desk, counter, bar, sink, stove, door, window, gate, computer, laptop")
# "On" or "off" after one of these is its state.
SWITCHABLE = listed(
    """light, lamp, headlight, torch, flashlight, tv, television, screen, monitor, display, computer
    laptop, phone, stove, oven, hob, burner, heater, fan, engine, machine, switch, tap, faucet"""
)
# In "a pair of red shoes", the pair is as red as the shoes.
PORTIONS = listed("pair, piece, slice, bunch, stack, pile, set, sheet, roll, group, herd, flock")
PICTURES = listed("photo, photograph, picture, pic, image, scene, shot, frame")
