from datetime import datetime

import pytest

from rover_agent.media.metadata import parse_moment


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        ("2011:05:03 10:00:00 PM", 22),
        ("2011:05:03 12:00:00 am", 0),
        ("2011:05:03 12:00PM", 12),
        ("2011: 5: 3 10: 0: 0", 10),
        ("2011-05-03 15:00:00 America/New_York", 15),
        ("2011:05:03 24:00:00", 0),
    ],
)
def test_times_as_odd_cameras_write_them(text, hour):
    assert parse_moment(text) == datetime(2011, 5, 3, hour)
