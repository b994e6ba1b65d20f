import pytest

from rover_agent.language.parsing import parse
from rover_agent.language.phrasing import phrase, unchecked_words


@pytest.mark.parametrize(
    ("query", "meaning"),
    [
        ("the box that says FRAGILE", 'box saying "FRAGILE"'),
        ("red box saying this side up", 'red box saying "this side up"'),
        ("a sign that says keep off the grass.", 'sign saying "keep off the grass"'),
        ('box that says "do not stack" on the table', 'box saying "do not stack" and on a table'),
        ("box that says FRAGILE on the table", 'box saying "FRAGILE" and on a table'),
        ("box with FRAGILE written on it", 'box saying "FRAGILE"'),
        ("box labelled 'Toys'", 'box saying "Toys"'),
        ("the book titled War and Peace", 'book saying "War and Peace"'),
        ("cup left of the box that says FRAGILE", 'cup left of a box saying "FRAGILE"'),
        ("sign on the wall that says EXIT", 'sign saying "EXIT" and on a wall'),
        ('the "EXIT" sign', 'sign saying "EXIT"'),
        ("car with the number plate AB 123 CD", 'car saying "AB 123 CD"'),
        ("serial number X-2291", 'text saying "X-2291"'),
        ("sign that says 10 Downing Street", 'sign saying "10 Downing Street"'),
        ("tag that says 50% off", 'tag saying "50% off"'),
        ("fishing line that says PRO", 'fishing line saying "PRO"'),
        ("the word hello", 'text saying "hello"'),
        ("something that says OPEN", 'text saying "OPEN"'),
    ],
)
def test_what_a_thing_says(query, meaning):
    assert phrase(parse(query)) == meaning
    assert unchecked_words(parse(query)) == ()


@pytest.mark.parametrize(
    "query",
    [
        "a man reading a book",
        'a "cup"',
        "number plate",
        "serial number on the box",
        "a box that does not say FRAGILE",
        "a wall with something written on it",
        "a marked box",
        "man reading 2 books",
        "woman reading TV guide",
        "woman saying goodbye",
        "screen showing the text editor",
        "page with the words highlighted",
    ],
)
def test_other_words_ask_for_no_text(query):
    assert not parse(query).mentions_text


def test_what_a_thing_does_not_say_is_left_unchecked():
    assert "fragile" in " ".join(unchecked_words(parse("a box that does not say FRAGILE")))
