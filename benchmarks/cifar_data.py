"""CIFAR-10 (Krizhevsky, 2009) from the folder that MCFLEARN_CIFAR names (see docs/images.md)."""

import os
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import sparse

from mcflearn.image import VisualWords

PARTS = ("train", "test")


def files(part: str, limit: int | None = None) -> tuple[list[Path], np.ndarray]:
    """The first ``limit`` paths, named like ``0_frog.png``, by number, and their labels."""
    root = os.environ.get("MCFLEARN_CIFAR")
    paths = list(Path(root, part).glob("*_*.png")) if root else []
    if not paths:
        raise SystemExit("Set MCFLEARN_CIFAR to the folder that docs/images.md describes.")
    paths = sorted(paths, key=lambda path: int(path.stem.partition("_")[0]))[:limit]
    return paths, np.array([path.stem.partition("_")[2] for path in paths])


def images(part: str, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Pixels as uint8 of shape (n, 32, 32, 3), and labels."""
    paths, labels = files(part, limit)
    return np.stack([np.asarray(Image.open(path).convert("RGB")) for path in paths]), labels


def cache_file(cache: str | Path, part: str, n_words: int, limit: int | None) -> Path:
    return Path(cache, f"cifar-{part}-{n_words}-words-{limit or 'all'}.npz")


def counts(cache: str | Path, n_words: int = 2048, limit: int | None = None) -> tuple:
    """X_train, y_train, X_test, y_test, with words learned from the training images alone.

    ``limit`` keeps the first images of each part. The counts are kept in the folder ``cache``.
    """
    (train, y_train), (test, y_test) = (files(part, limit) for part in PARTS)
    stored = [cache_file(cache, part, n_words, limit) for part in PARTS]
    if not all(path.exists() for path in stored):
        words = VisualWords(n_words).fit(train)
        for path, part in zip(stored, (train, test), strict=True):
            store(words.transform(part), path)
    return sparse.load_npz(stored[0]), y_train, sparse.load_npz(stored[1]), y_test


def store(matrix: sparse.csr_matrix, path: Path) -> None:
    """Write under another name first, so that an interrupted run leaves no half-written cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".unfinished.npz")
    sparse.save_npz(unfinished, matrix, compressed=False)
    unfinished.replace(path)
