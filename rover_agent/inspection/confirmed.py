"""The defects that a person has confirmed, as exemplars of a part, and what is learned of them."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.errors import RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats
from rover_agent.inspection.calibration import Baseline
from rover_agent.inspection.learning import (
    LEARNING,
    BoxedPatches,
    LearnedDefects,
    telling_patches,
    unusual_patches,
)
from rover_agent.inspection.masks import ignored
from rover_agent.inspection.part import (
    CONFIRMED,
    EnrolledPart,
    PreparedExemplar,
    kept_copy,
    pixel_digest,
)
from rover_agent.inspection.shots import Shot
from rover_agent.media.decode import encode
from rover_agent.memory import Collection, Exemplar, Space

# A stored vector has the shape of its patches, then their cover, and then the patches.
_SHAPE_LENGTH = 3


@dataclass(frozen=True)
class Confirmed:
    """A confirmed defect's exemplar. Its key is "confirmed:ID:WIDTH:HEIGHT"."""

    exemplar: Exemplar
    defect_id: int
    # Both in pixels of the full-size shot.
    box: Box
    size: tuple[int, int]


def confirmed_in(collection: Collection) -> list[Confirmed]:
    """A part's confirmed defects in one namespace, the latest last."""
    found = []
    for exemplar in collection.exemplars():
        kind, *numbers = exemplar.key.split(":")
        if kind == CONFIRMED:
            assert exemplar.box is not None
            defect_id, width, height = map(int, numbers)
            found.append(Confirmed(exemplar, defect_id, exemplar.box, (width, height)))
    return found


@dataclass(frozen=True, eq=False)
class ReadShot:
    """A shot whose model work is done, from which any number of defects can be cut."""

    shot: Shot
    png: bytes
    digest: str
    grid: Floats
    space: Space

    @classmethod
    def of(cls, shot: Shot, part: EnrolledPart) -> "ReadShot":
        picture = kept_copy(shot.image)
        png = encode(picture, "PNG", compress_level=3)
        return cls(shot, png, pixel_digest(shot.image), part.model.patches(picture), _space(part))

    def defect(self, defect_id: int, box: Box) -> PreparedExemplar:
        width, height = self.shot.size
        key = f"{CONFIRMED}:{defect_id}:{width}:{height}"
        exemplar = Exemplar(key, self.shot.source.name, self.digest, box=box)
        vector = _vector(self.grid, box, self.shot.size)
        return PreparedExemplar(exemplar, self.png, self.space, vector)


def _space(part: EnrolledPart) -> Space:
    return part.collection.side_space("confirmed defects", part.model.fingerprint)


def _vector(grid: Floats, box: Box, size: tuple[int, int]) -> Floats:
    rows, columns = grid.shape[:2]
    left, top, right, bottom = scaled_box(box, size, (columns, rows))
    cover = np.outer(_overlaps(top, bottom, rows), _overlaps(left, right, columns))
    with_neighbours = ndimage.binary_dilation(cover > 0, np.ones((3, 3)))
    patches = grid[with_neighbours]
    parts = [np.array(patches.shape), cover[with_neighbours], patches.ravel()]
    return np.concatenate(parts).astype(np.float32)


def _overlaps(start: float, stop: float, cells: int) -> Floats:
    """How much of each cell in a row lies between `start` and `stop`."""
    edges = np.arange(cells + 1, dtype=np.float64).clip(start, stop)
    return np.diff(edges).astype(np.float32)


def _boxed_patches(vector: Floats) -> BoxedPatches:
    shape = vector[:_SHAPE_LENGTH].astype(int)
    cover, patches = np.split(vector[_SHAPE_LENGTH:], [shape[0]])
    return BoxedPatches(patches.reshape(shape), cover)


class _StoredChoices(TypedDict):
    """Choosing the patches that count is the slow step, and outlasts a change of marks."""

    # The `basis` of the baseline that they are for.
    of: str
    # The rows of each exemplar's patches, by its id.
    rows: dict[str, list[int]]


@dataclass(frozen=True)
class Learner:
    """Learns from the caller's confirmed defects, and from those of a shared part."""

    # Holds the good images.
    part: EnrolledPart
    own_part: EnrolledPart
    may_write: bool

    def learned(self) -> LearnedDefects | None:
        """None if no defect is confirmed. It is kept until either part changes."""
        variant = ["learned", self.part.model.fingerprint, LEARNING]
        if self.part.collection != self.own_part.collection:
            variant += [self.part.collection.namespace, self.part.collection.revision()]
        return self.own_part.collection.derived(self._learn, *variant)

    def _learn(self) -> LearnedDefects | None:
        defects = self._defects_of(self.own_part)
        if self.part.collection != self.own_part.collection:
            defects = self._defects_of(self.part) | defects
        if not defects:
            return None
        latest = {id_: defects[id_] for id_ in sorted(defects)[-LEARNING.most_defects :]}
        baseline = self.part.baseline()
        rows = self._chosen_rows(baseline, latest)
        return LearnedDefects.fit(
            baseline,
            [defect.patches[rows[str(id_)]] for id_, defect in latest.items()],
            [np.array(rows[str(good.id)], np.int64) for good in baseline.images],
        )

    def _defects_of(self, part: EnrolledPart) -> dict[int, BoxedPatches]:
        """By exemplar id."""
        latest = confirmed_in(part.collection)[-LEARNING.most_defects :]
        if not latest:
            return {}
        space = _space(part)
        vectors = {held.id: vector for held, vector in part.collection.embedded(space)}
        defects = {}
        for confirmed in latest:
            exemplar = confirmed.exemplar
            if exemplar.id not in vectors:  # it was confirmed with another model
                picture = _picture(part.collection, exemplar)
                if picture is None:
                    continue
                grid = part.model.patches(picture)
                vectors[exemplar.id] = _vector(grid, confirmed.box, confirmed.size)
                if self.may_write:
                    part.collection.set_vector(exemplar.id, space, vectors[exemplar.id])
            defects[exemplar.id] = _boxed_patches(vectors[exemplar.id])
        return defects

    def _chosen_rows(
        self, baseline: Baseline, defects: dict[int, BoxedPatches]
    ) -> dict[str, list[int]]:
        stored: _StoredChoices | None = self.own_part.collection.settings().get("choices")
        known = stored["rows"] if stored and stored["of"] == baseline.basis else {}
        mask = self.part.mask()
        rows = {}
        for index, good in enumerate(baseline.images):
            if str(good.id) not in known:
                inspected = ~ignored(mask, good.size, good.shape)
                rows[str(good.id)] = unusual_patches(baseline.bank, index, inspected).tolist()
        for id_, defect in defects.items():
            if str(id_) not in known:
                rows[str(id_)] = telling_patches(defect, baseline.bank).tolist()
        wanted = [str(good.id) for good in baseline.images] + [str(id_) for id_ in defects]
        rows |= {id_: known[id_] for id_ in wanted if id_ in known}
        if rows != known and self.may_write:
            self.own_part.collection.configure(choices=_StoredChoices(of=baseline.basis, rows=rows))
        return rows


def _picture(collection: Collection, exemplar: Exemplar) -> Image.Image | None:
    """None if another writer has just taken it away."""
    with suppress(RoverError):
        return collection.picture(exemplar)
    return None
