"""Hold a model against a second statement of its problem, in plain NumPy.

The points are our own choice. Steps around the solution find a wrong objective, and most wrong constraints.
Where the model forbids one, its projection shows where the feasible set lies, even if equations make that
thin. Just inside the projections a set that is too large shows; searches outwards find one that is too small.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NoReturn

import numpy as np

import pu_models as pm

from ..problem import Floats
from .partial_minimum import SOLVED, PartialMinimum
from .report import show

RADII = (0.03, 1.0, 30.0)  # Near steps see the pieces at the solution, and far ones the smallest terms.
INSIDE = 0.99  # of the way from the middle to the boundary
SEARCHES, MOVES = 6, 60  # outwards through the stated set: a search costs a solve, and a move a formula
BOUNDARY = 100  # times `tol`: within this relative distance, a solver and `feasible` may round either way


def assert_matches(
    model: Any,
    formula: Callable[..., Any],
    variables: Any,
    feasible: Callable[..., Any] | None = None,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    seed: int = 0,
) -> None:
    """Assert that a model is the problem that a NumPy formula states. The model stays as it was.

    With ``variables`` fixed and all others minimised out, the objective must equal ``formula(*arrays)`` to
    ``10·tol·max(1, |f|)``: at the solution, and at other points near and far.

    Parameters
    ----------
    model : pyo.ConcreteModel
    formula : callable
        The objective, of an array for each indexed variable and a float for each other.
    variables : list of Var, or of their names
        The formula's arguments. Leave out the slacks. An entry that is fixed keeps its value.
    feasible : callable, optional
        Of the same arguments: whether the model must allow the point, or else forbid it. By default it must
        allow all. Test an equation with a tolerance, as `np.isclose` does.
    seed : int
        Another seed gives other points.

    Raises
    ------
    AssertionError
        With the point and both values.

    Examples
    --------
    >>> X, y = np.array([[1.0], [-2.0]]), np.array([1, -1])
    >>> model = pm.weighted_hinge(X, y, lam=0.1)
    >>> def hinge(alpha, b):
    ...     return np.maximum(0, 1 - y * (X @ alpha + b)).mean() / 2 + 0.05 * alpha @ alpha
    >>> assert_matches(model, hinge, [model.alpha, model.b])
    """
    __tracebackhide__ = True
    if not callable(formula) or not (feasible is None or callable(feasible)):
        raise pm.ModelError("formula or feasible is not callable. Pass functions of the variables' values.")
    function = PartialMinimum(model, variables, solver, tol)
    trial = _Trial(function, formula, feasible, tol)
    centre, result = function.solution()
    if result.status in SOLVED:
        trial.compare(centre, result.objective, "the solution")
    random = np.random.default_rng(seed)
    for x in chain(_steps(centre, function, random), trial.near_the_boundary(random)):
        trial.visit(x)
    trial.conclude(result)


def _steps(centre: Floats, function: PartialMinimum, random: np.random.Generator) -> Iterator[Floats]:
    """Opposite steps in all variables, then in each alone, where no other's larger terms can hide its own."""
    sizes = np.abs(centre)
    own_units = np.where(sizes > 1e-9 * sizes.max(), sizes, sizes.max() or 1.0)
    lengths = [radius * units for radius in RADII for units in (own_units, 1.0)]
    if function.owner[-1]:
        lengths += [RADII[-1] * (1 + sizes) * (function.owner == k) for k in range(function.owner[-1] + 1)]
    for length in lengths:
        step = length * random.standard_normal(len(centre)) * ~function.fixed
        yield from (centre + step, centre - step)


