import pytest

from rover_agent import ask
from rover_agent.answering.rules import plan_for
from rover_agent.language.phrasing import phrase
from tests.fakes import LEFT, ScriptedModel, picture
from tests.printing import with_code


@pytest.fixture
def memory(literate, labelled):
    literate.remember(labelled)
    return literate


@pytest.mark.parametrize(
    ("question", "form", "things"),
    [
        ("What does the label say?", "reading", ["label"]),
        ("What does it say on the red box?", "reading", ["red box"]),
        ("What is written on the van in image 1?", "reading", ["van"]),
        ("What text is in the photo?", "reading", []),
        ("What does the picture say?", "reading", []),
        ("Can you read the sign, please?", "reading", ["sign"]),
        ("What is the number plate of the white car?", "reading", ["white car"]),
        ("What is the number of the bus?", "reading", ["bus"]),
        ("What is the number of cups?", "count", ["cups"]),
        ("Is there a box that says FRAGILE?", "exists", ['box saying "FRAGILE"']),
        ("Does the sign say please do not enter?", "exists", ['sign saying "please do not enter"']),
        ("Does anything say SALE?", "exists", ['text saying "SALE"']),
        ("How many boxes that say salt and pepper are there?", "count", None),
        ("How many boxes say FRAGILE?", "count", ['boxes saying "FRAGILE"']),
        ("Which photos say EXIT?", "which_images", ['text saying "EXIT"']),
        ('Which images show the text "A 7"?', "which_images", ['text saying "A 7"']),
        ("Which box says FRAGILE?", "where", ['box saying "FRAGILE"']),
        ("Where is the sign that says EXIT?", "where", ['sign saying "EXIT"']),
        ("What colour is the box that says FRAGILE?", "colour", ['box saying "FRAGILE"']),
    ],
)
def test_plans(question, form, things):
    plan = plan_for(question)
    assert plan.form == form
    assert [phrase(thing) for thing in plan.things] == (
        ['boxes saying "salt and pepper"'] if things is None else things
    )


def test_what_a_thing_says(memory):
    answer = ask(memory, "What does the cup say in desk.png?")
    assert (answer.kind, answer.value, answer.sure) == ("computed", ["FRAGILE"], True)
    assert f'"FRAGILE" [#{answer.evidence[0].id}]' in answer.text


def test_a_label_that_was_not_made_out_gets_the_text_unsurely(memory):
    answer = ask(memory, "What does the label say in hall.png?")
    assert (answer.value, answer.sure) == (["AB 1O3 CD", "EXIT"], False)


def test_a_thing_with_no_text_does_not_get_its_neighbours(memory):
    answer = ask(memory, "What does the apple say in hall.png?")
    assert (answer.value, answer.sure) == ([], False)


def test_yes_is_sure_and_no_never_is(memory):
    yes = ask(memory, "Does the cup say FRAGILE?")
    no = ask(memory, "Does the apple say FRAGILE?")
    assert (yes.value, yes.sure, no.value, no.sure) == (True, True, False, False)
    assert 'the text "FRAGILE", but not seen to be on an apple' in no.text


@pytest.mark.parametrize(
    "question",
    [
        "What does the label say?",
        "What does the cup say?",
        "What text is there?",
        "Does anything say EXIT?",
        "Is there a kettle that says EXIT?",
        "How many kettles say EXIT?",
        "Which photos say EXIT?",
    ],
)
def test_unread_photos_are_never_not_seen(literate, labelled, question):
    literate.remember(labelled, read=False)
    answer = ask(literate, question)
    assert "not seen" not in answer.text.lower()
    assert "2 pictures have not been read" in answer.text
    assert not answer.sure


def test_a_chat_model_gets_the_text_as_data(memory):
    model = ScriptedModel(replies=["It is delicate."], received=[])
    ask(memory, "Why is the cup in desk.png packed?", model=model)
    assert 'Text read in it: "Café Nº 10", "FRAGILE"' in model.received[-1][1].content[0]["text"]


def test_a_chat_model_is_asked_for_what_was_not_read(literate, labelled):
    literate.remember(labelled, read=False)
    model = ScriptedModel(replies=["It says FRAGILE."], received=[])
    assert ask(literate, "What does the cup say?", model=model).kind == "generated"


def test_each_of_two_texts_is_checked(memory):
    answer = ask(memory, "Is there a cup that says FRAGILE and a cup that says POISON?")
    assert answer.value is False and "POISON" in answer.text


def test_a_reading_is_not_sure_while_another_picture_is_unread(memory):
    memory.remember(picture(cup=LEFT, serial=9), read=False)
    answer = ask(memory, "What does the cup say?")
    assert not answer.sure and "1 picture has not been read" in answer.text


def test_printed_words_are_no_barcode(memory):
    assert ask(memory, "Is there a barcode that says FRAGILE?").value is False
    memory.remember(with_code(picture(serial=9), "FRAGILE", "QRCode"))
    answer = ask(memory, "Is there a QR code that says FRAGILE?")
    assert answer.sure and [hit.label for hit in answer.evidence] == ["barcode"]


@pytest.mark.parametrize("words", ["that does not say EXIT", "without EXIT written on it"])
def test_what_a_thing_does_not_say_is_not_left_to_a_small_model(memory, words):
    answer = ask(memory, f"Is there a cup {words}?")
    assert (answer.kind, answer.sure) == ("computed", False)
