"""Make problems backwards: choose a solution and its multipliers, then the ``q`` that suits them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...problem import Cone, Floats
from .case import LOSSES, Case

# For each kind of row or bound: the room below and above the solution, and the sign of the multiplier.
_KINDS = {
    "free": (np.inf, np.inf, 0),
    "at lower": (0, np.inf, 1),
    "at upper": (np.inf, 0, -1),
    "above lower": (1, np.inf, 0),
    "below upper": (np.inf, 1, 0),
    "at range's lower": (0, 2, 1),
    "at range's upper": (2, 0, -1),
    "within range": (1, 1, 0),
    "equal, pushed up": (0, 0, 1),
    "equal, pushed down": (0, 0, -1),
}
ALL_KINDS = tuple(_KINDS)


def plant(
    random: Generator,
    size: int,
    *,
    rows: Sequence[str] = (),
    bounds: Sequence[str] = ("free",),
    rank: float = 1,
) -> Case:
    """A QP that takes its kinds of row and bound from ``rows`` and ``bounds`` in turn.

    ``rank`` is the share of the Hessian's eigenvalues that are not zero.
    """
    x = random.normal(size=size)
    axes = np.linalg.qr(random.normal(size=(size, size)))[0][:, : int(rank * size)]
    hessian = (axes * random.uniform(0.5, 2, axes.shape[1])) @ axes.T
    matrix = random.normal(size=((size + 1) // 2 if rows else 0, size))
    lower, upper, y = _sides(random, matrix @ x, rows)
    lb, ub, z = _sides(random, x, bounds)
    normals = np.vstack([matrix[y != 0], np.eye(size)[z != 0]])
    independent = len(normals) <= size and (np.linalg.svd(normals, compute_uv=False) > 0.1).all()
    return Case(
        P=(hessian + hessian.T) / 2,
        q=matrix.T @ y + z - hessian @ x,
        A=matrix,
        lower=lower,
        upper=upper,
        lb=lb,
        ub=ub,
        x=x,
        row_duals=y,
        unique=(("x",) if rank == 1 else ()) + (("row_duals",) if independent else ()),
    )


def _sides(random: Generator, values: Floats, kinds: Sequence[str]) -> tuple[Floats, Floats, Floats]:
    first = int(random.integers(max(len(kinds), 1)))
    chosen = [_KINDS[kinds[(first + index) % len(kinds)]] for index in range(len(values))]
    below, above, signs = np.array(chosen, dtype=float).reshape(-1, 3).T
    return values - below, values + above, signs * random.uniform(0.5, 2, len(values))


def with_rows(
    case: Case, matrix: Floats, lower: Sequence[float] | Floats, upper: Sequence[float] | Floats
) -> Case:
    """The case with further rows in front, which its solution meets without their help."""
    return replace(
        case,
        A=np.vstack([matrix, case.A]),
        lower=np.concatenate([lower, case.lower]),
        upper=np.concatenate([upper, case.upper]),
        row_duals=np.concatenate([np.zeros(len(matrix)), case.row_duals]),
        unique=tuple(name for name in case.unique if name == "x"),
    )


def with_empty_rows(random: Generator, case: Case) -> Case:
    """The case with rows of zeros, of each kind that zero meets."""
    return with_rows(case, np.zeros((4, len(case.q))), [-1, 0, -np.inf, -1], [np.inf, 0, 1, 1])


def with_repeated_rows(random: Generator, case: Case) -> Case:
    """The case with each of its rows twice, so that the active ones are dependent."""
    return with_rows(case, 2 * case.A, 2 * case.lower, 2 * case.upper)


def with_many_rows(random: Generator, case: Case) -> Case:
    """The case with twenty rows for each variable, none of which is active."""
    matrix = random.normal(size=(20 * len(case.q), len(case.q)))
    lower, upper, _ = _sides(random, matrix @ case.x, ("above lower", "below upper", "within range"))
    return with_rows(case, matrix, lower, upper)


def at_the_origin(random: Generator, case: Case) -> Case:
    """The same QP with its solution moved to 0, so that each active side and bound is exactly 0."""
    return shifted(case, -case.x)


def in_units(case: Case, units: Floats, cost: float) -> Case:
    """The same QP, with ``x[j]`` larger by ``units[j]`` and the objective by ``cost``."""
    return replace(
        case,
        P=cost * case.P / np.outer(units, units),
        q=cost * case.q / units,
        A=case.A / units,
        lb=case.lb * units,
        ub=case.ub * units,
        x=case.x * units,
        row_duals=cost * case.row_duals,
        units=units,
        cost=cost,
    )


def with_loss(random: Generator, case: Case, loss: str) -> Case:
    """The case with a term of that loss, which has a row of weight zero. No argument is near a kink."""
    count = len(case.q) + 2
    matrix = random.normal(size=(count, len(case.q)))
    weights = np.append(0, random.uniform(0.5, 2, count - 1))
    arguments = random.choice([-1.0, 1.0], count) * random.uniform(0.5, 2, count)
    gradient = matrix.T @ (weights * LOSSES[loss].derivative(arguments))
    return replace(
        case, q=case.q - gradient, loss=loss, B=matrix, offset=arguments - matrix @ case.x, weights=weights
    )


def with_exponential_row(random: Generator, case: Case) -> Case:
    """The case with the active row ``Σ exp(xⱼ) ≤ cap``, whose multiplier is −1."""
    normal = np.exp(case.x)
    return replace(
        case, q=case.q - normal, exp_cap=float(normal.sum()), row_duals=np.append(case.row_duals, -1)
    )


def with_cones(random: Generator, case: Case, cone: Cone, inside: Sequence[float]) -> Case:
    """The case with the solution on the surface of one cone, pushed outward, and ``inside`` another."""
    surface = normal = np.zeros(len(inside))
    while not (np.abs([surface, normal]) > 0.1).all():  # away from the tip and the edges
        point = random.normal(size=len(inside))
        surface = cone.project(point[None])[0]
        normal = surface - point
    matrix = random.normal(size=(2 * len(surface), len(case.q)))
    y = np.append(random.uniform(0.5, 2) * normal, np.zeros(len(inside)))
    return replace(
        case,
        q=case.q + matrix.T @ y,
        cone=cone,
        cone_width=len(surface),
        C=matrix,
        apex=matrix @ case.x - np.append(surface, inside),
        row_duals=np.append(case.row_duals, y),
    )


def with_integers(random: Generator, size: int) -> Case:
    """An LP whose best whole point, found by trying all, is not its relaxation's. The last is continuous."""
    while True:
        grid = np.array(list(product(range(-1, 3), repeat=size)), dtype=float)
        weights, gains = random.uniform(1, 2, (2, size))
        room = 0.4 * weights.sum()
        spare = np.minimum(room - grid @ weights, 0.3)  # which the last variable fills, at a low gain
        values = np.where(spare >= 0, grid @ gains + 0.1 * spare, -np.inf)
        second, best = np.argsort(values)[-2:]
        if values[best] > values[second] + 0.01:
            break
    return Case(
        P=np.zeros((size + 1, size + 1)),
        q=-np.append(gains, 0.1),
        A=np.append(weights, 1)[None],
        lower=np.array([-np.inf]),
        upper=np.array([room]),
        lb=np.append(np.full(size, -1.0), 0),
        ub=np.append(np.full(size, 2.0), 0.3),
        integers=size,
        x=np.append(grid[best], spare[best]),
        row_duals=np.zeros(1),
        unique=("x",),
    )


