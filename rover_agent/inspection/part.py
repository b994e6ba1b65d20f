"""A part's good images, false alarms and calibration in the store."""

import hashlib
import json
from dataclasses import dataclass
from itertools import filterfalse
from typing import TypedDict

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats
from rover_agent.inspection.bank import PatchBank, flattened
from rover_agent.inspection.calibration import Baseline, GoodImage, held_out_score
from rover_agent.inspection.masks import StoredMask, ignored, mask_of_boxes
from rover_agent.inspection.quality import ShotQuality, measure_quality
from rover_agent.inspection.shots import Shot
from rover_agent.limits import MAX_GOOD_IMAGES
from rover_agent.media.decode import encode, reduced
from rover_agent.media.levels import Stretch
from rover_agent.memory import Collection, Exemplar, Space
from rover_agent.perception.protocols import SurfaceModel

# The key of every good image.
GOOD = "good"
# Each false alarm and each confirmed defect has a key of its own, which begins with one of these.
HARMLESS = "harmless"
CONFIRMED = "confirmed"
_KEPT_SIDE = 1280
# A stored vector begins with the shape of its grid: rows, columns, layers and width.
_SHAPE_LENGTH = 4


def kept_copy(image: Image.Image) -> Image.Image:
    """The image at the size that is stored, so that good parts and new ones are treated alike."""
    return reduced(image, _KEPT_SIDE)


