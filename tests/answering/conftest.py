from dataclasses import replace

import pytest

from rover_agent.memory import Session
from tests.fakes import LEFT, picture


@pytest.fixture
def doubtful(filled, photos, monkeypatch):
    """It adds attic.png, of whose cup no search is sure, however sureness is calibrated."""
    picture(cup=LEFT).save(photos / "attic.png")
    filled.remember(photos)
    search = Session.search

    def judged(hit):
        is_sure = hit.sure and not hit.source.endswith("attic.png")
        return hit.model_copy(update={"sure": is_sure})

    def doubting(*arguments, **options):
        findings = search(*arguments, **options)
        hits = [judged(hit) for hit in findings.hits]
        has_firm_hit = findings.has_firm_hit and any(hit.sure for hit in hits)
        return replace(findings, hits=hits, has_firm_hit=has_firm_hit)

    monkeypatch.setattr(Session, "search", doubting)
    return filled
