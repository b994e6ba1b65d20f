import pytest

from rover_agent.geo import regions


@pytest.fixture(autouse=True)
def pixels_only(request, monkeypatch):
    """Only tests on real weights load the model that finds changes in a redrawn picture."""
    if not request.node.get_closest_marker("weights"):
        monkeypatch.setattr(regions, "SETTINGS", regions.ChangedRegionSettings(redrawn_noise=9))
