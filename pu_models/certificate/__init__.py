"""Our own tests of an answer."""
