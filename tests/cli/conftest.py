from tests.tables.conftest import command, fitted, prepared, saved

__all__ = ["command", "fitted", "prepared", "saved"]
