"""The conjugates of atoms, and the duals of cones, in the modelling language.

For a term ``Σ w·f(z)`` and its dual variable ``u``, the conjugate is ``Σ w·f*(u/w)`` (Rockafellar, 1970).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import modeling as pm
from ..modeling.expressions.conversion import expression
from ..modeling.expressions.vector import Comparison
from ..problem import (
    Atom,
    Floats,
    ModelError,
    PerRow,
    PiecewiseLinear,
    PiecewiseQuadratic,
    SmoothLoss,
    Term,
    atoms,
    cones,
)
from ..problem.arrays import shared

_BISECTIONS = 72  # halvings of the range of asinh(z), which leave all the digits of any z


class Conjugate(NamedTuple):
    """``f*(s)`` for ``low ≤ s ≤ high``. Both functions take ``u`` and ``w``.

    ``u`` has a row for each of several groups, or is a vector, or the one symmetric matrix.
    ``value`` gives minus the sum over the groups, and ``rows`` the further constraints of the domain.
    """

    low: PerRow = -np.inf
    high: PerRow = np.inf
    value: Callable[[Any, Any], Any] = lambda u, w: 0.0
    rows: Callable[[Any, Any], list[Any]] = lambda u, w: []


def conjugate(term: Term) -> Conjugate | None:
    """The conjugate of a term's atom if that is made of atoms; otherwise its graph must serve."""
    if isinstance(atom := term.loss, atoms.NegativeLogDet) and len(term.weights) == 1:
        return Conjugate(value=lambda U, w: scaled(pm.log_det(scaled(U, -1 / w)) + len(U), w))
    if isinstance(atom, atoms.LambdaMax) and len(term.weights) == 1:
        return Conjugate(rows=lambda U, w: [U >> 0, pm.vector(np.trace(U)) == w])
    if (polynomial := atom.polynomial) is not None:
        a, b, c = polynomial
        return Conjugate(
            value=lambda u, w: c * _sum(w, u) - pm.sum_squares(_less(u, b * w), _inverse(4 * a * w))
        )
    if isinstance(atom, PiecewiseQuadratic):
        soft = np.any(softness := atom.softness)
        return Conjugate(
            atom.low, atom.high, lambda u, w: -pm.sum_squares(u, softness * _inverse(2 * w)) if soft else 0.0
        )
    if isinstance(atom, PiecewiseLinear):  # The kinks and the slopes change places.
        kinks = atom.envelope()[1]
        return Conjugate(*atom.slope_range, _of_slopes(PiecewiseLinear(kinks, -atom.value(kinks)), -1))
    if isinstance(atom, atoms.AbsolutePower) and atom.p < 2:  # Beyond, the curvature at 0 would be infinite.
        p, q = atom.p, atom.p / (atom.p - 1)
        return Conjugate(value=_of_slopes(lambda s: (p - 1) / p**q * abs(s) ** q, -1))
    if isinstance(atom, atoms.SumLargest):
        return Conjugate(0.0, 1.0, rows=lambda u, w: [_by_group(np.sum, u) == atom.k * w])
    if isinstance(atom, atoms.Norm | atoms.MaxNorm | atoms.PNorm):
        p = atom.p if isinstance(atom, atoms.PNorm) else 2
        q = 1 if isinstance(atom, atoms.MaxNorm) else p / (p - 1)
        return Conjugate(rows=lambda u, w: [_by_group(pm.norm, u, q) <= w])
    if isinstance(atom, atoms.NuclearNorm | atoms.SpectralNorm):
        other, shape = 2 if isinstance(atom, atoms.NuclearNorm) else "nuc", atom.shape
        return Conjugate(rows=lambda u, w: [pm.norm(u.reshape(-1, *shape), other, axis=(1, 2)) <= w])
    if type(atom) not in _SMOOTH and atom.smooth and atom.entrywise and type(atom).graph is Atom.graph:
        return Conjugate(*atom.slope_range, _of_slopes(_legendre(atom), -1))
    return _SMOOTH.get(type(atom))


