"""The changed regions that a verdict reports."""

from dataclasses import dataclass

from scipy import ndimage

from rover_agent.errors import RoverError
from rover_agent.geo.scene import Scene, resized
from rover_agent.media.alignment import Mask
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL


@dataclass(frozen=True)
class ChangedRegionSettings:
    """How change is found in a picture that was drawn anew. Set by `benchmarks/geo.py --vary`."""

    # From this much noise on, pixels alone cannot show what changed.
    redrawn_noise: float = 0.015
    # DINOv2's patches across the picture.
    patches_across: int = 24
    # The cosine distance beyond which two patches show different things.
    other_thing: float = 0.55
    # A difference in pixels that counts whatever the patches say.
    glaring: float = 0.3


SETTINGS = ChangedRegionSettings()


def changed_regions(scene: Scene, device: str | None) -> Mask:
    """Return a mask of what the edit changed.

    Where every pixel differs, as between two seasons, DINOv2 says what is another thing.
    """
    if scene.change.noise < SETTINGS.redrawn_noise:
        return scene.change.mask
    from rover_agent.perception.dino import shared_surface_model

    try:
        model = shared_surface_model(DEFAULT_SURFACE_MODEL, device)
        # Each is (rows, columns, width).
        old = model.patches(scene.before.image, SETTINGS.patches_across)[:, :, 1]
        new = model.patches(scene.as_drawn.image, SETTINGS.patches_across)[:, :, 1]
    except RoverError:  # offline: no verdict rests on these regions, so pixels will do
        return scene.change.mask
    distance = 1 - (old * new).sum(axis=2)
    unlike = resized(distance, scene.shape) > SETTINGS.other_thing
    glaring: Mask = ndimage.binary_opening(scene.change.strength > SETTINGS.glaring)
    return (unlike | glaring) & scene.valid
