"""Calibration and thresholds for tags, from out-of-fold scores."""
