"""The objective near a point, from one pass over the rows that keeps nothing for each of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pu_models.problem import Floats, Problem, Term
from pu_models.problem.arrays import dense_if_full, shared, submatrix


@dataclass(frozen=True, eq=False)
class Expansion:
    """The objective at ``x``, with its Hessian if that was asked for."""

    x: Floats
    value: float
    gradient: Floats
    hessian: Floats | None

    @property
    def finite(self) -> bool:
        """False where a loss has overflowed."""
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all())


def expand(problem: Problem, x: Floats, sample: int | None = None, regularisation: float = 0.0) -> Expansion:
    """Expand at ``x``; with the Hessian from about ``sample`` rows of each smooth term, if that is given.

    A quadratic term's Hessian is exact, and its data keeps the Gram matrix for the next solve.
    """
    pull = dense_if_full(problem.quadratic) @ x
    value, gradient = problem.constant + x @ (problem.linear + pull / 2), problem.linear + pull
    hessian = None if sample is None else problem.quadratic.toarray()
    for term in problem.terms:
        quadratic, columns = term.loss.polynomial is not None, term.matrix.columns
        stride = 0 if sample is None or quadratic else max(term.matrix.shape[0] // sample, 1)
        part, slope, curvature = term.sum_over_rows(_sums, x, stride, regularisation)
        value += part
        gradient += slope
        if hessian is not None:
            hessian[submatrix(columns, columns)] += (
                term.matrix.dense_gram(term.curvatures(term.offset)) if quadratic else curvature
            )
    return Expansion(x, float(value), gradient, hessian)


def _sums(term: Term, x: Floats, stride: int, regularisation: float) -> tuple[float, Floats, Floats]:
    """Value, gradient, and the Hessian from every ``stride``-th row (zero for a stride of 0).

    Far from 0 a loss such as the logistic is straight, and gives a step no warning of its bend. So the
    curvature is ``ℓ″(z) + regularisation/(1 + z²)``, which charges each row for its move relative to its
    distance from there, as affine scaling does.
    """
    size = term.matrix.shape[0]
    arguments = term.arguments(x) if x[term.matrix.columns].any() else np.array(term.offset)
    value = term.total(term.loss.value(arguments))
    forces = shared(term.weighted(term.loss.derivative(arguments)))
    gradient = term.matrix.rmatvec(forces) if np.any(forces) else np.zeros(len(x))
    if not stride or not size:
        return value, gradient, np.zeros(())
    sample, arguments = term if stride == 1 else term.take(slice(None, None, stride)), arguments[::stride]
    curvatures = sample.weighted(sample.loss.curvature(arguments) + regularisation / (1 + arguments**2))
    return value, gradient, sample.matrix.dense_gram(curvatures * (size / len(arguments)))
