"""An atom over the rows of an affine map: summed in the objective, or nested in another expression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp

from .arrays import Floats, Indices, PerRow, RowChoice, Sparse, compact, pick, some, spread
from .atoms import Atom
from .operators.matrix import Matrix
from .operators.products import group_sums, left_product

Sums = TypeVar("Sums", bound=tuple[Any, ...])


@dataclass(frozen=True, eq=False)
class Term:
    """``Σᵢ weights[i]·loss(zᵢ)`` with ``z = matrix·x + offset``.

    An atom that is not entrywise has a weight for each group of `width` consecutive entries of ``z``. The
    weights are all ≥ 0, or all ≤ 0 in a concave term. ``offset`` and ``weights`` are read-only, and take no
    memory when all rows share a value. ``name`` is the component that the term came from.
    """

    loss: Atom
    matrix: Matrix
    offset: Floats
    weights: Floats
    name: str = "objective"

    @property
    def concave(self) -> bool:
        """Whether the atom is subtracted."""
        return some(compact(self.weights) < 0)

    @property
    def feature(self) -> str:
        """What a backend must accept to be given this term."""
        subtracted_curve = self.concave and self.loss.feature == "smooth_loss"
        return "nonlinear" if subtracted_curve else self.loss.feature

    @property
    def width(self) -> int:
        """The number of entries in a group."""
        return self.matrix.shape[0] // max(len(self.weights), 1)

    def arguments(self, x: Floats) -> Floats:
        """``z``, in the shape that the atom takes. What rounding has left outside its domain is moved in."""
        arguments = self.matrix.matvec(x)
        arguments += self.offset
        if self.loss.domain != Atom.domain:
            arguments = np.clip(arguments, *self.loss.domain)
        return self.grouped(arguments)

    def grouped(self, entries: Floats) -> Floats:
        """A value for each entry of ``z``, in the shape that the atom takes."""
        return entries if self.loss.entrywise else entries.reshape(len(self.weights), self.width)

    def weighted(self, entries: Floats) -> Floats:
        """Each entry times its group's weight, flat. A weight of zero cancels even an overflow."""
        weights = compact(self.weights) if self.loss.entrywise else self.weights[:, None]
        return (weights * (np.where(weights == 0, 0.0, entries) if some(weights == 0) else entries)).ravel()

    def unweighted(self, forces: Floats) -> Floats:
        """Undo `weighted`. A weight of zero gives zero."""
        weights = np.repeat(self.weights, self.width)
        return np.divide(forces, weights, out=np.zeros(len(forces)), where=weights != 0)

    def curvatures(self, arguments: Floats) -> PerRow:
        """``weights∘ℓ″(arguments)``. For an entrywise atom, ``matrix.gram`` of it is the Hessian."""
        if (polynomial := self.loss.polynomial) is not None:
            return 2 * polynomial[0] * compact(self.weights)
        return self.weighted(self.loss.finite_curvature(arguments))

    def hessian(self, arguments: Floats) -> Sparse:
        """The Hessian over all variables."""
        if type(self.loss).hessian_product is not Atom.hessian_product:
            columns, data = self.matrix.columns, self.matrix.to_dense().T
            images = self.loss.hessian_product(arguments, data.reshape(-1, *arguments.shape))
            local = sp.coo_array((images * self.weights[:, None]).reshape(data.shape) @ data.T)
            places = columns[local.row], columns[local.col]
            return sp.csr_array((local.data, places), self.matrix.shape[1:] * 2)
        hessian = self.matrix.gram(self.curvatures(arguments))
        if (coupling := self.loss.coupling(arguments)) is None:
            return hessian
        rows = left_product(group_sums(coupling), self.matrix)
        return hessian - rows.T @ (sp.diags_array(self.weights) @ rows)

    def total(self, values: Floats) -> float:
        """The weighted sum of a value for each group."""
        return float((self.weighted(values) if self.loss.entrywise else self.weights * values).sum())

    def value(self, x: Floats) -> float:
        """The term at ``x``."""
        return self.sum_over_rows(_value, x)[0]

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """The term and its gradient at ``x``."""
        return self.sum_over_rows(_value_and_gradient, x)

    def take(self, rows: RowChoice) -> Term:
        """The part of an entrywise atom's sum that comes from some rows."""
        return self._part(rows)(self.matrix.take(rows))

    def widened(self, width: int) -> Self:
        """The same term in a problem with further variables."""
        return replace(self, matrix=self.matrix.widened(width))

    def sum_over_rows(self, function: Callable[..., Sums], *arguments: Any) -> Sums:
        """``function(self, *arguments)``, for a function that returns a tuple of sums over the rows.

        If the rows live elsewhere, an entrywise atom's function runs there on each chunk, and only the sums
        come back. That is how a solver keeps nothing for each row.
        """
        if self.matrix.in_memory or not self.loss.entrywise:
            return function(self, *arguments)
        from .operators.chunked import sum_over_chunks

        return sum_over_chunks(self.matrix, self._part, function, arguments)  # type: ignore[no-any-return]

    def _part(self, rows: RowChoice) -> Callable[[Matrix], Term]:
        """What makes the term of some rows from their matrix. It is small enough to be sent to a worker."""
        offset, weights = pick(self.offset, rows), pick(self.weights, rows)
        return partial(_term, self.loss.take(rows), offset, weights, self.name)


@dataclass(frozen=True, eq=False)
class Node(Term):
    """An atom inside another expression. The variables ``columns`` stand for its values, one a group.

    Its matrix may refer to the columns of earlier nodes. The weights are 1 where a larger value never helps,
    so that ``x[columns] ≥ loss(z)`` says as much as an equation does. They are −1 in a subtracted expression.
    Its slopes, as evidence, are multiplied by the size of its weight in the Lagrangian.
    """

    columns: Indices = field(kw_only=True)

    @property
    def feature(self) -> str:
        return "any_smooth" if self.loss.smooth and self.loss.convex and not self.concave else "atom"


def _term(loss: Atom, offset: PerRow, weights: PerRow, name: str, matrix: Matrix) -> Term:
    return Term(loss, matrix, spread(offset, matrix.shape[0]), spread(weights, matrix.shape[0]), name)


def _value(term: Term, x: Floats) -> tuple[float]:
    return (term.total(term.loss.value(term.arguments(x))),)


def _value_and_gradient(term: Term, x: Floats) -> tuple[float, Floats]:
    arguments = term.arguments(x)
    gradient = term.matrix.rmatvec(term.weighted(term.loss.derivative(arguments)))
    return term.total(term.loss.value(arguments)), gradient