def pixel_digest(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()


def _is_confirmed(exemplar: Exemplar) -> bool:
    return exemplar.key.startswith(CONFIRMED)


def _as_good_image(exemplar: Exemplar, grid: Floats) -> GoodImage:
    assert exemplar.box is not None
    _, _, width, height = exemplar.box
    return GoodImage(exemplar.id, (int(width), int(height)), grid.shape[:2])


class _StoredCalibration(TypedDict):
    # The `basis` of the baseline that it is from.
    of: str
    held_out: list[float]
    shots: list[ShotQuality]


@dataclass(frozen=True, eq=False)
class PreparedExemplar:
    """An exemplar whose model work is done, so that storing it keeps no other writer waiting."""

    exemplar: Exemplar
    png: bytes
    space: Space
    vector: Floats

    def add_to(self, collection: Collection) -> None:
        collection.add(self.exemplar, self.png, self.space, self.vector)


@dataclass(frozen=True)
class EnrolledPart:
    """What one namespace holds about a part, as `model` sees it."""

    collection: Collection
    model: SurfaceModel

    def mask(self) -> StoredMask:
        """The areas that are not inspected."""
        stored: StoredMask = self.collection.settings().get("mask", {})
        return stored

    # The levels of shots with more than 8 bits

    def sample_range(self) -> Stretch | None:
        """The values that are black and white in every deep shot of the part, if they are set."""
        stored = self.collection.settings().get("range")
        return Stretch(*stored) if stored and self.collection.exemplars(GOOD) else None

    def settle_range(self, good: Shot) -> Shot:
        """A good shot in the part's range, which the first deep one sets."""
        if good.exposure is None:
            return good
        fitted = good.exposure.range_to_share()
        with self.collection.writing():
            shared = self.sample_range()
            if shared is None:
                # Good images that are stored without a range each have their own.
                shared = good.exposure.own_range if self.collection.exemplars(GOOD) else fitted
                self.collection.configure(range=shared)
        return good.in_range(shared)

    # Good images and false alarms

    def add_good(self, source: str, image: Image.Image, grid: Floats | None = None) -> bool:
        """Store a good image, and return whether it is new. Raises BadImage if it cannot be one.

        A second copy would match the first exactly, and make the threshold too strict. `grid` is
        the patches of its kept copy, if they have been made.
        """
        exemplar = Exemplar(GOOD, source, pixel_digest(image), box=Box(0, 0, *image.size))
        with self.collection.writing():
            if self._is_held(exemplar):
                return False
        prepared = self._prepared(exemplar, kept_copy(image), grid)
        with self.collection.writing():
            # Another writer may have added it, or taken the last place, while the model ran.
            if self._is_held(exemplar):
                return False
            held = self.collection.exemplars(GOOD)
            self.collection.remove(old.id for old in held if old.source == source)
            prepared.add_to(self.collection)
        return True

    def _is_held(self, new: Exemplar) -> bool:
        """If so, its spare copies and its source's outdated picture go. If not, it needs room."""
        held = self.collection.exemplars(GOOD)
        twins = [old.id for old in held if old.digest == new.digest]
        outdated = [old.id for old in held if old.source == new.source and old.id not in twins]
        if twins:
            self.collection.remove(outdated + twins[1:])
            return True
        self._refuse_if_defective(new)
        if len(held) - len(outdated) >= MAX_GOOD_IMAGES:
            raise BadImage(
                f"{new.source} was left out: a part has up to {MAX_GOOD_IMAGES} good images."
            )
        return False

    def _refuse_if_defective(self, new: Exemplar) -> None:
        for held in filter(_is_confirmed, self.collection.exemplars()):
            if held.digest == new.digest:
                defect_id = held.key.split(":")[1]
                raise BadImage(
                    f"{new.source} was left out: it has the confirmed defect #{defect_id}. "
                    "Unmark that first."
                )

    def enrolled_as(self, shot: Shot) -> str | None:
        """The name of the good image that has this shot's pixels, if there is one."""
        digest = pixel_digest(shot.image)
        for good in self.collection.exemplars(GOOD):
            # The memory's reduced copy of an image has other pixels than the image had.
            is_its_copy = shot.source.is_remembered and good.source == shot.source.name
            if good.digest == digest or is_its_copy:
                return good.source
        return None

    def false_alarm(self, key: str, source: str, shot: Shot, box: Box) -> PreparedExemplar:
        """The exemplar that makes the patches in this box of a shot harmless, not yet stored."""
        picture = kept_copy(shot.image)
        exemplar = Exemplar(key, source, key, box=scaled_box(box, shot.size, picture.size))
        return self._prepared(exemplar, picture)

    def _prepared(
        self, exemplar: Exemplar, picture: Image.Image, grid: Floats | None = None
    ) -> PreparedExemplar:
        png = encode(picture, "PNG", compress_level=3)
        return PreparedExemplar(exemplar, png, self._space(), self._vector(exemplar, picture, grid))

    def _space(self) -> Space:
        return self.collection.side_space("surface", self.model.fingerprint)

    def _vector(
        self, exemplar: Exemplar, picture: Image.Image, grid: Floats | None = None
    ) -> Floats:
        """The grid's shape, then its patches: all of them, or those around a false alarm."""
        if grid is None:
            grid = self.model.patches(picture)
        if exemplar.key != GOOD:
            assert exemplar.box is not None
            in_box = ignored(mask_of_boxes([exemplar.box]), picture.size, grid.shape)
            with_neighbours = ndimage.binary_dilation(in_box, np.ones((3, 3)))
            grid = grid[with_neighbours][None]
        return np.append(np.array(grid.shape, np.float32), grid)

    def _grid(self, exemplar: Exemplar, vector: Floats | None, space: Space) -> Floats:
        """An exemplar's patches, as (rows, columns, layers, width)."""
        if vector is None:  # it was enrolled with another model
            vector = self._vector(exemplar, self.collection.picture(exemplar))
            self.collection.set_vector(exemplar.id, space, vector)
        shape = vector[:_SHAPE_LENGTH].astype(int)
        return vector[_SHAPE_LENGTH:].reshape(shape)

    # The baseline

    def baseline(self, *, required: bool = True) -> Baseline:
        """What a good part looks like. If it is `required`, a part needs good images."""
        baseline = self.collection.derived(self._read_baseline, self.model.fingerprint)
        if required and not baseline.sources:
            raise RoverError(
                f"The part {self.collection.name} has no good images. Enroll some first, "
                "or give a template."
            )
        return baseline

    def calibrate(self) -> Baseline:
        """Return the baseline, and store its scores so that the next process starts at once."""
        baseline = self.baseline(required=False)
        with self.collection.writing():
            is_current = baseline.basis == self._basis(self.collection.exemplars(GOOD), self.mask())
            stored = self.collection.settings().get("calibration", {})
            if is_current and stored.get("of") != baseline.basis:
                calibration = _StoredCalibration(
                    of=baseline.basis, held_out=baseline.held_out, shots=baseline.qualities
                )
                self.collection.configure(calibration=calibration)
        return baseline

    def _read_baseline(self) -> Baseline:
        """It starts again if another writer takes away a picture that it is about to read."""
        space = self._space()
        while True:
            with self.collection.reading():
                exemplars = list(filterfalse(_is_confirmed, self.collection.exemplars()))
                vectors = {held.id: vector for held, vector in self.collection.embedded(space)}
                mask = self.mask()
                stored = self.collection.settings().get("calibration")
            try:
                grids = {held: self._grid(held, vectors.get(held.id), space) for held in exemplars}
                return self._baseline_of(grids, mask, stored)
            except RoverError:
                if set(exemplars) <= set(self.collection.exemplars()):
                    raise

    def _baseline_of(
        self,
        grids: dict[Exemplar, Floats],
        mask: StoredMask,
        calibration: _StoredCalibration | None,
    ) -> Baseline:
        good = {exemplar: grid for exemplar, grid in grids.items() if exemplar.key == GOOD}
        bank = PatchBank(
            good=[flattened(grid) for grid in good.values()],
            harmless=[flattened(grid) for exemplar, grid in grids.items() if exemplar.key != GOOD],
        )
        basis = self._basis(list(good), mask)
        if calibration is None or calibration["of"] != basis:
            calibration = self._calibration(good, mask, basis)
        return Baseline(
            bank=bank,
            sources=[exemplar.source for exemplar in good],
            images=[_as_good_image(exemplar, grid) for exemplar, grid in good.items()],
            held_out=calibration["held_out"],
            qualities=[ShotQuality(*quality) for quality in calibration["shots"]],
            basis=basis,
        )

    def _basis(self, good: list[Exemplar], mask: StoredMask) -> str:
        ids = [exemplar.id for exemplar in good]
        basis = json.dumps([ids, mask, self.model.fingerprint])
        return hashlib.sha256(basis.encode()).hexdigest()[:16]

    def _calibration(
        self, good: dict[Exemplar, Floats], mask: StoredMask, basis: str
    ) -> _StoredCalibration:
        bank = PatchBank([flattened(grid) for grid in good.values()])
        scores = []
        qualities = []
        for index, (exemplar, grid) in enumerate(good.items()):
            inspected = ~ignored(mask, _as_good_image(exemplar, grid).size, grid.shape)
            picture = self.collection.picture(exemplar)
            scores.append(held_out_score(bank, index, grid, picture, inspected, self.model))
            qualities.append(measure_quality(picture))
        return _StoredCalibration(of=basis, held_out=scores, shots=qualities)
