"""Mehrotra's predictor-corrector method."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pu_models.backend.scaling import typical
from pu_models.problem import Floats

from .program import Program
from .scaling import IDLE
from .systems import System


class Point(NamedTuple):
    """An iterate, or a direction: ``y`` has an entry for each row; ``s`` and ``z``, for each side."""

    x: Floats
    y: Floats
    s: Floats
    z: Floats


class Residuals(NamedTuple):
    """What a point leaves of the linear optimality conditions, and its `Program.values`."""

    values: Floats
    dual: Floats
    tied: Floats
    sides: Floats


def iterates(system: System) -> Iterator[tuple[Point, Residuals, float]]:
    """Each point on the way, with the share of the first point's residuals that it still has."""
    program = system.program
    point, remaining = _start(system), 1.0
    while True:
        residuals = _residuals(program, point)
        yield point, residuals, remaining

        # One factorisation serves both directions.
        s, z = point.s, point.z
        diagonal = program.gather(z / s)
        diagonal[program.n :] = 1 / diagonal[program.n :]
        diagonal[program.n + program.tied] = program.compliance[program.tied]
        system.factorise(diagonal)

        # Predict how far the products s·z could fall, and centre the more the less that is.
        products = s * z
        step = _direction(system, point, residuals, diagonal, -products)
        if len(s):
            primal, dual = _longest(s, step.s), _longest(z, step.z)
            centring = ((s + primal * step.s) @ (z + dual * step.z) / products.sum()) ** 3
            change = min(centring, 1.0) * products.mean() - products - step.s * step.z
            step = _direction(system, point, residuals, diagonal, change)

        # Move, and stay clear of the boundary.
        length = min(_longest(s, step.s, 0.995), _longest(z, step.z, 0.995))
        point = _point(program, *(part + length * move for part, move in zip(point, step, strict=True)))
        remaining *= 1 - length
        system.rebalance(point.x, point.y)


def _start(system: System) -> Point:
    """Minimise the objective plus a pull toward the sides, then move the slacks and multipliers inside."""
    program, n, at, scale = system.program, system.program.n, system.program.at, system.scale
    unit = np.concatenate([scale[:n], 1 / scale[n:]])  # of each value
    nearest = np.clip(0.0, program.lower, program.upper)
    diagonal = scale**-2
    diagonal[:n] *= np.where(np.isfinite(program.lower) | np.isfinite(program.upper), 1.0, 1e-4)[:n]
    diagonal[n + program.tied] = program.compliance[program.tied] + 1e-6 * diagonal[n + program.tied]
    system.factorise(diagonal)
    solution = system.approximate(np.concatenate([diagonal[:n] * nearest[:n] - program.linear, nearest[n:]]))
    x, y = solution[:n], -solution[n:]

    values = program.values(x)
    s = program.sign * (values[at] - program.side) / unit[at]
    z = np.zeros(0)
    if len(at):
        strayed = np.abs((nearest - values)[at] / unit[at]).mean()
        margin = max(-1.5 * s.min(), strayed, typical(x / scale[:n]), _spread(program, s)) or 1.0
        force = typical((np.abs(program.linear) + np.abs(program.quadratic @ x)) * scale[:n])
        force += typical((y / scale[n:])[program.soft])
        s = np.maximum(s, 0.0) + margin
        # A distant side must not dominate the mean of s·z.
        z = (30 * force or margin) * np.minimum(1.0, 10 * margin / s)
    return _point(program, x, y, s * unit[at], z / unit[at])


def _spread(program: Program, slacks: Floats) -> float:
    """How far the solution may be, to judge by the sides: a start that is too near one jams against it."""
    distances = np.abs(slacks[np.abs(program.side) < IDLE])
    return float(np.max(np.quantile(distances, [0.5, 0.9]) * [1.0, 1e-2])) if len(distances) else 0.0


def _point(program: Program, x: Floats, y: Floats, s: Floats, z: Floats) -> Point:
    """Only a tied row has a multiplier of its own; that of another comes from its sides."""
    multipliers = program.gather(program.sign * z)[program.n :]
    multipliers[program.tied] = y[program.tied]
    return Point(x, multipliers, s, z)


def _residuals(program: Program, point: Point) -> Residuals:
    n, tied, values = program.n, program.tied, program.values(point.x)
    dual = program.linear + program.quadratic @ point.x - program.transpose @ point.y
    dual -= program.gather(program.sign * point.z)[:n]
    misfit = values[n + tied] + (program.compliance * point.y)[tied] - program.target
    return Residuals(values, dual, misfit, program.sign * (values[program.at] - program.side) - point.s)


def _direction(system: System, point: Point, residuals: Residuals, diagonal: Floats, change: Floats) -> Point:
    """Newton's direction, which removes the residuals and changes the products ``s·z`` by ``change``."""
    program, n = system.program, system.program.n
    pull = program.gather(program.sign * (change - point.z * residuals.sides) / point.s)
    rhs = np.concatenate([pull[:n] - residuals.dual, diagonal[n:] * pull[n:]])
    rhs[n + program.tied] = -residuals.tied
    solution = system.solve(rhs)
    x, y = solution[:n], -solution[n:]
    values = np.concatenate([x, rhs[n:] - diagonal[n:] * y])  # B·x, without a pass over the data
    s = program.sign * values[program.at] + residuals.sides
    return Point(x, y, s, (change - point.z * s) / point.s)


def _longest(positive: Floats, step: Floats, fraction: float = 1.0) -> float:
    """The longest step, up to 1, that goes at most ``fraction`` of the way to zero."""
    return fraction / max(fraction, -float((step / positive).min(initial=0.0)))
