"""Active-set routes for a QP that has bounds and no rows: bounded least squares, and the Lasso."""

from .working_set import solve_bounded

__all__ = ["solve_bounded"]
