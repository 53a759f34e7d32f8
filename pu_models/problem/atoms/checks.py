"""Check a user's loss: the certificate trusts its convexity and its derivative."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..arrays import Floats
from ..errors import ModelError
from .atom import Atom

_POSITIVE = np.union1d(np.arange(1, 81) / 8, np.geomspace(0.011, 1e3, 40))
_GRID = np.concatenate([-_POSITIVE[::-1], [0.0], _POSITIVE])
_checked: WeakValueDictionary[int, Atom] = WeakValueDictionary()


def require_convex(loss: Any) -> None:
    """Raise unless ``loss`` is an atom, and a smooth one has the slope and the convexity that it claims."""
    if not isinstance(loss, Atom):
        raise ModelError(
            f"loss is {loss!r}. Pass one from pm.losses, or a PiecewiseLinear, QuadraticLoss or SmoothLoss."
        )
    if loss.smooth and loss.entrywise and loss.polynomial is None and id(loss) not in _checked:
        (_check_convex if loss.convex else _check_slope)(loss, _grid_inside(*loss.domain))
        _checked[id(loss)] = loss


def _grid_inside(lower: float, upper: float) -> Floats:
    if np.isfinite(upper - lower):
        return lower + (upper - lower) * np.arange(1, 200) / 200
    if np.isfinite(lower):
        return lower + _POSITIVE
    return upper - _POSITIVE[::-1] if np.isfinite(upper) else _GRID


def _check_slope(loss: Atom, grid: Floats) -> None:
    """Over a short step, a chord has about the slopes at its ends and at its middle."""
    step = 1e-4 * np.gradient(grid)
    left, right = (_sample("value", loss.value, grid + side * step) for side in (-1, 1))
    slopes = np.array([_sample("derivative", loss.derivative, grid + side * step) for side in (-1, 0, 1)])
    rounding = 1e-9 * (np.abs(left) + np.abs(right) + 1e-3) / step
    slack = rounding + 1e-4 * np.abs(slopes[1]) + np.ptp(slopes, axis=0)
    if (wrong := np.abs((right - left) / (2 * step) - slopes[1]) > slack).any():
        raise _wrong_slope(_nearest_zero(grid, wrong))


def _wrong_slope(z: float) -> ModelError:
    return ModelError(f"The loss's derivative is not the slope of its value near z = {z:g}. Correct it.")


def _check_convex(loss: Atom, grid: Floats) -> None:
    value, slope, curvature = (
        _sample(n, getattr(loss, n), grid) for n in ("value", "derivative", "curvature")
    )
    chord = np.diff(value) / np.diff(grid)
    slack = 1e-9 * ((np.abs(value[1:]) + np.abs(value[:-1]) + 1e-3) / np.diff(grid) + np.abs(chord))
    bends_down = np.diff(chord) < -(slack[1:] + slack[:-1])
    if bends_down.any():
        z = _nearest_zero(grid[1:-1], bends_down)
        raise ModelError(
            f"The loss is not convex: it bends down at z = {z:g}. Pass a convex loss, or say convex=False."
        )
    # A convex function's chord has a slope between those at its two ends.
    wrong = (slope[:-1] > chord + slack) | (slope[1:] < chord - slack)
    if wrong.any():
        raise _wrong_slope(_nearest_zero(grid[:-1], wrong))
    if (negative := curvature < -1e-9).any():
        z = _nearest_zero(grid, negative)
        raise ModelError(f"The loss's curvature is negative at z = {z:g}, though it is convex. Correct it.")


def wrong_curvature(loss: Atom) -> float | None:
    """A point at which a smooth loss's curvature is not the slope of its derivative, or None."""
    points = _GRID[(loss.domain[0] < _GRID - 0.01) & (loss.domain[1] > _GRID + 0.01)] + 1e-3
    left, right = (_sample("derivative", loss.derivative, points + step) for step in (-1e-5, 1e-5))
    claimed, found = _sample("curvature", loss.curvature, points), (right - left) / 2e-5
    wrong = np.abs(claimed - found) > 0.01 * np.abs(found) + 1e-6 * (1 + np.abs(right))
    return _nearest_zero(points, wrong) if wrong.any() else None


