"""With models that take batches, the stages of remembering overlap, and commits are grouped."""

import threading

import pytest

from rover_agent import RoverError
from rover_agent.memory.committing import Committer
from rover_agent.perception.calls import BuiltInDetector, BuiltInEncoder
from tests.fakes import LEFT, BlobDetector, ColourEncoder, open_memory, picture

PATIENCE = 20


class BatchEncoder(ColourEncoder, BuiltInEncoder):
    """As SigLIP is on a GPU."""

    batch_size = 4
    side = 240
    is_on_cpu = False

    def encode_scaled(self, images, scale):
        return self.encode_many(images)

    def encode_many(self, images):
        return [self.encode(image) for image in images]


class BatchDetector(BlobDetector, BuiltInDetector):
    batch_size = 4
    side = 240
    is_on_cpu = False

    def propose_many(self, images):
        return [self.propose(image) for image in images]


def pictures(count):
    return [picture((320 + 8 * (n % 3), 240), cup=LEFT, serial=n) for n in range(count)]


def test_both_models_and_a_commit_work_at_once(tmp_path, monkeypatch):
    together = threading.Barrier(3, timeout=PATIENCE)
    sizes = {}

    def meeting(work, at):
        """Its call number `at` waits for the other two stages."""
        calls = sizes.setdefault(work.__name__, [])

        def call(owner, batch):
            calls.append(len(batch))
            if len(calls) == at:
                together.wait()
            return work(owner, batch)

        return call

    monkeypatch.setattr(BatchDetector, "propose_many", meeting(BatchDetector.propose_many, at=5))
    monkeypatch.setattr(BatchEncoder, "encode_many", meeting(BatchEncoder.encode_many, at=4))
    monkeypatch.setattr(Committer, "put", meeting(Committer.put, at=3))
    with open_memory(tmp_path, encoder=BatchEncoder(), detector=BatchDetector()) as memory:
        assert len(memory.remember(pictures(14)).added) == 14
    assert list(sizes.values()) == [[1, 1, 4, 4, 4]] * 3


def test_batches_find_what_single_photos_do(tmp_path, memory):
    with open_memory(tmp_path / "b", encoder=BatchEncoder(), detector=BatchDetector()) as batched:
        assert batched.remember(pictures(11)) == memory.remember(pictures(11))
        found = [[(hit.id, hit.box) for hit in one.find("cup", 20)] for one in (batched, memory)]
    assert found[0] == found[1]


def test_what_came_before_a_failing_model_is_kept(tmp_path):
    class Failing(BatchEncoder):
        def encode_many(self, images):
            if self.passes == 6:
                raise RoverError("The device was lost.")
            return super().encode_many(images)

    threads = threading.active_count()
    with open_memory(tmp_path, encoder=Failing(), detector=BatchDetector()) as memory:
        with pytest.raises(RoverError, match="lost"):
            memory.remember(pictures(30))
        assert len(memory.sources()) == 6
    assert threading.active_count() <= threads + 4  # the readers may still be ending


def test_what_a_failing_generator_gave_is_kept(tmp_path):
    def camera():
        yield from pictures(10)
        raise OSError("unplugged")

    with open_memory(tmp_path, encoder=BatchEncoder(), detector=BatchDetector()) as memory:
        with pytest.raises(OSError, match="unplugged"):
            memory.remember(camera())
        assert len(memory.sources()) == 10


def test_a_users_model_stays_in_the_callers_thread(tmp_path):
    threads = set()

    class Own(BlobDetector):
        batch_size = 4

        def propose_many(self, images):
            threads.add(threading.current_thread())
            return [self.propose(image) for image in images]

    with open_memory(tmp_path, encoder=BatchEncoder(), detector=Own()) as memory:
        assert len(memory.remember(pictures(11)).added) == 11
    assert threads == {threading.current_thread()}
