"""What a row's present values say about a mixture's components and their factors.

In one component a row is ``x = mean + L z + e``, with k standard normal factors ``z`` and
independent errors ``e`` of variance ``psi``. Over the present columns alone, with ``r = x - mean``,

    M = I + L' diag(1 / psi) L = R R',    y = R^-1 L' (r / psi),

the factors are normal with mean ``R'^-1 y`` and covariance ``M^-1``, and the log likelihood is
``-(sum(r^2 / psi) - |y|^2 + sum(log psi)) / 2 - log det R``. R depends only on which columns are
present, so rows with the same gaps share it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mcflearn._types import Array

# A component with less than this share of a row's posterior is left out of its averages.
NEGLIGIBLE = 2e-3
# Real columns share more than a few factors capture, so a long row's likelihood counts the same
# evidence many times. It is tempered to about this many columns' worth, the number that calibrated
# the probabilities of held-out MNIST training rows.
TRUSTED_COLUMNS = 100
# Up to this many triangular systems, one LAPACK call is quicker than a NumPy step for each factor.
FEW_SYSTEMS = 32


@dataclass(frozen=True, eq=False)
class Posterior:
    """One component's factors, in the rows for which it is not negligible."""

    component: int
    rows: Array  # (n_rows,) positions in the batch
    shares: Array  # (n_rows,) the component's posterior probability
    whitened: Array  # (n_rows, k): y
    root: Array  # (n_rows, k, k): R^-1. The factors are (y + standard normal deviates) @ root.

    @property
    def factors(self) -> Array:
        """Their conditional means, as (n_rows, k)."""
        return (self.whitened[:, None] @ self.root)[:, 0]


class Conditioner:
    """A mixture's parameters, arranged to make sums over present columns matrix products."""

    def __init__(self, shares: Array, means: Array, loadings: Array, psi: Array) -> None:
        self.n_components, n_columns, self.n_factors = loadings.shape
        # Centring keeps a column's offset from cancelling the digits of its spread.
        self.centre = shares @ means
        offsets = means - self.centre
        self.log_shares = np.log(shares)
        self.loadings = loadings.transpose(1, 0, 2)
        self.precision = 1 / psi.T
        self.weighted = self.loadings * self.precision[:, :, None]
        self.by_value = np.c_[self.weighted.reshape(n_columns, -1), offsets.T * self.precision]
        self.by_presence = np.c_[
            (self.weighted * offsets.T[:, :, None]).reshape(n_columns, -1),
            (offsets**2 / psi + np.log(psi / psi.min(axis=0))).T,
        ]

    def posteriors(self, X: Array) -> Iterator[Posterior]:
        log_likelihood, whitened, cholesky, pattern = self._solve(X)
        n_present = X.shape[1] - np.isnan(X).sum(axis=1, keepdims=True)
        log_joint = self.log_shares + log_likelihood / (1 + n_present / TRUSTED_COLUMNS)
        shares = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
        shares[shares < NEGLIGIBLE * shares.sum(axis=1, keepdims=True)] = 0
        shares /= shares.sum(axis=1, keepdims=True)
        components, rows = np.nonzero(shares.T)
        needed, position = np.unique(
            pattern[rows] * self.n_components + components, return_inverse=True
        )
        roots = _invert_lower(cholesky[np.divmod(needed, self.n_components)])
        bounds = np.searchsorted(components, np.arange(self.n_components + 1)).tolist()
        for c, (start, stop) in enumerate(pairwise(bounds)):
            if len(own := rows[start:stop]):
                root = roots[position[start:stop]]
                yield Posterior(c, own, shares[own, c], whitened[own, c], root)

    def log_joint(self, X: Array) -> Array:
        """Each component's log probability in each row, up to a constant for the row."""
        return self.log_shares + self._solve(X)[0]

    def _solve(self, X: Array) -> tuple[Array, Array, Array, Array]:
        absent = np.isnan(X)
        first, pattern = gap_patterns(absent)
        present = (~absent[first]).astype(np.float64)
        values = X - self.centre
        values[absent] = 0
        split = self.n_components * self.n_factors
        by_value, by_presence = values @ self.by_value, (present @ self.by_presence)[pattern]
        projected = by_value[:, :split] - by_presence[:, :split]
        cholesky = np.linalg.cholesky(self._precisions(present))
        whitened = _forward_substitute(
            cholesky, pattern, projected.reshape(len(X), self.n_components, self.n_factors)
        )
        distance = values**2 @ self.precision - 2 * by_value[:, split:] + by_presence[:, split:]
        distance -= np.vecdot(whitened, whitened)
        log_det = np.log(cholesky.diagonal(axis1=2, axis2=3)).sum(axis=2)
        return -distance / 2 - log_det[pattern], whitened, cholesky, pattern

    def _precisions(self, present: Array) -> Array:
        """M for each pattern and component."""
        k = self.n_factors
        if len(present) <= k:
            masked = self.weighted.transpose(1, 2, 0) * present[:, None, None]
            return masked @ self.loadings.transpose(1, 0, 2) + np.eye(k)
        products, places = self._products
        triangles = (present @ products).reshape(len(present), self.n_components, -1)
        triangles[:, :, places.diagonal()] += 1
        return triangles.take(places, axis=2)

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        """Each column's term in M's lower triangles, and where each entry of M lies in those."""
        i, j = np.tril_indices(self.n_factors)
        places = np.empty((self.n_factors, self.n_factors), np.intp)
        places[i, j] = places[j, i] = np.arange(len(i))
        products = self.weighted.take(i, axis=2) * self.loadings.take(j, axis=2)
        return products.reshape(len(products), -1), places


def gap_patterns(absent: Array) -> tuple[Array, Array]:
    """One row with each distinct pattern of gaps, and the number of each row's pattern."""
    if len(absent) == 1:  # np.unique would take a tenth of a lone row's time
        return np.zeros(1, np.intp), np.zeros(1, np.intp)
    packed = np.ascontiguousarray(np.packbits(absent, axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _forward_substitute(lower: Array, pattern: Array, right: Array) -> Array:
    """Solve ``lower[pattern[n], c] @ solution[n, c] = right[n, c]``."""
    if right.shape[0] * right.shape[1] <= FEW_SYSTEMS:
        return np.linalg.solve(lower[pattern], right[..., None])[..., 0]
    if len(lower) == 1:
        return (np.linalg.inv(lower[0]) @ right.transpose(1, 2, 0)).transpose(2, 0, 1)
    solution = np.empty_like(right)
    for j in range(right.shape[2]):
        row = lower[pattern, :, j, : j + 1]
        solution[..., j] = (right[..., j] - np.vecdot(row[..., :j], solution[..., :j])) / row[
            ..., j
        ]
    return solution


def _invert_lower(lower: Array) -> Array:
    if len(lower) <= FEW_SYSTEMS:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    for j in range(lower.shape[1]):
        inverse[:, j, j] = reciprocal = 1 / lower[:, j, j]
        inverse[:, j, :j] = (lower[:, j, None, :j] @ inverse[:, :j, :j])[:, 0] * -reciprocal[
            :, None
        ]
    return inverse
