"""Our own tests of an answer: of an optimum, and of a ray that shows there is none."""

from .lagrangian import Slopes
from .optimality import Certificate, Verdict, judge, rejected
from .rays import Proof

__all__ = ["Certificate", "Proof", "Slopes", "Verdict", "judge", "rejected"]
