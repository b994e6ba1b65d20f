"""Photos on their way through the models, stage by stage."""

from collections.abc import Sequence

from rover_agent.memory.photos import Done, Photo
from rover_agent.perception.first_look import FirstLook, PhotoView
from rover_agent.search.backend import Backend


class PhotoBatch:
    """The models run only on photos whose content the namespace does not hold."""

    def __init__(self, backend: Backend, namespace: str, photos: Sequence[Photo]) -> None:
        self._backend = backend
        self._namespace = namespace
        self._photos = photos
        self._copies: list[Done | None] = []
        self._views: list[list[PhotoView]] = []
        # In the order of the photos, after the last stage.
        self.done: list[Done] = []

    def detect(self) -> None:
        self._copies = [self._from_copy(photo) for photo in self._photos]
        pairs = zip(self._photos, self._copies, strict=True)
        if jobs := [photo.job for photo, copy in pairs if copy is None]:
            self._views = FirstLook(self._backend.perceiver).detect(jobs)

    def encode(self) -> None:
        if self._views:
            FirstLook(self._backend.perceiver).encode(self._views)

    def read(self) -> None:
        perceiver = self._backend.perceiver
        found = iter(FirstLook(perceiver).read(self._views) if self._views else ())
        pairs = zip(self._photos, self._copies, strict=True)
        self.done = [copy or photo.done(perceiver, next(found)) for photo, copy in pairs]
        self._views = []

    def _from_copy(self, photo: Photo) -> Done | None:
        store = self._backend.store
        store.check_writable()
        space = self._backend.space()
        work = store.objects.perceived_in_copy(self._namespace, space, photo.record)
        if work is None or (work.detector is None and not photo.job.glance):
            return None
        return Done(photo.record, work, photo.original, photo.codes)


STAGES = (PhotoBatch.detect, PhotoBatch.encode, PhotoBatch.read)
