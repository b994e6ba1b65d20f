"""Generated maps, arrows and cross-sections, and scenes made of them."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from common.geo_cases import compressed
from rover_agent.geo.scene import Scene
from rover_agent.media.rasters import Raster

BEDS = [
    (120, 170, 90),
    (225, 200, 130),
    (150, 150, 165),
    (50, 110, 190),
    (170, 90, 60),
    (90, 70, 60),
]


def scene(source, edit, reference=None):
    pictures = (source, edit, reference)
    return Scene(*(picture and Raster(picture, picture.size) for picture in pictures))


def delivered(picture):
    return compressed(picture.resize((1024, 1024), Image.Resampling.LANCZOS), 80)


def busy_map(seed=0, size=(384, 320)):
    random = np.random.default_rng(seed)
    noise = random.normal(size=size[::-1])
    is_land = ndimage.gaussian_filter(noise, 18) > 0.005
    colours = np.where(is_land[..., None], (170, 185, 130), (90, 140, 190))
    relief = 70 * ndimage.gaussian_filter(noise, 2)[..., None]
    return Image.fromarray((colours + relief).clip(0, 255).astype(np.uint8))


def line(start, end):
    """Points are complex numbers: x + iy."""
    return np.linspace(start, end, 120)


def arc(centre, radii, start, end):
    """Degrees that increase run clockwise."""
    angles = np.radians(np.linspace(start, end, 120))
    return centre + radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)


def gyre(centre=190 + 160j, radii=(120, 80), count=4, phase=0, gap=25, clockwise=True):
    starts = phase + np.arange(count) * 360 / count
    paths = [arc(centre, radii, start, start + 360 / count - gap) for start in starts]
    return paths if clockwise else [path[::-1] for path in paths]


def with_arrows(picture, paths, colour="red", width=4, head=8, style="filled", sharpness=2.0):
    """`head` is half a head's width. `style` is that of the heads, and may be "none"."""
    zoom = 2
    layer = Image.new("L", (picture.width * zoom, picture.height * zoom))
    pen = ImageDraw.Draw(layer)

    def points(values):
        return [(zoom * value.real, zoom * value.imag) for value in values]

    def draw_head(path):
        back = int((np.abs(path[::-1] - path[-1]) >= sharpness * head).argmax())
        base = path[-1 - back]
        side = 1j * head * (path[-1] - base) / abs(path[-1] - base)
        barbs = [base + side, path[-1], base - side]
        if style == "open":
            pen.line(points(barbs), 255, round(width * zoom), "curve")
            return path
        if style == "swept":
            pen.polygon(points([*barbs, base + 0.3 * (path[-1] - base)]), 255)
            return path[: -back // 2]
        pen.polygon(points(barbs), 255)
        return path[: len(path) - back + 1]

    for path in paths:
        shaft = path if style == "none" else draw_head(path)
        if style == "double":
            shaft = draw_head(shaft[::-1])
        side = 0.5j * width * np.exp(1j * np.angle(np.gradient(shaft)))
        pen.polygon(points([*(shaft + side), *(shaft - side)[::-1]]), 255)

    drawn = picture.copy()
    if style in ("outlined", "hollow"):
        rim = ndimage.maximum_filter(np.asarray(layer), 3 * zoom) - np.asarray(layer)
        rim_colour = colour if style == "hollow" else "black"
        drawn.paste(rim_colour, mask=Image.fromarray(rim).reduce(zoom))
    if style != "hollow":
        drawn.paste(colour, mask=layer.reduce(zoom))
    return drawn


def section(seed=0, size=(384, 300), grain=12, tilt=0.04, grain_seed=0):
    """Six beds of uneven thickness under a white sky."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices(size[::-1])
    depth = (rows - tilt * (columns - size[0] / 2) - 3 * np.sin(columns / 60 + seed)) / size[1]
    tops = 0.14 + np.cumsum([0, *random.uniform(0.09, 0.16, len(BEDS) - 1)])
    beds = np.digitize(depth, tops)
    colours = np.array([(255, 255, 255), *random.permutation(BEDS)])[beds]
    speckle = np.random.default_rng(grain_seed).normal(0, grain, beds.shape) * (beds > 0)
    return Image.fromarray((colours + speckle[..., None]).clip(0, 255).astype(np.uint8))


def _moved(picture, down, across=0):
    rows, columns = np.indices(picture.size[::-1])
    rows = np.round(rows - down).astype(int).clip(0, picture.height - 1)
    columns = np.round(columns - across).astype(int).clip(0, picture.width - 1)
    return Image.fromarray(np.asarray(picture)[rows, columns])


def faulted(picture, angle=60, left=0.0, right=0.08, at=0.5, pen=2, along_dip=True, below=0.0):
    """Drop the `left` and `right` blocks by shares of the height. Under 90 degrees dips right."""
    width, height = picture.size
    rows, columns = np.indices((height, width))
    run = 1 / np.tan(np.radians(angle))
    trace = at * width + run * (rows - height / 2)
    down = np.where(columns > trace, right, left) * height * (rows >= below * height)
    cut = _moved(picture, down, down * run * along_dip)
    if pen:
        top = round(max(below, 0.12) * height)
        ImageDraw.Draw(cut).line([(trace[top, 0], top), (trace[-1, 0], height)], "black", pen)
    return cut


def folded(picture, drop=0.08, limb=0.25, at=0.5):
    """A monocline whose limb takes the share `limb` of the width."""
    across = ((np.arange(picture.width) / picture.width - at) / limb).clip(-0.5, 0.5)
    return _moved(picture, drop * picture.height * (1 + np.sin(np.pi * across)) / 2)
