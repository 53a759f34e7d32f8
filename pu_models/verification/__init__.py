"""Property tests for formulations, and conformance checks for backends."""
