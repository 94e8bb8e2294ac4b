"""Random texts whose labels are known to follow from their words."""

import numpy as np

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
WORDS = np.array(["".join(word) for word in np.random.default_rng(0).choice(LETTERS, (600, 6))])


def sample(n_texts, shares=(0.5, 0.5), seed=0, signal=0.25, length=12):
    """Texts of random words, of which the share ``signal`` comes from the class's own twenty."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_texts, p=shares)
    own = 20 * y[:, None] + rng.integers(20, size=(n_texts, length))
    chosen = np.where(rng.random(own.shape) < signal, own, rng.integers(600, size=own.shape))
    return [" ".join(row) for row in WORDS[chosen]], y
