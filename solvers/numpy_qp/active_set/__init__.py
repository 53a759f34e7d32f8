"""The method for a QP with bounds and few rows: bounded least squares, the lasso, and kernel machines.

    minimise  c⊤x + ½x⊤Hx    subject to  lb ≤ x ≤ ub

Projected Newton steps (Bertsekas, 1982) solve it over a working set of the variables, which the worst
violators join in each round. `splitting` turns absolute values into bounds, `multipliers` takes a few
equations into the objective, and `dual` turns the rows of a small problem into bounds.
"""

from .splitting import by_active_set

__all__ = ["by_active_set"]
