"""The compiled problem: what a backend receives, and what the certificate judges."""

from __future__ import annotations

from .statement import Statement
from .views.smooth import SmoothProgram
from .views.sparse import ConicProgram, SparseQP, conic_program, sparse_qp


class Problem(Statement):
    """A `Statement`, with the views of it that solver libraries take."""

    def sparse(self) -> SparseQP:
        """The problem as the sparse matrices of a QP. It must have no other features."""
        return sparse_qp(self)

    def conic(self) -> ConicProgram:
        """The problem as the sparse matrices of a QP, some of whose rows lie in cones."""
        return conic_program(self)

    def smooth(self) -> SmoothProgram:
        """The problem as the callbacks of an NLP solver. It must have no kinks."""
        return SmoothProgram(self)
