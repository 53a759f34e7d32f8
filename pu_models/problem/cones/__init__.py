"""The cones in which rows may have to lie, each in a file of its own."""

from .cone import Cone
from .exponential import ExponentialCone
from .power import PowerCone
from .second_order import SecondOrderCone
from .semidefinite import SemidefiniteCone

__all__ = ["Cone", "ExponentialCone", "PowerCone", "SecondOrderCone", "SemidefiniteCone"]
