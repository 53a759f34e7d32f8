"""What a solver plugin implements, receives and returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from ..problem import Floats, Problem

FEATURES = {
    "rows": "constraints",
    "quadratic": "a quadratic term",
    "smooth_loss": "a smooth loss",
    "piecewise_loss": "a piecewise-linear loss",
    "piecewise_quadratic": "a piecewise-quadratic loss",
    "smooth_atom": "a smooth function of several entries",
    "any_smooth": "a smooth atom that is nested or has a domain",
    "norm": "a norm",
    "proximal": "a perspective, or a function of a spectrum or of sorted entries",
    "atom": "an atom that is nested, or is none of the usual losses",
    "second_order_cone": "a second-order cone",
    "exponential_cone": "an exponential cone",
    "power_cone": "a power cone",
    "semidefinite_cone": "a semidefinite cone",
    "nonlinear": "a general nonlinear expression",
    "integer": "integer variables",
}
"""What a problem can have, and what messages call it."""


class Status(StrEnum):
    """How a solve ended. Each member equals its name in lower case."""

    OPTIMAL = "optimal"
    LOCALLY_OPTIMAL = "locally_optimal"
    INTEGER_OPTIMAL = "integer_optimal"
    INACCURATE = "inaccurate"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    LIMIT = "limit"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class Start:
    """A point to start from, over the problem's variables and rows. It need not be feasible."""

    x: Floats
    row_duals: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """What the user asked of this solve.

    Attributes
    ----------
    tol : float
        The certificate's tolerance. It bounds sums over all rows, so aim well below it.
    time_limit : float or None
        The seconds that are left.
    start : Start or None
        A hint, which a backend may ignore.
    verbose : bool
        Whether to print progress. Print nothing without it.
    extra : mapping
        The user's ``options``, with keys from the backend's ``option_names``, or native ones.
    replaceable : bool
        Whether this is ``auto``'s first try, which need not go on for long, since others follow.
    """

    tol: float = 1e-6
    time_limit: float | None = None
    start: Start | None = None
    verbose: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    replaceable: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Answer:
    """What a backend found. The certificate, not ``status``, decides whether it is optimal.

    Attributes
    ----------
    status : str
        One of the `Status` names.
    x : array_like, optional
        The point.
    row_duals : array_like, optional
        The multipliers ``y`` with ``∇f = A⊤y + z``: ``y ≥ 0`` on a row at its lower side, and ``y ≤ 0``
        on one at its upper side. Missing ones count as zero. The certificate derives ``z``.
    slopes : sequence, optional
        For each of ``problem.terms``: None, or the slope that the answer relies on for each of its rows.
        On a kink that is a choice, and finding it again costs another solve.
    dual_ray, primal_ray : array_like, optional
        Evidence for ``infeasible``, with the signs of ``row_duals``, or a direction for ``unbounded``.
    objective_bound : float, optional
        With integers, a value that no feasible point's objective is below, the constant included.
    gap_asked : float
        A wider gap to that bound than ``tol``, if the user set one in the solver itself. An option with
        "gap" or "ratio" in its name is understood without this.
    iterations, message
        For the user's information.
    history : sequence of float
        The objective after each outer step, if the method has such steps.
    """

    status: str
    x: ArrayLike | None = None
    row_duals: ArrayLike | None = None
    slopes: Sequence[ArrayLike | None] = ()
    dual_ray: ArrayLike | None = None
    primal_ray: ArrayLike | None = None
    objective_bound: float | None = None
    gap_asked: float = 0.0
    iterations: int = 0
    message: str = ""
    history: Sequence[float] = ()


class Backend(ABC):
    """A solver. Subclass it, write `solve`, and name it with an entry point or `register_solver`.

    A new instance is made, without arguments, for each solve.

    Attributes
    ----------
    accepts : collection of str
        The features that `solve` takes as they are, out of `FEATURES`. Others are reduced or refused.
    option_names : collection of str
        The keys that ``options.extra`` may have.
    native_options : bool
        Whether other keys pass too, as the solver's own names. `solve` must then refuse those it rejects.
    recover_multipliers : bool
        Whether the core should find the multipliers, by a further solve, for an answer that has none.
    """

    accepts: ClassVar[Collection[str]] = frozenset({"rows", "quadratic"})
    option_names: ClassVar[Collection[str]] = ()
    native_options: ClassVar[bool] = False
    recover_multipliers: ClassVar[bool] = False

    @abstractmethod
    def solve(self, problem: Problem, options: Options) -> Answer:
        """Minimise ``problem``. Raise `BackendError` to refuse it, or to refuse an option's value."""

    def native(self, options: Options) -> dict[str, Any]:
        """The options that are under the solver's own names."""
        return {name: value for name, value in options.extra.items() if name not in self.option_names}

    @classmethod
    def version(cls) -> str:
        """The version of the solver behind this backend."""
        return "unknown"

    @classmethod
    def unavailable(cls) -> str | None:
        """None if the backend can run here; otherwise a sentence on how to install it."""
        return None

    @classmethod
    def priority(cls, problem: Problem) -> float | None:
        """How well the backend suits ``problem``. ``auto`` takes the highest, and never None."""
        return None
