import pytest

from rover_agent import Inspector, RoverError
from rover_agent.store import marks
from tests.fakes import LEFT, RIGHT, ColourSurface, open_memory, picture

pytestmark = pytest.mark.contract


def flawed(serial, box=LEFT):
    return picture(cup=RIGHT, serial=serial, apple=box)


@pytest.fixture
def inspector(memory):
    made = Inspector(memory, "plate", model=ColourSurface())
    made.enroll([picture(cup=RIGHT, serial=serial) for serial in range(2)])
    return made


@pytest.fixture
def marks_read(monkeypatch):
    """One entry for each row of a mark that is read: they all have a signature to unpack."""
    rows = []
    for name in ("MarkRecord", "MarkSummary"):
        kind = getattr(marks, name)
        monkeypatch.setattr(marks, name, lambda *row, kind=kind: rows.append(row) or kind(*row))
    return rows


def test_the_marks_read_for_each_defect_do_not_grow_with_the_part(inspector, marks_read, tmp_path):
    count = 40
    results = inspector.inspect_all([flawed(serial) for serial in range(count)])
    assert len(marks_read) <= 2 * count
    marks_read.clear()
    assert len(inspector.history(results[-1].defects[0]).earlier) == 20
    assert len(marks_read) <= count + 22
    marks_read.clear()
    inspector.report(results, tmp_path / "report.csv")
    assert len(marks_read) <= 22 * count


def test_history_follows_what_another_process_does(inspector, memory, tmp_path):
    small = (30, 70, 60, 110)
    first = inspector.inspect(flawed(0, small)).defects[0]
    second, third = (inspector.inspect(flawed(serial)).defects[0] for serial in (1, 2))
    assert inspector.history(third).growth > 2
    with open_memory(tmp_path / "memory") as opened:
        other = Inspector(opened, "plate", model=ColourSurface())
        fourth = other.inspect(flawed(3)).defects[0]
        assert len(inspector.history(fourth).earlier) == 3
        other.label(first, "false alarm")
        other.label(second, "dent")
        history = inspector.history(third)
        assert ([seen.label for seen in history.earlier], history.growth) == (["dent"], 1)
        opened.forget(second.source)
        assert inspector.history(third).earlier == []


@pytest.mark.parametrize("defect", [None, "", "#x", "²", 10**30, -1, 1])
def test_what_is_no_defect_is_refused(inspector, defect):
    inspector.inspect(flawed(0))
    with pytest.raises(RoverError, match="no remembered defect"):
        inspector.history(defect)
