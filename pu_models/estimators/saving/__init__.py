"""The versioned file of a fitted estimator."""
