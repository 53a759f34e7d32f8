"""Find the slacks of a problem, and the score matrices that their rows share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...problem import DataBlock, DiagonalBlock, Indices, Mask, Problem, Rows
from ...problem.operators.products import same_block
from .envelope import Values, shared
from .slack import NoSlacks


def diagonals(group: Rows) -> list[DiagonalBlock]:
    """The blocks that have a variable for each row."""
    return [] if group.cone else [block for block in group.matrix.blocks if isinstance(block, DiagonalBlock)]


def has_data(group: Rows) -> bool:
    """Whether the rows refer to an array."""
    return any(isinstance(block, DataBlock) for block in group.matrix.blocks)


def find_slacks(problem: Problem) -> Mask:
    """Which variables sit beside data in rows of their own, and are coupled to others in no other way."""
    slack = find_beside_data(problem) & ~find_coupled(problem)
    while mixed := [group for group in problem.rows if _is_mixed(group, slack)]:
        for block in diagonals(mixed[0]):
            slack[block.columns] = False
    return slack


def find_beside_data(problem: Problem) -> Mask:
    """Which variables have a row of their own in a group with data."""
    beside = np.zeros(problem.n_variables, dtype=bool)
    for group in filter(has_data, problem.rows):
        for block in diagonals(group):
            beside[block.columns] = True
    return beside


def find_coupled(problem: Problem) -> Mask:
    """Which variables are tied to others by a term, by an array, or by rows without data."""
    coupled: Mask = np.diff(problem.quadratic.indptr) > (problem.ridge != 0)
    for term in problem.terms:
        coupled[term.matrix.columns] = True
    for group in problem.rows:
        beside_data = has_data(group)
        for block in group.matrix.blocks:
            if (
                group.cone
                or isinstance(block, DataBlock)
                or (len(group.matrix.blocks) > 1 and not beside_data)
            ):
                coupled[block.columns] = True
    return coupled


def _is_mixed(group: Rows, slack: Mask) -> bool:
    kinds = [slack[block.columns] for block in diagonals(group)]
    return any(kind.any() for kind in kinds) and not all(kind.all() for kind in kinds)


@dataclass(frozen=True, eq=False)
class Scores:
    """Data blocks up to a factor for each row, which lets ``half`` and ``full`` share one product."""

    blocks: tuple[DataBlock, ...]

    @classmethod
    def of(cls, group: Rows) -> tuple[Scores, Values]:
        """A group's scores, and the factor that turns them into its data blocks."""
        blocks = [block for block in group.matrix.blocks if isinstance(block, DataBlock)]
        blocks.sort(key=lambda block: (-len(block.columns), block.columns[:1].tolist()))
        factor = shared(blocks[0].scale)
        empty = factor == 0
        if np.all(empty) or any(np.any(empty & (block.scale != 0)) for block in blocks):
            return cls(tuple(blocks)), np.float64(1)
        ratios = [block.scale / factor for block in blocks]
        if np.any(empty):  # any ratio will do there, and that of another row may let all rows share one
            ratios = [np.where(empty, ratio[np.argmin(empty)], ratio) for ratio in ratios]
        scaled = (replace(block, scale=shared(ratio)) for block, ratio in zip(blocks, ratios, strict=True))
        return cls(tuple(scaled)), factor

    def matches(self, other: Scores) -> bool:
        """Whether both give the same score to each row, but for rounding."""
        return len(self.blocks) == len(other.blocks) and all(map(same_block, self.blocks, other.blocks))


@dataclass(frozen=True, eq=False)
class Link:
    """The rows ``lower ≤ factor∘scores + scale∘slack + other slacks ≤ upper`` of ``problem.rows[group]``."""

    group: int
    factor: Values
    scale: Values


@dataclass(frozen=True, eq=False)
class Family:
    """The slacks ``columns``, and all the rows that tie them to ``scores``."""

    columns: Indices
    scores: Scores
    links: list[Link]


def find_families(problem: Problem, slack: Mask) -> list[Family]:
    """The slacks, vector by vector. Families with matching scores have the same `Scores` object."""
    families: list[Family] = []
    for index, group in enumerate(problem.rows):
        blocks = diagonals(group)
        if not (len(group) and has_data(group) and blocks and slack[blocks[0].columns[0]]):
            continue
        scores, factor = Scores.of(group)
        scores = next((known.scores for known in families if known.scores.matches(scores)), scores)
        for block in blocks:
            family = next((known for known in families if np.array_equal(known.columns, block.columns)), None)
            if family is None:
                families.append(family := Family(block.columns, scores, []))
            if family.scores is not scores:
                raise NoSlacks
            family.links.append(Link(index, factor, shared(block.scale)))
    if not families or sum(len(family.columns) for family in families) != np.count_nonzero(slack):
        raise NoSlacks  # no slacks, or vectors of them that overlap
    return families
