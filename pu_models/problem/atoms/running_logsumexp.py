"""Sums over nested sets of entries, as in Cox's partial likelihood, in linear time and memory."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats, Indices
from ..errors import ModelError
from .atom import Atom, Sublinear
from .graph import Affine, Graph


@dataclass(frozen=True, eq=False)
class RunningMax(Sublinear):
    """``Σᵢ weights[i]·max(z[: i + 1])`` for weights ≥ 0.

    Its slopes are ≥ 0 and add up to the weights, and no tail of them outweighs that of the weights.
    """

    weights: Floats
    name = "running_max"

    def __post_init__(self) -> None:
        if np.any(self.weights < 0):
            raise ModelError(f"{self.name} is convex only for weights ≥ 0. Pass such weights.")
        object.__setattr__(self, "width", len(self.weights))

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.maximum.accumulate(z, axis=1) @ self.weights)

    def derivative(self, z: Floats) -> Floats:
        records = (z == np.maximum.accumulate(z, axis=1)).ravel()
        leaders = np.maximum.accumulate(np.arange(z.size) * records)
        return np.bincount(leaders, np.tile(self.weights, len(z)), z.size).reshape(z.shape).astype(float)

    def project(self, s: Floats) -> Floats:
        room, rounding = _tails(self.weights - s), 1e-13 * self.weights.sum()
        outside = (s < 0).any(axis=1) | (room < -rounding).any(axis=1) | (room[:, 0] > rounding)
        return np.array([self._nearest(row) if far else row for row, far in zip(s, outside, strict=True)])

    def _nearest(self, s: Floats) -> Floats:
        """``(s − u)₊`` for the rising ``u`` that minimises ``w⊤u + ½‖(s − u)₊‖²``.

        All levels are found at once by bisection (Hochbaum, 2001). In each run of entries that share an
        interval, the tail that gains most from a higher level takes the upper half.
        """
        length, places = np.ptp(s) + self.weights.sum(), np.arange(len(s))
        low = np.full(len(s), s.max() - length)
        for _ in range(56):
            length /= 2
            starts = np.flatnonzero(np.diff(low, prepend=-np.inf))
            runs = np.searchsorted(starts, places, side="right") - 1
            costs = _tails(self.weights - np.maximum(s - low - length, 0.0))
            costs -= np.append(costs[starts[1:]], 0.0)[runs]
            best = (costs < 0) & (costs == np.minimum.reduceat(costs, starts)[runs])
            low += length * (np.maximum.accumulate(np.where(best, places, -1)) >= starts[runs])
        return np.asarray(np.maximum(s - low, 0.0))

    def graph(self, graph: Graph, z: Affine) -> Affine:
        running, (earlier, later) = graph.variables(len(z)), _neighbours(graph)
        graph.nonnegative(running - z)
        graph.nonnegative(running[later] - running[earlier])
        return graph.each(self.weights[None], running)

    def monotonicity(self, sign: int = 0) -> int:
        return 1

    @property
    def smallest(self) -> Atom:
        return type(self)(self.weights[:2])


@dataclass(frozen=True, eq=False)
class RunningLogSumExp(RunningMax):
    """``Σᵢ weights[i]·rᵢ`` with ``r = logaddexp.accumulate(z)``, for weights ≥ 0.

    The Hessian is ``Σᵢ wᵢ(diag(pᵢ) − pᵢpᵢ⊤)`` for the softmax ``pᵢ`` of ``z[: i + 1]``. `curvature` and
    `coupling` bound it from above.
    """

    name = "running_logsumexp"
    smooth = True

    def value(self, z: Floats) -> Floats:
        return np.asarray(np.logaddexp.accumulate(z, axis=1) @ self.weights)

    def derivative(self, z: Floats) -> Floats:
        z = z - z.max(axis=1, keepdims=True)
        with np.errstate(divide="ignore"):
            hazards = np.log(self.weights) - np.logaddexp.accumulate(z, axis=1)
        return np.asarray(np.exp(z + np.logaddexp.accumulate(hazards[:, ::-1], axis=1)[:, ::-1]))

    curvature = derivative

    def coupling(self, z: Floats) -> Floats:
        return np.asarray(self.derivative(z) / np.sqrt(self.weights.sum() or 1.0))

    def hessian_product(self, z: Floats, v: Floats) -> Floats:
        """The means ``pᵢ⊤v`` obey a recurrence, which is a bidiagonal system, and so do their sums back."""
        running = np.logaddexp.accumulate(z, axis=1)
        kept = np.exp(-np.diff(running, axis=1, append=np.inf)).ravel()
        bands, shares = np.array([np.ones(z.size), -kept]), np.exp(z - running).reshape(-1, 1)
        means = scipy.linalg.lapack.dtbtrs(bands, shares * v.reshape(-1, z.size).T, "L")[0]
        back = scipy.linalg.lapack.dtbtrs(bands, np.tile(self.weights, len(z))[:, None] * means, "L", "T")[0]
        return np.asarray(self.derivative(z) * v - (shares * back).T.reshape(v.shape))

    def conjugate(self, s: Floats) -> Floats:
        """Each ``rᵢ`` splits its weight between ``zᵢ`` and ``rᵢ₋₁``, and pays the entropy of that split."""
        passed = np.maximum(_tails(self.weights - s), 0.0)
        passed[:, 0] = 0.0
        entropy = scipy.special.entr
        return np.asarray((entropy(s + passed) - entropy(s) - entropy(passed)).sum(axis=1))

    def formula(self, z: Any, math: Any) -> Any:
        sums = zip(self.weights.tolist(), accumulate(map(math.exp, z)), strict=True)
        return sum(weight * math.log(total) for weight, total in sums if weight)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``exp(rᵢ₋₁ − rᵢ) + exp(zᵢ − rᵢ) ≤ 1``."""
        running, (earlier, later) = graph.variables(len(z)), _neighbours(graph)
        graph.nonnegative((running - z)[:: graph.width])
        if len(later):
            share = graph.variables(len(later))
            graph.exponential((z - running)[later], 1.0, share)
            graph.exponential(running[earlier] - running[later], 1.0, 1 - share)
        return graph.each(self.weights[None], running)

    @property
    def horizon(self) -> Atom:
        return RunningMax(self.weights)


def _tails(values: Floats) -> Floats:
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _neighbours(graph: Graph) -> tuple[Indices, Indices]:
    later = np.flatnonzero(np.arange(graph.groups * graph.width) % graph.width)
    return later - 1, later
