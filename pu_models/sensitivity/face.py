"""How each part of a Lagrangian answers a small change ``δu`` of its arguments.

Off a kink the slopes change by the Hessian. On a kink or an active constraint they change by ``δs`` with
``δs = J(δs + ρ·δu)``, where ``J`` is the Jacobian of the projection onto the slopes' range at ``s + ρu``.
For one entry ``J`` is 1, which holds the argument and frees the slope (compare Lewis, 2002).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..certificate.lagrangian import moved_by
from ..certificate.parts import Interval, Part
from ..problem import Atom, Floats, Mask, Matrix, ModelError, Node
from ..problem.spectra import Linearised

_APART = 1e3  # the ratio of a multiplier to its slack, or the reverse, from which it is clear which is zero
_SLACK = 1e-4  # of its unit: a slack that is clear whatever the multiplier
_STIFF = (
    1e6  # ρ for single entries, in their units. The system is the same for any, and this one solves fast.
)
_STEP = 1e-6  # of the largest slope, in a projection's quotient: less adds noise, more refuses near edges


class NoDerivative(ModelError):
    """The solution has no derivative, or is too near to a point where it has none."""


@dataclass(frozen=True, eq=False)
class Face:
    """A part, with the slopes that belong to its face.

    Attributes
    ----------
    lengths
        The unit of each argument.
    curved
        For each group, whether its slopes follow the atom's Hessian.
    held, rho, source
        The entries whose slopes are unknowns, their weighted ``ρ``, and for groups ``s + ρu``.
    weak
        The entries on a kink whose slope is at an end of its range. They answer differently to each side.
    """

    part: Part
    lengths: Floats
    curved: Mask
    held: Mask
    weak: Mask
    rho: Floats
    source: Floats | None = None

    def hessian_product(self, change: Floats, weights: Floats | None = None) -> Floats:
        """The change of the weighted slopes that curvature explains."""
        term = self.part.term
        if not self.curved.any():
            return np.zeros(len(change))
        product = (
            self.curvatures * change
            if term.loss.entrywise
            else term.loss.hessian_product(self.part.inside, term.grouped(change))
        )
        return replace(term, weights=self.curved * (term.weights if weights is None else weights)).weighted(
            product
        )

    @cached_property
    def curvatures(self) -> Floats:
        """The atom's, or for one with kinks that does not tell, the lesser quotient of its slopes."""
        atom, u = self.part.term.loss, self.part.inside
        if _tells_curvature(atom) or not atom.entrywise:
            return np.nan_to_num(atom.curvature(u), posinf=1e30)
        left, right = (
            (atom.derivative(u + h) - atom.derivative(u)) / h for h in np.outer([-1e-6, 1e-6], self.lengths)
        )
        return np.asarray(np.minimum(left, right))

    @cached_property
    def unsettled(self) -> Floats:
        """The weighted curvature beside each smooth entry, where that is far more, as for ``u⁴`` at 0."""
        term = self.part.term
        if not (term.loss.smooth and term.loss.entrywise):
            return np.zeros(len(self.held))
        nearby = self.part.inside + _SLACK * np.minimum(self.lengths, 1.0)
        beside = np.nan_to_num(term.loss.curvature(nearby), posinf=0)
        return term.weighted(np.where(beside > 2 * self.curvatures, beside, 0.0))

    def arguments(self, step: Floats, all_rows: bool) -> Floats:
        """``M·step``. Unless ``all_rows``, it is zero in the rows that the conditions do not read."""
        matrix = self.part.term.matrix
        if all_rows or isinstance(self.part.term, Node) or self._read is None:
            return moved_by(matrix, step)
        change = np.zeros(matrix.shape[0])
        change[self.held] = self._read.matvec(step)
        return change

    @cached_property
    def _read(self) -> Matrix | None:
        """The held rows, if they are few and no other is curved, as those on an SVM's margin are."""
        few = 10 * self.held.sum() < len(self.held) and not (self.curved.any() and self.curvatures.any())
        return self.part.term.matrix.take(np.flatnonzero(self.held)) if few else None

    def jacobian_product(self, v: Floats) -> Floats:
        """``J·v`` over the held entries."""
        if self.source is None or not v.any():
            return v
        full = np.zeros(len(self.held))
        full[self.held] = v
        full, project = self.part.term.grouped(full), self.part.term.loss.project
        if self._projection is not None:
            return np.ravel(self._projection.product(full))[self.held]
        largest = np.abs(full).max(axis=1, keepdims=True)
        steps = _STEP * np.abs(self.source).max(axis=1, keepdims=True) / np.where(largest > 0, largest, 1.0)
        steps[steps == 0] = 1.0
        difference = project(self.source + steps * full) - project(self.source - steps * full)
        return np.ravel(difference / (2 * steps))[self.held]

    @cached_property
    def _projection(self) -> Linearised | None:
        """For a sublinear atom the proximal map is the projection, and its derivative has no noise."""
        atom, source = self.part.term.loss, self.source
        exact = atom.horizon is atom
        return atom.proximal(source, np.ones(len(source))) if exact and source is not None else None

    def slopes_under(self, atom: Atom) -> Floats:
        """The slopes that an atom with slightly other parameters has on this face."""
        part = self.part
        if atom is part.term.loss or part.is_constraint:
            return part.slopes
        kept = part.slopes if self.source is None else atom.project(self.source)
        return np.where(self.held.reshape(kept.shape), kept, atom.derivative(part.inside))


