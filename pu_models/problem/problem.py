"""The compiled problem: what a backend receives, and what the certificate judges."""

from __future__ import annotations

from .errors import BackendError
from .statement import Statement
from .views.smooth import SmoothProgram
from .views.sparse import ConicProgram, SparseQP, conic_program, sparse_qp


class Problem(Statement):
    """A `Statement`, with the views of it that solver libraries take."""

    def sparse(self) -> SparseQP:
        """The problem as the sparse matrices of a QP. It must have no other features."""
        self._require_only("sparse", "integer")
        return sparse_qp(self)

    def conic(self) -> ConicProgram:
        """The problem as the sparse matrices of a QP, some of whose rows lie in cones."""
        self._require_only("conic", "integer", *(group.cone.feature for group in self.rows if group.cone))
        return conic_program(self)

    def smooth(self) -> SmoothProgram:
        """The problem as the callbacks of an NLP solver. It must have no kinks."""
        self._require_only("smooth", "smooth_loss", "nonlinear")
        return SmoothProgram(self)

    def _require_only(self, view: str, *features: str) -> None:
        for feature, name in self.needs.items():
            if feature not in ("rows", "quadratic", *features):
                other = "" if view == "smooth" else ", or use problem.smooth()"
                raise BackendError(
                    f"problem.{view}() cannot express the feature '{feature}' of '{name}'. "
                    f"Take '{feature}' out of the backend's `accepts`{other}."
                )
