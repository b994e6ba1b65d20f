"""Tables of people's ratings."""

import pytest

from rover_agent import RoverError
from rover_agent.geo.evaluation.ratings import read_ratings


@pytest.fixture
def read(tmp_path):
    def read(rows, editors=("alpha", "beta"), saved_as="utf-8", encoding=None):
        path = tmp_path / "ratings.csv"
        path.write_bytes(f"Editor,Task,Quality\n{rows}".encode(saved_as))
        return read_ratings(path, editors, ["007", "lake"], encoding)

    return read


def test_names_match_in_any_case_and_without_their_zeros(read):
    ratings = read('Alpha,7,80\nalpha,7.0,"60,5"\nBETA,Lake,90%\nbeta,lake,n/a')
    assert ratings.values == {
        ("alpha", "007", "quality"): [80, 60.5],
        ("beta", "lake", "quality"): [90],
    }
    assert ratings.warnings == []


def test_rows_that_match_nothing_or_too_much_are_reported(read, caplog):
    ratings = read("alpha,lake,1\nALPHA,lake,2\ngamma,lake,3\nAlpha,sea,4", ["alpha", "Alpha"])
    assert ratings.values == {("alpha", "lake", "quality"): [1]}
    editors, tasks = ratings.warnings
    assert "2 ('ALPHA', 'gamma')" in editors
    assert "1 ('sea')" in tasks
    assert editors in caplog.text


def test_an_encoding_is_named_and_can_be_given(read):
    with pytest.raises(RoverError, match="read as cp1252"):
        read("ağ,lake,1", ["ağ"], "cp1254")
    assert read("ağ,lake,1", ["ağ"], "cp1254", "cp1254").warnings == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("alpha,lake,101", "0 to 100"),
        ("alpha,lake,good", "0 to 100"),
        ("alpha,7,8,5", "more cells"),
    ],
)
def test_a_bad_rating_is_named_with_its_line(read, row, cause):
    with pytest.raises(RoverError, match=f"line 2.*{cause}"):
        read(row)
