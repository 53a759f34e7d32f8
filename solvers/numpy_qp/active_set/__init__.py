"""The method for a QP with bounds and no rows: bounded least squares, the lasso, and kernel machines.

    minimise  c⊤x + ½x⊤Hx    subject to  lb ≤ x ≤ ub

Projected Newton steps (Bertsekas, 1982) solve it over a working set of the variables, which the worst
violators join in each round. `splitting` turns absolute values into bounds, and `multipliers` takes a few
equations into the objective.
"""

from .splitting import by_active_set

__all__ = ["by_active_set"]
