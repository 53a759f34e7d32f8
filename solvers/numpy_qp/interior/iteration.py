"""Mehrotra's predictor-corrector method."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pu_models.backend.scaling import typical
from pu_models.problem import Floats

from . import cones
from .program import Program, sums
from .scaling import IDLE
from .systems import System

_REACH = 2.0  # times the variables' root mean square: where a slack settles that nothing else holds
_LAG = 0.1  # the least gap, over that gain. More takes more steps on problems that need none of it.


class Point(NamedTuple):
    """An iterate, or a direction. ``y`` is by row, ``s`` and ``z`` by side, and ``u`` by entry of an atom."""

    x: Floats
    y: Floats
    s: Floats
    z: Floats
    u: Floats


def iterates(system: System) -> Iterator[tuple[Point, float, float]]:
    """Each point, its objective, and the share of the first point's residuals that it still has."""
    program = system.program
    point, remaining, length = _start(system), 1.0, 0.0
    centre = np.ones(len(point.s))  # The products s∘z approach a multiple of it.
    for own in program.in_cones(centre):
        own[:, 1:] = 0.0
    while True:
        newton = _Newton(system, point, length**4 * float(point.s @ point.z) / max(centre.sum(), 1))
        yield point, newton.objective, remaining

        # One factorisation serves both directions.
        newton.factorise()

        # Predict how far the products s∘z could fall, and centre the more the less that is.
        s, z, products = point.s, point.z, newton.products(point)
        step = newton.direction(-products)
        if len(s):
            primal, dual = _longest(program, s, step.s), _longest(program, z, step.z)
            centring = ((s + primal * step.s) @ (z + dual * step.z) / (s @ z)) ** 3
            gap = float(s @ z)
            target = max(min(float(centring), 1.0) * gap, newton.floor(step, min(primal, dual), gap))
            step = newton.direction(
                target / centre.sum() * centre - products - newton.products(step), target / gap
            )

        # Move, and stay clear of the boundary.
        fraction = 0.99 if program.curved else 0.995
        length = newton.trusted(
            step, min(_longest(program, s, step.s, fraction), _longest(program, z, step.z, fraction))
        )
        point = _point(program, *(part + length * move for part, move in zip(point, step, strict=True)))
        remaining *= 1 - length
        system.rebalance(point.x, point.y)


