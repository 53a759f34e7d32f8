"""A projected Newton method for a small, dense QP in a box. The Hessian may be singular."""

from __future__ import annotations

import numpy as np

from pu_models.problem import Floats, Mask

from ..dense import cholesky
from .effort import Effort

_TRIALS = np.linspace(0, 1, 8)  # of the bounds that a projected path meets, number count**trial is tried
_ROUNDING = 1e-14


def minimise_in_box(
    hessian: Floats,
    gradient: Floats,
    start: Floats,
    box: tuple[Floats, Floats],
    rank: int,
    effort: Effort,
) -> Floats:
    """Minimise the quadratic that has this ``gradient`` at ``start``, as far as ``effort`` allows.

    Each step minimises over the variables that are inside the box, and those that a bound holds only just.
    The objective falls at every step, so no set of variables comes back. ``rank`` bounds the Hessian's.
    """
    lb, ub = box
    x, slope, roots = start.copy(), gradient.copy(), np.sqrt(hessian.diagonal())
    settled = False
    for _ in range(50 + len(x) // 2):
        inside = (lb < x) & (x < ub)
        free = inside.copy()
        if settled or not inside.any():
            noise = _ROUNDING * (np.abs(gradient) + roots * (roots @ np.abs(x)))
            urge = np.abs(slope) * (unopposed(slope, x, lb, ub) & ~inside)
            eager = np.flatnonzero(urge > noise)
            if not len(eager):
                break
            # More variables than the rank would leave at one a step.
            room = max(1, (rank - int(inside.sum())) // (1 if rank >= len(x) else 2))
            free[eager[np.argsort(-urge[eager] / roots[eager])[:room]]] = True
        if effort.spent:
            break
        chosen = np.flatnonzero(free)
        rows = hessian.take(chosen, 0)
        moved, settled = _step(rows.take(chosen, 1), slope[chosen], x[chosen], lb[chosen], ub[chosen])
        slope += (moved - x[chosen]) @ rows
        x[chosen] = moved
        effort.add_step(len(chosen))
    return x


def unopposed(slope: Floats, x: Floats, lb: Floats, ub: Floats) -> Mask:
    """The variables that have a slope, and no bound that stops them from going down it."""
    return ((slope > 0) & (x > lb)) | ((slope < 0) & (x < ub))


def _step(hessian: Floats, slope: Floats, x: Floats, lb: Floats, ub: Floats) -> tuple[Floats, bool]:
    """The best of a few points on the projected Newton path, and whether no bound was in its way."""
    direction = cholesky(hessian, 1e-13)(-slope)
    ahead = np.where(direction > 0, ub, lb)
    reach = np.where(direction == 0, np.inf, (ahead - x) / direction)
    if reach.min() > 1:
        return x + direction, True

    # Up to the first bound the objective is one parabola, whose lowest point is sure to be a gain.
    moving = np.where(reach > 0, direction, 0.0)
    breaks = np.sort(reach[(reach > 0) & (reach < 1)])
    bend = moving @ hessian @ moving
    safe = min(breaks[0] if len(breaks) else 1.0, max(-(slope @ moving) / bend, 0.0) if bend > 0 else 1.0)
    picks = (len(breaks) ** _TRIALS).astype(int) - 1 if len(breaks) else []
    lengths = np.concatenate([[safe], breaks[picks], [1.0]])[:, None]
    points = np.where(lengths >= reach, ahead, np.clip(x + lengths * direction, lb, ub))
    changes = points - x
    gains = changes @ slope + np.einsum("ij,ij->i", changes @ hessian, changes) / 2
    return points[np.argmin(gains)], False
