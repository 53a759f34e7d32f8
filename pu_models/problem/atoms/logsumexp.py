"""The smooth maximum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ..arrays import Floats
from .atom import Atom
from .graph import Affine, Graph
from .sum_largest import SumLargest, onto_simplex


@dataclass(frozen=True)
class LogSumExp(Atom):
    """``log Σ exp(z)``, whose gradient is the softmax ``p`` and whose Hessian is ``diag(p) − pp⊤``."""

    name = "logsumexp"
    entrywise, smooth = False, True
    horizon = SumLargest()

    def value(self, z: Floats) -> Floats:
        largest, powers = _powers(z)
        return np.asarray(largest + np.log(powers.sum(axis=0)))

    def derivative(self, z: Floats) -> Floats:
        powers = _powers(z)[1]
        return np.ascontiguousarray((powers / powers.sum(axis=0)).T)

    curvature = coupling = derivative

    def conjugate(self, s: Floats) -> Floats:
        return np.asarray(scipy.special.xlogy(s, s).sum(axis=1))

    def project(self, s: Floats) -> Floats:
        return onto_simplex(s)

    def formula(self, z: Any, math: Any) -> Any:
        return math.log(sum(map(math.exp, z)))

    def graph(self, graph: Graph, z: Affine) -> Affine:
        """``Σ exp(z − t) ≤ 1``."""
        t, shares = graph.variables(graph.groups), graph.variables(len(z))
        graph.exponential(z - graph.repeated(t), 1.0, shares)
        graph.nonnegative(1 - graph.sums(shares))
        return t

    def monotonicity(self, sign: int = 0) -> int:
        return 1


def _powers(z: Floats) -> tuple[Floats, Floats]:
    """Each group's largest entry, and ``exp(z − largest)`` transposed: NumPy is slow along short rows."""
    columns = np.array(z.T, dtype=np.float64, order="C")
    columns -= (largest := columns.max(axis=0))
    return largest, np.exp(columns, out=columns)
