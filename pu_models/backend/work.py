"""What a solve will cost, from the structure alone, so that a choice does not depend on the machine's load.

Work is counted in the seconds of one ordinary core. The factors were fitted to the models in ``benchmarks/``.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..problem import BackendError, DataBlock, Ones, Problem, SparseData, Term
from ..problem.atoms import DotSort, Spectral
from ..problem.cones import SemidefiniteCone
from .refusals import stored_entries
from .sparsity import NARROW, filled_share, sparsified

PRODUCT = 1e-9  # for each entry of a matrix, in a product with a vector
OPERATION = 4e-11  # in a dense factorisation or a product of matrices
SIMPLEX_ENTRIES = 200_000  # up to which a vertex is worth a copy of the matrices
_ITERATIONS = 20  # of an interior-point method


class HandOver(BackendError):
    """A backend has used its share of the work that the next one should need. See `Options.replaceable`."""


@dataclass
class Structure:
    """The sizes of a problem once each kink has its variables and rows.

    A *table* is a matrix of data: dense, or with long rows that are under an atom or beside slacks
    and that fill much of its Gram matrix. A band, or ``X ⊗ I``, is one only if its rows are very long.

    Attributes
    ----------
    unknowns, in_tables, elsewhere
        The variables and rows, the entries of the tables, and those of all other matrices.
    operations
        Those of the tables' Gram matrices on their short sides, and of their factorisations.
    linking
        The rows of the matrices that tie variables together.
    curved
        Whether the problem is more than a QP then.
    blocks
        The entries of the dense blocks that semidefinite cones add to an interior-point method's equations.
    """

    unknowns: float = 0.0
    in_tables: float = 0.0
    elsewhere: float = 0.0
    operations: float = 0.0
    linking: float = 0.0
    curved: bool = False
    blocks: float = 0.0

    @classmethod
    def of(cls, problem: Problem) -> Structure:
        """Read from the shapes of the matrices."""
        found, n, squares = cls(problem.n_variables), problem.n_variables, problem.quadratic.nnz
        found._add(squares, n, n, table=squares > n * max(n / 10, 3), dense=True)
        for part in sparsified(problem).parts:
            (height, _), blocks, entries = part.matrix.shape, part.matrix.blocks, stored_entries(part.matrix)
            arrays = [b.data for b in blocks if isinstance(b, DataBlock) and not isinstance(b.data, Ones)]
            width = min(sum(data.shape[1] for data in arrays), n)
            dense = entries > height * width / 5 or not all(isinstance(data, SparseData) for data in arrays)
            scored = isinstance(part, Term) or not all(isinstance(block, DataBlock) for block in blocks)
            stored = entries / max((getattr(data, "copies", 1) for data in arrays), default=1)  # of X ⊗ I
            filling = dense or (scored and 50 * entries**2 > min(height, width) ** 2 * max(height, width))
            share = filled_share(max(arrays, key=lambda data: min(data.shape))) if arrays and filling else 1.0
            table = filling and stored > (5 if share > NARROW else 50) * max(height, width)
            found.linking += height * (entries > height)
            found._add(entries if table else stored, height, width, table, dense, share)
            if isinstance(part, Term):
                found.unknowns += height * (1 + 2 * len(part.loss.kinks))
                found.curved |= not (part.loss.kinks or part.loss.polynomial)
                found.in_tables += 3 * height * part.width * isinstance(part.loss, DotSort)
                if isinstance(part.loss, Spectral):
                    found.blocks += len(part.weights) * (part.loss.order * (part.loss.order + 1) / 2) ** 2
            else:
                found.unknowns += height
                found.curved |= part.cone is not None
                found.blocks += height * part.width * (part.cone == SemidefiniteCone())
        return found

    def _add(
        self, entries: float, height: int, width: int, table: bool, dense: bool, share: float = 1.0
    ) -> None:
        if table:
            short = min(height, width)
            self.in_tables += entries
            self.operations += short**3 * share**2 / 3 + (
                entries * short if dense else 100 * entries**2 / max(height, width)
            )
        else:
            self.elsewhere += entries

    @property
    def structured(self) -> float:
        """An interior-point method in NumPy, which gives the tables to BLAS and pays for each call."""
        dense = self.unknowns <= 200 or (
            not self.curved and (self.unknowns <= 600 or self.in_tables > self.elsewhere)
        )
        calls = (4e-4 if dense else 1.5e-3) * (2.5 if self.curved else 1)
        sparse = (1e-6 if self.curved else 5e-7) * (self.unknowns + self.elsewhere)
        return _ITERATIONS * (calls + sparse) + self.on_tables

    @property
    def on_tables(self) -> float:
        """The part of that which the tables cost."""
        return _ITERATIONS * (20 * PRODUCT * self.in_tables + OPERATION * self.operations)

    @property
    def compiled(self) -> float:
        """A compiled one that factorises everything as a sparse matrix, if that does not fill in."""
        entries = self.unknowns + self.elsewhere + self.in_tables
        blocks: float = 2.5e-8 * self.blocks + OPERATION / 10 * self.blocks**1.5
        return _ITERATIONS * (2.5e-7 * entries + 10 * OPERATION * self.operations + blocks)
