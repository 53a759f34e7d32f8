"""Newton's method with subsampled Hessians (Roosta-Khorasani and Mahoney, 2019), for a tall smooth problem.

    minimise  c⊤x + ½x⊤Qx + Σᵢ wᵢ·ℓ(aᵢ⊤x + oᵢ)    without constraints

Gradients are exact, and a step costs one pass that keeps nothing for each row. The Hessian comes from a
sample of the rows, which grows while convergence is slow. Least squares takes one step and its refinement.
"""

from .method import by_newton

__all__ = ["by_newton"]
