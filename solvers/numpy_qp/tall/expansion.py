"""The objective near a point, from one pass over the rows that keeps nothing for each of them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from pu_models.problem import Floats, Indices, Problem, QuadraticLoss, Term, compact

WIDEST = 4000
"""The most coefficients for which a dense Hessian is formed."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """The objective at ``x``. ``hessian`` is that of the terms, over `term_columns`, if it was asked for.

    ``magnitude`` is the sum of the absolute parts of each entry of the gradient.
    """

    x: Floats
    value: float
    gradient: Floats
    magnitude: Floats
    hessian: Floats | None

    @property
    def finite(self) -> bool:
        """False where a loss has overflowed."""
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all())


def term_columns(problem: Problem) -> Indices:
    """The variables that some term depends on, in order."""
    used = np.zeros(problem.n_variables, dtype=bool)
    for term in problem.terms:
        used[term.matrix.columns] = True
    return np.flatnonzero(used)


def objective_size(value: float, constant: float, steepness: float) -> float:
    """What errors in the objective are measured against. A constant does not loosen it."""
    return max(min(abs(value), abs(value - constant)), min(1.0, steepness) or 1.0)


def expand(problem: Problem, x: Floats, sample: int | None = None, caution: float = 0.0) -> Expansion:
    """Expand at ``x``; with the Hessian from about ``sample`` rows of each smooth term, if that is given."""
    pull = problem.quadratic @ x
    value = problem.constant + x @ (problem.linear + pull / 2)
    gradient, magnitude = problem.linear + pull, np.abs(problem.linear) + np.abs(pull)
    columns = term_columns(problem)
    hessian = None if sample is None else np.zeros((len(columns), len(columns)))
    for term in problem.terms:
        quadratic = isinstance(term.loss, QuadraticLoss)
        stride = 0 if sample is None or quadratic else max(term.matrix.shape[0] // sample, 1)
        part, slope, curvature = term.sum_over_rows(_sums, x, stride, caution)
        value += part
        gradient += slope
        magnitude += np.abs(slope)
        if hessian is not None:
            places = np.searchsorted(columns, term.matrix.columns)
            hessian[np.ix_(places, places)] += quadratic_hessian(term) if quadratic else curvature
    return Expansion(x, float(value), gradient, magnitude, hessian)


def blurred(problem: Problem, width: float) -> Problem:
    """With ``width·ℓ(z/width)`` for each smooth loss: the same slopes far out, and a wider bend."""
    terms = []
    for term in problem.terms:
        factor = 1.0 if isinstance(term.loss, QuadraticLoss) else width
        matrix = replace(term.matrix, blocks=tuple(block.scaled(1 / factor) for block in term.matrix.blocks))
        terms.append(replace(term, matrix=matrix, offset=term.offset / factor, weights=term.weights * factor))
    return replace(problem, terms=tuple(terms))


def quadratic_hessian(term: Term) -> Floats:
    """The Hessian of a quadratic term over its columns. The data keeps its Gram matrix for the next solve."""
    assert isinstance(term.loss, QuadraticLoss)
    return term.matrix.dense_gram(2 * term.loss.a * compact(term.weights))


def _sums(term: Term, x: Floats, stride: int, caution: float) -> tuple[float, Floats, Floats]:
    """Value, gradient, and the Hessian from every ``stride``-th row (zero for a stride of 0)."""
    size = term.matrix.shape[0]
    arguments = term.arguments(x) if x[term.matrix.columns].any() else np.array(term.offset)
    weights = compact(term.weights)
    value = float(np.sum(_weighted(weights, term.loss.value(arguments))))
    slopes = _weighted(weights, term.loss.derivative(arguments))
    uniform = np.ndim(slopes) and size and (slopes == slopes[0]).all()  # then the product is a column sum
    gradient = term.matrix.rmatvec(float(slopes[0]) if uniform else slopes)
    if not stride or not size:
        return value, gradient, np.zeros(())
    rows = slice(None, None, stride)
    sample = term if stride == 1 else term.take(rows)
    curvatures = cautious_curvatures(sample, arguments[rows], caution)
    return value, gradient, sample.matrix.dense_gram(curvatures * (size / sample.matrix.shape[0]))


def cautious_curvatures(term: Term, arguments: Floats, caution: float) -> Floats:
    """``weights∘(ℓ″(z) + caution/(1 + z²))``.

    Far from 0 a loss such as the logistic is straight, and gives a step no warning of its bend. The addition
    charges each row for its move relative to its distance from there, as affine scaling does.
    """
    curvatures = term.loss.curvature(arguments)
    if caution and not isinstance(term.loss, QuadraticLoss):
        curvatures = curvatures + caution / (1 + arguments**2)
    return _weighted(compact(term.weights), curvatures)


def _weighted(weights: float | Floats, values: Floats) -> Floats:
    """``weights∘values``, in which a row of weight zero counts for nothing even if its loss overflows."""
    return np.where(weights == 0, 0.0, weights * values) if np.any(weights == 0) else weights * values
