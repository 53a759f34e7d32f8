"""The general method: a proximal augmented Lagrangian with semismooth Newton steps (Li, Sun and Toh, 2018).

    minimise  c⊤x + ½x⊤Qx + Σ g(Ax)

Each ``g`` is a loss, or the indicator of a range or a cone. With multipliers ``u`` and a penalty ``σ``, one
that is not smooth becomes a function whose gradient is a projection:

    ∇g(z) = the nearest slope of g to u + σz

Newton steps minimise the sum. Then ``u`` becomes that gradient and ``σ`` grows. Only the rows near a kink or
a side have curvature, so the Newton systems hold only those. `pieces` has the projections, `systems` the
linear algebra, and `method` the loop.
"""

from .method import by_augmented_lagrangian

__all__ = ["by_augmented_lagrangian"]
