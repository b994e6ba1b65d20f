"""The detector's classes, fused with the encoder's score, on both stores."""

import pytest

from rover_agent import ask
from rover_agent.search.ranking import SHORTLIST
from rover_agent.store.records import Filters
from tests.fakes import LEFT, RIGHT, NamingDetector, open_memory, picture
from tests.helpers import store_of, vary

pytestmark = pytest.mark.contract


@pytest.fixture
def sources(memory, tmp_path):
    """One cup each, as the detector saw it: surely, doubtfully, as an apple, or without classes."""
    detectors = {
        "sure": NamingDetector(),
        "doubtful": NamingDetector(0.3),
        "mistaken": NamingDetector(mistaken=True),
        "classless": None,
    }
    named = {}
    for serial, (how, detector) in enumerate(detectors.items()):
        with open_memory(tmp_path / "memory", detector=detector) as writer:
            photo = picture(cup=LEFT, banana=RIGHT, serial=serial)
            (source,) = writer.remember(photo, metadata={"how": how}).added
            named[source] = how
    return named


def best_scores(memory, sources, query):
    hits = memory.find(query, 100, min_score=0)
    return {sources[hit.source]: hit.score for hit in reversed(hits)}


def test_the_score_is_the_geometric_mean_with_the_detectors_belief(memory, sources):
    scores = best_scores(memory, sources, "cup")
    alone = scores["classless"]
    for how, belief in {"sure": 0.95, "doubtful": 0.3, "mistaken": 0.0}.items():
        assert scores[how] == pytest.approx((alone * (belief + 0.003) ** 0.5) ** 0.5, abs=0.01)


def test_a_class_that_the_detector_lacks_is_left_to_the_encoder(memory, sources):
    scores = best_scores(memory, sources, "banana")
    assert max(scores.values()) - min(scores.values()) < 0.01 < min(scores.values())


def test_a_count_is_what_find_lists(memory, sources):
    counted = ask(memory, "How many cups are there?").evidence
    assert counted == memory.find("cup", 100)
    assert {sources[hit.source] for hit in counted} == {"sure", "doubtful", "classless"}


def test_only_a_class_of_the_detectors_is_surely_absent(tmp_path):
    with open_memory(tmp_path / "other", detector=NamingDetector()) as memory:
        memory.remember(picture(cup=LEFT))
        absent = [ask(memory, f"Is there {thing}?") for thing in ("an apple", "a banana")]
    assert [(answer.value, answer.sure) for answer in absent] == [(False, True), (False, False)]


def test_guessed_ids_are_the_surest_first_and_obey_filters(memory, sources):
    store = store_of(memory)

    def guessed(guess, limit=9, **filters):
        ids = store.objects.guessed_ids("default", Filters(**filters), guess, limit)
        held = {one.id: one for one in store.objects.get(["default"], store.spaces.active(), ids)}
        return [sources[held[object_id].source] for object_id in ids]

    assert guessed("cup") == ["sure", "doubtful"]
    assert guessed("cup", limit=1) == ["sure"]
    assert guessed("cup", where={"how": "doubtful"}) == ["doubtful"]
    assert guessed("apple") == ["mistaken"]
    assert store.objects.guessed_ids("other", Filters(), "cup", 9) == []


def test_a_guess_is_found_even_if_the_index_does_not_offer_it(memory, sources, monkeypatch):
    vary(monkeypatch, SHORTLIST, least=1, per_hit=1)
    index = memory._backend.index("default", store_of(memory).spaces.active())
    monkeypatch.setattr(index, "search", lambda *_: [])
    assert [sources[hit.source] for hit in memory.find("cup", 1)] == ["sure"]