def is_homogeneous(atom: Atom) -> bool:
    """Whether ``f(αz) = αf(z)`` for all ``α > 0``."""
    if not atom.entrywise:
        return atom.horizon is atom
    straight = all(not (np.any(kink.position) or np.any(kink.softness)) for kink in atom.kinks)
    return bool(atom.kinks) and straight and not atom.value(np.zeros(1)).any()


def reflection(atom: Atom, width: int) -> float | None:
    """The ``κ`` for which ``f(−z) = f(z) + κz`` everywhere, if there is one. On groups it is 0."""
    if atom.domain != Atom.domain or not (atom.convex if atom.entrywise else is_homogeneous(atom)):
        return None
    points, kappa = np.random.default_rng(0).normal(size=(8, width)), 0.0
    with np.errstate(all="ignore"):
        if atom.entrywise:  # Far out, the slopes add up to it. Between kinks, the difference is linear.
            low, high = atom.slope_range
            points, kappa = np.append(_POSITIVE, [k.position for k in atom.kinks]), -float(low + high)
            kappa = 0.0 if np.isnan(kappa) else kappa
        right, left = atom.value(points), atom.value(-points)
        error = left - right - (kappa * points if kappa else 0.0)
        holds = np.isfinite(kappa) and (abs(error) <= 1e-12 * (abs(left) + abs(right))).all()
    return kappa if holds else None


def composite_slope(loss: Atom) -> float:
    """The ``κ > 0`` for which ``ℓ(z) − ℓ(−z) = −κz`` everywhere, or an error that shows a ``z``."""
    require_convex(loss)
    points = _POSITIVE
    if loss.feature == "piecewise_loss":  # Between the kinks, and beyond the last, the composite is linear.
        kinks = np.abs(np.array([kink.position for kink in loss.kinks]))
        points = np.union1d(kinks[kinks > 0], [1.0, 2 * kinks.max(initial=1.0)])
    right, left = _sample("value", loss.value, points), _sample("value", loss.value, -points)
    composite = right - left
    kappa = -2 * loss.polynomial[1] if loss.polynomial else -float(composite[points == 1][0])
    bent = np.abs(composite + kappa * points) > 1e-9 * (np.abs(right) + np.abs(left) + abs(kappa) * points)
    if bent.any():
        worst = np.argmax(bent & (points >= 2)) if (bent & (points >= 2)).any() else np.argmax(bent)
        raise ModelError(
            f"The loss's composite ℓ(z) − ℓ(−z) is not linear, so it has no convex PU model: it is "
            f"{composite[worst]:.10g} at z = {points[worst]:g}, where the line through its value at 1 gives "
            f"{-kappa * points[worst]:.10g}. Use a loss with a linear composite, "
            "such as pm.losses.double_hinge."
        )
    if not kappa > 0:
        raise ModelError(
            f"The loss's composite ℓ(z) − ℓ(−z) is {-kappa + 0:g} at z = 1, so the loss does not reward a "
            "right sign. Use a loss with ℓ(z) < ℓ(−z) for z > 0."
        )
    return kappa


def _sample(name: str, function: Callable[[Floats], Floats], points: Floats) -> Floats:
    """The function on ``points``, with NaN where it overflows or is undefined."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(function(points.copy()), dtype=np.float64)
        values = np.broadcast_to(values, points.shape)
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"The loss's {name} failed on an array ({error}). Write it with NumPy's functions."
        ) from error
    return np.where(np.isfinite(values), values, np.nan)


def _nearest_zero(points: Floats, chosen: Any) -> float:
    return float(min(points[chosen], key=abs))
