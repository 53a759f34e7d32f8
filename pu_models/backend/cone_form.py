"""Rows and bounds with two sides, as the one-sided rows that conic solvers and most QP solvers take."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..problem import ConicProgram, Floats, Indices, Sparse


@dataclass(frozen=True, eq=False)
class ConeForm:
    """``matrix·x + s = sides``, where ``s`` is 0 in the equations, ≥ 0 in the inequalities, then in cones.

    ``matrix`` is ``−picks·[A; I]``, so multipliers ``w`` in the dual cones make ``[y, z] = w·picks``.
    """

    matrix: Sparse
    sides: Floats
    picks: Sparse
    equations: int
    inequalities: int

    @classmethod
    def of(cls, program: ConicProgram, in_cones: Indices | None = None) -> ConeForm:
        """``in_cones`` has the rows of the cones, in the order that the solver wants. No side is infinite.

        Several solvers need an inequality, so where there is none it gets ``0 ≤ 1``.
        """
        in_cones = np.zeros(0, np.intp) if in_cones is None else in_cones
        rows = sp.vstack([program.A, sp.eye_array(len(program.q))], format="csr")
        lower, upper = np.append(program.lower, program.lb), np.append(program.upper, program.ub)
        linear = (np.diff(rows.indptr) > 0) | (lower > 0) | (upper < 0)
        linear[in_cones] = False
        equal = linear & (lower == upper)
        below, above = (linear & ~equal & np.isfinite(side) for side in (lower, upper))
        identity, spare = sp.eye_array(len(lower), format="csr"), int(not (below | above).any())
        nothing = sp.csr_array((spare, len(lower)))
        parts = [identity[equal], identity[below], -identity[above], nothing, identity[in_cones]]
        picks = sp.vstack(parts, format="csr")
        sides = np.concatenate([-lower[equal], -lower[below], upper[above], np.ones(spare), -lower[in_cones]])
        return cls(-picks @ rows, sides, picks, int(equal.sum()), int(below.sum() + above.sum()) + spare)


def narrow_csc(matrix: Sparse) -> Sparse:
    """A ``csc_matrix`` with sorted 32-bit indices, as solvers' wrappers want it."""
    matrix = sp.csc_matrix(matrix).sorted_indices()
    return sp.csc_matrix((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