def nearly_tied(random: Generator, size: int) -> Case:
    """A knapsack whose first item is worth so much that many choices come within 1e-4 of the best."""
    weights, choices = random.integers(20, 60, size), np.indices([2] * size).reshape(size, -1).T
    gains = np.append(500_000, (weights + random.integers(0, 10, size))[1:])
    best = np.argmax(choices @ gains * (choices @ weights <= weights.sum() // 2))
    return _binary(-gains, weights[None], np.array([-np.inf]), np.array([weights.sum() // 2]), choices[best])


def market_split(random: Generator, size: int) -> Case:
    """Equations that one choice in very many meets, and hours of branching find (Cornuéjols and Dawande)."""
    matrix, x = random.integers(0, 100, (size // 10 + 1, size)), random.integers(0, 2, size)
    return _binary(np.zeros(size), matrix, matrix @ x, matrix @ x, x)


def _binary(*arrays: NDArray[Any]) -> Case:
    q, A, lower, upper, x = (array.astype(float) for array in arrays)
    rows: dict[str, Any] = {"A": A, "lower": lower, "upper": upper, "row_duals": np.zeros(len(A))}
    return Case(P=np.diag(0 * q), q=q, lb=np.zeros(len(q)), ub=np.ones(len(q)), integers=len(q), x=x, **rows)


def shifted(case: Case, origin: Floats) -> Case:
    """The same QP, with ``origin`` added to its variables."""
    bodies = case.A @ origin
    return replace(
        case,
        q=case.q - case.P @ origin,
        lower=case.lower + bodies,
        upper=case.upper + bodies,
        lb=case.lb + origin,
        ub=case.ub + origin,
        x=case.x + origin,
    )


def padded(random: Generator, case: Case, cost: float) -> Case:
    """The QP with a first variable of its own, which rests on its bound of 1 at a large ``cost``."""
    return replace(
        case,
        P=np.pad(case.P, (1, 0)),
        q=np.append(cost, case.q),
        A=np.pad(case.A, ((0, 0), (1, 0))),
        lb=np.append(1, case.lb),
        ub=np.append(np.inf, case.ub),
        x=np.append(1, case.x),
    )


def infeasible(random: Generator, size: int, cause: str) -> Case:
    """A QP with no feasible point, by the fault of two ``"rows"``, the ``"bounds"`` or an ``"empty"`` row."""
    case, normal = plant(random, size, bounds=["within range"]), random.uniform(0.5, 2, (1, size))
    middle, highest = (normal @ case.x).item(), (normal @ case.ub).item()
    if cause == "rows":
        case = with_rows(case, np.vstack([normal, normal]), [middle + 0.5, -np.inf], [np.inf, middle - 0.5])
    elif cause == "bounds":
        case = with_rows(case, normal, [highest + 1], [highest + 1])
    else:
        case = with_rows(case, 0 * normal, [1], [np.inf])
    return replace(case, status="infeasible")


def unbounded(random: Generator, case: Case) -> Case:
    """The case with a first variable that, going up or else down, gains for ever and loosens rows."""
    sign = random.choice([-1, 1])
    loosening = np.isinf(case.upper).astype(float) - np.isinf(case.lower)
    return replace(
        case,
        P=np.pad(case.P, (1, 0)),
        q=np.append(-sign, case.q),
        A=np.column_stack([sign * loosening, case.A]),
        lb=np.append(0 if sign > 0 else -np.inf, case.lb),
        ub=np.append(np.inf if sign > 0 else 0, case.ub),
        x=np.append(0, case.x),
        status="unbounded",
    )
