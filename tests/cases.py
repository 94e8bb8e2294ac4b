"""Every registered noise and loss, and small data to try them on."""

import numpy as np
from scipy import sparse

from mcflearn._core.losses import LOSSES
from mcflearn.noise import NOISES, Gaussian, Noise

N_FEATURES = 4


class Shrinking(Noise):
    """A user's own noise: biased, not linear, and it corrupts zeros. x becomes x/2 + level or x."""

    def mean(self, x, level):
        return 0.75 * x + level / 2

    def variance(self, x, level):
        return (level - x / 2) ** 2 / 4

    def cgf(self, t, x, level):
        gap = level - x / 2
        share = 1 / (1 + np.exp(-t * gap))
        value = t * x + np.logaddexp(0, t * gap) - np.log(2)
        return value, x + gap * share, gap**2 * share * (1 - share)

    def sample(self, x, level, rng):
        return np.where(rng.random(x.shape) < 0.5, x / 2 + level, x)


COVARIANCE = 0.5 * np.eye(N_FEATURES) + 0.5
NOISE_CASES = {
    **{name: {"noise": name, "noise_level": 0.4} for name in NOISES},
    "own": {"noise": Shrinking(), "noise_level": 0.4},
    "per_feature": {"noise": "blankout", "noise_level": [0.2, 0, 0.7, 0.5]},
    "correlated": {"noise": Gaussian(COVARIANCE), "noise_level": [0.4, 0.2, 0.5, 0.3]},
    "groups": {
        "noise": [
            ("poisson", 1, [0]),
            ("centered_blankout", 0.3, [1]),
            (Gaussian(COVARIANCE[:2, :2]), 0.5, [2, 3]),
        ]
    },
}
# Each with the number of classes to try it on.
LOSS_CASES = {
    f"{loss}-{approximation}-{n_classes}{'-multinomial' * multinomial}": (
        {
            "loss": loss,
            "approximation": approximation or "auto",
            "multi_class": "multinomial" if multinomial else "ovr",
        },
        n_classes,
    )
    for loss, forms in LOSSES.items()
    for approximation, multinomial in forms
    for n_classes in ([3] if multinomial else [2, 3])
}


def counts(n_classes=2, n_rows=30, n_features=N_FEATURES, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    rates = rng.gamma(1, 1, (n_classes, n_features))
    return rng.poisson(rates[y]).astype(float), y


def words(n_classes=2, n_rows=1500, n_features=2000, seed=0):
    """Sparse counts, enough of them for float32 and for threads."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    rates = 25 / np.arange(10, n_features + 10) * rng.lognormal(0, 0.2, (n_classes, n_features))
    return sparse.csr_matrix(rng.poisson(rates[y]).astype(float)), y
