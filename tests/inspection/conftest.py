import pytest

from rover_agent import Inspector
from tests.inspection.shades import ELSEWHERE, GOOD_IMAGES, SPOT, ShadeSurface, plate, stained


@pytest.fixture
def plates(tmp_path):
    """A folder with good plates in `good`, two rusty ones, and a doubtful one."""
    folder = tmp_path / "plates"
    (folder / "good").mkdir(parents=True)
    for number in range(GOOD_IMAGES):
        stained(number).save(folder / "good" / f"{number}.png")
    plate(10, rust=SPOT).save(folder / "missed.png")
    plate(11, rust=ELSEWHERE).save(folder / "next.png")
    plate(12, smear=SPOT).save(folder / "smeared.png")
    return folder


@pytest.fixture
def enrolled(memory, plates):
    inspector = Inspector(memory, "plate", model=ShadeSurface())
    inspector.enroll(plates / "good")
    return inspector
