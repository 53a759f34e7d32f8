"""What the compiler, the reductions, the certificate and the solvers may ask of a convex function."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Floats, Indices, PerRow, RowChoice
from ..spectra import Linearised
from .graph import Affine, Graph

_FAR = np.array([1e12, 1e15])  # a function whose slope is the same at both has become a line


class Kink(NamedTuple):
    """``max {s·r − ½·softness·s² : low ≤ s ≤ high}`` of ``r = z − position``."""

    position: PerRow
    low: PerRow
    high: PerRow
    softness: PerRow


class Atom(ABC):
    """A convex function ``f``. Subclass it, and call an instance on an expression to use it in a model.

    An entrywise atom maps an array to one of the same shape. Any other maps each row of an array of shape
    (groups, width) to a number. A smooth atom gives `value`, `derivative` and `curvature`. One with kinks
    gives `value`, `derivative`, `conjugate` and `graph`, and `project` too unless it is entrywise.

    Attributes
    ----------
    entrywise : bool
        Whether ``f`` acts on each entry alone.
    smooth : bool
        Whether ``f`` is twice differentiable inside its domain.
    nonnegative : bool
        Whether ``f ≥ 0`` everywhere. It lets the square or the norm of ``f`` be known as convex.
    domain : (float, float)
        The interval in which each entry of the argument must lie. Outside any further domain, as that
        of ``log det``, `value` is infinite.
    width : int or None
        The number of entries in a group, if the atom takes only one.
    """

    entrywise: bool = True
    smooth: bool = False
    nonnegative: bool = False
    convex: bool = True
    domain: tuple[float, float] = (-np.inf, np.inf)
    width: int | None = None

    @abstractmethod
    def value(self, z: Floats) -> Floats:
        """``f(z)``."""

    @abstractmethod
    def derivative(self, z: Floats) -> Floats:
        """A subgradient at ``z``, of the same shape."""

    def curvature(self, z: Floats) -> Floats:
        """The ``d`` in each group's Hessian ``diag(d) − vv⊤``. For an entrywise atom it is ``f″(z)``."""
        return np.zeros_like(z)

    def finite_curvature(self, z: Floats) -> Floats:
        """`curvature`, read beside a point where it is infinite, which no Newton step could leave."""
        with np.errstate(all="ignore"):
            curvature = self.curvature(z)
            for side in (1e-12, -1e-12):
                if not (finite := np.isfinite(curvature)).all():
                    curvature = np.where(finite, curvature, self.curvature(z + side * (1 + np.abs(z))))
        return curvature

    def coupling(self, z: Floats) -> Floats | None:
        """The ``v`` in each group's Hessian, or None if that is diagonal."""
        return None

    def hessian_product(self, z: Floats, v: Floats) -> Floats:
        """The Hessian times ``v``, which may have further axes in front.

        An atom whose Hessian has another form gives this, and only an estimate in `curvature`.
        """
        product, coupling = self.curvature(z) * v, self.coupling(z)
        return product if coupling is None else product - coupling * (coupling * v).sum(-1, keepdims=True)

    def conjugate(self, s: Floats) -> Floats | None:
        """``f*(s) = sup s⊤z − f(z)`` for slopes that `project` has given, or None if it is not known."""
        return None

    def project(self, s: Floats) -> Floats:
        """The nearest slopes that ``f`` can have: the projection onto the domain of its conjugate."""
        return np.clip(s, *self.slope_range)

    def project_derivative(self, s: Floats) -> tuple[Floats, Floats] | None:
        """``(d, v)`` with each group's Jacobian of `project` equal to ``diag(d) − vv⊤``, or None.

        A positively homogeneous atom on groups that gives it needs no cones on the ``numpy`` backend.
        """
        return None

    def proximal(self, s: Floats, step: Floats) -> Linearised | None:
        """The minimiser of ``step·f*(·) + ½‖· − s‖²``, with a step for each group, and its derivative.

        An atom on groups that gives it needs no graph on the ``numpy`` backend.
        """
        return None

    def graph(self, graph: Graph, z: Affine) -> Affine | None:
        """An expression whose least value is ``f(z)``, under the constraints that this adds to ``graph``."""
        return None

    def formula(self, z: Any, math: Any) -> Any:
        """``f`` of one entry, or of the list of a group's, written with ``math.exp``, ``log`` and ``sqrt``.

        Only Pyomo's own solvers and writers need it, and only where `kinks` and `polynomial` do not tell.
        """
        return None

    def monotonicity(self, sign: int = 0) -> int:
        """+1 if ``f`` never falls as an entry grows, −1 if it never rises, and otherwise 0.

        ``sign`` is +1 or −1 where every entry of the argument is known to be ≥ 0 or ≤ 0.
        """
        if not (self.entrywise and self.convex):
            return 0
        low, high = self.slope_range
        if sign and self.domain[0] < 0 < self.domain[1]:
            beside_zero = self.derivative(np.array([sign * 1e-300]))
            low, high = (beside_zero[0], high) if sign > 0 else (low, beside_zero[0])
        return 1 if np.all(low >= 0) else -1 if np.all(high <= 0) else 0

    def directions(self, signs: Indices) -> Indices:
        """`monotonicity` in each entry, given the known sign of each. Both have the shape (groups, width)."""
        shared = np.where((signs == signs[:, :1]).all(axis=1), signs[:, 0], 0)
        by_sign = np.array([self.monotonicity() or self.monotonicity(sign) for sign in (0, 1, -1)])
        return np.broadcast_to(by_sign[shared, None], signs.shape)

    def into_domain(self, z: Floats) -> Floats:
        """Points well inside a domain that `domain` cannot state, made from any ``z``."""
        return z

    @property
    def slope_range(self) -> tuple[PerRow, PerRow]:
        """The limits of an entrywise atom's slope, far to the left and far to the right."""
        ends = []
        for side, end in zip((-1, 1), self.domain, strict=True):
            with np.errstate(all="ignore"):
                near, far = np.broadcast_to(self.derivative(side * _FAR) if np.isinf(end) else np.nan, 2)
                straight = abs(far - near) <= 1e-9 * (1 + abs(near))
            ends.append(side * np.inf if not straight else float(far) if abs(far) > abs(near) / 2 else 0.0)
        return ends[0], ends[1]

    @property
    def horizon(self) -> Atom | None:
        """``lim f(tz)/t`` for an atom on groups; None if ``f`` grows faster than any line."""
        return None

    @property
    def kinks(self) -> Sequence[Kink]:
        """The kinks that add up to ``f`` but for a constant, if it is piecewise linear-quadratic."""
        return ()

    @property
    def polynomial(self) -> tuple[float, float, float] | None:
        """``(a, b, c)`` if ``f(z) = az² + bz + c`` entry by entry."""
        return None

    @property
    def feature(self) -> str:
        """What a backend must accept to be given a sum of this atom."""
        if not self.convex:
            return "nonlinear"
        if self.smooth and self.domain == Atom.domain:
            return "smooth_loss" if self.entrywise else "smooth_atom"
        if self.smooth:
            return "any_smooth"
        if type(self).proximal is not Atom.proximal:
            return "proximal"
        return "atom" if type(self).project_derivative is Atom.project_derivative else "norm"

    @property
    def name(self) -> str:
        """What messages and printed models call it."""
        return type(self).__name__

    @property
    def smallest(self) -> Atom:
        """An atom whose graph has the same kinds of constraint, and is cheap to build for one group."""
        return self.take(slice(0, 1))

    def take(self, rows: RowChoice) -> Self:
        """The atom for some of its rows. It differs only if it has a parameter for each row."""
        return self

    def __call__(self, v: Any, axis: int | None = None) -> Any:
        """``f(v)``: of an expression, an expression. An atom on groups runs along ``axis``, or over all."""
        return apply_atom(v, self, axis)


class Sublinear(Atom):
    """An atom on groups with ``f(αz) = αf(z)`` for ``α > 0``: the largest ``s⊤z`` over a set of slopes.

    `project` is the projection onto that set, on which the conjugate is zero.
    """

    entrywise = False

    def conjugate(self, s: Floats) -> Floats:
        return np.zeros(len(s))

    @property
    def horizon(self) -> Atom:
        return self


class AbsoluteNorm(Sublinear):
    """A norm that depends only on the entries' absolute values, and so rises with each of those."""

    nonnegative = True

    def monotonicity(self, sign: int = 0) -> int:
        return sign


@singledispatch
def apply_atom(v: Any, atom: Atom, axis: int | None) -> Any:
    """An atom's value on numbers. The modelling layer registers its expressions here."""
    z = np.asarray(v, dtype=np.float64)
    if atom.entrywise:
        # A pandas table keeps its labels, by which it may be matched later.
        return type(v)(atom.value(z), *v.axes) if hasattr(v, "iloc") else atom.value(z)
    z = z.ravel() if axis is None else np.moveaxis(z, axis, -1)
    return atom.value(z.reshape(-1, z.shape[-1])).reshape(z.shape[:-1])[()]
