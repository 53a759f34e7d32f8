"""The backends that ship with pu-models. Each is a plugin, found through its entry point."""
