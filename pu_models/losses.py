"""The built-in losses ``ℓ(z)`` of a margin ``z``.

=============  ======================
squared        (z − 1)²/4
logistic       log(1 + exp(−z))
double_hinge   max(0, (1 − z)/2, −z)
hinge          max(0, (1 − z)/2)
=============  ======================

The first three have ``ℓ(z) − ℓ(−z) = −z``, and so a convex PU model.
"""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from .problem import Floats, PiecewiseLinear, QuadraticLoss, SmoothLoss
from .problem.atoms import Affine, Graph, Softplus

__all__ = ["double_hinge", "hinge", "logistic", "squared"]


_SOFTPLUS = Softplus()


def _logistic_value(z: Floats) -> Floats:
    return _SOFTPLUS.value(np.negative(z))


def _logistic_derivative(z: Floats) -> Floats:
    return -_SOFTPLUS.derivative(np.negative(z))


def _logistic_expression(z: Any) -> Any:
    return _SOFTPLUS.formula(-z, pyo)


class _Logistic(SmoothLoss):
    """The softplus of ``−z``."""

    name = "logistic"
    nonnegative = True
    slope_range = (-1.0, 0.0)

    def conjugate(self, s: Floats) -> Floats:
        return _SOFTPLUS.conjugate(-s)

    def graph(self, graph: Graph, z: Affine) -> Affine:
        return _SOFTPLUS.graph(graph, -z)


squared = QuadraticLoss(1 / 4, -1 / 2, 1 / 4)
logistic: SmoothLoss = _Logistic(
    _logistic_value, _logistic_derivative, _SOFTPLUS.curvature, expression=_logistic_expression
)
double_hinge = PiecewiseLinear(slopes=[0, -1 / 2, -1], offsets=[0, 1 / 2, 0])
hinge = PiecewiseLinear(slopes=[0, -1 / 2], offsets=[0, 1 / 2])
