from pathlib import Path

import pytest

from rover_agent.catalog.reading.listings import read_listings
from rover_agent.media.access import Access


@pytest.fixture
def read(shop):
    """Reads text or bytes as a file in the shop's folder."""

    def read(content, name="export.txt", columns=None, encoding=None):
        path = Path(shop, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_listings(path, Access(), columns or {}, encoding)

    return read
