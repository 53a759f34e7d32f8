"""The ``numpy`` backend against specialised solvers, from arrays to a certified answer."""
