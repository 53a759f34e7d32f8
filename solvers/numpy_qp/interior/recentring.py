"""The same problem in ``d = x − centre``.

A stiff pull toward a distant point, such as ``λ‖w − w₀‖²``, has a huge linear part that cancels at the
solution. It misleads the choice of units and drowns the small terms. Around a nearby point it is gone.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pu_models import Problem
from pu_models.problem import Floats


def recentred(problem: Problem, centre: Floats) -> Problem:
    """The problem in ``d``. Its rows have the same multipliers."""
    pull, rows = problem.quadratic @ centre, []
    for group in problem.rows:
        values = group.values(centre)
        rows.append(replace(group, lower=group.lower - values, upper=group.upper - values))
    return replace(
        problem,
        constant=problem.constant + float(centre @ (problem.linear + pull / 2)),
        linear=problem.linear + pull,
        terms=tuple(replace(term, offset=term.arguments(centre)) for term in problem.terms),
        rows=tuple(rows),
        lb=problem.lb - centre,
        ub=problem.ub - centre,
    )


def uncentred(problem: Problem, centre: Floats, d: Floats) -> Floats:
    """``centre + d``, exactly on each bound that ``d`` is on."""
    lb, ub = problem.lb, problem.ub
    return np.select([d <= lb - centre, d >= ub - centre], [lb, ub], centre + d)
