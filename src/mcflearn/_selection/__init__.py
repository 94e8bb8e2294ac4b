"""Model selection: folds, the search, metrics, calibration and decision rules."""
