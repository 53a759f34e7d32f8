"""How an optimum moves with the problem's numbers: the optimality conditions, linearised on their face."""

from .face import NoDerivative
from .system import Linearisation, Move

__all__ = ["Linearisation", "Move", "NoDerivative"]
