"""12-megapixel photos made of labelled ones: each enlarged, or several in a mosaic."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from common.scenes import Scenes, Truth
from rover_agent import load_image
from rover_agent.evidence import Box

SIZE = (4032, 3024)
# A sensor's grain, which makes the files as large and as slow to decode as a phone's: 3 to 4 MB.
_GRAIN = 6
_QUALITY = 92


def mosaics(scenes: Scenes, across: int, folder: Path, most: int | None = None) -> Scenes:
    """Write photos of `across` by `across` of the scenes, and return them with their labels."""
    folder.mkdir(parents=True, exist_ok=True)
    cells = across**2
    starts = range(0, len(scenes.images) - cells + 1, cells)
    classes: dict[str, Truth] = defaultdict(lambda: defaultdict(list))
    paths = []
    for start in starts[:most]:
        path = str((folder / f"{start}.jpg").resolve())
        parts = scenes.images[start : start + cells]
        places = _write(parts, across, Path(path))
        paths.append(path)
        for name, truth in scenes.classes.items():
            for part, (scale, shift) in zip(parts, places, strict=True):
                for box in truth.get(part, ()):
                    classes[name][path].append(Box(*(np.multiply(box, scale) + shift).tolist()))
    labelled = {name: dict(truth) for name, truth in classes.items()}
    return Scenes(paths, labelled, defaultdict(set), defaultdict(set), [])


def _write(parts: Sequence[str], across: int, path: Path) -> list[tuple[float, tuple[int, ...]]]:
    """Returns the scale of each part, and how far its four edges moved. A kept file stays."""
    pictures = [load_image(part) for part in parts]
    is_upright = across == 1 and pictures[0].height > pictures[0].width
    size = SIZE[::-1] if is_upright else SIZE
    width, height = (length // across for length in size)
    places = []
    for number, picture in enumerate(pictures):
        row, column = divmod(number, across)
        scale = min(width / picture.width, height / picture.height)
        places.append((scale, (column * width, row * height) * 2))
    if not path.exists():
        canvas = Image.new("RGB", size, "grey")
        for picture, (scale, shift) in zip(pictures, places, strict=True):
            enlarged = (round(picture.width * scale), round(picture.height * scale))
            canvas.paste(picture.resize(enlarged, Image.Resampling.BICUBIC), shift[:2])
        _with_grain(canvas).save(path, quality=_QUALITY)
    return places


def _with_grain(picture: Image.Image) -> Image.Image:
    shape = (picture.height, picture.width, 1)
    grain = np.random.default_rng(0).integers(-_GRAIN, _GRAIN + 1, shape, np.int16)
    return Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))
