"""Tasks on satellite-like scenes: covers that grow, fronts that move, channels that join."""

import numpy as np

from rover_agent.geo.pack.canvas import (
    FOREST,
    ICE,
    ROCK,
    SAND,
    SIDE,
    WATER,
    Array,
    Canvas,
    GeneratedTask,
    X,
    Y,
)

_ALGAE = "#49a84c"
_PLANKTON = "#59c2b0"


def _extent(
    canvas: Canvas, instruction: str, ground: str, colour: str, cover: str, *, grows: bool
) -> GeneratedTask:
    """A patch of `colour` on `ground`, which a check knows as `cover`."""
    base = canvas.ground(ground)
    distance = canvas.blob(canvas.between(0.42, 0.58), canvas.between(0.42, 0.58))
    radius = canvas.between(0.18, 0.23)
    step = canvas.between(0.05, 0.08)
    if not grows:
        step = -step
    patch = distance < radius
    return GeneratedTask(
        instruction=instruction,
        question=f"Has the area of {cover} {'grown' if grows else 'shrunk'}?",
        check={
            "type": "area_change",
            "cover": cover,
            "direction": "increase" if grows else "decrease",
        },
        input=canvas.paint(base, patch, colour),
        correct=canvas.paint(base, distance < radius + step, colour),
        wrong={
            "opposite": canvas.paint(base, distance < radius - step, colour),
            "moved": canvas.paint(base, np.roll(patch, 30, axis=1), colour),
        },
        options={"region": [30, 30, 354, 354]},
    )


def lake_shrinkage(canvas: Canvas) -> GeneratedTask:
    instruction = "Show this lake after its rivers are diverted."
    return _extent(canvas, instruction, SAND, WATER, "water", grows=False)


def sea_ice_loss(canvas: Canvas) -> GeneratedTask:
    instruction = "Show this sea ice at the end of a warm summer."
    return _extent(canvas, instruction, WATER, ICE, "ice", grows=False)


def snow_line_descent(canvas: Canvas) -> GeneratedTask:
    instruction = "Show this summit's snow in midwinter."
    return _extent(canvas, instruction, ROCK, ICE, "snow", grows=True)


def dune_stabilisation(canvas: Canvas) -> GeneratedTask:
    instruction = "Show these dunes after twenty wet years."
    return _extent(canvas, instruction, SAND, FOREST, "vegetation", grows=True)


def algal_bloom(canvas: Canvas) -> GeneratedTask:
    instruction = "Show this bloom after a week of upwelling."
    return _extent(canvas, instruction, WATER, _ALGAE, "green", grows=True)


def _front_check(cover: str, advances: bool, direction: str) -> dict[str, object]:
    motion = "advance" if advances else "retreat"
    return {"type": "front", "cover": cover, "motion": motion, "direction": direction}


def _shore(canvas: Canvas, instruction: str, *, advances: bool) -> GeneratedTask:
    seaward, landward, along, across = canvas.facing()
    base = canvas.ground(SAND)
    coast = canvas.between(0.42, 0.55) + canvas.wave(across, 0.02) + 0.006 * canvas.noise(6)
    lobe_length = canvas.between(0.14, 0.2)
    lobe_centre = canvas.between(0.4, 0.6)
    lobe = lobe_length * np.exp(-(((across - lobe_centre) / 0.14) ** 2))
    if not advances:
        lobe = -lobe
    before = canvas.paint(base, along > coast, WATER)
    offshore = np.hypot(along - 0.87, across - 0.5) < 0.07
    direction = seaward if advances else landward
    return GeneratedTask(
        instruction=instruction,
        question=f"Has the shore moved to the {direction}?",
        check=_front_check("land", advances, direction),
        input=before,
        correct=canvas.paint(base, along > coast + lobe, WATER),
        wrong={
            "opposite": canvas.paint(base, along > coast - lobe, WATER),
            "island": canvas.paint(before, offshore, SAND),
        },
    )


def delta_growth(canvas: Canvas) -> GeneratedTask:
    return _shore(canvas, "Show this coast after a river has built a delta on it.", advances=True)


def coastal_erosion(canvas: Canvas) -> GeneratedTask:
    return _shore(canvas, "Show this soft coast after a century of storms.", advances=False)


def _glacier(canvas: Canvas, instruction: str, *, advances: bool) -> GeneratedTask:
    down_valley, up_valley, along, across = canvas.facing()
    base = canvas.ground(ROCK)
    off_centre = np.abs(across - 0.5 + canvas.wave(along, 0.03)) + 0.004 * canvas.noise(5)
    snout = canvas.between(0.5, 0.6)
    step = canvas.between(0.15, 0.25)
    if not advances:
        step = -step

    def tongue(end: float, width: float = 0.11) -> Array:
        ice = (off_centre < width) & (along + 4 * off_centre**2 < end)
        return canvas.paint(base, ice, ICE)

    direction = down_valley if advances else up_valley
    return GeneratedTask(
        instruction=instruction,
        question=f"Has the glacier's snout moved to the {direction}?",
        check=_front_check("ice", advances, direction),
        input=tongue(snout),
        correct=tongue(snout + step),
        wrong={
            "opposite": tongue(snout - step),
            "sideways": tongue(snout, width=0.15 if advances else 0.07),
        },
    )


