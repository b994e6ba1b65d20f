"""Which of a name and its lesson leads."""

import numpy as np
import pytest

from rover_agent.memory.teaching.trust import weights_for


def leader(name_skill, head_skill, is_detector_name):
    weights = weights_for(name_skill, head_skill, is_detector_name=is_detector_name)
    return "name" if weights.name == 1 else "head"


@pytest.mark.parametrize(("name_skill", "head_skill"), [(0.33, 0.29), (0.4, 0.4), (0.47, 0.5)])
def test_a_close_trial_leaves_the_lead_with_the_one_that_usually_has_it(name_skill, head_skill):
    assert leader(name_skill, head_skill, is_detector_name=True) == "name"
    assert leader(name_skill, head_skill, is_detector_name=False) == "head"


@pytest.mark.parametrize("is_detector_name", [True, False])
def test_a_clear_trial_decides(is_detector_name):
    assert leader(0.14, 0.44, is_detector_name) == "head"
    assert leader(0.74, 0.3, is_detector_name) == "name"


@pytest.mark.parametrize("is_detector_name", [True, False])
def test_one_leads_and_a_better_name_never_counts_less(is_detector_name):
    skills = np.linspace(0.05, 0.95, 40)
    weights = np.array(
        [weights_for(one, 0.35, is_detector_name=is_detector_name) for one in skills]
    )
    assert (weights.max(axis=1) == 1).all()
    assert (weights.min(axis=1) <= 0.5).all()
    assert (np.diff(weights[:, 0]) >= 0).all()
    assert (np.diff(weights[:, 1]) <= 0).all()
