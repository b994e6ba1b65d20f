"""Tasks on satellite-like scenes: covers that grow, fronts that move, channels that join."""

import numpy as np

from rover_agent.geo.pack.canvas import FOREST, ICE, ROCK, SAND, WATER, Canvas, Field, Sample, X, Y


def _extent(c: Canvas, ground: str, colour: str, cover: str, grows: bool, told: str) -> Sample:
    base, reach = c.ground(ground), c.blob(c.between(0.42, 0.58), c.between(0.42, 0.58))
    radius, step = c.between(0.18, 0.23), c.between(0.05, 0.08) * (1 if grows else -1)
    before, right, opposite = (c.paint(base, reach < radius + s, colour) for s in (0, step, -step))
    moved = c.paint(base, np.roll(reach < radius, 30, axis=1), colour)
    check = {
        "type": "area_change",
        "cover": cover,
        "direction": "increase" if grows else "decrease",
    }
    question = f"Has the area of {cover} {'grown' if grows else 'shrunk'}?"
    wrong = {"opposite": opposite, "moved": moved}
    return Sample(
        told, question, check, before, right, wrong, options={"region": [30, 30, 354, 354]}
    )


def lake_shrinkage(c: Canvas) -> Sample:
    return _extent(c, SAND, WATER, "water", False, "Show this lake after its rivers are diverted.")


def sea_ice_loss(c: Canvas) -> Sample:
    return _extent(c, WATER, ICE, "ice", False, "Show this sea ice at the end of a warm summer.")


def snow_line_descent(c: Canvas) -> Sample:
    return _extent(c, ROCK, ICE, "snow", True, "Show this summit's snow in midwinter.")


def dune_stabilisation(c: Canvas) -> Sample:
    return _extent(c, SAND, FOREST, "vegetation", True, "Show these dunes after twenty wet years.")


def algal_bloom(c: Canvas) -> Sample:
    return _extent(c, WATER, "#49a84c", "green", True, "Show this bloom after a week of upwelling.")


def _shore(c: Canvas, advances: bool, told: str) -> Sample:
    (seaward, landward, along, across), base = c.facing(), c.ground(SAND)
    coast = c.between(0.42, 0.55) + c.wave(across, 0.02) + 0.006 * c.noise(6)
    lobe = c.between(0.14, 0.2) * np.exp(-(((across - c.between(0.4, 0.6)) / 0.14) ** 2))
    lobe *= 1 if advances else -1
    before, right, opposite = (c.paint(base, along > coast + s * lobe, WATER) for s in (0, 1, -1))
    offshore = np.hypot(along - 0.87, across - 0.5) < 0.07
    check = {"type": "front", "cover": "land", "motion": "advance" if advances else "retreat"}
    check["direction"] = way = seaward if advances else landward
    wrong = {"opposite": opposite, "island": c.paint(before, offshore, SAND)}
    return Sample(told, f"Has the shore moved to the {way}?", check, before, right, wrong)


def delta_growth(c: Canvas) -> Sample:
    return _shore(c, True, "Show this coast after a river has built a delta on it.")


def coastal_erosion(c: Canvas) -> Sample:
    return _shore(c, False, "Show this soft coast after a century of storms.")


def _glacier(c: Canvas, advances: bool, told: str) -> Sample:
    (down_valley, up_valley, along, across), base = c.facing(), c.ground(ROCK)
    side = np.abs(across - 0.5 + c.wave(along, 0.03)) + 0.004 * c.noise(5)
    snout, step = c.between(0.5, 0.6), c.between(0.15, 0.25) * (1 if advances else -1)

    def tongue(end: float, width: float = 0.11) -> Field:
        return c.paint(base, (side < width) & (along + 4 * side**2 < end), ICE)

    check = {"type": "front", "cover": "ice", "motion": "advance" if advances else "retreat"}
    check["direction"] = way = down_valley if advances else up_valley
    wrong = {
        "opposite": tongue(snout - step),
        "sideways": tongue(snout, 0.15 if advances else 0.07),
    }
    question = f"Has the glacier's snout moved to the {way}?"
    return Sample(told, question, check, tongue(snout), tongue(snout + step), wrong)


