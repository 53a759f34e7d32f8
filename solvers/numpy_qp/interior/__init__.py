"""Mehrotra's predictor-corrector method (1992), for any convex QP.

With slacks ``s`` and multipliers ``z`` for all finite sides, each iteration takes a Newton step on

    Qx + c − B⊤y − z = 0,    Bx − s = sides,    s∘z = μ

and lowers ``μ``. `program` has the form, `iteration` the step, `systems` and `reduced` its linear algebra.
"""

from .driver import by_interior_point

__all__ = ["by_interior_point"]
