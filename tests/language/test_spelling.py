import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rover_agent.language.codes import gtins_of
from rover_agent.language.spelling import Closeness, Wanted, key_of


def closeness(query, line, **options):
    return Wanted(query).closeness(line, key_of(line), **options)


@pytest.mark.parametrize(
    ("query", "line", "expected"),
    [
        ("fragile", "FRAGILE!", "WHOLE_LINE"),
        ("AB 123 CD", "ab-123cd", "WHOLE_LINE"),
        ("cafe creme", "Café Cre\u0300me", "WHOLE_LINE"),
        ("strasse", "Straße", "WHOLE_LINE"),
        ("smorrebrod", "Smørrebrød", "WHOLE_LINE"),
        ("2.49", "2,49 €", "WHOLE_LINE"),
        ("exit", "Emergency exit only", "WHOLE_WORDS"),
        ("7", "Gate 7", "WHOLE_WORDS"),
        ("出口", "安全出口", "WHOLE_WORDS"),
        ("выход", "ЗАПАСНОЙ ВЫХОД", "WHOLE_WORDS"),
        ("$1299.00", "$1,299.00", "WHOLE_LINE"),
        ("299", "$1,299.00", "PART_OF_WORD"),
        ("パス", "バス", None),
        ("$12.99", "€12.99", "LOOK_ALIKE"),
        ("12.99", "€12.99", "WHOLE_LINE"),
        ("Temp 5 C", "Temp -5 C", "LOOK_ALIKE"),
        ("exit", "Brexit", "PART_OF_WORD"),
        ("SN 1005", "SN 1OO5", "LOOK_ALIKE"),
        ("hello", "HE11O", "LOOK_ALIKE"),
        ("2.49", "24.9", "LOOK_ALIKE"),
        ("fragile", "FRAGTLE", "ONE_WRONG"),
        ("fragile", "very FRAGIE", "ONE_WRONG"),
        ("fragile", "FRRAGILE goods", "ONE_WRONG"),
        ("fragile", "RAGILE", "ONE_WRONG"),
        ("fragile", "FRAGTLF", None),
        ("exit", "edit", None),
        ("7", "Gate 17", None),
        ("1", "I am here", None),
        ("rest", "more stuff", None),
        ("123456", "123457", None),
    ],
)
def test_how_a_line_matches(query, line, expected):
    assert closeness(query, line) == (expected and Closeness[expected])


def test_a_barcode_is_not_forgiven_a_wrong_character():
    assert closeness("ORDER-77A", "ORDER-77C") == Closeness.ONE_WRONG
    assert closeness("ORDER-77A", "ORDER-77C", is_code=True) is None


@given(st.text(string.ascii_lowercase, min_size=6, max_size=30), st.data())
def test_the_pieces_cover_any_one_wrong_character(word, data):
    at = data.draw(st.integers(0, len(word) - 1))
    put, skipped = data.draw(st.sampled_from([("x", 1), ("", 1), ("x", 0)]))
    line = f"the {word[:at]}{put}{word[at + skipped :]} end"
    key = key_of(line)
    suffixes = [key[start : start + 12] for start in range(len(key))]
    assert closeness(word, line)
    assert any(
        suffix.startswith(start[:12]) and then in suffix[len(start) :]
        for start, then in Wanted(word).forgiving_pieces
        for suffix in suffixes
    )


@given(st.text(max_size=12), st.text(max_size=20))
def test_any_text_is_found_in_a_line_that_has_it(text, other):
    assert not key_of(text) or closeness(text, f"{text} x {other}") >= Closeness.WHOLE_WORDS


@pytest.mark.parametrize(
    "spelling",
    [
        "042100005264",
        "0042100005264",
        "00042100005264",
        "0 42100 00526 4",
        "04252614",
        "(01)00042100005264(17)270131",
        "https://example.org/01/00042100005264/10/A1",
    ],
)
def test_the_spellings_of_one_code_are_equal(spelling):
    assert "00042100005264" in gtins_of(spelling)
    assert closeness("042100005264", spelling) == Closeness.WHOLE_LINE


def test_an_isbn_of_ten_digits_is_its_ean():
    assert gtins_of("0-201-31005-8") == gtins_of("9780201310054") == {"09780201310054"}


@pytest.mark.parametrize("text", ["042100005265", "42100005264", "000000000000", "ABC", ""])
def test_other_numbers_are_no_codes(text):
    assert gtins_of(text) == set()
