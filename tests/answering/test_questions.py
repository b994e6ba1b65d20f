import pytest

from rover_agent.answering.english import names_in, singular
from rover_agent.answering.plans import plan_for


@pytest.mark.parametrize(
    ("question", "form", "things"),
    [
        ("Is there a cup?", "exists", ["cup"]),
        ("are there any red wine glasses in these photos", "exists", ["red wine glass"]),
        ("Have you ever seen my keys?", "exists", ["key"]),
        ("Is there a bottle of wine next to the laptop?", "exists", ["bottle of wine near laptop"]),
        ("Is there a trash can?", "exists", ["trash can"]),
        ("Is there an empty bottle?", "exists", ["empty bottle"]),
        ("Is there a picture frame in any image?", "exists", ["picture frame"]),
        ("Is there a photo with a dog and a cat?", "exists_together", ["dog", "cat"]),
        ("Does any image show a washing machine?", "exists_together", ["washing machine"]),
        ("How many people are there in total?", "count", ["person"]),
        ("How many knives do you see near the sink?", "count", ["knife near sink"]),
        ("Count the dining tables.", "count", ["dining table"]),
        ("How many picture frames are in the images?", "count", ["picture frame"]),
        ("How many of the photos have a bus?", "count_images", ["bus"]),
        ("In how many images is there a dog?", "count_images", ["dog"]),
        ("Which images show both a cup and a laptop?", "which_images", ["cup", "laptop"]),
        (
            "Which photos contain a cup, a fork, and a bowl?",
            "which_images",
            ["cup", "fork", "bowl"],
        ),
        ("Show me all the pictures of horses", "which_images", ["horse"]),
        ("Where did you see a kettle?", "where", ["kettle"]),
        ("Where\u2019s the remote?", "where", ["remote"]),
    ],
)
def test_questions_that_are_computed(question, form, things):
    plan = plan_for(question)
    assert (plan.form, list(map(str, plan.things))) == (form, things)


@pytest.mark.parametrize(
    "question",
    [
        "How many people are wearing hats?",
        "How many people are sitting?",
        "How many cups are red?",
        "How many cups are empty?",
        "How many kinds of fruit are there?",
        "How many legs does the chair have?",
        "Is there a cup on the table?",
        "Is there a man without a hat?",
        "Are there two cups?",
        "Is there no cup?",
        "Which images do not show a cup?",
        "Which images show a cup and a fork or a knife?",
        "Where is the dog looking?",
        "What colour is the cup?",
    ],
)
def test_questions_that_evidence_alone_would_get_wrong_are_not_computed(question):
    assert plan_for(question) is None


@pytest.mark.parametrize(
    ("question", "names"),
    [
        ("What colour is the office chair near the window?", ["office chair", "window"]),
        ("What is the man holding?", ["man"]),
        ("What is the dog's breed?", ["dog"]),
        ("Describe this photo.", []),
    ],
)
def test_the_things_that_a_question_names(question, names):
    assert names_in(question) == names


def test_singulars():
    plural = (
        "benches ties vases boxes cookies puppies tomatoes scissors glasses cactus toothbrushes"
    )
    expected = "bench tie vase box cookie puppy tomato scissors glasses cactus toothbrush"
    assert list(map(singular, plural.split())) == expected.split()