class _Newton:
    """The optimality conditions at a point: what it leaves of them, and their linearisation."""

    def __init__(self, system: System, point: Point, mu: float) -> None:
        self._system, self._point, program = system, point, system.program
        n, tied, values, y = program.n, program.tied, program.values(point.x), point.y
        self.objective, self._at = program.objective(values), None
        if atoms := program.atoms:
            self._at = at = atoms.expand(point.u, y, float(point.s @ point.z))
            self._apart = values[n:][atoms.rows] + atoms.offset - point.u
            values[n:] += atoms.usage @ (at.values + atoms.sums(at.gradient * self._apart))
            self.objective += float(atoms.weights @ at.values)
            y = y.copy()
            y[atoms.rows] -= at.weights[atoms.group] * at.gradient + atoms.hessian_product(at, self._apart)
        self._dual = program.linear + program.quadratic @ point.x - program.transpose @ y
        self._dual -= program.gather(program.sign * point.z)[:n]

        # Along a ray of solutions the barrier would push the point ever farther, and cancel its digits.
        # So it includes ½‖x/reach‖², which ``mu`` fades out after a short step: the point may have far to go.
        units = system.scale[:n]
        reach = _REACH * np.sqrt(np.mean((point.x / units) ** 2)) if n else 0.0
        self._ridge = mu / (reach * units) ** 2 if reach else np.zeros(n)
        self._ridge[program.declared :] = 0.0

        self._misfit = values[n + tied] + (program.compliance * point.y)[tied] - program.target
        self._sides = program.sign * (values[program.at] - program.side) - point.s
        self._scalings = list(map(cones.Scaling, program.in_cones(point.s), program.in_cones(point.z)))

    def factorise(self) -> None:
        """A row's entry on the diagonal is one over its stiffness."""
        program, at, scalings = self._system.program, self._at, self._scalings
        n, stiffness = program.n, self._point.z / self._point.s
        for own, scaling in zip(program.in_cones(stiffness), scalings, strict=True):
            own[:] = scaling.stiffness
        diagonal, couplings = program.gather(stiffness), [scaling.coupling.ravel() for scaling in scalings]
        if at and (atoms := program.atoms):
            diagonal[n:][atoms.rows] += at.curvature
            couplings.append(at.coupling[atoms.coupled])
        diagonal[:n] += self._ridge
        diagonal[n:] = 1 / diagonal[n:]
        diagonal[n + program.tied] = program.compliance[program.tied]
        if program.curved:
            coupling = np.concatenate(couplings)
            self._columns = -coupling * diagonal[n + program.coupled]
            rest = np.maximum(1 + sums(program.owners, coupling * self._columns, n)[program.declared :], 0.0)
            exact = np.concatenate([[], *(1 / scaling.k.ravel() for scaling in scalings)])
            diagonal[program.declared : n] = np.append(exact, rest[len(exact) :])
            tangents = [scaling.tangent for scaling in scalings]
            self._system.load(program.jacobian(at.gradient if at else None, tangents, self._columns))
        self._diagonal = diagonal
        self._system.factorise(diagonal)

    def products(self, point: Point) -> Floats:
        """``s∘z``, which in a cone is the Jordan product in this point's scaling."""
        products, in_cones = point.s * point.z, self._system.program.in_cones
        for own, scaling, s, z in zip(
            in_cones(products), self._scalings, in_cones(point.s), in_cones(point.z), strict=True
        ):
            own[:] = scaling.product(s, z)
        return products

    def direction(self, change: Floats, centring: float = 0.0) -> Point:
        """Newton's direction, which removes the residuals and changes the `products` by ``change``.

        ``centring`` is the share of ``μ`` that it aims at.
        """
        program, point, diagonal = self._system.program, self._point, self._diagonal
        n, in_cones, per_side = program.n, program.in_cones, (change - point.z * self._sides) / point.s
        per_side[program.plain :] = 0.0
        pull = program.gather(program.sign * per_side)
        top = pull[:n] - self._dual - centring * self._ridge * point.x
        rhs = np.concatenate([top, diagonal[n:] * pull[n:]])
        rhs[n + program.tied] = -self._misfit
        if program.curved:
            rhs[:n] -= sums(program.owners, self._columns * pull[n + program.coupled], n)
        for rows, scaling, own, sides in zip(
            program.cones, self._scalings, in_cones(change), in_cones(self._sides), strict=True
        ):
            rhs[n + rows] = target = scaling.target(own) - sides
            rhs[n + rows[:, 0]] += (scaling.tangent * target[:, 1:]).sum(axis=1)

        solution = self._system.solve(rhs)
        x, y = solution[:n], -solution[n:]
        values = np.concatenate([x, rhs[n:] - diagonal[n:] * y])  # B·x, without a pass over the data
        if program.curved:
            values[n + program.coupled] -= self._columns * x[program.owners]
            x[program.declared :] = 0.0
        for rows, scaling in zip(program.cones, self._scalings, strict=True):
            values[n + rows[:, 0]] -= (scaling.tangent * values[n + rows[:, 1:]]).sum(axis=1)
            y[rows[:, 1:]] += scaling.tangent * y[rows[:, :1]]
        s = program.sign * values[program.at] + self._sides
        z = (change - point.z * s) / point.s
        z[program.plain :] = y[program.at[program.plain :] - n]
        return Point(x, y, s, z, values[n:][program.atoms.rows] + self._apart if program.atoms else point.u)

    def floor(self, step: Point, length: float, gap: float) -> float:
        """The gap should not fall far below what is still to be gained on the atoms, or the iterates jam."""
        return min(_LAG * length**2 * self._gain(step), 2 * gap) if self._at else 0.0

    def _gain(self, step: Point) -> float:
        """The step's square under the Lagrangian's Hessian."""
        program = self._system.program
        assert program.atoms is not None
        assert self._at is not None
        bend = step.u @ program.atoms.hessian_product(self._at, step.u) + step.x @ (
            program.quadratic @ step.x
        )
        return float(bend + step.y @ (program.compliance * step.y))

    def trusted(self, step: Point, length: float) -> float:
        """Shorten a step until the atoms rise above their tangents by no more than its model gains.

        Without sides this is Armijo's rule. With them, a rise as large as the gap does no harm either.
        """
        program, point, at = self._system.program, self._point, self._at
        if not (at and (atoms := program.atoms)):
            return length
        gain = self._gain(step)
        slopes, growth = atoms.sums(at.gradient * step.u), np.maximum(-(step.y @ atoms.usage), 0.0)
        allowed = point.s @ point.z + 1e-13 * (at.weights @ np.abs(at.values))
        while length > 1e-30:
            rise = atoms.values(point.u + length * step.u) - at.values - length * slopes
            if (at.weights + length * growth) @ rise <= 0.9 * length * gain + allowed:
                break
            length /= 2
        return length


