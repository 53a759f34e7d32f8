"""Mehrotra's predictor-corrector method (1992), for convex QPs with smooth atoms and second-order cones.

With slacks ``s`` and multipliers ``z`` for all finite sides and cones, each iteration takes a Newton step on

    ∇f(x) − ∇c(x)⊤y − z = 0,    c(x) − s = sides,    s∘z = μ

and lowers ``μ``. `program` has the form, `smooth` and `cones` their parts of a step, `iteration` the step,
and `systems` and `bordered` its linear algebra.
"""

from .driver import InteriorPoint, by_interior_point

__all__ = ["InteriorPoint", "by_interior_point"]
