"""Pyomo components that keep their arrays."""
