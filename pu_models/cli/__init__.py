"""The ``pu-models`` command. Nothing here is a Python interface."""
