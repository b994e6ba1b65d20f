"""Undoing a change of overall colour, without undoing the edit."""

from dataclasses import dataclass

import numpy as np

from rover_agent.geo.changes import brightest, smoothed
from rover_agent.geometry import Floats
from rover_agent.media.alignment import Mask, correlation

_SAMPLES = 6000
_MIN_SAMPLES = 50
# Levels this near to black or white may have been clipped.
_CLIPPED = 0.008


@dataclass(frozen=True)
class ToneMatchSettings:
    """How a change of overall colour is undone. Set by `benchmarks/geo.py --vary`."""

    # Nothing is undone if this share of the pixels differs by less than `same_difference`.
    same_share: float = 0.98
    same_difference: float = 0.008
    # A curve is guessed from each of this many strips of the picture, and from each pair of them.
    strips: int = 9
    # Curves are compared by the error of this share of the pixels, the best explained first.
    judged_share: float = 0.3
    # A curve explains a pixel within this many times that error, or within `min_tolerance`.
    tolerance_factor: float = 2.5
    min_tolerance: float = 0.02
    # An editor's own drift moves no level by more than this.
    drift: float = 0.1
    # Ground that only drifted sets the tones, if it is this share of the picture.
    min_untouched: float = 0.04
    # It takes this share, where that ground was also drawn anew.
    min_redrawn: float = 0.2
    # Unless a stronger curve explains this share of that ground as well as the rest.
    shared: float = 0.6
    # How strongly a poor fit is drawn towards no change.
    caution: float = 3.0
    # The bounds of a channel's gain.
    min_gain: float = 0.25
    max_gain: float = 2.0
    # Plain ground whose level moves by more than this has become something else.
    max_offset: float = 0.3
    # Pixels with more spread than this must correlate by `min_correlation` for the fit to count.
    plain_spread: float = 0.03
    min_correlation: float = 0.5


SETTINGS = ToneMatchSettings()


def _terms(pixels: Floats, channel: int) -> np.ndarray:
    """Offset, gain, gamma and saturation, as (..., 4)."""
    level = pixels[..., channel]
    colourfulness = level - pixels.mean(axis=-1)
    return np.stack([np.ones_like(level), level - 0.5, level * (1 - level), colourfulness], axis=-1)


@dataclass(frozen=True, eq=False)
class _ToneCurve:
    # (channels, terms): what is added to each channel.
    weights: np.ndarray

    @property
    def gain(self) -> np.ndarray:
        return np.asarray(1 + self.weights[:, 1])

    @property
    def is_plausible(self) -> bool:
        return bool(((self.gain >= SETTINGS.min_gain) & (self.gain <= SETTINGS.max_gain)).all())

    def applied(self, pixels: Floats) -> Floats:
        offset, gain, gamma, saturation = self.weights.T.astype(np.float32)
        grey = (pixels @ np.full(3, 1 / 3, np.float32))[..., None]
        added = offset + gain * (pixels - 0.5) + gamma * pixels * (1 - pixels)
        return np.asarray((pixels + added + saturation * (pixels - grey)).clip(0, 1), np.float32)

    def errors(self, old: Floats, new: Floats) -> Floats:
        return brightest(np.abs(self.applied(old) - new))


_NO_CHANGE = _ToneCurve(np.zeros((3, 4)))


def _fitted(old: Floats, new: Floats) -> _ToneCurve:
    """The curve from `old` to `new`, which are (samples, 3)."""
    weights = []
    for channel in range(3):
        is_free = (new[:, channel] > _CLIPPED) & (new[:, channel] < 1 - _CLIPPED)
        terms = _terms(old[is_free], channel)
        added = (new - old)[is_free, channel]
        weights.append(_shrunk_fit(terms, added))
    return _ToneCurve(np.array(weights))


