"""What the adapters of other people's solvers have in common."""
