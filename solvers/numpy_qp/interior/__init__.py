"""A primal-dual interior-point method for any convex QP."""

from .driver import solve_qp

__all__ = ["solve_qp"]