def _shrunk_fit(terms: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Least squares, in which what plain or unrelated ground cannot tell is held at no change."""
    moments = terms.T @ terms
    penalty = np.array([1e-6, 2e-5, 2e-4, 2e-4]) * max(len(terms), 1)
    first = np.linalg.solve(moments + np.diag(penalty), terms.T @ added)
    penalty[1:] += SETTINGS.caution * np.square(added - terms @ first).sum()
    return np.asarray(np.linalg.solve(moments + np.diag(penalty), terms.T @ added))


def _refined(curve: _ToneCurve, old: Floats, new: Floats, tolerances: list[float]) -> _ToneCurve:
    for tolerance in tolerances:
        explained = curve.errors(old, new) < tolerance
        if explained.sum() < _MIN_SAMPLES:
            break
        refit = _fitted(old[explained], new[explained])
        if refit.is_plausible:
            curve = refit
    return curve


def _strongest_curve(old: Floats, new: Floats) -> tuple[_ToneCurve, float]:
    """The curve that explains most of the picture, and the error within which it does."""
    strips = np.array_split(np.arange(len(old)), SETTINGS.strips)
    groups = [np.r_[one, other] for at, one in enumerate(strips) for other in strips[at:]]
    guesses = [_NO_CHANGE, _fitted(old, new), *(_fitted(old[at], new[at]) for at in groups)]
    guesses = [guess for guess in guesses if guess.is_plausible]
    errors = np.array([guess.errors(old[::3], new[::3]) for guess in guesses])
    least_error = np.quantile(errors, SETTINGS.judged_share, axis=1).min()
    tolerance = max(SETTINGS.min_tolerance, SETTINGS.tolerance_factor * float(least_error))
    best = guesses[int(np.minimum(errors, tolerance).mean(axis=1).argmin())]
    return _refined(best, old, new, [2 * tolerance, tolerance, tolerance]), tolerance


def _overall_curve(old: Floats, new: Floats) -> _ToneCurve | None:
    """The change of tone. None if nothing is left of the input by which to tell it."""
    strongest, tolerance = _strongest_curve(old, new)
    errors = strongest.errors(old, new)
    tight = SETTINGS.min_tolerance
    drift = _refined(_NO_CHANGE, old, new, [SETTINGS.drift, 3 * tight, 2 * tight, tight])
    has_drifted = np.abs(new - old).max(axis=1) < SETTINGS.drift
    drift_errors = drift.errors(old, new)
    untouched = has_drifted & (drift_errors < tight)
    # Between two real photographs, some pixels agree by chance, but only roughly.
    is_exact = untouched.mean() >= SETTINGS.min_untouched
    is_exact = is_exact and np.median(drift_errors[untouched]) < SETTINGS.same_difference
    if not is_exact:  # an editor that redraws everything spares ground only roughly
        untouched = has_drifted & (drift_errors < 2 * tight)
    # Snow may cover most of a scene and keep its shading, as a tint would. But it spares the rest.
    if is_exact or untouched.mean() >= SETTINGS.min_redrawn:
        is_spared = (errors[untouched] < 2 * tolerance).mean() < SETTINGS.shared
        if is_spared or (is_exact and untouched.sum() > (errors < tolerance).sum()):
            return drift
    explained = errors < tolerance
    return None if _are_unrelated(old[explained], new[explained]) else strongest


def _are_unrelated(old: Floats, new: Floats) -> bool:
    """Where little is left of the input, any fit is a coincidence."""
    if len(old) < _MIN_SAMPLES:
        return True
    if correlation(old.mean(axis=1), new.mean(axis=1)) >= SETTINGS.min_correlation:
        return False
    is_plain = max(old.std(axis=0).mean(), new.std(axis=0).mean() / 2) <= SETTINGS.plain_spread
    has_moved_far = np.abs(new.mean(axis=0) - old.mean(axis=0)).max() > SETTINGS.max_offset
    return bool(has_moved_far or not is_plain)


def match_tones(before: Floats, after: Floats, usable: Mask) -> Floats:
    """Return `after` in the overall colours of `before`, as the `usable` pixels show them."""
    step = 1 + int(usable.sum()) // _SAMPLES
    old = smoothed(before, 1.5)[usable][::step]  # (samples, 3)
    new = smoothed(after, 1.5)[usable][::step]
    if len(old) < _MIN_SAMPLES:
        return after
    differences = np.abs(new - old).max(axis=1)
    if np.quantile(differences, SETTINGS.same_share) < SETTINGS.same_difference:
        return after
    curve = _overall_curve(old, new)
    if curve is None:
        return after
    # What the curve does not explain is added to the input, so that clipped whites stay white.
    unexplained = after - curve.applied(before)
    return np.asarray((before + unexplained / curve.gain.astype(np.float32)).clip(0, 1), np.float32)
