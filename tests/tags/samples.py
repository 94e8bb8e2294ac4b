import numpy as np

TAGS = ["baking", "bread", "cheese", "rice"]
WORDS = [["oven", "flour"], ["loaf", "crust"], ["brie", "cheddar"], ["paddy", "basmati"]]


def made_up(n_rows, seed):
    """Numbers and texts that each tell the same four tags. About a fifth of the rows have none."""
    rng = np.random.default_rng(seed)
    causes = rng.normal(size=(n_rows, 4))
    Y = (causes + rng.normal(0, 0.2, causes.shape) > [0, 0.4, 0.8, 1.2]).astype(int)
    X = np.hstack([causes, causes + rng.normal(0, 0.3, causes.shape)])
    filler = rng.choice(["how", "do", "we", "keep", "my", "old", "warm", "some"], (n_rows, 4))
    texts = [
        " ".join([*words, *(rng.choice(WORDS[tag]) for tag in np.flatnonzero(row))])
        for words, row in zip(filler, Y, strict=True)
    ]
    return X, texts, Y


def as_lists(Y):
    return [[TAGS[tag] for tag in np.flatnonzero(row)] for row in Y]


X, TEXTS, Y = made_up(300, 0)
NEW_X, NEW_TEXTS, NEW_Y = made_up(1000, 1)
