"""From a table's cells to predictions, and measures of them, without scikit-learn or Numba.

`blocks` turn columns into numbers, `Features` joins them, and a `Predictor` scores the result.
"""
