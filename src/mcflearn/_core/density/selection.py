"""Chooses a density's size and floor by how well it imputes cells hidden in held-out rows.

The judge is the squared error. A likelihood would reward components that collapse on a repeated
value, such as a blank pixel's 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from mcflearn._core.density.components import FEWEST_ROWS, cluster, estimate, reassign
from mcflearn._core.density.mixture import MAX_FACTORS, Density
from mcflearn._types import Array

# Conditioning a row costs about components x columns x factors^2 operations. At this cap, a row
# of MNIST takes no longer than in boosted trees.
MAX_OPERATIONS = 30 * 784 * 12**2
# Floors, as shares of a column's squared scale. Under the least, float64 loses the likelihood.
FLOORS = 4.0 ** np.array([-17, -15, -13, -11, -9, -7, -5, -3, -2, -1, 0, 1])
# Of floors whose squared errors are within this share of the least, the highest is the safest.
FLOOR_TOLERANCE = 0.005
# A mixture's floor starts at no more than this, and moves in these steps.
MIXTURE_FLOOR, FLOOR_STEP = 1 / 32, 4
# The shares of columns that held-out rows lose at random. As many others lose a run of half.
HIDDEN_SHARES = np.array([0.1, 0.3, 0.5, 0.5, 0.7, 0.7, 0.9, 0.9])
# With this many rows for each factor, overfitting adds at most about 1% to the squared error.
AMPLE_ROWS = 100
# Steps of stochastic EM: for a mixture on few values, and for one Gaussian on rows with gaps.
MIXTURE_STEPS, FEW_VALUES, GAP_STEPS = 3, 1_000_000, 16
# Pairs of columns are tested for correlation up to this width, with this chance of any false find.
NARROW, FALSE_FINDS = 256, 0.05


@dataclass(frozen=True)
class Effort:
    """Bounds on the work of fitting a density."""

    rows: int  # in the sample
    values: int  # in the sample
    held_out: int  # rows on which candidates are compared
    sizes: tuple[int, ...]  # the mixtures to try after one Gaussian
    factors: int  # in each component. One Gaussian on narrow rows can afford the most allowed.


@dataclass(frozen=True, eq=False)
class _Fitted:
    density: Density
    completed: Array  # the training rows, with their gaps drawn
    labels: Array  # each one's component


class Selection:
    """The candidates for standardised rows in random order, of which the first are held out.

    A mixture's components each lie within one of the rows' ``classes``.
    """

    def __init__(
        self, X: Array, weight: Array, classes: Array | None, variance: Array, effort: Effort
    ) -> None:
        n_held = min(effort.held_out, len(X) // 4)
        self.held, self.X = X[:n_held], X[n_held:]
        self.held_weight, self.weight = weight[:n_held], weight[n_held:]
        self.has_gaps = bool(np.isnan(X).any())
        # Training rows get filled under the density, and must not learn their labels from it.
        self.classes = None if classes is None or self.has_gaps else classes[n_held:]
        self.variance, self.effort, self.rng = variance, effort, np.random.default_rng(0)
        self.plain = Density.independent(np.zeros(len(variance)), variance)
        self.related = _related_columns(X, variance)

    def best(self) -> Density | None:
        """None if nothing beats plain means."""
        best = gaussian = self._gaussian()
        if self.effort.sizes:
            density, errors = self._with_best_floor(gaussian.density)
            best = replace(gaussian, density=density)
        for size in self.effort.sizes:
            if len(self.X) < 2 * size * FEWEST_ROWS:
                break
            floor = min(MIXTURE_FLOOR, best.density.floor[0])
            rival = self._mixture(gaussian.completed, size, floor)
            density, rival_errors = self._with_best_floor(rival.density)
            if self._wins(density, rival_errors, errors):
                best, errors = replace(rival, density=density), rival_errors
        return None if best.density.is_independent else self._refitted(best)

    def _gaussian(self) -> _Fitted:
        X, labels = self.X, np.zeros(len(self.X), np.intp)
        completed = self.plain.sample(X, self.rng) if self.has_gaps else X
        if self.related is not None and not self.related.any():
            return _Fitted(self.plain, completed, labels)
        k = self._n_factors(1)
        # Factors come a few at a time. All at once, they would learn the first draws' errors.
        for some in np.geomspace(1, k, GAP_STEPS).round().astype(int) if self.has_gaps else ():
            density = estimate(completed, self.weight, labels, some, FLOORS[0], self.related)
            floor = density.floor + density.noise.mean() / FLOOR_STEP
            completed = replace(density, floor=floor).sample(X, self.rng)
        density = estimate(completed, self.weight, labels, k, FLOORS[0], self.related)
        return _Fitted(self._with_best_ridge(density), completed, labels)

    def _with_best_ridge(self, density: Density) -> Density:
        """A Gaussian at its best floor, or plain means.

        With precision matrix P, the error in guessing one cell from all the others is
        ``(P x)_d / P_dd``, so every floor is tried on every cell at once.
        """
        held = self.held
        if self.has_gaps:
            floor = density.floor + density.noise.mean()
            held = replace(density, floor=floor).sample(held, self.rng)
        loadings, deviations = density.loadings[0], held - density.means[0]
        precision = 1 / (density.noise[0] + FLOORS[:, None])
        weighted = loadings * precision[:, :, None]
        factors = np.linalg.inv(loadings.T @ weighted + np.eye(loadings.shape[1]))
        gains = weighted @ factors
        diagonal = np.maximum(1 - np.vecdot(gains, loadings), np.finfo(float).eps)
        misses = (deviations - deviations @ gains @ loadings.T) / diagonal[:, None]
        counted = ~np.isnan(self.held) * self.held_weight[:, None]
        errors = misses**2 * counted
        losses = np.log(errors.sum(axis=1) + FLOORS[0] ** 2) @ self.variance / self.variance.sum()
        best = np.flatnonzero(losses <= losses.min() + FLOOR_TOLERANCE)[-1]
        density = replace(density, floor=np.full_like(density.floor, FLOORS[best]))
        ours, plain = errors[best], deviations**2 * counted
        if self.has_gaps:  # each cell has shaped the draws from which it was guessed
            ours, plain = self._errors(density), self._errors(self.plain)
        return density if self._wins(density, ours, plain) else self.plain

    def _mixture(self, completed: Array, size: int, floor: float) -> _Fitted:
        strata, k = _strata(self.classes, len(completed), size), self._n_factors(size)
        labels = cluster(completed, strata, size, self.rng)
        density = estimate(completed, self.weight, labels, k, floor)
        for step in range(MIXTURE_STEPS if completed.size < FEW_VALUES else 1):
            if self.has_gaps and step != 1:
                completed = density.sample(self.X, self.rng)
            labels = reassign(density, completed, labels, strata, self.rng)
            density = estimate(completed, self.weight, labels, k, floor)
        return _Fitted(density, completed, labels)

    def _refitted(self, fitted: _Fitted) -> Density:
        """With the held-out rows too, unless they would add little."""
        density = fitted.density
        if len(self.X) > 6 * len(self.held):
            return density
        held = density.sample(self.held, self.rng) if self.has_gaps else self.held
        labels, related = np.zeros(len(held), np.intp), self.related
        if len(density.shares) > 1:
            labels, related = density.conditioner.log_joint(held).argmax(axis=1), None
        return estimate(
            np.concatenate([held, fitted.completed]),
            np.concatenate([self.held_weight, self.weight]),
            np.concatenate([labels, fitted.labels]),
            density.loadings.shape[2],
            density.floor[0],
            related,
        )

    def _n_factors(self, size: int) -> int:
        n_rows, n_columns = self.X.shape
        affordable = int(np.sqrt(MAX_OPERATIONS / (size * n_columns)))
        allowed = MAX_FACTORS if size == 1 and n_columns <= NARROW else self.effort.factors
        if size == 1 and self.related is not None:
            n_columns = np.count_nonzero(self.related.diagonal())
        return max(1, min(n_columns, allowed, affordable, n_rows // (3 * size)))

    def _with_best_floor(self, density: Density) -> tuple[Density, Array]:
        """Walk from the density's own floor, for as long as each step clearly gains."""
        errors, start = self._errors(density), density
        for step in () if density.is_independent else (FLOOR_STEP, 1 / FLOOR_STEP):
            while FLOORS[0] <= density.floor[0] * step <= FLOORS[-1]:
                trial = replace(density, floor=density.floor * step)
                trial_errors = self._errors(trial)
                if self._lead((1 + FLOOR_TOLERANCE) * trial_errors, errors) < 1:
                    break
                density, errors = trial, trial_errors
            if density is not start:
                break
        return density, errors

    @cached_property
    def _damaged(self) -> Array:
        """The held-out rows with cells hidden, as (copies, rows, columns)."""
        n_held, n_columns = self.held.shape
        n_runs = len(HIDDEN_SHARES)
        starts = np.arange(n_runs)[:, None] * n_columns // n_runs
        masks = np.r_[
            self.rng.random((n_runs, n_columns)) < HIDDEN_SHARES[:, None],
            (np.arange(n_columns) - starts) % n_columns < n_columns // 2,
        ]
        copies = np.arange(min(self.effort.held_out // n_held, 4))[:, None]
        return np.where(masks[(np.arange(n_held) + 5 * copies) % len(masks)], np.nan, self.held)

    def _errors(self, density: Density) -> Array:
        """Weighted squared errors on the hidden cells, as (held-out rows, columns)."""
        filled = density.fill(np.concatenate(self._damaged)).reshape(self._damaged.shape)
        return np.nansum((filled - self.held) ** 2, axis=0) * self.held_weight[:, None]

    def _wins(self, density: Density, errors: Array, simpler: Array) -> bool:
        """The simpler density gets the benefit of the doubt, unless rows are ample."""
        n_components, _, n_factors = density.loadings.shape
        # A correlation is learned from the rows that have both columns.
        n_rows = len(self.X) * (1 - np.isnan(self.X).mean()) ** 2
        if n_rows > AMPLE_ROWS * n_components * n_factors:
            return self._lead(errors, simpler) > -1
        # In wide rows no correlation has been tested, so this is the only guard against chance.
        return self._lead(errors, simpler) > (1 if self.X.shape[1] <= NARROW else 2)

    def _lead(self, errors: Array, others: Array) -> float:
        """The columns' mean relative gain, in standard errors."""
        totals = errors.sum(axis=0) + others.sum(axis=0)
        gains = (others - errors) @ (self.variance / np.maximum(totals, FLOORS[0] ** 2))
        return float(gains.mean() / max(gains.std(), 1e-12) * len(gains) ** 0.5)


def _related_columns(X: Array, variance: Array) -> Array | None:
    """Mark the pairs of columns that a chain of significant correlations links. None is all.

    Across the blocks so found, correlations are chance, and would make guesses worse than means.
    A column that stands alone is not marked even with itself, and so takes no factor.
    """
    n_columns = len(variance)
    if n_columns > NARROW:
        return None
    present = (~np.isnan(X)).astype(np.float32)
    standard = np.where(present, X, 0).astype(np.float32)
    standard /= np.sqrt(np.where(variance > 0, variance, 1))
    # A Bonferroni bound on the square of a normal deviate.
    limit = 2 * np.log(n_columns**2 / 2 / FALSE_FINDS) - 3
    linked = (standard.T @ standard) ** 2 > limit * (present.T @ present)
    if linked.all(axis=0).any():
        return None
    n_blocks, blocks = connected_components(linked, directed=False)
    in_company = np.bincount(blocks)[blocks] > 1
    return (blocks[:, None] == blocks) & in_company if n_blocks > 1 else None


def _strata(classes: Array | None, n_rows: int, n_components: int) -> Array:
    """Number the classes that deserve a component. The others are pooled."""
    if classes is None:
        return np.zeros(n_rows, np.intp)
    sizes = np.bincount(classes)
    is_large = sizes > max(n_rows / n_components, FEWEST_ROWS)
    pool = len(sizes) if sizes[~is_large].sum() >= FEWEST_ROWS else sizes.argmax()
    return np.unique(np.where(is_large[classes], classes, pool), return_inverse=True)[1]
