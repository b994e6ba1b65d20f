"""Settings are read at each call, so that a benchmark's `--vary` reaches them."""

import pytest

from rover_agent import Catalog
from rover_agent.catalog.candidates import CATALOG_FIT
from rover_agent.catalog.crops import CLOSE_UP, feedback_window
from rover_agent.catalog.feedback import FEEDBACK_SETTINGS
from rover_agent.catalog.findings import DOUBT
from rover_agent.catalog.logo_search import LOGO_SEARCH
from rover_agent.evidence import Box
from tests.fakes import LEFT, WHOLE, picture
from tests.helpers import vary


@pytest.fixture
def catalog(memory, shop):
    loaded = Catalog(memory, "shop")
    loaded.load(shop / "catalog.csv")
    return loaded


def test_the_threshold_decides_what_is_listed(catalog, monkeypatch):
    assert catalog.match(picture(apple=LEFT))
    vary(monkeypatch, CATALOG_FIT, product_threshold=2.5)
    assert catalog.match(picture(apple=LEFT)) == []


def test_the_sure_margin_decides_what_is_doubtful(catalog, monkeypatch):
    assert not catalog.match(picture(apple=WHOLE))[0].doubtful
    vary(monkeypatch, DOUBT, sure_margin=2.0)
    assert catalog.match(picture(apple=WHOLE))[0].doubtful


def test_the_padding_widens_a_close_up(monkeypatch):
    box = Box(100, 100, 200, 200)
    vary(monkeypatch, CLOSE_UP, padding=0.25)
    assert feedback_window(box, (400, 400)) == (75, 75, 225, 225)


def test_the_rejection_cosine_decides_what_a_rejected_photo_covers(catalog, monkeypatch):
    photo = picture(apple=WHOLE)
    catalog.confirm(photo, None)
    assert catalog.match(photo) == []
    vary(monkeypatch, FEEDBACK_SETTINGS, rejection_cosine=2.0)
    assert catalog.match(photo)


def test_the_patch_bonus_decides_which_logos_are_seen(memory, shop, monkeypatch):
    brands = Catalog(memory, "brands")
    brands.load(shop / "catalog.csv", logos=True)
    vary(monkeypatch, LOGO_SEARCH, patch_bonus=5.0)
    assert brands.match(picture(apple=LEFT))
    vary(monkeypatch, LOGO_SEARCH, patch_bonus=-5.0)
    assert brands.match(picture(apple=LEFT)) == []
