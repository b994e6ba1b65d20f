"""The changed regions that a verdict reports. Tuned with benchmarks/geo.py."""

from scipy import ndimage

from rover_agent.errors import RoverError
from rover_agent.geo.scene import Scene, resized
from rover_agent.media.alignment import Mask
from rover_agent.perception.hub import DEFAULT_SURFACE_MODEL

_REDRAWN_NOISE, _PATCHES_ACROSS, _OTHER_THING, _GLARING = 0.015, 24, 0.55, 0.3


def changed_regions(scene: Scene, device: str | None) -> Mask:
    """Where every pixel differs, as between two seasons, DINOv2 says what is another thing."""
    if scene.change.noise < _REDRAWN_NOISE:
        return scene.change.mask
    from rover_agent.perception.dino import shared_surface_model

    try:
        model = shared_surface_model(DEFAULT_SURFACE_MODEL, device)
        old, new = (
            model.patches(v.image, _PATCHES_ACROSS)[:, :, 1] for v in (scene.before, scene.as_drawn)
        )
    except RoverError:  # offline: no verdict rests on these regions, so pixels will do
        return scene.change.mask
    unlike = resized(1 - (old * new).sum(axis=2), scene.shape) > _OTHER_THING
    glaring: Mask = ndimage.binary_opening(scene.change.strength > _GLARING)
    return (unlike | glaring) & scene.valid
