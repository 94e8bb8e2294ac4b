"""fastText behind scikit-learn's methods."""

import re
import tempfile
import time
from pathlib import Path

import fasttext
import numpy as np
from joblib import cpu_count

from benchmarks import datasets


class FastText:
    """Word 1-2-grams for some epochs: one fit, with no search.

    ``small`` has half the default dimensions and a tenth of the buckets, which is faster.
    """

    def __init__(self, epochs: int = 25, small: bool = True) -> None:
        self.epochs = epochs
        self.sizes = {"dim": 50, "bucket": 200_000} if small else {}

    def fit(self, texts: list[str], y):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "train.txt"
            order = np.random.default_rng(0).permutation(len(texts))
            path.write_text("".join(self._line(texts[i], y[i]) for i in order), encoding="utf-8")
            began = time.perf_counter()
            self.model = fasttext.train_supervised(
                str(path), epoch=self.epochs, lr=1.0, wordNgrams=2, **self.sizes,
                thread=cpu_count(), verbose=0,
            )  # fmt: skip
            self.seconds = time.perf_counter() - began
        return self

    def score(self, texts: list[str], y) -> float:
        labels, _ = self.model.predict([self.words(text) for text in texts])
        return np.mean(
            [found == [f"__label__{true}"] for found, true in zip(labels, y, strict=True)]
        )

    def _line(self, text: str, label: str) -> str:
        return f"__label__{label} {self.words(text)}\n"

    def words(self, text: str) -> str:
        return " ".join(re.findall(datasets.TOKEN_PATTERN, text.lower()))
