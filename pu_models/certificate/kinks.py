"""Recover the slopes of piecewise-linear terms at their kinks, for a solver that reported none."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from ..problem import Floats, PiecewiseLinear, Problem
from .optimality import Slopes, Verdict, judge, largest_residual

_WIDTHS = (1e-9, 1e-7, 1e-5, 1e-3)  # how near counts as on a kink or a bound; the gap pays for the distance


def judge_with_recovery(problem: Problem, x: Floats, y: Floats, tol: float, known: Slopes) -> Verdict:
    """`judge`, with the slopes that ``known`` lacks chosen by bounded least squares."""
    first = best = judge(problem, x, y, tol, known)
    unknown = any(isinstance(term.loss, PiecewiseLinear) and term not in known for term in problem.terms)
    for width in _WIDTHS if unknown and np.isfinite(first.z).all() else ():
        if best.certificate.ok:
            break
        verdict = judge(problem, x, y, tol, _fitted_slopes(problem, x, first.z, known, width))
        best = min(best, verdict, key=lambda v: largest_residual(v.certificate))
    return best


def _fitted_slopes(problem: Problem, x: Floats, z: Floats, known: Slopes, width: float) -> Slopes:
    """Move the slopes of the rows near a kink so as to cancel ``z``, as far as no bound explains it."""
    from scipy.optimize import lsq_linear

    slopes, places, effects, lower, upper = dict(known), [], [], [], []
    for term in problem.terms:
        if isinstance(term.loss, PiecewiseLinear) and term not in known:
            arguments = term.arguments(x)
            margin = width * (1 + np.abs(arguments))
            left, slopes[term], right = (
                term.loss.derivative(arguments + step * margin) for step in (-1, 0, 1)
            )
            rows = np.flatnonzero((left < right) & (term.weights != 0))
            places.append((term, rows))
            effects.append(sp.diags_array(term.weights[rows]) @ term.matrix.take(rows).to_sparse())
            lower.append((left - slopes[term])[rows])
            upper.append((right - slopes[term])[rows])
    effect = sp.vstack(effects, format="csc")
    at_lb, at_ub = (np.abs(x - bound) <= width * (1 + np.abs(x)) for bound in (problem.lb, problem.ub))
    columns = np.flatnonzero((np.diff(effect.indptr) > 0) & ~(at_lb & at_ub))
    if not len(columns):
        return slopes

    held = np.flatnonzero((at_lb | at_ub)[columns])  # A bound's multiplier is one more unknown.
    lower.append(np.where(at_lb[columns[held]], 0, -np.inf))
    upper.append(np.where(at_lb[columns[held]], np.inf, 0))
    unit = abs(effect).max()
    system = sp.hstack([effect[:, columns].T / unit, -sp.eye_array(len(columns), format="csc")[:, held]])
    bounds = np.concatenate(lower), np.concatenate(upper)
    if system.shape[0] * system.shape[1] <= 10**6:
        moves = lsq_linear(system.toarray(), -z[columns] / unit, bounds, method="bvls", tol=1e-14).x
    else:
        moves = lsq_linear(system.tocsr(), -z[columns] / unit, bounds, tol=1e-14, lsmr_tol=1e-14).x
    for term, rows in places:
        slopes[term][rows] += moves[: len(rows)]
        moves = moves[len(rows) :]
    return slopes
