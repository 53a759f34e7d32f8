"""The checks: for each, the problems that it poses and how it runs the backend on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from ...backend import Backend
from ...problem.cones import Cone, ExponentialCone, PowerCone, SecondOrderCone, SemidefiniteCone
from . import planting, trials
from .case import Case
from .judging import is_certified
from .planting import ALL_KINDS, plant

_SIZES = (1, 1, 1, 1, 2, 2, 3, 5, 8, 13, 30)  # rising, so that the first failure is the smallest

Recipe = Callable[[Generator, int], Case]


@dataclass(frozen=True)
class Entry:
    """A check. It needs the backend to have ``option``, if that is given."""

    id: str
    title: str
    recipes: Sequence[Recipe]
    trial: Callable[[type[Backend], Case], None] = trials.solves
    sizes: Sequence[int] = _SIZES
    option: str | None = None

    def cases(self) -> Iterator[Case]:
        """The same problems on each run, smallest first."""
        random = np.random.default_rng(list(self.id.encode()))
        return (recipe(random, size) for size in self.sizes for recipe in self.recipes)


def _bounds(*kinds: str) -> list[Recipe]:
    return [partial(plant, bounds=kinds)]


def _rows(*kinds: str) -> list[Recipe]:
    return [partial(plant, rows=kinds)]


def _mixed(rank: float = 1) -> list[Recipe]:
    """With and without rows, so that a backend for bounds alone has its share."""
    return [partial(plant, rows=rows, bounds=ALL_KINDS, rank=rank) for rows in ((), ALL_KINDS)]


def _then(recipes: list[Recipe], change: Callable[..., Case], **settings: object) -> list[Recipe]:
    def changed(recipe: Recipe, random: Generator, size: int) -> Case:
        return change(random, recipe(random, size), **settings)

    return [partial(changed, recipe) for recipe in recipes]


def _uneven_units(random: Generator, case: Case) -> Case:
    return planting.in_units(case, 10 ** random.uniform(-3, 3, len(case.q)), 1.0)


def _uneven_cost(random: Generator, case: Case) -> Case:
    return planting.in_units(case, np.ones(len(case.q)), random.choice([1e-3, 1e3]))


def _far_away(random: Generator, case: Case) -> Case:
    return planting.shifted(case, random.choice([-1e6, 1e6], len(case.q)))


def _extreme_units(random: Generator, case: Case) -> Case:
    return planting.in_units(case, 10 ** random.uniform(-6, 6, len(case.q)), random.choice([1e-6, 1e6]))


def _cones(cone: Cone, *inside: float) -> list[Recipe]:
    return _then(_bounds("free"), planting.with_cones, cone=cone, inside=inside)


_RANGES = ("at range's lower", "at range's upper", "within range")
_EQUAL = ("equal, pushed up", "equal, pushed down")
_FEW = (3, 8)
_SOME = (1, 3, 8)
_LARGE = (120,)

ENTRIES = (
    Entry("unconstrained", "no rows and no bounds", _bounds("free")),
    Entry("bounds-lower", "lower bounds", _bounds("at lower", "above lower")),
    Entry("bounds-upper", "upper bounds", _bounds("at upper", "below upper")),
    Entry("bounds-box", "bounds on both sides", _bounds(*_RANGES)),
    Entry("bounds-fixed", "fixed variables", _bounds(*_EQUAL, "free")),
    Entry("rows-lower", "≥ rows and their multipliers", _rows("at lower", "above lower")),
    Entry("rows-upper", "≤ rows and their multipliers", _rows("at upper", "below upper")),
    Entry("rows-equal", "equations, with multipliers of both signs", _rows(*_EQUAL)),
    Entry("rows-range", "ranges, active at either side", _rows(*_RANGES)),
    Entry("rows-free", "rows with neither side", _rows("free", "at lower", "equal, pushed down")),
    Entry("rows-empty", "rows of zeros", _then(_rows(*ALL_KINDS), planting.with_empty_rows)),
    Entry("rows-repeated", "dependent rows", _then(_rows(*ALL_KINDS), planting.with_repeated_rows)),
    Entry(
        "rows-many",
        "far more rows than variables",
        _then(_rows(*ALL_KINDS), planting.with_many_rows),
        sizes=(1, 3, 8, 13),
    ),
    Entry("zero-sides", "sides and bounds of exactly 0", _then(_mixed(), planting.at_the_origin)),
    Entry("mixed", "all kinds of row and bound together", _mixed()),
    Entry("linear", "no Hessian", _mixed(rank=0)),
    Entry("singular", "a singular Hessian", _mixed(rank=0.5)),
    Entry("scaled-variables", "variables of sizes from 1e-3 to 1e3", _then(_mixed(), _uneven_units)),
    Entry("scaled-objective", "objectives of sizes 1e-3 and 1e3", _then(_mixed(), _uneven_cost)),
    Entry("shifted", "a solution 1e6 away is certified", _then(_mixed(), _far_away), is_certified, _SOME),
    Entry(
        "rescaled",
        "so is one in units from 1e-6 to 1e6",
        _then(_mixed(), _extreme_units),
        is_certified,
        _SOME,
    ),
    Entry(
        "padded",
        "so is one beside a cost of 1e9",
        _then(_mixed(), planting.padded, cost=1e9),
        is_certified,
        _SOME,
    ),
    Entry(
        "quadratic-loss",
        "a sum of squares over a matrix",
        _then(_mixed(0.5), planting.with_loss, loss="square"),
    ),
    Entry("smooth-loss", "a smooth loss", _then(_mixed(), planting.with_loss, loss="softplus")),
    Entry("piecewise-loss", "a piecewise-linear loss", _then(_mixed(), planting.with_loss, loss="kinked")),
    Entry("nonlinear", "a nonlinear row", _then(_bounds("free"), planting.with_exponential_row)),
    Entry(
        "second-order-cone",
        "second-order cones and their multipliers",
        _cones(SecondOrderCone(), 2, 0.5, -1, 0),
        sizes=_SOME,
    ),
    Entry(
        "exponential-cone",
        "exponential cones and their multipliers",
        _cones(ExponentialCone(), -1, 2, 3),
        sizes=_SOME,
    ),
    Entry("power-cone", "power cones and their exponents", _cones(PowerCone(0.3), 2, 3, -1), sizes=_SOME),
    Entry(
        "semidefinite-cone",
        "semidefinite cones and the order of their entries",
        _cones(SemidefiniteCone(), 2, 1, 3, -0.5, 0, 4),
        sizes=_SOME,
    ),
    Entry("integer", "integer variables and the bound", [planting.with_integers], sizes=(1, 2, 3, 5)),
    Entry("integer-gap", "tol is the gap", [planting.nearly_tied], trials.closes_the_gap, (8, 10, 12, 12)),
    Entry(
        "integer-time-limit", "a search ends on time", [planting.market_split], trials.runs_out_of_time, (40,)
    ),
    Entry(
        "integer-iteration-limit",
        "with integers, max_iterations holds or is refused",
        [planting.nearly_tied],
        trials.runs_out_of_iterations,
        (12,),
        "max_iterations",
    ),
    Entry(
        "infeasible",
        "infeasible problems end with a proof",
        [partial(planting.infeasible, cause=cause) for cause in ("rows", "bounds", "empty")],
        trials.has_no_optimum,
        _SOME,
    ),
    Entry(
        "unbounded",
        "unbounded problems end with a ray",
        _then(_mixed(0) + _mixed(), planting.unbounded),
        trials.has_no_optimum,
        _SOME,
    ),
    Entry("start", "the answer does not depend on the start", _mixed(), trials.takes_any_start, _FEW),
    Entry(
        "time-limit", "running out of time gives no false verdict", _mixed(), trials.runs_out_of_time, _LARGE
    ),
    Entry(
        "iteration-limit",
        "max_iterations ends in 'limit'",
        _mixed(),
        trials.runs_out_of_iterations,
        _LARGE,
        "max_iterations",
    ),
    Entry("silence", "nothing is printed without verbose", _mixed(), trials.is_silent, _FEW),
    Entry("threads", "several threads solve at once", _mixed(), trials.solves_in_threads, _FEW),
    Entry(
        "declarations",
        "accepts, version and priority are well formed",
        _mixed(rank=0),
        trials.declares_itself,
        (1,),
    ),
)