def glacier_retreat(c: Canvas) -> Sample:
    return _glacier(c, False, "Show this glacier after fifty years of warming.")


def glacier_surge(c: Canvas) -> Sample:
    return _glacier(c, True, "Show this glacier after a surge.")


def canal_link(c: Canvas) -> Sample:
    ends = [(x, c.between(0.3, 0.7)) for x in (0.18, 0.82)]
    before = c.paint(
        c.ground(SAND), np.minimum(*(c.blob(*end, 0.006) for end in ends)) < 0.11, WATER
    )
    course = np.interp(X, [x for x, _ in ends], [y for _, y in ends]) + 0.05 * np.sin(
        (X - 0.18) / 0.64 * 2 * np.pi
    )
    canal = (np.abs(Y - course) < 0.014) & (np.abs(X - 0.5) < 0.32)
    gap = np.abs(X - c.between(0.4, 0.6)) < 0.025
    check = {"type": "connected", "between": [[round(v * len(X)) for v in end] for end in ends]}
    wrong = {
        "broken": c.paint(before, canal & ~gap, WATER),
        "short": c.paint(before, canal & (X < 0.6), WATER),
    }
    told, question = "Join the two lakes with a channel.", "Does water join the two lakes?"
    return Sample(told, question, check, before, c.paint(before, canal, WATER), wrong)


def meander_cutoff(c: Canvas) -> Sample:
    base, x, radius = c.ground(FOREST), c.between(0.4, 0.6), c.between(0.17, 0.21)
    bank, top = 0.72, 0.72 - 1.7 * radius
    line = np.abs(Y - bank) < 0.018
    loop = (np.abs(np.hypot(X - x, Y - (bank - 0.7 * radius)) - radius) < 0.018) & (bank > Y)
    before = c.paint(base, loop | (line & (np.abs(X - x) > 0.65 * radius)), WATER)
    oxbow = loop & (bank - 0.08 > Y)
    points = [[round(x * len(X)), round(top * len(X))], "west"]
    check = {"type": "connected", "between": points, "expected": False}
    wrong = {
        "still_joined": c.paint(base, loop | line, WATER),
        "no_oxbow": c.paint(base, line, WATER),
    }
    told, question = (
        "Show this meander after its neck is cut.",
        "Is the old loop now a separate lake?",
    )
    return Sample(told, question, check, before, c.paint(base, oxbow | line, WATER), wrong)


def _spiral(c: Canvas, sense: str, colour: str, told: str) -> Sample:
    offset = X - c.between(0.44, 0.56) + 1j * (Y - c.between(0.44, 0.56))
    radius, sea, rough = np.abs(offset) + 1e-3, c.ground(WATER), c.noise(3)
    arms, tightness = int(c.random.integers(2, 4)), c.between(2.2, 3.5)
    body = np.exp(-((radius / 0.42) ** 4))

    def clouds(pattern: Field) -> Field:
        return c.paint(sea, (body * (0.6 + 0.6 * pattern + 0.1 * rough)).clip(0, 1), colour)

    def wound(sign: int) -> Field:
        return clouds(np.cos(arms * (np.angle(offset) + sign * tightness * np.log(radius))))

    sign, check = 1 if sense == "clockwise" else -1, {"type": "rotation", "sense": sense}
    before = clouds(0.7 * c.noise(9))
    return Sample(
        told,
        f"Does it turn {sense}?",
        check,
        before,
        wound(sign),
        {"opposite": wound(-sign)},
        "style",
    )


def northern_cyclone(c: Canvas) -> Sample:
    return _spiral(c, "counterclockwise", ICE, "Grow these clouds, at 18 N, into a hurricane.")


def southern_cyclone(c: Canvas) -> Sample:
    return _spiral(c, "clockwise", ICE, "Grow these clouds, at 15 S, into a tropical cyclone.")


def warm_core_eddy(c: Canvas) -> Sample:
    return _spiral(c, "clockwise", "#59c2b0", "Wind this plankton into a warm eddy at 38 N.")
