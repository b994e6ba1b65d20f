"""A part's good images, false alarms and calibration in the store."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage

from rover_agent.errors import BadImage, RoverError
from rover_agent.evidence import Box, scaled_box
from rover_agent.geometry import Floats
from rover_agent.inspection import masks, shots
from rover_agent.inspection.bank import Bank, worst
from rover_agent.inspection.feeds import Taken
from rover_agent.limits import MAX_GOOD_IMAGES
from rover_agent.media.decode import encode, reduced
from rover_agent.media.levels import Stretch
from rover_agent.memory import Collection, Exemplar, Space
from rover_agent.perception.protocols import SurfaceModel

GOOD = "good"
_KEPT_SIDE = 1280
# Two shots of one part differ more than a shot and a turned copy of it.
_ONE_SHOT_TURN, _ONE_SHOT_MARGIN, _ONE_SHOT_RANGE = 4.0, 2.0, (0.05, 0.35)
_SAME_SHOT = 0.01


def kept_copy(image: Image.Image) -> Image.Image:
    """Good parts and new ones reach the model by the same steps."""
    return reduced(image, _KEPT_SIDE)


@dataclass(frozen=True)
class Standard:
    """What a good part looks like."""

    bank: Bank
    sources: list[str]
    # Each good image's score against the others.
    held_out: list[float]
    shots: list[shots.Shot]
    # A digest of the good images, the mask and the model that the scores are of.
    basis: str


@dataclass(frozen=True, eq=False)
class Prepared:
    """An exemplar whose model work is done, so that storing it keeps no other writer waiting."""

    exemplar: Exemplar
    png: bytes
    space: Space
    vector: Floats

    def add_to(self, collection: Collection) -> None:
        collection.add(self.exemplar, self.png, self.space, self.vector)


@dataclass(frozen=True)
class Part:
    collection: Collection
    model: SurfaceModel

    def _space(self) -> Space:
        return self.collection.side_space("surface", self.model.fingerprint)

    def _vector(self, exemplar: Exemplar, picture: Image.Image) -> Floats:
        """The grid's shape and width, then the patches: all, or those of a false alarm."""
        patches = self.model.patches(picture)
        if exemplar.key != GOOD:
            area = masks.ignored({"boxes": [exemplar.box]}, picture.size, patches.shape)
            patches = patches[ndimage.binary_dilation(area, np.ones((3, 3)))][None]
        return np.append(np.array(patches.shape, np.float32), patches)

    def _prepared(self, exemplar: Exemplar, picture: Image.Image) -> Prepared:
        png = encode(picture, "PNG", compress_level=3)
        return Prepared(exemplar, png, self._space(), self._vector(exemplar, picture))

    def sample_range(self) -> Stretch | None:
        """The values that are black and white in every deep shot of the part."""
        stored = self.collection.settings().get("range")
        return Stretch(*stored) if stored and self.collection.exemplars(GOOD) else None

    def settle_range(self, good: Taken) -> Taken:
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

    def add_good(self, source: str, image: Image.Image) -> bool:
        """False for a picture that is already there: a copy would vouch for its twin."""
        digest = hashlib.sha256(image.tobytes()).hexdigest()
        exemplar = Exemplar(GOOD, source, digest, box=Box(0, 0, *image.size))
        with self.collection.writing():
            if self._is_held(exemplar):
                return False
        prepared = self._prepared(exemplar, kept_copy(image))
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
        elif len(held) - len(outdated) >= MAX_GOOD_IMAGES:
            raise BadImage(
                f"{new.source} was left out: a part has up to {MAX_GOOD_IMAGES} good images."
            )
        return bool(twins)

    def false_alarm(
        self, key: str, source: str, image: Image.Image, size: tuple[int, int], box: Box
    ) -> Prepared:
        picture = kept_copy(image)
        exemplar = Exemplar(key, source, key, box=scaled_box(box, size, picture.size))
        return self._prepared(exemplar, picture)

    def _grid(self, exemplar: Exemplar, stored: Floats | None, space: Space) -> Floats:
        vector = stored
        if vector is None:  # enrolled with another model
            vector = self._vector(exemplar, self.collection.picture(exemplar))
            self.collection.set_vector(exemplar.id, space, vector)
        return vector[4:].reshape(vector[:4].astype(int))

    def standard(self, *, required: bool = True) -> Standard:
        found = self.collection.derived(self._standard, self.model.fingerprint)
        if required and not found.sources:
            raise RoverError(
                f"The part {self.collection.name} has no good images. Enroll some first, "
                "or give a template."
            )
        return found

    def _standard(self) -> Standard:
        """Worked out again if another writer takes away a picture that it is about to read."""
        space = self._space()
        while True:
            with self.collection.reading():
                exemplars = self.collection.exemplars()
                vectors = {held.id: vector for held, vector in self.collection.embedded(space)}
                settings = self.collection.settings()
            try:
                grids = [(e, self._grid(e, vectors.get(e.id), space)) for e in exemplars]
                return self._standard_of(grids, settings)
            except RoverError:
                if set(exemplars) <= set(self.collection.exemplars()):
                    raise

    def _standard_of(
        self, grids: list[tuple[Exemplar, Floats]], settings: dict[str, Any]
    ) -> Standard:
        good = [(exemplar, grid) for exemplar, grid in grids if exemplar.key == GOOD]
        bank = Bank(
            good=[_flat(grid) for _, grid in good],
            harmless=[_flat(grid) for exemplar, grid in grids if exemplar.key != GOOD],
        )
        basis = self._basis([exemplar for exemplar, _ in good], settings)
        calibration = settings.get("calibration", {})
        if calibration.get("of") != basis:
            calibration = self._calibration(good, Bank(bank.good), settings.get("mask", {}))
        usual = [shots.Shot(*shot) for shot in calibration["shots"]]
        sources = [exemplar.source for exemplar, _ in good]
        return Standard(bank, sources, calibration["held_out"], usual, basis)

    def _basis(self, good: list[Exemplar], settings: dict[str, Any]) -> str:
        ids = [exemplar.id for exemplar in good]
        basis = json.dumps([ids, settings.get("mask", {}), self.model.fingerprint])
        return hashlib.sha256(basis.encode()).hexdigest()[:16]

    def _calibration(
        self, good: list[tuple[Exemplar, Floats]], bank: Bank, mask: dict[str, Any]
    ) -> dict[str, Any]:
        held_out, usual = [], []
        for at, (exemplar, grid) in enumerate(good):
            assert exemplar.box is not None
            picture, size = self.collection.picture(exemplar), exemplar.box[2:]
            kept = ~masks.ignored(mask, (int(size[0]), int(size[1])), grid.shape)
            score = worst(bank.heat(grid, without=at) * kept) if len(good) > 1 else 0.0
            if score < _SAME_SHOT:
                turned = self.model.patches(_turned(picture))
                score = float(
                    np.clip(_ONE_SHOT_MARGIN * worst(bank.heat(turned) * kept), *_ONE_SHOT_RANGE)
                )
            held_out.append(score)
            usual.append(shots.measure(picture))
        return {"held_out": held_out, "shots": usual}

    def calibrate(self) -> Standard:
        """Stored, so that the next process starts at once."""
        found = self.standard(required=False)
        with self.collection.writing():
            settings = self.collection.settings()
            is_current = found.basis == self._basis(self.collection.exemplars(GOOD), settings)
            if is_current and settings.get("calibration", {}).get("of") != found.basis:
                stored = {"of": found.basis, "held_out": found.held_out, "shots": found.shots}
                self.collection.configure(calibration=stored)
        return found


def _flat(grid: Floats) -> Floats:
    """(patches, 2, width), from (rows, columns, 2, width)."""
    return grid.reshape(-1, *grid.shape[2:])


def _turned(picture: Image.Image) -> Image.Image:
    margin = max(picture.size) // 10 + 1
    padded = Image.fromarray(
        np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    )
    turned = padded.rotate(_ONE_SHOT_TURN, Image.Resampling.BICUBIC, translate=(3, 2))
    return turned.crop((margin, margin, margin + picture.width, margin + picture.height))
