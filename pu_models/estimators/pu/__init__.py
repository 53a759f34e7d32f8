"""The PU classifier: its model selection, prior estimation, self-training and calibration."""
