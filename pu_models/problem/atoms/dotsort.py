"""The product of sorted entries with sorted weights, and the sorted 1-norm of SLOPE."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy
import scipy.sparse as sp

from ..arrays import Floats, Indices
from ..errors import ModelError
from ..spectra import Linearised
from .atom import Atom, Sublinear
from .graph import Affine, Graph


@dataclass(frozen=True, eq=False)
class DotSort(Sublinear):
    """The largest entry times the largest weight, and so on; with ``absolute``, of ``|z|``.

    Its slopes fill the convex hull of the weights' permutations, with any signs if ``absolute``.
    """

    weights: Floats
    absolute: bool = False
    name = "dotsort"

    def __post_init__(self) -> None:
        if self.absolute and np.any(self.weights < 0):
            raise ModelError("dotsort of absolute values is convex only for weights ≥ 0. Pass such weights.")
        object.__setattr__(self, "weights", -np.sort(-self.weights))
        object.__setattr__(self, "width", len(self.weights))
        object.__setattr__(self, "nonnegative", self.absolute)

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.sort(np.abs(z) if self.absolute else z, axis=1) @ self.weights[::-1])

    def derivative(self, z: Floats) -> Floats:
        signs, order = self._order(z)
        slopes = np.empty_like(z)
        np.put_along_axis(slopes, order, self.weights, axis=1)
        return signs * slopes

    def project(self, s: Floats) -> Floats:
        return self.proximal(s, np.ones(len(s))).image

    def proximal(self, s: Floats, step: Floats) -> Linearised:
        """An isotonic regression is taken off (Bogdan and others, 2015). It averages over pools."""
        signs, order = self._order(s)
        excess = np.take_along_axis(signs * s, order, axis=1) - self.weights
        levels = np.array([scipy.optimize.isotonic_regression(row, increasing=False).x for row in excess])
        pools, taken = np.empty_like(order), np.empty_like(s)
        np.put_along_axis(
            pools, order, np.cumsum(np.diff(levels, prepend=np.inf) != 0).reshape(s.shape), axis=1
        )
        np.put_along_axis(taken, order, np.maximum(levels, 0.0) if self.absolute else levels, axis=1)
        shares = signs * ((taken > 0) | (not self.absolute)) / np.sqrt(np.bincount(pools.ravel())[pools])
        means = sp.csr_array((shares.ravel(), pools.ravel(), np.arange(s.size + 1)))

        def product(v: Floats) -> Floats:
            return np.asarray(v - (means @ (means.T @ v.reshape(-1, s.size).T)).T.reshape(v.shape))

        return Linearised(s - signs * taken, 1 - shares**2, product)

    def _order(self, z: Floats) -> tuple[Floats, Indices]:
        signs = np.sign(z) if self.absolute else np.ones_like(z)
        return signs, np.argsort(-signs * z, axis=1, kind="stable")

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """The dual of the assignment of entries to weights."""
        if self.absolute:
            z, signed = graph.variables(len(z)), z
            graph.nonnegative(z - signed)
            graph.nonnegative(z + signed)
        levels, counts = np.unique(self.weights, return_counts=True)
        of_entries, of_levels = graph.variables(len(z)), graph.variables(graph.groups * (len(levels) - 1))
        entries, others = sp.eye_array(graph.width), sp.eye_array(len(levels), len(levels) - 1)
        graph.nonnegative(
            graph.each(sp.kron(np.ones((len(levels), 1)), entries), of_entries)
            + graph.each(sp.kron(others, np.ones((graph.width, 1))), of_levels)
            - graph.each(sp.kron(levels[:, None], entries), z)
        )
        return graph.sums(of_entries) + graph.each(counts[None, :-1], of_levels)

    def monotonicity(self, sign: int = 0) -> int:
        return sign if self.absolute else 1 if self.weights[-1] >= 0 else -1 if self.weights[0] <= 0 else 0

    @property
    def smallest(self) -> Atom:
        return DotSort(self.weights[:2], self.absolute)
