"""Net the rows of terms that have the same atom of the same argument, so that a convex sum is seen to be so.

An atom with ``f(−z) = f(z) + κz``, as softplus has, also nets rows whose arguments are opposite.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...problem import Atom, ModelError, PerRow, Term
from ...problem.atoms.checks import composite_slope
from ..expressions.atoms import ABSOLUTE, POSITIVE, SOFTPLUS

_KAPPAS = {id(SOFTPLUS): -1.0, id(POSITIVE): -1.0, id(ABSOLUTE): 0.0}


def cancelled(terms: list[Term], origins: dict[Any, Any]) -> tuple[list[Term], PerRow, float]:
    """The terms, without the concave ones that others outweigh, and the costs and the constant left over."""
    alike, slopes, constant = defaultdict(list), np.zeros(terms[0].matrix.shape[1]), 0.0
    for term in terms:
        if term.loss.entrywise and term.matrix.in_memory and term.loss.take(slice(0)) is term.loss:
            alike[id(term.loss)].append(term)
    for group in alike.values():
        group.sort(key=lambda term: term.concave)
        if group[0].concave or not group[-1].concave or (netted := _netted(group)) is None:
            continue
        pieces = np.split(netted[0], np.cumsum([len(term.weights) for term in group]))
        kept = {
            replace(term, weights=own): term for term, own in zip(group, pieces, strict=False) if own.any()
        }
        origins.update(
            (new, origins[old].replaced()) for new, old in kept.items()
        )  # no longer that node alone
        terms = [term for term in terms if term not in group] + list(kept)
        slopes, constant = slopes + netted[1][:-1], constant + netted[1][-1]
    return terms, slopes, constant


def _netted(group: list[Term]) -> tuple[Any, Any] | None:
    """The new weight of each row, and the affine remainder; None if a net weight is below zero."""
    rows = sp.vstack(
        [sp.hstack([term.matrix.to_sparse(), sp.csr_array(term.offset[:, None])]) for term in group], "csr"
    )
    weights, kappa = np.concatenate([term.weights for term in group]), _kappa(group[0].loss)
    probes = rows @ np.random.default_rng(0).uniform(1, 2, rows.shape[1])
    _, firsts, classes = np.unique(
        probes if kappa is None else abs(probes), return_index=True, return_inverse=True
    )
    flipped = probes != probes[firsts][classes]
    net = np.bincount(classes, weights)
    if (net < -1e-15 * np.bincount(classes, abs(weights))).any():
        return None
    if (
        sp.diags_array(np.where(flipped, -1.0, 1.0)) @ rows != rows[firsts[classes]]
    ).nnz:  # The probe was fooled.
        return None
    return np.bincount(firsts, np.maximum(net, 0), len(weights)), -(kappa or 0.0) * (weights * flipped) @ rows


def _kappa(atom: Atom) -> float | None:
    if id(atom) not in _KAPPAS and atom.domain == Atom.domain and atom.convex:
        with suppress(ModelError):
            return composite_slope(atom)
    return _KAPPAS.get(id(atom))
