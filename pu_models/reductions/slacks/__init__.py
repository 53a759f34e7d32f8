"""Find the atoms in a model that is written with a slack for each row, for a backend that takes atoms."""

from .reduction import LagrangianRelaxation, SlackElimination

__all__ = ["LagrangianRelaxation", "SlackElimination"]
