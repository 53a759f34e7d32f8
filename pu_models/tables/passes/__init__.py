"""Passes over a table that need not fit in memory: counting, sampling and sorting."""
