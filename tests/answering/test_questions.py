import pytest

from rover_agent.answering.english import names_in
from rover_agent.answering.plans import Plan
from rover_agent.answering.rules import plan_for
from rover_agent.answering.wording import named
from rover_agent.language.phrasing import unchecked_words


@pytest.mark.parametrize(
    ("question", "form", "things"),
    [
        ("Is there a cup?", "exists", ["cup"]),
        ("are there any red wine glasses in these photos", "exists", ["red wine glass"]),
        ("Have you ever seen my keys?", "exists", ["key"]),
        ("Is there a bottle of wine next to the tv?", "exists", ["bottle of wine near a tv"]),
        ("Is there a trash can?", "exists", ["trash can"]),
        ("Is there an empty bottle?", "exists", ["empty bottle"]),
        ("Is there a picture frame in any image?", "exists", ["picture frame"]),
        ("Is there a man without a hat?", "exists", ["man without a hat"]),
        ("Is there a black and white cat?", "exists", ["black and white cat"]),
        ("Is there a cup on a table and a dog?", "exists", ["cup on a table", "dog"]),
        ("Is there a cup between a fork and a pen?", "exists", ["cup between a fork and a pen"]),
        ("Is the sofa red?", "exists", ["red sofa"]),
        ("Is the wine glass empty?", "exists", ["empty wine glass"]),
        ("Is the cup to the left of the laptop?", "exists", ["cup left of a laptop"]),
        ("Is the cup in the photo?", "exists", ["cup"]),
        ("Are any cups red?", "exists", ["red cup"]),
        ("Is the traffic light red?", "exists", ["red traffic light"]),
        ("Is the chair made of wood?", "exists", ["wooden chair"]),
        ("Is there a bear in the picture frame?", "exists", ["bear in a picture frame"]),
        ("Is there a bear in the photo album?", "exists", ["bear in a photo album"]),
        ("Is there a car in the video game?", "exists", ["car in a video game"]),
        ("Is the cup in the photo red?", "exists", ["red cup"]),
        ("Is there a plant here?", "exists", ["plant"]),
        ("Are the cups red?", "all_are", ["cup", "red cup"]),
        ("Is every cup on a table?", "all_are", ["cup", "cup on a table"]),
        ("Is the left cup red?", "picked_is", ["cup on the left", "red cup"]),
        ("Is there a photo with a dog and a cat?", "exists_together", ["dog", "cat"]),
        ("Does any image show a washing machine?", "exists_together", ["washing machine"]),
        ("How many people are there in total?", "count", ["person"]),
        ("How many people are wearing hats?", "count", ["person in a hat"]),
        ("How many cups are red?", "count", ["red cup"]),
        ("How many knives do you see near the sink?", "count", ["knife near a sink"]),
        ("Count the dining tables.", "count", ["dining table"]),
        ("How many picture frames are in the images?", "count", ["picture frame"]),
        ("How many of the photos have a bus?", "count_images", ["bus"]),
        ("In how many images is there a dog?", "count_images", ["dog"]),
        ("Which images show both a cup and a laptop?", "which_images", ["cup", "laptop"]),
        ("Which photos contain a cup, a fork, and a pen?", "which_images", ["cup", "fork", "pen"]),
        ("Show me all the pictures of horses", "which_images", ["horse"]),
        ("Which photos do you remember?", "which_images", []),
        ("Where did you see a kettle?", "where", ["kettle"]),
        ("Where\u2019s the remote?", "where", ["remote"]),
        ("What colour is the chair near the window?", "colour", ["chair near a window"]),
        ("What is the color of the largest car?", "colour", ["largest car"]),
        ("Are there more cups than bowls in the image?", "more", ["cup", "bowl"]),
        ("Are there fewer red cups than blue cups?", "fewer", ["red cup", "blue cup"]),
        ("Which photo has the most people?", "most", ["person"]),
        ("What is in the image?", "contents", []),
        ("What objects are there?", "contents", []),
        ("What is the difference between the two photos?", "changes", []),
    ],
)
def test_questions_that_are_computed(question, form, things):
    plan = plan_for(question)
    assert (plan.form, list(map(named, plan.things))) == (form, things)


@pytest.mark.parametrize(
    ("question", "things", "without"),
    [
        ("Which images do not show a cup?", [], ["cup"]),
        ("Which photos have no people in them?", [], ["person"]),
        ("Which photos show neither a cat nor a dog?", [], ["cat", "dog"]),
        ("Which photos have a cup but no fork and no knife?", ["cup"], ["fork", "knife"]),
        ("Which photos show a cup without a laptop?", ["cup"], ["laptop"]),
        ("Which photos show a man without a hat?", ["man without a hat"], []),
        ("Is there a cup but no fork?", ["cup"], ["fork"]),
    ],
)
def test_what_an_image_must_not_show(question, things, without):
    plan = plan_for(question)
    assert (list(map(named, plan.things)), list(map(named, plan.without))) == (things, without)


@pytest.mark.parametrize(
    "question",
    [
        "How many kinds of fruit are there?",
        "How many legs does the chair have?",
        "Is there no cup but a fork?",
        "How many cups are in each photo?",
        "Is there a cup in two photos?",
        "Which images show a cup and a fork or a knife?",
        "Which photo has more cups than bowls?",
        "Where is the dog looking?",
        "List the ingredients.",
        "¿Hay una taza?",
    ],
)
def test_questions_that_the_rules_would_get_wrong_have_no_plan(question):
    assert plan_for(question) is None


@pytest.mark.parametrize(
    "question",
    [
        "What is on the cup?",
        "Why is it so dark?",
        "What colour are they?",
        "Is the red sofa comfortable?",
        "Is the cup on the table hot?",
        "Is the sofa red or grey?",
        "Is the cup new?",
        "Is the cup not on the left?",
    ],
)
def test_questions_that_a_model_must_look_at(question):
    assert plan_for(question) == Plan("open")


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("What colour is the office chair near the window?", ["office chair", "window"]),
        ("What is the man holding?", ["man"]),
        ("What is the dog's breed?", ["dog"]),
        ("Why are the knives on the bookshelves?", ["knife", "bookshelf"]),
        ("Describe this photo.", []),
    ],
)
def test_the_things_that_a_question_names(question, names):
    assert names_in(question) == names


@pytest.mark.parametrize(
    ("question", "form", "words"),
    [
        ("How many cups are on the left?", "count", ("on the left",)),
        ("Are there two cups on the left?", "count_is", ("on the left",)),
        ("Are the left cups red?", "all_are", ("on the left",)),
        ("Are there two cups and a fork?", "exists", ("two",)),
        ("Which photos show two cups and a fork?", "which_images", ("two",)),
        ("Did you see a cup yesterday?", "exists", ("yesterday",)),
        ("Is there a bear in the picture on the wall?", "exists", ("in the picture",)),
    ],
)
def test_words_that_a_plan_cannot_check_are_named(question, form, words):
    plan = plan_for(question)
    assert (plan.form, unchecked_words(plan.things[0])) == (form, words)


@pytest.mark.parametrize(
    ("amount", "bounds"),
    [
        ("two", (2, 2)),
        ("only 12", (12, 12)),
        ("at least two", (2, None)),
        ("two or more", (2, None)),
        ("more than one", (2, None)),
        ("no more than three", (0, 3)),
        ("fewer than three", (0, 2)),
    ],
)
def test_a_number_in_a_question_bounds_the_count(amount, bounds):
    plan = plan_for(f"Are there {amount} cups?")
    assert (plan.form, plan.bounds) == ("count_is", bounds)
