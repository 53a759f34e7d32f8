"""The route for QPs with a slack for each row: hinges, double hinges, quantiles, squared hinges.

Eliminating the slacks (`reduction`) leaves a small problem with many kinks (`kinked`). Newton steps on
rounded kinks come close to its solution (`rounding`). The kinks nearest to that guess are then solved exactly
(`barrier`) with the slopes of all others held, until no held slope is wrong (`working_set`).
"""

from .working_set import solve_piecewise

__all__ = ["solve_piecewise"]
