"""Find values of an atom that are multiples of each other, so that a convex sum of them is seen to be so.

Equal arguments have equal values. So have opposite ones, but for a linear part, if ``f(−z) = f(z) + κz`` as
for softplus. A norm also has ``f(αz) = αf(z)``.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from ...problem import Atom, Floats, Indices, Matrix, PerRow, Sparse, Term, spread
from ...problem.atoms.checks import is_homogeneous, reflection
from ...problem.operators.data import scale_rows

_ROUNDING = 1e-15  # of a coefficient or a weight, by which two that are written differently may differ


class Repeats(NamedTuple):
    """The value of group ``i`` is ``factors[i]`` times that of ``firsts[i]``, plus ``(rest·[x, 1])[i]``."""

    firsts: Indices
    factors: Floats
    rest: Sparse


def is_comparable(atom: Atom, matrix: Matrix) -> bool:
    """Whether the atom is the same for all rows, and those are at hand."""
    return matrix.in_memory and atom.take(slice(0)) is atom


def repeats(atom: Atom, width: int, arguments: Sequence[tuple[Matrix, PerRow]]) -> Repeats:
    """Those among the groups of some arguments. A random probe proposes them, and their entries decide."""
    rows = sp.vstack(
        [sp.hstack([own.to_sparse(), spread(offset, own.shape[0])[:, None]]) for own, offset in arguments],
        "csr",
    )
    rng, count, kappa = np.random.default_rng(0), rows.shape[0] // width, reflection(atom, width)

    def by_group(values: Floats) -> Floats:
        return np.asarray(np.reshape(values, (count, width)) @ mixture)

    largest, mixture = abs(rows).max(axis=0).toarray().ravel(), rng.uniform(1, 2, width)
    point, measure = rng.uniform(1, 2, (2, rows.shape[1])) / np.where(largest > 0, largest, 1.0)
    probes, sizes = by_group(rows @ point), by_group(abs(rows) @ measure)
    scales = np.where(sizes > 0, sizes, 1.0) if is_homogeneous(atom) else np.ones(count)
    scales = scales if kappa is None else np.copysign(scales, probes)
    order = np.argsort(keys := probes / scales)
    apart = np.diff(keys[order], prepend=-np.inf) > 8 * _ROUNDING * abs(sizes / scales)[order]
    firsts = np.minimum.reduceat(order, np.flatnonzero(apart))[np.cumsum(apart) - 1][np.argsort(order)]
    ratios = scales / scales[firsts]
    images = scale_rows(rows[(width * firsts[:, None] + np.arange(width)).ravel()], np.repeat(ratios, width))
    equal = by_group((abs(rows - images) > 8 * _ROUNDING * abs(rows)).sum(axis=1)) == 0
    rest = scale_rows(rows[::width], -(kappa or 0.0) * (equal & (ratios < 0)))
    return Repeats(np.where(equal, firsts, np.arange(count)), np.where(equal, abs(ratios), 1.0), rest)


def cancelled(terms: list[Term], origins: dict[Any, Any]) -> tuple[list[Term], PerRow, float]:
    """The terms, without the concave ones that others outweigh, and the costs and the constant left over."""
    alike, left_over = defaultdict(list), np.zeros(terms[0].matrix.shape[1] + 1)
    for term in sorted(terms, key=lambda term: term.concave):
        if is_comparable(term.loss, term.matrix):
            alike[id(term.loss), term.width].append(term)
    for group in alike.values():
        if group[0].concave or not group[-1].concave:
            continue
        firsts, factors, rest = repeats(group[0].loss, group[0].width, [(t.matrix, t.offset) for t in group])
        weights = np.concatenate([term.weights for term in group])
        net, gross = (np.bincount(firsts, own * factors, len(firsts)) for own in (weights, abs(weights)))
        if (net < -_ROUNDING * gross).any():
            continue
        pieces = np.split(np.maximum(net, 0), np.cumsum([len(term.weights) for term in group]))
        kept = {replace(t, weights=own): t for t, own in zip(group, pieces, strict=False) if own.any()}
        origins.update({new: origins[old].replaced() for new, old in kept.items()})  # not that node alone
        terms = [term for term in terms if term not in group] + list(kept)
        left_over += weights @ rest
    return terms, left_over[:-1], left_over[-1]
