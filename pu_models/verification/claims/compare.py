"""How claims compare numbers: each allowance is a fixed fraction of the size of the terms compared.

The *size* of a sum is the sum of its terms' absolute values, which is what both rounding and a
solver's relative residuals scale with.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyomo.environ as pyo
from numpy.typing import ArrayLike

from ...problem import Floats

# Between two ways to evaluate one formula: some thousand operations, each off by 1e-16 at most.
ROUNDING = 1e-12
# Where solves take part. Each promises three residuals of 1e-6, and a claim joins up to three solves.
ACCURACY = 1e-5


def assert_equal(what: str, left: ArrayLike, right: ArrayLike, within: ArrayLike) -> None:
    """Assert ``|left − right| ≤ within`` in every entry. NaN never passes."""
    if np.ndim(left) and np.ndim(right) and np.shape(left) != np.shape(right):
        raise AssertionError(f"{what}: the shapes are {np.shape(left)} and {np.shape(right)}")
    _assert(what, "differs from", np.abs(np.subtract(left, right)), left, right, within)


def assert_at_most(what: str, left: ArrayLike, right: ArrayLike, within: ArrayLike) -> None:
    """Assert ``left ≤ right + within`` in every entry. NaN never passes."""
    _assert(what, "exceeds", np.subtract(left, right), left, right, within)


def _assert(what: str, verb: str, *arrays: ArrayLike) -> None:
    excess, left, right, within = np.broadcast_arrays(*arrays)
    wrong = ~(excess <= within)
    if wrong.any():
        at = np.unravel_index(np.argmax(wrong), wrong.shape)
        entry = f" at {[int(index) for index in at]}" if at else ""
        raise AssertionError(
            f"{what}{entry}: {left[at]:.12g} {verb} {right[at]:.12g} by more than {within[at]:.3g}"
        )


def gradient_allowance(size: Floats | float, objective: float) -> Floats:
    """How far from zero `solve` may leave a gradient whose terms have this size."""
    # The second part is the floor under entries whose terms all vanish.
    return np.asarray(ACCURACY * (size + max(1, abs(objective)) / 1000))


def radius(allowance: float, curvature: float) -> float:
    """How far from the minimiser a point can be, if its objective is within ``allowance`` of the minimum."""
    return float(np.sqrt(2 * allowance / curvature))


def norm(vector: ArrayLike) -> float:
    """The Euclidean length."""
    return float(np.linalg.norm(np.asarray(vector)))


def objective_at(model: Any, **values: ArrayLike) -> float:
    """The model's own objective, with the variables of these names set to these values."""
    for name, value in values.items():
        for variable, entry in zip(model.component(name).values(), np.atleast_1d(value), strict=True):
            variable.set_value(float(entry), skip_validation=True)
    return float(pyo.value(model.objective))


def assert_slack_form(
    form: Any, lam: float, f: Floats, f_size: Floats, L: Floats, k: Floats, columns: int
) -> None:
    """Assert a standard form over ``[α, b, ξ]`` with ``H = diag(λI, 0, 0)`` and ``l = [−∞, −∞, 0]``."""
    position = np.arange(len(f))
    assert_equal("H", form.H.toarray(), np.diag(lam * (position < columns)), ROUNDING * lam)
    assert_equal("f", form.f, f, ROUNDING * f_size)
    assert_equal("L", form.L.toarray(), L, ROUNDING * np.abs(L))
    assert_equal("k", form.k, k, ROUNDING)
    if not np.array_equal(form.l, np.where(position > columns, 0, -np.inf)):
        raise AssertionError(f"l is {form.l}, not −∞ for α and b and 0 for ξ")
