"""Prediction intervals from out-of-fold residuals, as in normalised conformal prediction.

Each residual is divided by the spread that was to be expected of it, which depends on the size of
the prediction and on the row's gaps. The quantiles of those ratios then serve any row.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.schema import Part, Schema, floats, require

# The spread is measured in bins of predictions. This many rows give it to about 7%.
ROWS_PER_BIN, MOST_BINS = 120, 12
# No bin's spread is below this share of the overall one, which keeps the ratios finite.
LEAST_SPREAD = 0.05
MOST_RATIOS = 1999
# A normal variable's standard deviation, over its mean absolute value.
_DEVIATION_PER_SIZE = np.sqrt(np.pi / 2)


@dataclass(frozen=True, eq=False)
class Intervals(Part):
    centres: Array  # predictions, rising
    spreads: Array  # of the residuals there
    ratios: Array  # n values that cut the ratios' distribution in n + 1 equally likely parts

    schema = Schema(centres=floats(1), spreads=floats(1), ratios=floats(1))

    def check(self) -> None:
        require(len(self.centres) == len(self.spreads) > 0 and len(self.ratios), "intervals")

    @classmethod
    def fit(cls, predictions: Array, y: Array, weight: Array, gap_spreads: Array) -> Self:
        """``gap_spreads`` are the predictions' standard deviations over what the rows lack."""
        residuals = y - predictions
        sizes = _DEVIATION_PER_SIZE * np.abs(residuals)
        # Rows with gaps would count their gaps twice, unless there are too few others.
        usual = np.flatnonzero(gap_spreads <= np.median(gap_spreads))
        n_bins = np.clip(len(usual) // ROWS_PER_BIN, 1, MOST_BINS)
        bins = np.array_split(usual[np.argsort(predictions[usual], kind="stable")], n_bins)
        centres, spreads = (
            np.array([np.average(values[rows], weights=weight[rows]) for rows in bins])
            for values in (predictions, sizes)
        )
        spreads = spreads.clip(max(LEAST_SPREAD * sizes.mean(), np.finfo(float).tiny))
        ratios = residuals / np.hypot(np.interp(predictions, centres, spreads), gap_spreads)
        count = min(len(y), MOST_RATIOS)
        shares = (np.arange(count) + 0.5) / count
        return cls(
            centres, spreads, np.quantile(ratios, shares, weights=weight, method="inverted_cdf")
        )

    def around(self, predictions: Array, gap_spreads: Array, coverage: float) -> Array:
        """(n_rows, 2) lower and upper ends, which always hold the prediction between them."""
        cuts = np.arange(1, len(self.ratios) + 1) / (len(self.ratios) + 1)
        low, high = np.interp([(1 - coverage) / 2, (1 + coverage) / 2], cuts, self.ratios)
        spreads = np.hypot(np.interp(predictions, self.centres, self.spreads), gap_spreads)
        return predictions[:, None] + spreads[:, None] * [min(low, 0), max(high, 0)]
