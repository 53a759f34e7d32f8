"""Atoms and sums, written out as ordinary Pyomo expressions for stock solvers and file writers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr.numeric_expr import ExternalFunctionExpression

from ...problem import Atom, DataBlock, DenseData, Floats, ModelError, spread
from ...problem.atoms.atom import Kink
from ...problem.operators.algebra import stored
from .graph import Scalar
from .parts import Flat, combination


class AtomCall(ExternalFunctionExpression):
    """An atom of some scalars. Pyomo can print, walk and evaluate it; a writer asks for its function."""

    __slots__ = ()

    def __init__(self, args: Sequence[Scalar], atom: Atom) -> None:
        super().__init__(tuple(args), _Unwritten(atom))

    @property
    def atom(self) -> Atom:
        """The function."""
        atom: Atom = self._fcn.atom
        return atom

    def create_node_with_local_data(self, args: Sequence[Scalar], classtype: Any = None) -> AtomCall:
        return AtomCall(args, self.atom)

    def _apply_operation(self, result: Sequence[float]) -> float:
        return float(atom_values(self.atom, np.array(result, dtype=np.float64), len(result))[0])

    def _to_string(self, values: list[str], verbose: bool, smap: Any) -> str:
        return f"{self.atom.name}({', '.join(values)})"


@dataclass(frozen=True)
class _Unwritten:
    atom: Atom

    def getname(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ModelError(
            f"'{self.atom.name}' has no Pyomo expression here, which Pyomo's own solvers and writers need. "
            "Use pm.solve; or give a SmoothLoss its expression=..., and an atom of your own its formula()."
        )

    @property
    def _function(self) -> NoReturn:
        self.getname()


_ROUNDING = 1e-6  # how far outside its domain a solver may leave an argument


def atom_values(atom: Atom, z: Floats, width: int) -> Floats:
    """The atom on each run of ``width`` entries; NaN outside its domain."""
    with np.errstate(all="ignore"):
        if atom.domain != Atom.domain:
            inside = np.clip(z, *atom.domain)
            z = np.where(np.abs(z - inside) <= _ROUNDING * (1 + np.abs(inside)), inside, np.nan)
        return atom.value(z if atom.entrywise else z.reshape(-1, width))


def written_atom(atom: Atom, group: list[Scalar]) -> Scalar:
    """The atom of one entry or one group."""
    z = group[0] if atom.entrywise else group
    if (polynomial := atom.polynomial) is not None:
        return polynomial[0] * z**2 + polynomial[1] * z + polynomial[2]  # type: ignore[operator]
    if atom.kinks:
        kinks = [Kink(*(np.asarray(value).item() for value in kink)) for kink in atom.kinks]
        constant = float(atom.value(np.zeros(1))[0]) - sum(_kink(kink, 0.0) for kink in kinks)
        return sum(_kink(kink, z) for kink in kinks) + constant
    formula = atom.formula(z, pyo)
    return AtomCall(group, atom) if formula is None else formula


def _kink(kink: Kink, z: Scalar) -> Scalar:
    r = z - kink.position
    if not kink.softness:
        return (kink.high + kink.low) / 2 * r + (kink.high - kink.low) / 2 * abs(r)
    slope = free = r / kink.softness
    for sign, limit in ((1, kink.high), (-1, kink.low)):
        if np.isfinite(limit):
            slope = slope - (free - limit + sign * abs(free - limit)) / 2
    return slope * r - kink.softness / 2 * slope**2


def written_total(v: Flat, weights: Floats) -> Scalar:
    """``Σ weights[i]·v[i]``, with each entry of a source once."""
    sums = (combination(part.source, part.block.columns, part.block.rmatvec(weights)) for part in v.parts)
    return sum(sums) + float(np.sum(weights * v.offset))


def written_squares(v: Flat, weights: Floats) -> Scalar:
    """``Σ weights[i]·v[i]²``. A tall dense vector is shortened first."""
    width = 1 + sum(len(part.block.columns) for part in v.parts)
    dense = all(stored(part.block) == v.size * len(part.block.columns) for part in v.parts)
    if v.size > width and (weights >= 0).all() and dense:
        v, weights = _triangular(v, weights), np.ones(width)
    return pyo.quicksum(w * v.entry(i) ** 2 for i, w in enumerate(weights.tolist()) if w)


def _triangular(v: Flat, weights: Floats) -> Flat:
    """A short vector with the same sum of squares, from the QR factor of the tall one's arrays."""
    arrays = [part.block.to_dense() for part in v.parts]
    stacked = np.column_stack([*arrays, spread(v.offset, v.size)]) * np.sqrt(weights)[:, None]
    factor = np.linalg.qr(stacked, mode="r")
    *pieces, offset = np.hsplit(factor, np.cumsum([array.shape[1] for array in arrays], dtype=np.intp))
    parts = tuple(
        replace(part, block=DataBlock(DenseData(piece), part.block.columns))
        for part, piece in zip(v.parts, pieces, strict=True)
    )
    return Flat(len(factor), parts, offset[:, 0])
