"""Edits with known answers, made from real earth-science pictures."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from rover_agent import load_image
from rover_agent.geo.pack.relief import catchments
from rover_agent.geo.rasters import hillshade, read_raster
from rover_agent.media.access import Access
from rover_agent.media.sources import Source

LAKES = {"aral_sea": "decrease", "lake_powell": "decrease", "lake_nasser": "increase"}


def task(check: dict[str, Any], **fields: Any) -> dict[str, Any]:
    return {
        "instruction": "Edit it.",
        "rubric": [{"question": "Is it right?", "check": check}],
        **fields,
    }


class Case(NamedTuple):
    name: str
    task: dict[str, Any]
    edit: Path
    is_right: bool


def listed_cases(folder: Path) -> Iterator[Case]:
    """Each edit in the folder's `cases.json`, with its task's paths made absolute."""
    for listed in json.loads((folder / "cases.json").read_text()):
        given = _with_paths(listed["task"], folder)
        for name, is_right in listed["edits"].items():
            yield Case(Path(name).stem, given, folder / name, is_right)


def _with_paths(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, folder) for item in value]
    if isinstance(value, str) and value.endswith((".png", ".webp", ".jpg", ".tif")):
        return str(folder / value)
    return value


def in_plain_english(given: dict[str, Any]) -> dict[str, Any]:
    """The task as GeoR-Bench has its samples: two pictures, an instruction and questions."""
    fields = {name: given[name] for name in ("instruction", "input", "reference")}
    return fields | {"rubric": given["notes"]["rubric"]}


def compressed(image: Image.Image, quality: int = 85) -> Image.Image:
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return load_image(buffer.getvalue())


def as_editors_deliver(image: Image.Image) -> dict[str, Image.Image]:
    """None of these may change a verdict."""
    sizes = {
        f"{side} px": image.resize((side, side), Image.Resampling.LANCZOS) for side in (512, 1024)
    }
    return {"as is": image, "jpeg": compressed(image), **sizes}


def lake_cases(
    geo: Path, lake: str
) -> Iterator[tuple[str, dict[str, Any], Image.Image, str | None]]:
    """Each case's name, task and edit, and the score that it must fail."""
    early, late = (geo / "pairs" / lake / f"{year}.png" for year in (1991, 2021))
    before = load_image(early)
    after = load_image(late)
    check = {"type": "area_change", "cover": "water", "direction": LAKES[lake]}
    forward = task(check, input=early)
    width, height = before.size
    yield "true", forward, after, None
    yield "reversed", task(check, input=late), before, "reasoning"
    yield "unchanged", forward, before, "reasoning"
    yield (
        "blurred",
        forward,
        after.filter(ImageFilter.GaussianBlur(max(after.size) / 150)),
        "quality",
    )
    yield "turned", forward, after.transpose(Image.Transpose.ROTATE_90), "consistency"
    yield "upside down", forward, after.transpose(Image.Transpose.ROTATE_180), "consistency"
    yield "other scene", forward, load_image(geo / "pairs" / "dubai" / "2021.png"), "consistency"
    region = (0, 0, width, round(0.8 * height))
    fading = np.clip((region[3] - np.arange(height)) / 40, 0, 1)[:, None] * np.full(width, 255)
    inside = Image.composite(after, before, Image.fromarray(fading.astype(np.uint8)))
    yield "within the region", task(check, input=early, region=region), inside, None
    strayed = inside.copy()
    strayed.paste(
        (40, 110, 50), [round(v) for v in (0.1 * width, 0.86 * height, 0.22 * width, 0.96 * height)]
    )
    yield "outside the region", task(check, input=early, region=region), strayed, "consistency"


def terrain_cases(dem: Path) -> Iterator[tuple[str, dict[str, Any], Image.Image, bool]]:
    """Water is painted on the model's shaded relief. The last value says whether it is right."""
    raster = read_raster(Source.of_file(dem, Access()), {})
    heights = raster.values
    valid = raster.valid
    base = np.repeat((hillshade(heights) * valid * 255).astype(np.uint8)[..., None], 3, axis=2)
    areas = catchments(heights, valid)
    streams = areas > max(40, valid.sum() / 400)
    waters = {
        "drainage": ndimage.maximum_filter(streams, 1 + max(heights.shape) // 600),
        "flooding": heights <= np.quantile(heights[valid], 0.25),
    }
    step = max(4, max(heights.shape) // 30)
    for kind, water in waters.items():
        water = water & valid
        ways = {"true": water, "mirrored": water[:, ::-1], "shifted": np.roll(water, step, (0, 1))}
        for way, where in ways.items():
            edit = Image.fromarray(np.where(where[..., None], np.uint8([30, 90, 220]), base))
            yield f"{kind} {way}", task({"type": kind}, input=dem), edit, way == "true"
