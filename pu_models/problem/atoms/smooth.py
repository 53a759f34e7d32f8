"""A smooth loss that the user gives as three functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import ModelError
from ..inputs import as_vector, with_missing
from .atom import Atom


@dataclass(frozen=True)
class SmoothLoss(Atom):
    """A twice differentiable loss, given by three vectorised functions.

    Parameters
    ----------
    value, derivative, curvature : callable
        ``ℓ(z)``, ``ℓ′(z)`` and ``ℓ″(z)`` for an array ``z``.
    expression : callable, optional
        ``ℓ(z)`` for a Pyomo expression ``z``. Only Pyomo's own solvers and file writers need it.
    domain : (lower, upper), optional
        The interval on which the loss is defined. A model keeps its arguments there.
    convex : bool
        If False, the loss may bend down, and a model with it ends ``locally_optimal``.

    Examples
    --------
    >>> exponential = SmoothLoss(np.exp, np.exp, np.exp)
    >>> exponential.value(np.zeros(2))
    array([1., 1.])
    """

    value: Callable[[Floats], Floats] = field()  # type: ignore[assignment]
    derivative: Callable[[Floats], Floats] = field()  # type: ignore[assignment]
    curvature: Callable[[Floats], Floats] = field()  # type: ignore[assignment]
    _: KW_ONLY
    expression: Callable[[Any], Any] | None = None
    domain: tuple[float, float] = Atom.domain
    convex: bool = True
    smooth = True

    def __post_init__(self) -> None:
        for name in ("value", "derivative", "curvature"):
            if not callable(getattr(self, name)):
                raise ModelError(f"SmoothLoss: {name} is not callable. Pass a function of an array.")
        if np.shape(self.domain) != (2,):
            raise ModelError(f"SmoothLoss: domain is {self.domain!r}. Pass a pair (lower, upper).")
        ends = [with_missing(end, missing) for end, missing in zip(self.domain, Atom.domain, strict=True)]
        lower, upper = as_vector("domain", ends, allow_infinite=True).tolist()
        if not lower < upper:
            raise ModelError(f"SmoothLoss: the domain {self.domain} is empty. Pass lower < upper.")
        object.__setattr__(self, "domain", (lower, upper))

    def formula(self, z: Any, math: Any) -> Any:
        return None if self.expression is None else self.expression(z)

    @property
    def name(self) -> str:
        return "loss"


SmoothLoss.__abstractmethods__ = frozenset()  # its fields stand for the methods
