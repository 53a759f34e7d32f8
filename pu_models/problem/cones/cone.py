"""What the certificate, the solvers and the writers may ask of a cone."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..arrays import Floats


class Cone(ABC):
    """A closed convex cone. Its methods take an array with one point in each row.

    Attributes
    ----------
    feature : str
        What a backend must accept to be given rows in this cone.
    """

    feature: ClassVar[str]

    @abstractmethod
    def project(self, v: Floats) -> Floats:
        """The nearest points of the cone."""

    def project_dual(self, v: Floats) -> Floats:
        """The nearest points of the dual cone, in which multipliers lie. This is Moreau's decomposition."""
        return v + self.project(-v)

    def floors(self, width: int) -> list[float]:
        """The least value of each entry in the cone."""
        return [-np.inf] * width

    def formula(self, entries: Sequence[Any], math: Any) -> list[Any] | None:
        """Pyomo inequalities that say, beside the `floors`, that the entries lie in the cone; or None."""
        return None
