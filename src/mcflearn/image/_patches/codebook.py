"""Counting visual words.

A contrast-normalised patch p is whitened to (p - m) Z and belongs to the unit centre c with the
largest (p - m) Z c. That is linear in p, so mean, whitening and centres fold into one matrix, and
encoding is one float32 product and an argmax.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.schema import Part, Schema, floats, integer, tuple_of
from mcflearn.image._patches.batches import map_batches
from mcflearn.image._patches.images import Images, ImagesLike

QUADRANTS = ("top_left", "top_right", "bottom_left", "bottom_right")
MAX_SIDE = 256
MAX_PATCH_SIZE = 16
MAX_WORDS = 16_384
IMAGES_PER_BATCH = 32

# The share of its mean that a patch loses. The rest tells a bright region from a dark one.
BRIGHTNESS_REMOVED = 0.5
# Added to a patch's mean square (its image's is 1), so that flat patches stay flat.
CONTRAST_FLOOR = 0.1
# Scores held at once: few enough to stay in cache, and enough to repay BLAS for packing the words.
TILE_SCORES = 700_000


@dataclass(frozen=True, eq=False)
class Codebook(Part):
    """Everything that is needed to turn images into counts.

    Attributes
    ----------
    image_shape : tuple of int
        The height, width and colours (1 or 3) that every image is brought to.
    patch_size : int
        The side of a patch.
    n_words : int
        Columns per quadrant.
    filters : float32 array of shape (patch_size ** 2 * colours + 1, at most n_words)
        Each word's weights on a normalised patch, then its offset. Words that the training images
        had too few distinct patches to define have no filter, and are never counted.
    """

    image_shape: tuple[int, ...]
    patch_size: int
    n_words: int
    filters: Array

    schema = Schema(
        image_shape=tuple_of(integer), patch_size=integer, n_words=integer, filters=floats(2)
    )

    def __post_init__(self) -> None:
        # A model file may hold anything, and these numbers decide how much is allocated.
        height, width, n_colours = self.image_shape
        check_sizes(self.n_words, self.patch_size, (height, width))
        n_rows, n_filters = self.filters.shape
        if (
            n_colours not in (1, 3)
            or n_rows != self.patch_size**2 * n_colours + 1
            or not 1 <= n_filters <= self.n_words
        ):
            raise ValueError(
                f"filters of shape {self.filters.shape} do not suit {self.n_words} words of side "
                f"{self.patch_size} in {n_colours} colours."
            )

    @property
    def n_features(self) -> int:
        return len(QUADRANTS) * self.n_words

    def feature_names(self) -> list[str]:
        return [f"{quadrant}_word{word}" for quadrant in QUADRANTS for word in range(self.n_words)]

    def transform(
        self, images: ImagesLike, n_jobs: int | None = None, progress: bool | None = None
    ) -> Matrix:
        """Return a float32 CSR matrix of counts, a row for each array, Pillow image or path."""
        collection = Images(images)
        first_columns = self._quadrant_of_each_patch() * self.n_words

        def encode(batch: range) -> Matrix:
            counts = np.empty((len(batch), self.n_features), dtype=np.float32)
            # One image at a time, so that rounding cannot make its row depend on its neighbours.
            for row, index in enumerate(batch):
                image = collection.standardised(index, self.image_shape)
                patches = normalise_patches(patch_windows(image, self.patch_size))
                columns = first_columns + best_words(patches, self.filters)
                counts[row] = np.bincount(columns, minlength=self.n_features)
            return sparse.csr_matrix(counts)

        with progress_bar("Counting visual words", 1, progress) as advance, Workers(n_jobs) as pool:
            blocks = map_batches(pool, advance, encode, len(collection), IMAGES_PER_BATCH)
        return sparse.vstack(blocks, format="csr")

    def _quadrant_of_each_patch(self) -> Array:
        n_rows, n_columns = (side - self.patch_size + 1 for side in self.image_shape[:2])
        lower = 2 * np.arange(n_rows) >= n_rows
        right = 2 * np.arange(n_columns) >= n_columns
        return (2 * lower[:, None] + right).ravel()


def check_sizes(n_words: int, patch_size: int, image_size: tuple[int, ...] = ()) -> None:
    _check_integer("n_words", n_words, 1, MAX_WORDS)
    _check_integer("patch_size", patch_size, 2, MAX_PATCH_SIZE)
    for side in image_size:
        # Each quadrant needs a patch.
        _check_integer("A side of image_size", side, patch_size + 1, MAX_SIDE)


def _check_integer(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high:,}, got {value!r}.")


def patch_windows(image: Array, patch_size: int) -> Array:
    """View every patch at stride 1, in shape (rows, columns, patch_size, patch_size * colours)."""
    height, _, n_colours = image.shape
    lines = image.reshape(height, -1)
    return sliding_window_view(lines, (patch_size, patch_size * n_colours))[:, ::n_colours]


def normalise_patches(windows: Array) -> Array:
    """Return a row per patch, normalised for contrast, and ending in a 1 for the offset."""
    n_values = windows.shape[-2] * windows.shape[-1]
    values = windows.reshape(-1, n_values)
    values = values - np.einsum("ij->i", values)[:, None] * (BRIGHTNESS_REMOVED / n_values)
    contrast = np.sqrt(np.einsum("ij,ij->i", values, values) / n_values + CONTRAST_FLOOR)
    patches = np.ones((len(values), n_values + 1), dtype=np.float32)
    np.divide(values, contrast[:, None], out=patches[:, :-1])
    return patches


def best_words(patches: Array, filters: Array) -> Array:
    """Return ``(patches @ filters).argmax(axis=1)`` without holding all the scores."""
    tile_rows = max(1, min(len(patches), TILE_SCORES // filters.shape[1]))
    scores = np.empty((tile_rows, filters.shape[1]), dtype=np.float32)
    words = np.empty(len(patches), dtype=np.intp)
    for start in range(0, len(patches), tile_rows):
        tile = patches[start : start + tile_rows]
        np.matmul(tile, filters, out=scores[: len(tile)]).argmax(
            axis=1, out=words[start : start + tile_rows]
        )
    return words