class _Trial:
    """The points that have been tried, and what they showed."""

    def __init__(self, function: PartialMinimum, formula: Any, feasible: Any, tol: float) -> None:
        self.function, self.formula, self.feasible, self.tol = function, formula, feasible, tol
        self.allowed: list[Floats] = []  # by the model
        self.projections: list[Floats] = []
        self.disputed: list[tuple[Floats, float, str]] = []  # allowed by the model alone
        self.unsolved: list[str] = []
        self.agreed = 0

    def expected(self, x: Floats) -> float | None:
        """The formula's value: None where the point is ruled out, and NaN where floating point gave out."""
        faults: set[str] = set()
        try:
            with np.errstate(all="call", call=lambda fault, _: faults.add(fault)):
                if self.feasible is not None and not np.all(self.feasible(*self.function.arrays(x))):
                    return None
                value = np.asarray(returned := self.formula(*self.function.arrays(x)))
        except OverflowError:
            return np.nan
        if value.size != 1 or value.dtype.kind not in "iuf":
            raise pm.ModelError(f"formula returned {returned!r}. Return one number, the objective.")
        if np.isfinite(value):
            return float(value.item())
        return np.nan if faults - {"invalid value"} else None

    def visit(self, x: Floats) -> None:
        """Evaluate both statements at a point."""
        __tracebackhide__ = True
        x = np.where(self.function.integer, np.round(x), x)
        if (expected := self.expected(x)) is not None and np.isnan(expected):
            return
        result = self.function(x)
        if result is not None and result.status in SOLVED:
            self.compare(x, result.objective, "this point")
        elif result is not None and result.status == "unbounded":
            self.fail(x, "this point", "the other variables make the model unbounded", expected)
        else:
            self.judge_refusal(x, result, expected)

    def judge_refusal(self, x: Floats, result: pm.Result | None, expected: float | None) -> None:
        """Judge a point without a value. It counts as forbidden only if no allowed point is beside it."""
        __tracebackhide__ = True
        nearest = self.function.nearest(x)
        infeasible = result is None or result.status == "infeasible"
        forbidden = infeasible if nearest is None else np.any(np.abs(nearest - x) > self.margin(x))
        if forbidden and expected is not None:
            cause = "It is outside the bounds." if result is None else self.function.cause(result)
            advice = " If that is meant, pass `feasible`." * (self.feasible is None)
            self.fail(x, "this point", "the model is infeasible", expected, f" {cause}{advice}")
        if forbidden and nearest is not None:
            self.projections.append(nearest)
        elif result is not None and not infeasible:
            self.unsolved.append(result.message)

    def compare(self, x: Floats, objective: float, where: str) -> None:
        """Judge a point that the model allows."""
        __tracebackhide__ = True
        self.allowed.append(x)
        if (expected := self.expected(x)) is None:
            self.disputed.append((x, objective, where))
        elif abs(objective - expected) > 10 * self.tol * max(1, abs(expected)):
            self.fail(x, where, f"the model's objective is {objective:.9g}", expected)
        else:
            self.agreed += not np.isnan(expected)

    def near_the_boundary(self, random: np.random.Generator) -> Iterator[Floats]:
        """The points at which the two feasible sets most likely differ. Finding them takes no solve."""
        if not self.projections:
            return
        known = np.array(self.projections + self.allowed[:1])
        yield (middle := known.mean(axis=0))
        inside = middle + INSIDE * (np.array(self.projections) - middle)
        yield from (x for x in inside if self.expected(x) is None)
        for x in inside[-SEARCHES:]:
            outwards = x - middle
            for first, second in random.choice(known, (MOVES, 2)):  # Their difference keeps every equation.
                move = (first - second) * 10 ** random.uniform(-2, 0)
                if self.expected(moved := x + move * np.sign(move @ outwards)) is not None:
                    x = moved
            yield middle + INSIDE * (x - middle)
        # An equation that only the model has is left by a small step in any variable that it holds.
        x = middle
        for j in np.flatnonzero(~self.function.fixed):
            moved = x.copy()
            moved[j] += (1 - INSIDE) * (1 + abs(x[j])) * random.uniform(0.5, 1) * random.choice((-1, 1))
            if self.expected(moved) is not None:
                x = moved
        if x is not middle:
            yield x
        # Among many bounds a search would seldom meet the one that is wrong, so each is crossed alone.
        for limits in (self.function.lower, self.function.upper):
            for j in np.flatnonzero(np.isfinite(limits) & ~self.function.fixed):
                x = middle.copy()
                x[j] += (limits[j] - x[j]) / INSIDE
                if self.expected(x) is not None:
                    yield x

    def conclude(self, solve: pm.Result) -> None:
        """Judge the disputed points, now that it is known which way is inwards, and the trial as a whole."""
        __tracebackhide__ = True
        known = self.allowed + self.projections
        for x, objective, where in self.disputed:
            steps = [each - x for each in (np.mean(known, axis=0), *known)]
            inwards = [step / max(1, np.max(np.abs(step) / self.margin(x))) for step in steps]
            inwards += [np.clip(step, -self.margin(x), self.margin(x)) for step in steps]
            if all(self.expected(x + step) is None for step in inwards):
                self.fail(x, where, f"the model's objective is {objective:.9g}", None)
        if len(self.unsolved) > self.agreed:
            raise AssertionError(f"The model was not solved at most of the points. {self.unsolved[0]}")
        if not self.agreed:
            raise AssertionError(
                f"No point could be compared. The model ended {solve.status}. {solve.message}"
            )

    def margin(self, x: Floats) -> Floats:
        return np.asarray(BOUNDARY * self.tol * (1 + np.abs(x)))

    def fail(self, x: Floats, where: str, found: str, expected: float | None, more: str = "") -> NoReturn:
        __tracebackhide__ = True
        if expected is not None:
            stated = f"the formula gives {expected:.9g}"
        elif self.feasible is None or np.all(self.feasible(*self.function.arrays(x))):
            stated = "the formula is not finite"
        else:
            stated = "`feasible` rules it out"
        values = zip(self.function.names, self.function.arrays(x), strict=True)
        point = "".join(f"\n    {name} = {show(value)}" for name, value in values)
        raise AssertionError(f"At {where} {found}, but {stated}.{more}{point}")
