"""Tables as people keep them: reading files, turning columns into features, and writing results."""
