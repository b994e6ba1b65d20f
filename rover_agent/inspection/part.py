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
from rover_agent.limits import MAX_GOOD_IMAGES
from rover_agent.media.decode import encode, reduced
from rover_agent.memory.exemplars import Collection, Exemplar, set_vector
from rover_agent.memory.records import Space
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


@dataclass(frozen=True)
class Part:
    collection: Collection
    model: SurfaceModel

    def _space(self) -> Space:
        return self.collection.backend.store.side_space("surface", self.model.fingerprint)

    def _vector(self, exemplar: Exemplar, picture: Image.Image) -> Floats:
        """The grid's shape and width, then the patches: all, or those of a false alarm."""
        patches = self.model.patches(picture)
        if exemplar.key != GOOD:
            area = masks.ignored({"boxes": [exemplar.box]}, picture.size, patches.shape)
            patches = patches[ndimage.binary_dilation(area, np.ones((3, 3)))][None]
        return np.append(np.array(patches.shape, np.float32), patches)

    def _add(self, exemplar: Exemplar, picture: Image.Image, replaced: list[int]) -> None:
        vector, space = self._vector(exemplar, picture), self._space()
        with self.collection.backend.database.writing():
            self.collection.remove(replaced)
            self.collection.add(exemplar, encode(picture, "PNG", compress_level=3), space, vector)

    def add_good(self, source: str, image: Image.Image) -> bool:
        """False for a picture that is already there: a copy would vouch for its twin."""
        digest, held = hashlib.sha256(image.tobytes()).hexdigest(), self.collection.exemplars(GOOD)
        stale = [e.id for e in held if e.source == source and e.digest != digest]
        if any(e.digest == digest for e in held):
            self.collection.remove(stale)
            return False
        if len(held) - len(stale) >= MAX_GOOD_IMAGES:
            raise BadImage(
                f"{source} was left out: a part has up to {MAX_GOOD_IMAGES} good images."
            )
        self._add(
            Exemplar(GOOD, source, digest, box=Box(0, 0, *image.size)), kept_copy(image), stale
        )
        return True

    def add_harmless(
        self, key: str, source: str, image: Image.Image, size: tuple[int, int], box: Box
    ) -> None:
        picture = kept_copy(image)
        exemplar = Exemplar(key, source, key, box=scaled_box(box, size, picture.size))
        self._add(exemplar, picture, [e.id for e in self.collection.exemplars(key)])

    def _grids(self) -> list[tuple[Exemplar, Floats]]:
        collection, space = self.collection, self._space()
        vectors = {exemplar.id: vector for exemplar, vector in collection.embedded(space)}
        grids = []
        for exemplar in collection.exemplars():
            if (vector := vectors.get(exemplar.id)) is None:  # enrolled with another model
                vector = self._vector(exemplar, collection.picture(exemplar))
                set_vector(collection.backend, exemplar.id, space, vector)
            grids.append((exemplar, vector[4:].reshape(vector[:4].astype(int))))
        return grids

    def standard(self, *, required: bool = True) -> Standard:
        found = self.collection.derived(self._standard, self.model.fingerprint)
        if required and not found.sources:
            raise RoverError(
                f"The part {self.collection.name} has no good images. Enroll some first, "
                "or give a template."
            )
        return found

    def _standard(self) -> Standard:
        grids, settings = self._grids(), self.collection.settings()
        good = [(exemplar, grid) for exemplar, grid in grids if exemplar.key == GOOD]
        flat = [(e.key == GOOD, grid.reshape(-1, *grid.shape[2:])) for e, grid in grids]
        bank = Bank(
            [g for is_good, g in flat if is_good], [g for is_good, g in flat if not is_good]
        )
        calibration = settings.get("calibration", {})
        if calibration.get("of") != self._basis(settings):
            calibration = self._calibration(good, Bank(bank.good), settings.get("mask", {}))
        usual = [shots.Shot(*shot) for shot in calibration["shots"]]
        return Standard(bank, [e.source for e, _ in good], calibration["held_out"], usual)

    def _basis(self, settings: dict[str, Any]) -> str:
        ids = [exemplar.id for exemplar in self.collection.exemplars(GOOD)]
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
        basis = self._basis(self.collection.settings())
        found = self.standard(required=False)
        if self.collection.settings().get("calibration", {}).get("of") != basis:
            stored = {"of": basis, "held_out": found.held_out, "shots": found.shots}
            self.collection.configure(calibration=stored)
        return found


def _turned(picture: Image.Image) -> Image.Image:
    margin = max(picture.size) // 10 + 1
    padded = Image.fromarray(
        np.pad(np.asarray(picture), ((margin, margin), (margin, margin), (0, 0)), "symmetric")
    )
    turned = padded.rotate(_ONE_SHOT_TURN, Image.Resampling.BICUBIC, translate=(3, 2))
    return turned.crop((margin, margin, margin + picture.width, margin + picture.height))
