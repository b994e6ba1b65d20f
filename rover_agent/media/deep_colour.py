"""Both bytes of 16-bit colour, of which Pillow keeps only the high one."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from rover_agent.media.formats import decoding
from rover_agent.media.repairs import has_deep_planes, open_photo, restate_deep_planes

# Told the other byte order, Pillow keeps the low byte.
_OTHER_BYTE_ORDER = {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX", "R", "G", "B", "A")
    for order, other in ("BL", "LB", "NB")
}


def deep_colour(image: Image.Image, data: bytes, name: str) -> NDArray[np.uint16] | None:
    """(height, width, bands) for the `image` that `data` gave, or None if it is another kind."""
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return None
    twin = open_photo(data, name)
    assert isinstance(twin, ImageFile.ImageFile)
    # Compressed planes are unpacked in one byte order, whatever Pillow is told.
    if has_deep_planes(twin) and twin.use_load_libtiff:
        return None
    restate_deep_planes(twin, name)
    tiles = []
    for tile in twin.tile:
        order, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if order not in _OTHER_BYTE_ORDER:
            return None
        swapped = _OTHER_BYTE_ORDER[order]
        tiles.append(tile._replace(args=(swapped, *rest) if rest else swapped))
    twin.tile = tiles
    with decoding(name):
        twin.load()
    samples = np.array(image, np.uint16)
    samples <<= 8
    samples |= np.asarray(twin)
    return samples
