"""Ray, through its real client."""

import pytest

from rover_agent import VisualMemory
from tests.clips import walk, write_video
from tests.fakes import LEFT, DyingEncoder, open_memory, picture
from tests.helpers import ROOT


@pytest.fixture(scope="module")
def cluster():
    import ray

    environment = {"env_vars": {"PYTHONPATH": str(ROOT)}}
    ray.init(
        "local",
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=300_000_000,
        runtime_env=environment,
    )
    yield
    ray.shutdown()


def test_a_killed_worker_loses_and_doubles_nothing(cluster, photos, tmp_path):
    for serial in range(20):
        picture(cup=LEFT, serial=serial).save(photos / f"{serial}.png")
    (photos / "bad.png").write_bytes(b"cut off")
    write_video(photos / "clip.mp4", walk("cactus"))
    with (
        open_memory(tmp_path / "ray", encoder=DyingEncoder(tmp_path / "died")) as memory,
        open_memory(tmp_path / "alone") as alone,
    ):
        report = memory.remember(photos, workers=2)
        expected = alone.remember(photos)
        assert (tmp_path / "died").exists()
        assert (sorted(report.added), report.failed) == (sorted(expected.added), expected.failed)
        for thing in ("cup", "banana", "cactus"):
            found, true = (
                sorted((h.source, h.box) for h in m.find(thing, 99)) for m in (memory, alone)
            )
            assert found == true
        (photos / "bad.png").unlink()
        assert len(memory.remember(photos, workers=2).unchanged) == 24


@pytest.mark.weights
def test_a_worker_loads_the_real_models(cluster, sample_memory, tmp_path):
    with VisualMemory(tmp_path) as memory, VisualMemory(sample_memory) as alone:
        cat = alone.find("cat")[0]
        assert memory.remember(cat.source, workers=1).added == [cat.source]
        assert memory.find("cat")[0].box == pytest.approx(cat.box, abs=1)
