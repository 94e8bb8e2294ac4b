"""Learns a variance for the weights of each group of features, by marginal likelihood.

This is MacKay's evidence procedure, as used for the smoothness of additive models. With ``gamma``
the number of weights that the rows determine in a group, its variance is updated to
``|w|^2 / gamma``. Classes are handled by Newton's quadratic model of the logistic loss.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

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
UPDATES, CLASS_UPDATES = 4, 2
# A penalty is at least this many rounding errors of its diagonal, which keeps the system definite.
ROUNDINGS = 200
# A group that determines fewer weights than this is dropped. So is a feature whose weight the rows
# could determine by less than this share, even if it stood alone.
LEAST_DEGREES, LEAST_SHARE = 0.1, 0.02
# A pooled group's variance is at least what it would be with this many typical weights more, so
# that a column with a weak effect is shrunk, and not dropped.
POOLING = 0.5
# Each class's Newton step ignores the others', so together they may overshoot.
_STEP_SIZES = (1.0, 0.5, 0.25, 0.05)
_INTERCEPT_PENALTY = 1e-2


@dataclass(eq=False)
class Group:
    """Features whose weights share a variance. Groups of one ``pool`` borrow from each other."""

    key: Hashable
    variance: float
    pool: str = ""
    degrees: float = 0.0
    spread: float = 0.0  # the variance of its part of the scores, about
    means: Array = field(init=False)  # of the features that it was added with
    kept: Array = field(init=False)  # the positions of those that remain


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
    column for two, or booleans for tags.
    """

    def __init__(self, target: Array, weight: Array, for_classes: bool) -> None:
        self.groups: list[Group] = []
        self.noise = 1.0  # the variance of a number about its score; 1 for classes
        self._target, self._weight, self._for_classes = target, weight[:, None], for_classes
        # Numbers may have nearly equal columns, whose difference float32 would lose.
        self._X = np.ones((len(target), 1), np.float32 if for_classes else np.float64)
        self._w, self._gram = np.zeros((1, target.shape[1])), weight.sum().reshape(1, 1)
        # Each output is then a yes or a no of its own.
        self._is_binary = target.shape[1] == 1 or target.dtype == bool
        if for_classes:
            shares = (weight @ target / weight.sum()).clip(1e-6, 1 - 1e-6)
            self._w[0] = special.logit(shares) if self._is_binary else np.log(shares)

    @property
    def n_features(self) -> int:
        return len(self._w) - 1

    def derivatives(self) -> tuple[Array, Array]:
        """Of the log likelihood by each row's scores: the first, and minus the second."""
        scores = self._scores(self._w)
        if not self._for_classes:
            precision = self._weight / self.noise
            return precision * (self._target - scores), precision
        p = special.expit(scores) if self._is_binary else special.softmax(scores, axis=1)
        return self._weight * (self._target - p), self._weight * p * (1 - p)

    def add(self, groups: Sequence[tuple[Group, Array]], newton_steps: int = 2) -> None:
        """Refit with more groups and their features, and drop what determines next to nothing."""
        parts, shares = [self._X], self._weight[:, 0] / self._weight.sum()
        for group, features in groups:
            group.means, group.kept = shares @ features, np.arange(features.shape[1])
            parts.append(features - group.means)
            self.groups.append(group)
        self._X, n_old = np.concatenate(parts, axis=1, dtype=self._X.dtype), len(self._w)
        self._w = np.pad(self._w, ((0, self._X.shape[1] - n_old), (0, 0)))
        if not self._for_classes:  # the rows' weights are fixed, so the old products still hold
            new = self._X.T @ (self._weight * self._X[:, n_old:])
            self._gram = np.hstack([np.vstack([self._gram, new[:n_old].T]), new])
        for _ in range(newton_steps if self._for_classes else 1):
            if self.groups:
                self._newton_step()

    def _newton_step(self) -> None:
        slopes, curvatures = self.derivatives()
        grams, start, first_noise = [self._gram / self.noise], self._w.copy(), self.noise
        if self._for_classes:
            roots = np.sqrt(curvatures.T).astype(np.float32)
            weighted = (self._X * root[:, None] for root in roots)
            grams = [(X.T @ X).astype(np.float64) for X in weighted]
        moments = (self._X.T @ slopes.astype(self._X.dtype)).astype(np.float64)
        moments += np.transpose([gram @ w for gram, w in zip(grams, start.T, strict=True)])
        rounding = ROUNDINGS * float(np.finfo(self._X.dtype).eps)
        for _ in range(CLASS_UPDATES if self._for_classes else UPDATES):
            penalty, degrees, scale = (
                self._penalty(),
                np.zeros(len(start)),
                first_noise / self.noise,
            )
            for output, gram in enumerate(grams):
                solved = _solve(gram * scale, penalty, moments[:, output] * scale, rounding)
                self._w[:, output] = solved[0]
                degrees += solved[1]
            self._update_variances(degrees)
        if self._for_classes:
            step = self._w - start
            self._w = min((start + size * step for size in _STEP_SIZES), key=self._class_loss)
        self._prune(np.max([gram.diagonal() for gram in grams], axis=0) * first_noise / self.noise)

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
            group.spread = float(square) / len(group.kept)
        if not self._for_classes:
            errors = (self._weight * np.square(self._target - self._X @ self._w)).sum()
            self.noise = max(errors / max(self._weight.sum() - degrees.sum(), 1), LEAST_NOISE)

    def _prune(self, information: Array) -> None:
        is_kept = information / self._penalty() > LEAST_SHARE
        is_kept[0], start = True, 1
        for group in self.groups:
            own, start = is_kept[start : start + len(group.kept)], start + len(group.kept)
            if group.pool == "line" or (not group.pool and group.degrees < LEAST_DEGREES):
                own[:] = bool(group.pool)
            group.kept = group.kept[own]
        if not is_kept.all():
            kept = np.flatnonzero(is_kept)
            self._X, self._w = self._X.take(kept, axis=1), self._w[kept]
            self._gram = self._gram if self._for_classes else self._gram[np.ix_(kept, kept)]
            self.groups = [group for group in self.groups if len(group.kept)]

    def _scores(self, w: Array) -> Array:
        return (self._X @ w.astype(self._X.dtype)).astype(np.float64)

    def _owners(self) -> Array:
        return np.arange(len(self.groups)).repeat([len(g.kept) for g in self.groups])

    def _penalty(self) -> Array:
        variances = np.array([group.variance for group in self.groups])
        return np.r_[_INTERCEPT_PENALTY, 1 / variances[self._owners()]]

    def _class_loss(self, w: Array) -> float:
        scores = self._scores(w)
        if self._is_binary:
            totals = np.logaddexp(0, scores).sum(axis=1)
        else:
            totals = special.logsumexp(scores, axis=1)
        losses = totals - (self._target * scores).sum(axis=1)
        return float(self._weight[:, 0] @ losses + self._penalty() @ np.square(w).sum(axis=1) / 2)


def _solve(gram: Array, penalty: Array, moments: Array, rounding: float) -> tuple[Array, Array]:
    """The ridge weights, and how far the rows determine each, from 0 to 1. Overwrites ``gram``."""
    diagonal = np.diag_indices_from(gram)
    penalty = np.maximum(penalty, rounding * gram[diagonal])
    gram[diagonal] += penalty
    factor, failed = lapack.dpotrf(gram.T, lower=True)
    if failed:  # many copies of a column add up their rounding errors
        gram[diagonal] -= penalty
        return _solve(gram, penalty, moments, 10 * rounding)
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return inverse.T @ (inverse @ moments), 1 - penalty * np.einsum("ij,ij->j", inverse, inverse)
