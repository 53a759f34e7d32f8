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
from scipy.special import expit

from .problem import Floats, PiecewiseLinear, QuadraticLoss, SmoothLoss

__all__ = ["double_hinge", "hinge", "logistic", "squared"]


def _logistic_value(z: Floats) -> Floats:
    return np.maximum(-z, 0) + np.log1p(np.exp(-np.abs(z)))


def _logistic_derivative(z: Floats) -> Floats:
    return -np.asarray(expit(-z))


def _logistic_curvature(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    return np.asarray(small / (1 + small) ** 2)


def _logistic_expression(z: Any) -> Any:
    return (abs(z) - z) / 2 + pyo.log(1 + pyo.exp(-abs(z)))  # does not overflow


squared = QuadraticLoss(1 / 4, -1 / 2, 1 / 4)
logistic = SmoothLoss(
    _logistic_value, _logistic_derivative, _logistic_curvature, expression=_logistic_expression
)
double_hinge = PiecewiseLinear(slopes=[0, -1 / 2, -1], offsets=[0, 1 / 2, 0])
hinge = PiecewiseLinear(slopes=[0, -1 / 2], offsets=[0, 1 / 2])
