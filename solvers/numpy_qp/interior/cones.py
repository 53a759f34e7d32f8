"""The Nesterov-Todd scaling of second-order cones (Vandenberghe, 2010), one in each row of an array.

``W`` maps the multipliers ``z`` to ``λ``, and ``λ`` to the slacks ``s``. With ``k = 2w₀² − 1``, the stiffness
``W⁻²`` of a cone ``(t, q)`` is the quadratic form ``(k·(t − 2w₀w₁⊤q/k)² + ‖q‖² − 2(w₁⊤q)²/k)/η²``. That is
the form of a row ``t ≥ f(q)`` with a smooth ``f``, so both take the same place in a step's equations.
"""

from __future__ import annotations

import numpy as np

from pu_models.problem import Floats


class Scaling:
    """At ``s`` and ``z``. ``scaled`` is ``λ``, and ``tangent`` is ``−2w₀w₁/k``."""

    def __init__(self, s: Floats, z: Floats) -> None:
        of_s, of_z = _radius(s), _radius(z)
        unit_s, unit_z = s / of_s, z / of_z
        self._w = w = (unit_s + _reflected(unit_z)) / np.sqrt(2 + 2 * _dot(unit_s, unit_z))
        self._eta, self.k = np.sqrt(of_s / of_z), 1 + 2 * _dot(w[:, 1:], w[:, 1:])
        self.scaled = self.times(z)
        self.stiffness = np.hstack([self.k, np.ones_like(w[:, 1:])]) / self._eta**2
        self.tangent = -2 * w[:, :1] * w[:, 1:] / self.k
        self.coupling = np.sqrt(2 / self.k) * w[:, 1:] / self._eta

    def times(self, v: Floats) -> Floats:
        """``W·v``."""
        return self._eta * _boosted(self._w, v)

    def target(self, change: Floats) -> Floats:
        """The ``Δs + W²Δz`` that changes ``λ∘λ`` by ``change``."""
        scaled = self.scaled
        first = _dot(_reflected(scaled), change) / _radius(scaled) ** 2
        return self.times(np.hstack([first, (change[:, 1:] - first * scaled[:, 1:]) / scaled[:, :1]]))

    def product(self, s: Floats, z: Floats) -> Floats:
        """``(W⁻¹s)∘(Wz)``."""
        a, b = _boosted(_reflected(self._w), s), _boosted(self._w, z)
        return np.hstack([_dot(a, b), a[:, :1] * b[:, 1:] + b[:, :1] * a[:, 1:]])


def rates(inside: Floats, step: Floats) -> Floats:
    """For each cone, one over the length at which a step leaves it; at most 0 if it never does."""
    radius = _radius(inside)
    seen = _boosted(_reflected(inside / radius), step / radius)
    return np.asarray(np.linalg.norm(seen[:, 1:], axis=1) - seen[:, 0])


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", a, b)[:, None])


def _reflected(v: Floats) -> Floats:
    return np.hstack([v[:, :1], -v[:, 1:]])


def _radius(v: Floats) -> Floats:
    length = np.sqrt(_dot(v[:, 1:], v[:, 1:]))
    return np.asarray(np.sqrt((v[:, :1] - length) * (v[:, :1] + length)))


def _boosted(w: Floats, v: Floats) -> Floats:
    """The hyperbolic rotation that takes ``(1, 0)`` to ``w``."""
    along = _dot(w[:, 1:], v[:, 1:])
    return np.hstack([w[:, :1] * v[:, :1] + along, v[:, 1:] + (v[:, :1] + along / (1 + w[:, :1])) * w[:, 1:]])
