"""What a solve will cost, from the structure alone, so that a choice does not depend on the machine's load.

Work is counted in the seconds of one ordinary core. The factors were fitted to the models in ``benchmarks/``.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..problem import DataBlock, Node, Ones, Problem, SparseData, Term
from ..problem.atoms import DotSort, Spectral
from .refusals import stored_entries

PRODUCT = 1e-9  # for each entry of a matrix, in a product with a vector
OPERATION = 4e-11  # in a dense factorisation or a product of matrices
_ITERATIONS = 20  # of an interior-point method


@dataclass
class Structure:
    """The sizes of a problem once each kink has its variables and rows.

    A *table* is a matrix of data: dense, or with long rows that are under an atom or beside slacks.

    Attributes
    ----------
    unknowns, in_tables, elsewhere
        The variables and rows, the entries of the tables, and those of all other matrices.
    operations
        Those of the tables' Gram matrices on their short sides, and of their factorisations.
    curved
        Whether the problem is more than a QP then.
    nested
        The atoms of a spectrum or of sorted entries that stand in constraints or in other atoms.
    """

    unknowns: float = 0.0
    in_tables: float = 0.0
    elsewhere: float = 0.0
    operations: float = 0.0
    curved: bool = False
    nested: int = 0

    @classmethod
    def of(cls, problem: Problem) -> Structure:
        """Read from the shapes of the matrices."""
        found, n, squares = cls(problem.n_variables), problem.n_variables, problem.quadratic.nnz
        found._add(squares, n, n, table=squares > n * max(n / 10, 3), dense=True)
        for part in problem.parts:
            (height, _), blocks, entries = part.matrix.shape, part.matrix.blocks, stored_entries(part.matrix)
            arrays = [b.data for b in blocks if isinstance(b, DataBlock) and not isinstance(b.data, Ones)]
            width = min(sum(data.shape[1] for data in arrays), n)
            dense = entries > height * width / 5 or not all(isinstance(data, SparseData) for data in arrays)
            scored = isinstance(part, Term) or not all(isinstance(block, DataBlock) for block in blocks)
            stored = entries / max((getattr(data, "copies", 1) for data in arrays), default=1)  # of X ⊗ I
            table = (dense or scored) and stored > 5 * max(height, width)
            found._add(entries if table else stored, height, width, table, dense)
            if isinstance(part, Term):
                found.unknowns += height * (1 + 2 * len(part.loss.kinks))
                found.nested += isinstance(part, Node) and isinstance(part.loss, Spectral | DotSort)
                found.curved |= not (part.loss.kinks or part.loss.polynomial)
                found.in_tables += 3 * height * part.width * isinstance(part.loss, Spectral | DotSort)
            else:
                found.unknowns += height
                found.curved |= part.cone is not None
                found.in_tables += (
                    height * part.width * (part.cone is not None and part.cone.feature == "semidefinite_cone")
                )
        return found

    def _add(self, entries: float, height: int, width: int, table: bool, dense: bool) -> None:
        if table:
            short = min(height, width)
            self.in_tables += entries
            self.operations += short**3 / 3 + (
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
        return _ITERATIONS * (calls * (1 + 3 * self.nested) + sparse) + self.on_tables

    @property
    def on_tables(self) -> float:
        """The part of that which the tables cost."""
        return _ITERATIONS * (20 * PRODUCT * self.in_tables + OPERATION * self.operations)

    @property
    def compiled(self) -> float:
        """A compiled one that factorises everything as a sparse matrix, if that does not fill in."""
        entries = self.unknowns + self.elsewhere + self.in_tables
        return _ITERATIONS * (2.5e-7 * entries + 10 * OPERATION * self.operations)
