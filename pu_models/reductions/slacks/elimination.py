"""Read a problem's rows as limits on its slacks, and hand the multipliers back to those rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ...problem import Floats, Indices, Problem, Rows
from .envelope import Line, Values, shared
from .slack import NoSlacks, Slack
from .structure import Family, Link, diagonals


@dataclass(frozen=True, eq=False)
class _Limit:
    """``floor ≤ x[columns] ≤ ceiling``, from rows of ``problem.rows[group]`` in which no score takes part."""

    group: int
    columns: Indices
    scale: Values
    floor: Values
    ceiling: Values


class Elimination:
    """A `Slack` for each family. ``plain`` lists the row groups that hold only one vector of slacks."""

    def __init__(self, problem: Problem, families: list[Family], plain: list[int]) -> None:
        self._problem, self._families = problem, families
        self._floor, self._ceiling = problem.lb.copy(), problem.ub.copy()
        self._curvature = problem.ridge
        self._limits: list[_Limit] = []
        for index in plain:
            self._add_plain(index, problem.rows[index])
        self._signs = [self._orientation(family) for family in families]
        self._require_covered()
        lines = [[self._line(f, sign, link) for link in f.links] for f, sign in self._oriented()]
        self.slacks = [
            self._slack(f, sign, own) for (f, sign), own in zip(self._oriented(), lines, strict=True)
        ]

    def _oriented(self) -> list[tuple[Family, float]]:
        return list(zip(self._families, self._signs, strict=True))

    def _add_plain(self, index: int, group: Rows) -> None:
        (block,) = diagonals(group)
        scale, lower, upper = shared(block.scale), shared(group.lower), shared(group.upper)
        if np.any((scale == 0) & ((lower > 0) | (upper < 0))):
            raise NoSlacks
        floor = np.where(scale == 0, -np.inf, np.where(scale > 0, lower, upper) / scale)
        ceiling = np.where(scale == 0, np.inf, np.where(scale > 0, upper, lower) / scale)
        self._add_limit(_Limit(index, block.columns, scale, floor, ceiling))

    def _add_limit(self, limit: _Limit) -> None:
        self._floor[limit.columns] = np.maximum(self._floor[limit.columns], limit.floor)
        self._ceiling[limit.columns] = np.minimum(self._ceiling[limit.columns], limit.ceiling)
        self._limits.append(limit)

    def _side(self, link: Link, sign: float) -> Values:
        """The side of each row that pushes ``sign·slack`` up."""
        group = self._problem.rows[link.group]
        return np.where(sign * link.scale > 0, shared(group.lower), shared(group.upper))

    def _orientation(self, family: Family) -> float:
        """+1 for slacks that their rows push up, and −1 for those that they push down."""
        up, down = (
            any(np.isfinite(self._side(link, sign)).any() for link in family.links) for sign in (1, -1)
        )
        if up and down:  # as in an equality with two slacks: the cost decides
            return -1.0 if (self._problem.linear[family.columns] < 0).any() else 1.0
        return -1.0 if down else 1.0

    def _require_covered(self) -> None:
        """Each side of each row must have exactly one slack to relieve it, unless the row is empty."""
        for index in {link.group for family in self._families for link in family.links}:
            group = self._problem.rows[index]
            links = [(link, sign) for f, sign in self._oriented() for link in f.links if link.group == index]
            lower, upper = shared(group.lower), shared(group.upper)
            raising = sum(1 * (sign * link.scale > 0) for link, sign in links)
            lowering = sum(1 * (sign * link.scale < 0) for link, sign in links)
            empty = (links[0][0].factor == 0) & (raising + lowering == 0) & (lower <= 0) & (upper >= 0)
            covered = ((raising == 1) | (lower == -np.inf)) & ((lowering == 1) | (upper == np.inf))
            if not np.all(empty | (covered & (lower <= upper))):
                raise NoSlacks

    def _line(self, family: Family, sign: float, link: Link) -> Line:
        """The rows as ``sign·slack ≥ line(score)``. Where one side pushes, a slack on the other rests."""
        side = self._side(link, sign)
        for other, other_sign in self._oriented():
            for other_link in other.links:
                if other is not family and other_link.group == link.group:
                    side = side - other_link.scale * self._resting(other, other_sign)
        scale = sign * link.scale
        absent = (scale == 0) | np.isinf(side)
        return Line(np.where(scale == 0, 0.0, -link.factor / scale), np.where(absent, -np.inf, side / scale))

    def _resting(self, family: Family, sign: float) -> Values:
        """The limit at which slacks stay unless their only row moves them."""
        rest = shared((self._floor if sign > 0 else self._ceiling)[family.columns])
        marginal = self._problem.linear[family.columns] + self._curvature[family.columns] * rest
        if len(family.links) > 1 or not np.all(np.isfinite(rest) & (sign * marginal >= 0)):
            raise NoSlacks
        return rest

    def _slack(self, family: Family, sign: float, lines: list[Line]) -> Slack:
        columns, sloped = family.columns, []
        for link, line in zip(family.links, lines, strict=True):
            # A flat line is a plain limit, which has first claim to a multiplier.
            if np.any(line.slope == 0):
                level = np.where(line.slope == 0, line.offset, -np.inf)
                ends = (level, np.inf) if sign > 0 else (-np.inf, -level)
                self._add_limit(_Limit(link.group, columns, link.scale, *ends))
            sloped.append(Line(line.slope, np.where(line.slope == 0, -np.inf, line.offset)))
        floor, ceiling = shared(self._floor[columns]), shared(self._ceiling[columns])
        cost, curvature = shared(self._problem.linear[columns]), shared(self._curvature[columns])
        limits = (floor, ceiling) if sign > 0 else (-ceiling, -floor)
        return Slack(len(columns), sloped, sign * cost, curvature, *limits)

    def restore(
        self,
        x: Floats,
        duals: list[Floats],
        scores: Iterable[Floats],
        slopes: Iterator[Floats],
        limits: Iterator[Floats],
    ) -> None:
        """Fill in the slacks and their rows' multipliers, from each family's scores and `Slack.restore`."""
        for (family, sign), slack, own_scores in zip(self._oriented(), self.slacks, scores, strict=True):
            values, multipliers = slack.restore(own_scores, slopes, limits)
            x[family.columns] = sign * values
            for link, multiplier in zip(family.links, multipliers, strict=True):
                duals[link.group] += multiplier / np.where(link.scale == 0, np.inf, sign * link.scale)
        if self._limits:
            self._restore_limits(x, duals)

    def _restore_limits(self, x: Floats, duals: list[Floats]) -> None:
        """What is left of a slack's cost goes to a row that sets its limit, if a row and not a bound does."""
        problem = self._problem
        left = problem.linear + self._curvature * x
        for group, multipliers in zip(problem.rows, duals, strict=True):
            for block in diagonals(group):
                left[block.columns] -= block.rmatvec(multipliers)
        for limit in reversed(self._limits):
            columns, own = limit.columns, left[limit.columns]
            binds = np.where(
                own > 0, limit.floor == self._floor[columns], limit.ceiling == self._ceiling[columns]
            )
            binds &= np.isfinite(np.where(own > 0, limit.floor, limit.ceiling))
            multipliers = np.where(binds, own / limit.scale, 0.0)
            duals[limit.group] += multipliers
            for block in diagonals(problem.rows[limit.group]):
                left[block.columns] -= block.rmatvec(multipliers)