def face_of(part: Part, lengths: Floats, usual: Floats, error: float, gap: float) -> Face:
    """``usual`` has a weighted slope for each entry that would matter to its variables.

    ``error`` is the solution's first-order one, and ``gap`` its relative gap.
    """
    atom, none = part.term.loss, np.zeros(len(lengths), dtype=bool)
    counts = np.abs(part.term.weights) > 0
    if atom.smooth:
        return Face(part, lengths, np.ones(len(counts), dtype=bool), none, none, np.zeros(0))
    if not atom.entrywise:
        return _of_groups(part, lengths, usual, counts, max(10 * _STEP, 10 * error, 10 * gap**0.5))
    least = max(1e-11, 10 * error)
    on_kink, multipliers, slacks = (_on_sides if part.is_constraint else _on_kinks)(
        part, lengths, usual, least
    )
    held = (
        on_kink & counts & (multipliers > np.maximum(_APART * slacks, 10 * least)) & (not part.term.concave)
    )
    weak = on_kink & ~held & (slacks <= np.clip(_APART * multipliers, least, _SLACK))
    if _tells_curvature(atom):
        left, right = (atom.curvature(part.inside + side * least * lengths) for side in (-1, 1))
        weak |= ~held & (np.abs(right - left) > 1e-3 * (right + left))
    slopes = np.where(held | (weak & counts), part.slopes, atom.derivative(part.inside))
    curved = ~held & (not part.is_constraint)
    return Face(replace(part, slopes=slopes), lengths, curved, held, weak, (_STIFF * usual / lengths)[held])


def _on_sides(part: Part, lengths: Floats, usual: Floats, least: float) -> tuple[Mask, Floats, Floats]:
    """Which rows have a side; and the multiplier and the slack of each, in their units."""
    sides = part.term.loss
    assert isinstance(sides, Interval)
    slacks = np.abs(np.minimum(part.arguments - sides.lower, sides.upper - part.arguments)) / lengths
    equal = np.broadcast_to(sides.lower == sides.upper, slacks.shape)
    multipliers = np.where(equal, np.inf, np.minimum(np.abs(part.slopes) / usual, 1.0))
    return slacks < np.inf, multipliers, slacks


def _on_kinks(part: Part, lengths: Floats, usual: Floats, least: float) -> tuple[Mask, Floats, Floats]:
    """Which slopes belong to a kink; how far each is inside its range there, and how far the kink is.

    A slope that is not the derivative has a gap, which is the difference times the distance to its kink.
    """
    derivative: Callable[[Floats], Floats] = part.term.loss.derivative
    u, slopes = part.inside, part.slopes
    off = np.abs(slopes - derivative(u))
    differs = (off > 1e-9 * np.abs(slopes)) & (part.term.weights != 0) & part.has_conjugate
    distances = np.where(differs, part.gaps(slopes, None if part.has_conjugate else u) / off, 0.0)
    steps = np.maximum(2 * distances, least * lengths)
    low, high, lower, higher = (derivative(u + k * steps) for k in (-1, 1, -2, 2))
    size = np.maximum(np.abs(low), np.abs(high))
    jumps = np.abs(2 * (high - low) - (higher - lower)) > 1e-6 * size + 1e-3 * (higher - lower)
    return jumps, np.minimum(slopes - low, high - slopes) / size, distances / lengths


def _of_groups(part: Part, lengths: Floats, usual: Floats, counts: Mask, margin: float) -> Face:
    """A group whose atom has a Hessian there follows it. Any other needs a locally smooth projection."""
    term, atom, u = part.term, part.term.loss, part.inside
    units, sizes = (v.reshape(u.shape).max(axis=1, keepdims=True) for v in (lengths, np.abs(u)))
    curved = np.ravel(sizes > margin * units) & _tells_curvature(atom)
    largest = np.abs(part.slopes).max(axis=1, keepdims=True)
    usual = term.grouped(term.unweighted(usual)).max(axis=1, keepdims=True)
    rho = np.maximum(largest, usual * part.is_constraint) / np.maximum(sizes, units / 10)
    rho = np.where(rho > 0, rho, 1 / units)
    source = part.slopes + rho * u
    if not part.has_conjugate:
        raise NoDerivative(f"{atom.name} in '{term.name}' has no conjugate")
    slopes = np.where((curved | ~counts)[:, None], atom.derivative(u), atom.project(source))
    step, rng = margin * np.abs(source).max(axis=1), np.random.default_rng(0)
    probes = [margin * source, *(step[:, None] * rng.choice([-1.0, 1.0], (3, *u.shape)))]
    bends = [atom.project(source + v) + atom.project(source - v) - 2 * atom.project(source) for v in probes]
    kinked = np.abs(bends).max(axis=(0, 2)) > step * max(1e-3, 100 * margin)
    if np.any(counts & ~curved & (kinked | (atom.conjugate(slopes) != 0))):
        raise NoDerivative(f"'{term.name}' is on the edge of a face of its {atom.name}")
    left, right = (atom.derivative(u + side * probes[-1] / rho) for side in (-1, 1))
    held, torn = counts & ~curved & (not term.concave), np.abs(right - left).max(axis=1) > 0.1 * largest.max()
    held, weak = (np.repeat(mask, term.width) for mask in (held, torn & ~held & ~curved))
    rho = np.abs(term.weighted(np.broadcast_to(rho, u.shape)))[held]
    return Face(replace(part, slopes=slopes), lengths, curved, held, weak, rho, source)


def _tells_curvature(atom: Atom) -> bool:
    return atom.smooth or type(atom).curvature is not Atom.curvature
