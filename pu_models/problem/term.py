"""A weighted sum of one loss over the rows of an affine map."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .arrays import Floats, PerRow, RowChoice, compact, pick, spread
from .blocks import DataBlock
from .losses import Loss, QuadraticLoss
from .matrix import Matrix

Sums = TypeVar("Sums", bound=tuple[Any, ...])


@dataclass(frozen=True, eq=False)
class Term:
    """``Σᵢ weights[i]·loss((matrix·x + offset)[i])``.

    The weights are all ≥ 0, or all ≤ 0 in a concave term. ``offset`` and ``weights`` are read-only, and
    take no memory when all rows share a value. ``name`` is the component that the term came from.
    """

    loss: Loss
    matrix: Matrix
    offset: Floats
    weights: Floats
    name: str = "objective"

    @property
    def concave(self) -> bool:
        """Whether the loss is subtracted."""
        return bool(np.any(compact(self.weights) < 0))

    def arguments(self, x: Floats) -> Floats:
        """``matrix·x + offset``, at which the loss is evaluated."""
        arguments = self.matrix.matvec(x)
        arguments += self.offset
        return arguments

    def curvatures(self, arguments: Floats) -> PerRow:
        """``weights∘ℓ″(arguments)``, the ``d`` for which ``matrix.gram(d)`` is the Hessian."""
        if isinstance(self.loss, QuadraticLoss):
            return 2 * self.loss.a * compact(self.weights)
        return self.weights * self.loss.curvature(arguments)

    def value(self, x: Floats) -> float:
        """The term at ``x``."""
        return self.sum_over_rows(_value, x)[0]

    def value_and_gradient(self, x: Floats) -> tuple[float, Floats]:
        """The term and its gradient at ``x``."""
        return self.sum_over_rows(_value_and_gradient, x)

    def take(self, rows: RowChoice) -> Term:
        """The part of the sum that comes from some rows."""
        return self._over(self.matrix.take(rows), rows)

    def sum_over_rows(self, function: Callable[..., Sums], *arguments: Any) -> Sums:
        """``function(self, *arguments)``, for a function that returns a tuple of sums over the rows.

        If the rows live elsewhere, the function runs there on each chunk, and only the sums come back.
        That is how a solver keeps nothing for each row. ``function`` is given a term that is in memory.
        """
        for block in self.matrix.blocks:
            if isinstance(block, DataBlock) and not block.data.in_memory:
                from .chunked import sum_over_chunks

                return sum_over_chunks(self, function, arguments)
        return function(self, *arguments)

    def _over(self, matrix: Matrix, rows: RowChoice) -> Term:
        offset, weights = (spread(pick(v, rows), matrix.shape[0]) for v in (self.offset, self.weights))
        return replace(self, matrix=matrix, offset=offset, weights=weights)


def _value(term: Term, x: Floats) -> tuple[float]:
    return (float(np.sum(term.weights * term.loss.value(term.arguments(x)))),)


def _value_and_gradient(term: Term, x: Floats) -> tuple[float, Floats]:
    arguments = term.arguments(x)
    value = float(np.sum(term.weights * term.loss.value(arguments)))
    return value, term.matrix.rmatvec(term.weights * term.loss.derivative(arguments))
