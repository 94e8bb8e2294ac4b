"""Learns a variance for the weights of each group of features, by marginal likelihood.

This is MacKay's evidence procedure, as used for the smoothness of additive models. With ``gamma``
the number of weights that the rows determine in a group, its variance is updated to
``|w|^2 / gamma``. Classes are handled by Newton's quadratic model of the logistic loss.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from mcflearn._types import Array

# Prior variances that `gain` tries, in units of what the rows can resolve.
_TRIED = 4.0 ** np.arange(-2, 12)
# For a standardised number, and for log odds. The second keeps separable classes finite.
MOST_VARIANCE, MOST_LOGIT_VARIANCE = 1e4, 30.0
LEAST_NOISE = 1e-8
# Updates of the variances for each quadratic model. More changed no development table's loss.
UPDATES = 3
# A group that determines fewer weights than this is dropped.
LEAST_DEGREES = 0.1
# A pooled group's variance is at least what it would be with this many typical weights more, so
# that a column with a weak effect is shrunk, and not dropped.
POOLING = 0.5
# Each class's step ignores the others', so together they would overshoot.
CLASS_DAMPING = 1.3
_STEP_SIZES = (1.0, 0.5, 0.25, 0.05)
_INTERCEPT_PENALTY = 1e-2


@dataclass(eq=False)
class Group:
    """Features whose weights share a variance. Groups of one ``pool`` borrow from each other."""

    key: Hashable
    features: Array  # (n_rows, size)
    variance: float
    pool: str = ""
    degrees: float = 0.0
    spread: float = 0.0  # the variance of its part of the scores, about


def gain(slopes: Array, curvatures: Array) -> tuple[float, float]:
    """What uncorrelated features would add to the log evidence, and at which variance.

    The arguments hold the loss's first and second derivatives by their weights, at zero.
    """
    variances = _TRIED[:, None] / max(curvatures.sum(), 1e-12)
    ratios = variances * curvatures.ravel()
    gains = (slopes.ravel() ** 2 * variances / (1 + ratios) - np.log1p(ratios)).sum(axis=1) / 2
    return float(gains.max()), float(variances[gains.argmax(), 0])


class EvidenceModel:
    """A linear model that groups of features can be added to.

    ``target`` is (n_rows, n_outputs): standardised numbers, or indicators of classes with one
    column for two.
    """

    def __init__(self, target: Array, weight: Array, for_classes: bool) -> None:
        self.groups: list[Group] = []
        self.noise = 1.0  # the variance of a number about its score; 1 for classes
        self._target, self._weight, self._for_classes = target, weight[:, None], for_classes
        self._X, self._w = np.ones((len(target), 1)), np.zeros((1, target.shape[1]))
        if for_classes:
            shares = (weight @ target / weight.sum()).clip(1e-6, 1 - 1e-6)
            self._w[0] = special.logit(shares) if target.shape[1] == 1 else np.log(shares)

    @property
    def n_features(self) -> int:
        return len(self._w) - 1

    def derivatives(self) -> tuple[Array, Array]:
        """Of the log likelihood by each row's scores: the first, and minus the second."""
        scores = self._X @ self._w
        if not self._for_classes:
            precision = self._weight / self.noise
            return precision * (self._target - scores), precision
        is_binary = scores.shape[1] == 1
        p = special.expit(scores) if is_binary else special.softmax(scores, axis=1)
        return self._weight * (self._target - p), self._weight * p * (1 - p)

    def add(self, groups: Sequence[Group], newton_steps: int = 2) -> None:
        """Refit with more groups, and drop those that then determine next to nothing."""
        self.groups += groups
        self._X = np.hstack([self._X, *(group.features for group in groups)])
        self._w = np.pad(self._w, ((0, self._X.shape[1] - len(self._w)), (0, 0)))
        for _ in range(newton_steps if self._for_classes else 1):
            if self.groups:
                self._newton_step(UPDATES if self._for_classes else 2 * UPDATES)
                self._prune()

    def _newton_step(self, n_updates: int) -> None:
        slopes, curvatures = self.derivatives()
        damping = CLASS_DAMPING if slopes.shape[1] > 1 else 1.0
        grams, moments, start = [], self._X.T @ slopes, self._w.copy()
        for output, curvature in enumerate(curvatures.T):
            weighted = self._X * np.sqrt(damping * curvature)[:, None]
            grams.append(weighted.T @ weighted)
            moments[:, output] += grams[-1] @ start[:, output]
        first_noise = self.noise
        for _ in range(n_updates):
            penalty, degrees = self._penalty(), np.zeros(len(start))
            for output, gram in enumerate(grams):
                scale = first_noise / self.noise
                solved = _solve(gram * scale, penalty, moments[:, output] * scale)
                self._w[:, output] = solved[0]
                degrees += solved[1]
            self._update_variances(degrees)
        if self._for_classes:
            step = self._w - start
            self._w = min((start + size * step for size in _STEP_SIZES), key=self._class_loss)

    def _update_variances(self, degrees: Array) -> None:
        owners = self._owners()
        counts = np.bincount(owners, degrees[1:]).clip(1e-9)
        squares = np.bincount(owners, np.square(self._w[1:]).sum(axis=1))
        variances = (squares / counts).clip(1e-12)
        pools = np.array([group.pool for group in self.groups])
        for pool in set(pools) - {""}:
            members = pools == pool
            typical = np.exp(
                np.average(np.log(variances[members]), weights=counts[members].clip(max=1))
            )
            pooled = (squares + POOLING * typical) / (counts + POOLING)
            variances[members] = np.maximum(variances, pooled)[members]
        most = MOST_LOGIT_VARIANCE if self._for_classes else MOST_VARIANCE
        for group, variance, count, square in zip(
            self.groups, variances.clip(max=most), counts, squares, strict=True
        ):
            group.variance, group.degrees = float(variance), float(count)
            group.spread = float(square) / group.features.shape[1]
        if not self._for_classes:
            errors = (self._weight * np.square(self._target - self._X @ self._w)).sum()
            self.noise = max(errors / max(self._weight.sum() - degrees.sum(), 1), LEAST_NOISE)

    def _prune(self) -> None:
        is_kept = np.array([bool(g.pool) or g.degrees > LEAST_DEGREES for g in self.groups])
        if not is_kept.all():
            kept = np.flatnonzero(np.r_[True, is_kept[self._owners()]])
            self._X, self._w = self._X.take(kept, axis=1), self._w[kept]
            self.groups = [g for g, keep in zip(self.groups, is_kept, strict=True) if keep]

    def _owners(self) -> Array:
        return np.arange(len(self.groups)).repeat([g.features.shape[1] for g in self.groups])

    def _penalty(self) -> Array:
        variances = np.array([group.variance for group in self.groups])
        return np.r_[_INTERCEPT_PENALTY, 1 / variances[self._owners()]]

    def _class_loss(self, w: Array) -> float:
        scores = self._X @ w
        is_binary = scores.shape[1] == 1
        totals = np.logaddexp(0, scores[:, 0]) if is_binary else special.logsumexp(scores, axis=1)
        losses = totals - (self._target * scores).sum(axis=1)
        return float(self._weight[:, 0] @ losses + self._penalty() @ np.square(w).sum(axis=1) / 2)


def _solve(gram: Array, penalty: Array, moments: Array) -> tuple[Array, Array]:
    """The ridge weights, and how far the rows determine each, from 0 to 1. Overwrites ``gram``."""
    diagonal = np.diag_indices_from(gram)
    # Without this floor, rounding could leave an exact fit on repeated columns indefinite.
    penalty = np.maximum(penalty, 1e-11 * gram[diagonal])
    gram[diagonal] += penalty
    factor = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return inverse.T @ (inverse @ moments), 1 - penalty * np.einsum("ij,ij->j", inverse, inverse)
