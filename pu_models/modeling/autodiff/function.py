"""A tape whose inputs are variables and terms, as a function of the problem's variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...problem import Floats, Indices, Problem, SmoothProgram, Sparse, require_memory
from .tape import Tape


class _TermInput:
    """A term of the model, given as the objective of a problem without rows."""

    def __init__(self, problem: Problem) -> None:
        self._program, self._width = SmoothProgram(problem), problem.n_variables
        touched = [np.flatnonzero(problem.linear), problem.quadratic.nonzero()[0]]
        touched += [term.matrix.columns for term in problem.terms]
        self.columns: Indices = np.unique(np.concatenate(touched)).astype(np.intp)

    def value(self, x: Floats) -> float:
        return self._program.objective(x[: self._width])

    def gradient(self, x: Floats) -> Floats:
        return self._program.gradient(x[: self._width])[self.columns]

    def hessian(self, x: Floats) -> Sparse:
        return self._program.hessian(x[: self._width], np.zeros(0))[self.columns][:, self.columns]

    def hessian_pattern(self) -> Sparse:
        return self._program.hessian_pattern()[self.columns][:, self.columns].astype(float)


class TapeFunction:
    """``f(x) = tape(x[variables], T₁(x), T₂(x), …)``, differentiated by the chain rule.

    The Hessian stores the same entries at every point, zeros included.
    """

    def __init__(
        self,
        name: str,
        tape: Tape,
        variables: list[int],
        terms: list[Problem],
        written: Callable[[Sequence[Any]], Any],
    ) -> None:
        self.name, self._tape, self._written = name, tape, written
        self._variables = np.array(variables, dtype=np.intp)
        self._terms = [_TermInput(term) for term in terms]
        touched = np.concatenate([self._variables, *(term.columns for term in self._terms)])
        self.columns: Indices = np.unique(touched)
        self._places = np.searchsorted(self.columns, touched)  # of the entries of the inputs' Jacobian
        self._counts = np.array([1] * len(variables) + [len(term.columns) for term in self._terms], np.intp)

    def written(self, x: Sequence[Any]) -> Any:
        """The expression that the tape was recorded from, in other variables."""
        return self._written(x)

    def value(self, x: Floats) -> float:
        """The value; NaN outside the function's domain."""
        with np.errstate(all="ignore"):
            value = self._tape.value(self._inputs(x))
        return value if math.isfinite(value) else math.nan

    def gradient(self, x: Floats) -> Floats:
        """The gradient over ``columns``."""
        with np.errstate(all="ignore"):
            summands = np.repeat(self._tape.gradient(self._inputs(x)), self._counts) * self._slopes(x)
        return np.bincount(self._places, summands, len(self.columns)).astype(np.float64, copy=False)

    def hessian(self, x: Floats) -> Sparse:
        """The Hessian over ``columns``, full and symmetric."""
        pattern = self._pattern
        if not pattern.nnz:
            return pattern.copy()
        with np.errstate(all="ignore"):
            inputs = self._inputs(x)
            hessian = self._tape.hessian(inputs)
            if self._terms:
                weights = self._tape.gradient(inputs)[len(self._variables) :]
                inner = [weight * term.hessian(x) for weight, term in zip(weights, self._terms, strict=True)]
                hessian = self._chain(hessian, self._slopes(x), inner)
        if sp.issparse(hessian):
            hessian = sp.csr_array(hessian).sorted_indices()  # lets SciPy search each row by bisection
        return sp.coo_array((hessian[pattern.coords], pattern.coords), pattern.shape)

    @cached_property
    def _pattern(self) -> Sparse:
        purpose = f"The Hessian of '{self.name}'"
        pattern = self._tape.hessian_pattern(purpose)
        if self._terms:
            counts = self._counts.astype(float)
            entries = min(counts @ ((pattern != 0) @ counts), len(self.columns) ** 2)
            require_memory(64.0 * entries, purpose, "Bound the term itself, not a function of it")
            inner = [term.hessian_pattern() for term in self._terms]
            pattern = self._chain(pattern, np.ones(len(self._places)), inner)
        return sp.coo_array(pattern)

    def _inputs(self, x: Floats) -> Floats:
        return np.concatenate([x[self._variables], [term.value(x) for term in self._terms]])

    def _slopes(self, x: Floats) -> Floats:
        return np.concatenate([np.ones(len(self._variables)), *(term.gradient(x) for term in self._terms)])

    def _chain(self, outer: Sparse, slopes: Floats, inner: list[Sparse]) -> Sparse:
        """``J⊤·outer·J + Σ inner``, where ``J`` is the inputs' Jacobian and has the entries ``slopes``."""
        size, starts = len(self.columns), np.concatenate([[0], np.cumsum(self._counts)])
        jacobian = sp.csr_array((slopes, self._places, starts), (len(self._counts), size))
        total = jacobian.T @ (sp.csr_array(outer) @ jacobian)
        for term, part in zip(self._terms, map(sp.coo_array, inner), strict=True):
            places = np.searchsorted(self.columns, term.columns)
            total = total + sp.csr_array((part.data, (places[part.row], places[part.col])), (size, size))
        return total
