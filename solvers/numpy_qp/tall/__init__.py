"""Routes for problems with many rows and few coefficients, and for every smooth loss."""

from .routes import solve_tall

__all__ = ["solve_tall"]