def scaled(v: Any, factor: PerRow) -> Any:
    """``factor * v``, which shows no factor of ±1."""
    return v if np.all(factor == 1) else -v if np.all(factor == -1) else shared(factor) * v


def _by_group(function: Callable[..., Any], u: Any, *others: Any) -> Any:
    return function(u, *others, axis=1) if u.ndim > 1 else pm.vector(function(u, *others))


def _less(u: Any, shift: PerRow) -> Any:
    return u - shift if np.any(shift) else u


def _sum(w: PerRow, u: Any) -> float:
    return float(np.sum(np.broadcast_to(w, len(u))))


def _inverse(w: PerRow) -> PerRow:
    """``1/w``. Where a weight is 0, so is ``u``, and any factor will do."""
    return shared(1 / np.where(w == 0, 1.0, w))


def _of_slopes(function: Callable[[Any], Any], sign: float = 1) -> Callable[[Any, Any], Any]:
    def value(u: Any, w: PerRow) -> Any:
        if not np.all(w):  # Those rows have no slope that could lie in the domain.
            u, w = u[w > 0], np.asarray(w)[w > 0]
        by_row = w if u.ndim == 1 or not np.ndim(w) else np.reshape(w, (-1, 1))
        return scaled(pm.total(function(u if np.all(w == 1) else u / by_row), by_row), sign)

    return value


_SMOOTH = {
    atoms.Softplus: Conjugate(0.0, 1.0, _of_slopes(lambda s: pm.entropy(s) + pm.entropy(1 - s))),
    atoms.Exp: Conjugate(0.0, np.inf, _of_slopes(lambda s: pm.entropy(s) + s)),
    atoms.NegativeLog: Conjugate(-np.inf, 0.0, _of_slopes(lambda s: 1 + pm.log(-s))),
    atoms.NegativeEntropy: Conjugate(value=_of_slopes(lambda s: pm.exp(s - 1), -1)),
    atoms.LogSumExp: Conjugate(0.0, np.inf, _of_slopes(pm.entropy), lambda u, w: [_by_group(np.sum, u) == w]),
}


def _legendre(atom: Atom) -> SmoothLoss:
    """That of a smooth loss without a graph: ``s·z − f(z)``, at the ``z`` where the slope is ``s``."""
    functions = (partial(_at_slope, atom, order) for order in range(3))
    return SmoothLoss(*functions, domain=atom.slope_range)  # type: ignore[arg-type]


def _at_slope(atom: Atom, order: int, s: Floats) -> Floats:
    low, high = (np.full(np.shape(s), np.arcsinh(end)) for end in np.clip(atom.domain, -1e100, 1e100))
    with np.errstate(all="ignore"):
        for _ in range(_BISECTIONS):
            below = atom.derivative(z := np.sinh(middle := (low + high) / 2)) < s
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.asarray(z if order == 1 else 1 / atom.curvature(z) if order else s * z - atom.value(z))


def in_dual_cone(cone: cones.Cone, y: Any) -> Comparison:
    """The constraint that each row of ``y`` lies in the dual cone, which a matrix maps onto the cone."""
    if isinstance(cone, cones.PowerCone):
        shares = np.array([cone.exponent, 1 - cone.exponent, 1])
        points, mean = y / shares, atoms.NegativeGeometricMean(shares[:2])
        row = abs(points[:, 2]) + mean(points[:, :2], axis=1) <= 0
    elif isinstance(cone, cones.ExponentialCone):
        points, row = (
            y @ [[1, -1, 0], [-1, 0, 0], [0, 0, 1]],
            pm.rel_entr(-y[:, 0], y[:, 2]) <= y[:, 1] - y[:, 0],
        )
    elif isinstance(cone, cones.SecondOrderCone):
        points, row = y, pm.norm(y[:, 1:], axis=1) <= y[:, 0]
    else:
        raise ModelError(f"The dual of a {cone.feature} is not known. State the atom by other cones.")
    worst = pm.vector(pm.Vector(row.body).max()) <= 0
    return replace(worst, written=row.written, cone=cone, points=expression(points))
