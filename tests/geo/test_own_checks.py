"""A check of a user's own that is written wrongly never passes an edit."""

import numpy as np
import pytest

from common.geo_cases import task
from rover_agent import Check, Measurement, RoverError, verify_edit
from tests.fakes import LEFT, picture


def verdict_of(measure):
    members = {"measure": lambda self, scene: measure(scene)} if measure else {}
    check = type("Mine", (Check,), members)()
    return verify_edit(task(check), picture(cup=LEFT))


@pytest.mark.parametrize(
    ("measure", "cause"),
    [
        (lambda scene: Measurement(holds="no"), "True, False or None"),
        (lambda scene: Measurement(holds=0.03), "True, False or None"),
        (lambda scene: Measurement(holds=np.ones(3, bool)), "True, False or None"),
        (lambda scene: True, "must return a Measurement"),
        (lambda scene: Measurement(True, mask=np.ones((10, 10), bool)), "height and width"),
        (lambda scene: Measurement(True, mask=scene.after.pixels > 0.5), "height and width"),
        (None, "needs a method `measure"),
    ],
)
def test_a_wrong_result_is_explained(measure, cause):
    with pytest.raises(RoverError, match=cause):
        verdict_of(measure)


@pytest.mark.parametrize(("holds", "answer"), [(np.int64(40), "yes"), (0, "no"), (None, "unknown")])
def test_a_count_is_taken_as_meant(holds, answer):
    assert verdict_of(lambda scene: Measurement(holds)).items[0].answer == answer


def test_numpy_booleans_and_a_mask_of_numbers_are_understood():
    verdict = verdict_of(lambda scene: Measurement(np.False_, mask=np.ones(scene.shape)))
    (item,) = verdict.items
    assert item.answer == "no"
    assert item.evidence.boxes == [(0, 0, *picture().size)]


def test_a_name_that_is_no_class_variable_is_pointed_out():
    with pytest.warns(UserWarning, match="shadows"):

        class Unregistered(Check):
            name: str = "unregistered"

    with pytest.raises(RoverError, match=r"ClassVar\[str\]"):
        verify_edit(task({"type": "unregistered"}), picture())
