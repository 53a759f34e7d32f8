"""A problem in the forms that other people's solvers take."""
