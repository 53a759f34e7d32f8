"""Models from the literature, each declared once for us and for CVXPY."""
