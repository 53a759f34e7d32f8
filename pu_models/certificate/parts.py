"""The summands of a Lagrangian: each is a convex function ``f`` of ``u = Mx + o``, with a slope ``s`` for it.

Fenchel's inequality says that ``f(u′) ≥ f(u) − gap + s⊤(u′ − u)`` for every ``u′``, where
``gap = f(u) + f*(s) − s⊤u``. Constraints are the case in which ``f`` is zero on a set and infinite outside:
``s`` is then minus the multiplier, and the gap is the multiplier times the slack.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..problem import Atom, Floats, Indices, Matrix, Node, PerRow, Rows, Term, compact, spread
from ..problem.arrays import pick, some
from ..problem.cones import Cone
from .units import EPSILON

_INTERIOR = 1e-6  # of their units: the least room of a slope, and the least slack of an argument
_FACE = 1e-3  # of its unit: an argument nearer to a kink of an atom on groups counts as lying on it


@dataclass(frozen=True, eq=False)
class Interval(Atom):
    """Zero between two sides. Outside them it is infinite, which is left to the test of feasibility."""

    lower: PerRow
    upper: PerRow

    def value(self, z: Floats) -> Floats:
        return np.zeros(len(z))

    derivative = value

    def conjugate(self, s: Floats) -> Floats:
        return np.where(s == 0, 0.0, s * np.where(s > 0, self.upper, self.lower))

    @cached_property
    def slope_range(self) -> tuple[PerRow, PerRow]:
        return np.where(self.lower > -np.inf, -np.inf, 0.0), np.where(self.upper < np.inf, np.inf, 0.0)


@dataclass(frozen=True, eq=False)
class InCone(Atom):
    """Zero in a cone, so that its slopes lie in the polar cone."""

    cone: Cone
    entrywise = False

    def value(self, z: Floats) -> Floats:
        return np.zeros(len(z))

    def conjugate(self, s: Floats) -> Floats:
        return np.zeros(len(s))

    def derivative(self, z: Floats) -> Floats:
        return np.zeros_like(z)

    def project(self, s: Floats) -> Floats:
        return -self.cone.project_dual(-s)


def as_term(group: Rows, jacobian: Matrix) -> Term:
    """A group of constraints as a function of its bodies."""
    if group.cone is not None:
        return Term(
            InCone(group.cone), jacobian, -group.lower, spread(1.0, len(group) // group.width), group.name
        )
    sides = Interval(compact(group.lower), compact(group.upper))
    return Term(sides, jacobian, spread(0.0, len(group)), spread(1.0, len(group)), group.name)


@dataclass(frozen=True, eq=False)
class Part:
    """A term at its ``arguments``, with ``slopes`` that it can have, and the weighted sum of their gaps.

    ``tangent`` says that they are the derivative at some point. While a dual point is repaired, they are a
    function of ``source``, which moves by ``rates`` times the change in the arguments.
    """

    term: Term
    arguments: Floats
    slopes: Floats
    gap: float
    tangent: bool = True
    source: Floats | None = None
    rates: PerRow = 0.0

    @classmethod
    def at(cls, term: Term, arguments: Floats, slopes: Floats | None) -> Part:
        """With the nearest slopes, or the derivative where none are given or their gap is infinite."""
        part = cls(term, term.grouped(arguments), arguments, 0.0)
        if slopes is not None and part.has_conjugate:
            given = part.with_slopes(term.loss.project(term.grouped(slopes)))
            if np.isfinite(given.gap):
                return given
            usable = term.grouped(np.repeat(np.isfinite(part.gaps(given.slopes)), term.width))
            return part.with_slopes(np.where(usable, given.slopes, term.loss.derivative(part.inside)))
        return cls(term, part.arguments, term.loss.derivative(part.inside), 0.0)

    @property
    def inside(self) -> Floats:
        """The arguments, with what rounding has left outside the atom's domain moved in."""
        domain = self.term.loss.domain
        return self.arguments if domain == Atom.domain else np.clip(self.arguments, *domain)

    @property
    def has_conjugate(self) -> bool:
        """Whether any slope can be priced, and not only that of a tangent."""
        return type(self.term.loss).conjugate is not Atom.conjugate

    @property
    def smooth(self) -> bool:
        """Whether it has a Hessian inside its domain, as ``log det`` has too."""
        atom = self.term.loss
        barrier = not (atom.entrywise or atom.horizon is atom) and type(atom).curvature is not Atom.curvature
        return atom.smooth or barrier

    @property
    def is_constraint(self) -> bool:
        """Whether it stands for rows."""
        return isinstance(self.term.loss, Interval | InCone)

    @property
    def columns(self) -> Indices:
        """The variables that stand for the values of a node."""
        assert isinstance(self.term, Node)
        return self.term.columns

    @cached_property
    def weighted(self) -> Floats:
        """The slopes times their weights, flat: ``M⊤`` of it is the part's gradient."""
        return self.term.weighted(self.slopes)

    def gaps(self, slopes: Floats, touching: Floats | None = None) -> Floats:
        """Each group's gap. The tangent at a point ``touching`` needs no conjugate."""
        atom = self.term.loss
        if touching is None and (conjugates := atom.conjugate(slopes)) is not None:
            tangents = slopes * self.arguments
        else:
            assert touching is not None
            conjugates, tangents = -atom.value(touching), slopes * (self.arguments - touching)
        gaps = conjugates - (tangents if atom.entrywise else tangents.sum(axis=1))
        return np.asarray(gaps if self.is_constraint else np.maximum(gaps + atom.value(self.inside), 0.0))

    def with_slopes(self, slopes: Floats, touching: Floats | None = None) -> Part:
        """With other slopes, which the atom can have."""
        gaps, weights = self.gaps(slopes, touching), np.abs(compact(self.term.weights))
        gap = (weights * (np.where(weights == 0, 0.0, gaps) if some(weights == 0) else gaps)).sum()
        return Part(
            self.term, self.arguments, slopes, float(gap), touching is not None, self.source, self.rates
        )

    def reweighted(self, term: Term) -> Part:
        """With the weights of another term."""
        touching = self.inside if self.source is None or not self._follows_tangent else self.source
        return replace(self, term=term).with_slopes(self.slopes, touching if self.tangent else None)

    @property
    def _follows_tangent(self) -> bool:
        """Whether the source is a point of the atom's domain, and not of its conjugate's."""
        return self.smooth and not (self.term.loss.entrywise and self.has_conjugate)

    def loosened(self, lengths: Floats, size: float, leaving: bool) -> tuple[Part, Floats]:
        """The part with a ``source`` and ``rates``, and about the derivative of `weighted` by the arguments.

        ``lengths`` has the unit of each argument, and ``size`` is the objective's.
        """
        term, atom = self.term, self.term.loss
        if term.concave or not (self.smooth or self.has_conjugate):
            return self, np.zeros(len(lengths))
        lengths = lengths if atom.entrywise else term.grouped(lengths).max(axis=1, keepdims=True)
        weights = term.weights if atom.entrywise else term.weights[:, None]
        usual = size / (len(weights) * lengths * weights)  # a slope that is worth its share of the size
        if self.smooth:
            source, rates, response = self._by_curvature(usual / (_INTERIOR * lengths))
        elif atom.entrywise:
            source, rates, response = self._by_room(usual, lengths, leaving)
        else:
            source, rates, response = self._within_face(usual, lengths)
        return replace(self, source=source, rates=_finite(rates)), _finite(term.weighted(_finite(response)))

    def _by_curvature(self, steepest: Floats) -> tuple[Floats, PerRow, Floats]:
        """The source is the slope itself where that can be priced, or else where its tangent touches."""
        curvatures = np.abs(self.term.loss.curvature(self.inside))
        if self._follows_tangent:
            return self.inside if self.source is None else self.source, 1.0, curvatures
        curvatures = np.where(np.isfinite(curvatures), curvatures, steepest)
        return self.slopes, curvatures, curvatures

    def _by_room(self, usual: Floats, lengths: Floats, leaving: bool) -> tuple[Floats, PerRow, Floats]:
        """The weight of an interior-point method: the slope's room over the argument's slack.

        Unless ``leaving``, a slope that belongs at an end of its range is put there, and stays.
        """
        atom, slopes, (low, high) = self.term.loss, self.slopes, self.term.loss.slope_range
        usual, inside = np.minimum(usual, high - low), np.minimum(slopes - low, high - slopes)
        room = np.clip(inside, _INTERIOR * usual, np.maximum(usual, np.abs(slopes)))
        nudged = (self.gaps(atom.project(slopes + side * room / 2)) for side in (-1, 1))
        slack = np.abs(np.fmax(*nudged) - self.gaps(slopes)) / (room / 2)
        held = (inside / usual <= _FACE * slack / lengths + EPSILON) & (not leaving)
        rates = np.where(held, 0.0, room / np.maximum(slack, _INTERIOR * lengths))
        return np.where(held, np.where(slopes - low < high - slopes, low, high), slopes), rates, rates

    def _within_face(self, usual: Floats, lengths: Floats) -> tuple[Floats, PerRow, Floats]:
        """The source lies beyond the face of the conjugate's domain that the argument exposes.

        Random probes of the projection show which slopes can move in that face.
        """
        project, slopes = self.term.loss.project, self.slopes
        largest = np.abs(slopes).max(axis=1, keepdims=True)
        rates = _finite(np.where(largest > 0, largest, usual) / (_FACE * lengths))
        pushed = slopes + rates * self.arguments
        normal = pushed - project(pushed)  # A long one would cost the projection its last digits.
        source = slopes + normal * np.fmin(largest / np.abs(normal).max(axis=1, keepdims=True), 1.0)
        probes = 1e-7 * largest * np.random.default_rng(0).choice([-1.0, 1.0], (2, *slopes.shape))
        moves = np.hypot(*(project(source + probe) - project(source) for probe in probes))
        return source, rates, rates * np.where(largest > 0, moves / (1e-7 * largest), 1.0)

    def moved(self, change: Floats) -> Part:
        """After a step that would change the arguments by so much."""
        if self.source is None:
            return self
        atom, source = self.term.loss, self.source + self.rates * self.term.grouped(change)
        if not self._follows_tangent:
            return replace(self.with_slopes(atom.project(source)), source=source)
        source = np.clip(source, *atom.domain)
        if self.tangent:  # The slopes are those of a tangent, and stay so.
            return replace(self.with_slopes(atom.derivative(source), source), source=source)
        slopes = self.slopes + atom.derivative(source) - atom.derivative(self.source)
        finite = np.isfinite(slopes).all()
        return replace(self.with_slopes(atom.project(slopes) if finite else slopes), source=source)

    def roots(self, groups: Indices) -> Floats:
        """For some groups, the ``B`` with which the weighted slopes change by ``B⊤B`` times the arguments."""
        assert self.source is not None
        atom, source, axes = self.term.loss, self.source[groups], np.eye(self.term.width)[:, None]
        if self.smooth:
            columns = atom.hessian_product(source, axes + 0 * source)
        else:
            steps, here = 1e-7 * np.abs(source).max(axis=1, keepdims=True) + 1e-100, atom.project(source)
            columns = np.array([atom.project(source + steps * axis) - here for axis in axes])
            columns *= pick(self.rates, groups) / steps
        values, vectors = np.linalg.eigh(_finite(columns.transpose(1, 0, 2)))
        values = np.where(values > 1e-7 * values[:, -1:], values, 0.0) * self.term.weights[groups, None]
        return np.asarray(np.sqrt(values)[:, :, None] * vectors.mT)


def _finite(values: PerRow) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)