def _start(system: System) -> Point:
    """Minimise the objective plus a pull toward the sides, then move the slacks and multipliers inside."""
    program, n, at, scale = system.program, system.program.n, system.program.at, system.scale
    unit = np.concatenate([scale[:n], 1 / scale[n:]])  # of each value
    for rows in program.cones:
        unit[n + rows] = unit[n + rows].mean(axis=1, keepdims=True)
    nearest = np.clip(0.0, program.lower, program.upper)
    nearest[at[program.plain :]] = program.side[program.plain :]
    diagonal = np.append(unit[:n] ** -2, unit[n:] ** 2)
    diagonal[:n] *= np.where(np.isfinite(program.lower) | np.isfinite(program.upper), 1.0, 1e-4)[:n]
    diagonal[n + program.tied] = program.compliance[program.tied] + 1e-6 * diagonal[n + program.tied]
    system.load(program.matrix)
    system.factorise(diagonal)
    linear = 0.0 if program.atoms else program.linear  # Alone, it would push an atom up its steep side.
    solution = system.approximate(np.concatenate([diagonal[:n] * nearest[:n] - linear, nearest[n:]]))
    x, y, u = solution[:n], -solution[n:], np.zeros(0)

    values, forces = program.values(x), np.abs(program.linear) + np.abs(program.quadratic @ x)
    s, z = program.sign * (values[at] - program.side) / unit[at], np.zeros(0)
    tips = np.ones(len(at), bool)
    for own, tip in zip(program.in_cones(s), program.in_cones(tips), strict=True):
        own[:, 0] -= np.linalg.norm(own[:, 1:], axis=1)
        tip[:, 1:] = False
    strayed = np.abs((nearest - values)[at] / unit[at]).mean() if len(at) else 0.0
    margin = max(-1.5 * s[tips].min(initial=0), strayed, typical(x / scale[:n]), _spread(program, s)) or 1.0
    if atoms := program.atoms:
        own = (at >= n + atoms.rows.start) & (at < n + atoms.rows.stop)
        inside = np.minimum((np.maximum(s, 0.0) + margin) * unit[at], (program.upper - program.lower)[at] / 2)
        u = _within(program, atoms.tamed(values[n:][atoms.rows] + atoms.offset), inside)
        rises = program.sign * np.append(np.zeros(n), atoms.usage @ atoms.values(u))[at] / unit[at]
        s, slopes = s + rises, np.zeros(program.m)
        slopes[atoms.rows] = np.abs(atoms.weights[atoms.group] * atoms.gradient(u))
        forces += abs(program.matrix).T @ slopes
    if len(at):
        force = typical(forces * scale[:n]) + typical((y / scale[n:])[program.soft])
        s[tips] = np.maximum(np.abs(s) if atoms else s, 0.0)[tips] + margin
        if atoms:
            s[own] = (inside / unit[at])[own]
        for each in program.in_cones(s):
            each[:, 0] += np.linalg.norm(each[:, 1:], axis=1)
        # A distant side must not dominate the mean of s∘z.
        z = np.where(tips, (30 * force or margin) * np.minimum(1.0, 10 * margin / s), 0.0)
    return _point(program, x, y, s * unit[at], z / unit[at], u)


def _spread(program: Program, slacks: Floats) -> float:
    """How far the solution may be, to judge by the sides: a start that is too near one jams against it."""
    distances = np.abs(slacks[np.abs(program.side) < IDLE])
    return float(np.max(np.quantile(distances, [0.5, 0.9]) * [1.0, 1e-2])) if len(distances) else 0.0


def _point(program: Program, x: Floats, y: Floats, s: Floats, z: Floats, u: Floats) -> Point:
    """Only a tied row has a multiplier of its own; that of another comes from its sides."""
    multipliers = program.gather(program.sign * z)[program.n :]
    multipliers[program.tied] = y[program.tied]
    return Point(x, multipliers, s, z, _within(program, u, s))


def _within(program: Program, u: Floats, s: Floats) -> Floats:
    """An argument with a domain is where the slack of its side says."""
    if atoms := program.atoms:
        own = np.flatnonzero(program.at >= program.n + atoms.rows.start)
        entries = program.at[own] - program.n - atoms.rows.start
        u[entries] = program.side[own] + atoms.offset[entries] + program.sign[own] * s[own]
    return u


def _longest(program: Program, inside: Floats, step: Floats, fraction: float = 1.0) -> float:
    """The longest step, up to 1, that goes at most ``fraction`` of the way to the boundary."""
    rate = -float((step / inside)[: program.plain].min(initial=0.0))
    for own, move in zip(program.in_cones(inside), program.in_cones(step), strict=True):
        rate = max(rate, float(cones.rates(own, move).max()))
    return fraction / max(fraction, rate)
