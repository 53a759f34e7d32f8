"""The method for piecewise-linear and squared-hinge losses of many rows and few coefficients.

    minimise  c⊤w + ½w⊤Qw + Σₖ max {u·rₖ − ½·softnessₖ·u² : lowₖ ≤ u ≤ highₖ},   r = Aw − position

Newton steps on smoothed kinks come close to the solution (`continuation`). The kinks nearest to that estimate
are then solved exactly (`barrier`) with the slopes of all others held, until no held slope is wrong
(`working_set`). That is the preprocessing of Portnoy and Koenker (1997).
"""

from .working_set import by_kinks

__all__ = ["by_kinks"]
