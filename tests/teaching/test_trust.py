"""Which of a name and its lesson leads."""

import numpy as np
import pytest

from rover_agent.memory.teaching.trust import TRUST, weights_for
from tests.fakes import LEFT, MIDDLE, RIGHT, NamingDetector, open_memory, picture
from tests.helpers import vary
from tests.teaching.gadgets import results


def leader(name_skill, head_skill, is_name_proven):
    weights = weights_for(name_skill, head_skill, is_name_proven=is_name_proven)
    return "name" if weights.name == 1 else "head"


@pytest.mark.parametrize(("name_skill", "head_skill"), [(0.33, 0.29), (0.4, 0.4), (0.47, 0.5)])
def test_a_close_trial_leaves_the_lead_with_the_one_that_usually_has_it(name_skill, head_skill):
    assert leader(name_skill, head_skill, is_name_proven=True) == "name"
    assert leader(name_skill, head_skill, is_name_proven=False) == "head"


@pytest.mark.parametrize("is_name_proven", [True, False])
def test_a_clear_trial_decides(is_name_proven):
    assert leader(0.14, 0.44, is_name_proven) == "head"
    assert leader(0.74, 0.3, is_name_proven) == "name"


@pytest.mark.parametrize("is_name_proven", [True, False])
def test_one_leads_and_a_better_name_never_counts_less(is_name_proven):
    skills = np.linspace(0.05, 0.95, 40)
    weights = np.array([weights_for(one, 0.35, is_name_proven=is_name_proven) for one in skills])
    assert (weights.max(axis=1) == 1).all()
    assert (weights.min(axis=1) <= 0.5).all()
    assert (np.diff(weights[:, 0]) >= 0).all()
    assert (np.diff(weights[:, 1]) <= 0).all()


@pytest.fixture
def bananas(tmp_path):
    """The detector does not know them, but the name alone is sure of both."""
    picture(banana=MIDDLE, apple=LEFT).save(tmp_path / "a.png")
    picture(banana=RIGHT).save(tmp_path / "b.png")
    with open_memory(tmp_path / "memory", detector=NamingDetector()) as memory:
        memory.remember([tmp_path / "a.png", tmp_path / "b.png"])
        yield memory


def sure_boxes(memory):
    return [box for _, box, _, is_sure in results(memory, "banana") if is_sure]


def test_a_name_that_is_sure_of_the_examples_keeps_its_sure_hits(bananas, tmp_path):
    before = sure_boxes(bananas)
    bananas.teach("banana", {tmp_path / "a.png": [MIDDLE]})
    assert len(before) == 2
    assert sure_boxes(bananas) == before


def test_where_the_lesson_leads_the_name_alone_makes_nothing_sure(bananas, tmp_path, monkeypatch):
    vary(monkeypatch, TRUST, proving_share=2, highest_sure=0.3)
    bananas.teach("banana", {tmp_path / "a.png": [MIDDLE]}, budget=0)
    (unexamined,) = bananas.find("banana", source=tmp_path / "b.png")
    assert unexamined.score > TRUST.highest_sure
    assert not unexamined.sure


def test_no_score_makes_an_example_of_what_was_not_taught(tmp_path, album):
    with open_memory(tmp_path / "memory", detector=NamingDetector(belief=1)) as memory:
        memory.remember([album / "desk.png", album / "hall.png"])
        memory.teach("cup", [(album / "desk.png", MIDDLE)])
        assert [one.is_example for one in memory.explain("cup").hits] == [True, False]
