import pytest

from common.metrics import BoxHit, box_ap, image_ap
from tests.fakes import LEFT, RIGHT


def test_average_precision_on_a_worked_example():
    truth = {"a": [LEFT, RIGHT], "b": [LEFT], "never returned": [LEFT]}
    hits = [
        BoxHit("a", LEFT),
        BoxHit("a", LEFT),
        BoxHit("c", LEFT),
        BoxHit("b", RIGHT),
        BoxHit("a", RIGHT),
    ]
    assert box_ap(hits, truth) == pytest.approx((1 / 1 + 2 / 5) / 4)
    assert box_ap(hits, truth, partly_boxed={"b"}) == pytest.approx((1 / 1 + 2 / 4) / 4)
    assert image_ap(hits, truth) == pytest.approx((1 / 1 + 2 / 3) / 3)
