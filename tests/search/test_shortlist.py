"""Which candidates are scored in a large memory, made to count as large early."""

import numpy as np
import pytest

from rover_agent.search.queries import TextQuery
from rover_agent.search.ranking import SHORTLIST
from rover_agent.store.indexes import faiss_tables as tables
from tests.fakes import LEFT, RIGHT, picture
from tests.helpers import store_of, vary

pytestmark = pytest.mark.contract


@pytest.fixture
def reorder(memory, monkeypatch):
    """Makes the memory large, with an index that offers objects in the order of a key."""
    vary(monkeypatch, SHORTLIST, least_among_many=1, least_pictures=2, per_hit=40)

    def use(key):
        store = store_of(memory)
        space = store.spaces.active()
        ids = store.vectors.object_ids(space)
        offered = [
            found.id for found in sorted(store.objects.get(["default"], space, ids), key=key)
        ]
        index = memory._backend.index("default", space)
        monkeypatch.setattr(tables, "COMPRESSED_FROM", 1)
        monkeypatch.setattr(index, "size", lambda: len(offered))
        monkeypatch.setattr(index, "search", lambda query, count, allowed: offered[:count])
        monkeypatch.setattr(store.objects, "guessed_ids", lambda *_: [])

    return use


def test_more_pictures_are_scored_while_the_last_ones_still_win(memory, reorder, monkeypatch):
    def rising(query, objects):
        return np.float32([found.frame_id / 10 for found in objects])

    added = memory.remember([picture(cup=LEFT, serial=serial) for serial in range(6)]).added
    monkeypatch.setattr(TextQuery, "scores", rising)
    reorder(lambda found: found.id)  # the worst first
    assert memory.find("cup", 2, min_score=0)[0].source == added[-1]


def test_a_late_box_in_one_of_the_best_pictures_is_scored(memory, reorder):
    memory.remember(picture(cup=[LEFT, RIGHT]))
    memory.remember([picture(apple=LEFT, serial=serial) for serial in range(8)])
    first, second = memory.find("cup", 2)
    reorder(lambda found: (found.id != first.id, found.id == second.id, found.id))
    assert memory.find("cup", 2) == [first, second]