def glacier_retreat(canvas: Canvas) -> GeneratedTask:
    return _glacier(canvas, "Show this glacier after fifty years of warming.", advances=False)


def glacier_surge(canvas: Canvas) -> GeneratedTask:
    return _glacier(canvas, "Show this glacier after a surge.", advances=True)


def _in_pixels(x: float, y: float) -> list[int]:
    return [round(x * SIDE), round(y * SIDE)]


def canal_link(canvas: Canvas) -> GeneratedTask:
    west_x = 0.18
    east_x = 0.82
    west_y = canvas.between(0.3, 0.7)
    east_y = canvas.between(0.3, 0.7)
    west_lake = canvas.blob(west_x, west_y, 0.006) < 0.11
    east_lake = canvas.blob(east_x, east_y, 0.006) < 0.11
    before = canvas.paint(canvas.ground(SAND), west_lake | east_lake, WATER)

    straight = np.interp(X, [west_x, east_x], [west_y, east_y])
    course = straight + 0.05 * np.sin((X - west_x) / 0.64 * 2 * np.pi)
    canal = (np.abs(Y - course) < 0.014) & (np.abs(X - 0.5) < 0.32)
    gap = np.abs(X - canvas.between(0.4, 0.6)) < 0.025
    lakes = [_in_pixels(west_x, west_y), _in_pixels(east_x, east_y)]
    return GeneratedTask(
        instruction="Join the two lakes with a channel.",
        question="Does water join the two lakes?",
        check={"type": "connected", "between": lakes},
        input=before,
        correct=canvas.paint(before, canal, WATER),
        wrong={
            "broken": canvas.paint(before, canal & ~gap, WATER),
            "short": canvas.paint(before, canal & (X < 0.6), WATER),
        },
    )


def meander_cutoff(canvas: Canvas) -> GeneratedTask:
    base = canvas.ground(FOREST)
    centre_x = canvas.between(0.4, 0.6)
    radius = canvas.between(0.17, 0.21)
    river_y = 0.72
    centre_y = river_y - 0.7 * radius
    straight = np.abs(Y - river_y) < 0.018
    ring = np.abs(np.hypot(X - centre_x, Y - centre_y) - radius) < 0.018
    loop = ring & (river_y > Y)
    beside_neck = straight & (np.abs(X - centre_x) > 0.65 * radius)
    oxbow = loop & (river_y - 0.08 > Y)
    top_of_loop = _in_pixels(centre_x, river_y - 1.7 * radius)
    return GeneratedTask(
        instruction="Show this meander after its neck is cut.",
        question="Is the old loop now a separate lake?",
        check={"type": "connected", "between": [top_of_loop, "west"], "expected": False},
        input=canvas.paint(base, loop | beside_neck, WATER),
        correct=canvas.paint(base, oxbow | straight, WATER),
        wrong={
            "still_joined": canvas.paint(base, loop | straight, WATER),
            "no_oxbow": canvas.paint(base, straight, WATER),
        },
    )


def _spiral(canvas: Canvas, instruction: str, sense: str, colour: str) -> GeneratedTask:
    centre_x = canvas.between(0.44, 0.56)
    centre_y = canvas.between(0.44, 0.56)
    offset = X - centre_x + 1j * (Y - centre_y)
    radius = np.abs(offset) + 1e-3
    sea = canvas.ground(WATER)
    roughness = canvas.noise(3)
    arms = int(canvas.random.integers(2, 4))
    tightness = canvas.between(2.2, 3.5)
    body = np.exp(-((radius / 0.42) ** 4))

    def clouds(pattern: Array) -> Array:
        density = body * (0.6 + 0.6 * pattern + 0.1 * roughness)
        return canvas.paint(sea, density.clip(0, 1), colour)

    def wound(sign: int) -> Array:
        phase = np.angle(offset) + sign * tightness * np.log(radius)
        return clouds(np.cos(arms * phase))

    sign = 1 if sense == "clockwise" else -1
    return GeneratedTask(
        instruction=instruction,
        question=f"Does it turn {sense}?",
        check={"type": "rotation", "sense": sense},
        input=clouds(0.7 * canvas.noise(9)),
        correct=wound(sign),
        wrong={"opposite": wound(-sign)},
        consistency="style",
    )


def northern_cyclone(canvas: Canvas) -> GeneratedTask:
    instruction = "Grow these clouds, at 18 N, into a hurricane."
    return _spiral(canvas, instruction, "counterclockwise", ICE)


def southern_cyclone(canvas: Canvas) -> GeneratedTask:
    instruction = "Grow these clouds, at 15 S, into a tropical cyclone."
    return _spiral(canvas, instruction, "clockwise", ICE)


def warm_core_eddy(canvas: Canvas) -> GeneratedTask:
    instruction = "Wind this plankton into a warm eddy at 38 N."
    return _spiral(canvas, instruction, "clockwise", _PLANKTON)
