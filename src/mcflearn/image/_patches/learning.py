"""Learning a codebook: sample patches, whiten them, and cluster their directions by k-means."""

from functools import partial

import numpy as np
from scipy import sparse

from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn.image._patches.batches import BatchMapper, map_batches
from mcflearn.image._patches.codebook import (
    IMAGES_PER_BATCH,
    Codebook,
    best_words,
    check_sizes,
    normalise_patches,
    patch_windows,
)
from mcflearn.image._patches.images import Images, ImagesLike

AUTO_MAX_SIDE = 64
SURVEYED_IMAGES = 256
SAMPLED_IMAGES = 20_000
PATCHES_PER_WORD = 200
MIN_PATCHES, MAX_PATCHES = 20_000, 400_000
PATCHES_PER_BATCH = 8192
# Stopped early: k-means run for longer gave a higher held-out error (see docs/images.md).
KMEANS_ROUNDS = 2
# Added to the eigenvalues of the patches' covariance, so that whitening does not blow up noise.
WHITENING_FLOOR = 0.05


def learn_codebook(
    images: ImagesLike,
    n_words: int,
    patch_size: int,
    image_size: str | int | tuple[int, int],
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: bool | None,
) -> Codebook:
    """Fit a codebook to images. The arguments are those of ``VisualWords``."""
    size = _given_size(image_size)
    check_sizes(n_words, patch_size, size)
    n_words, patch_size = int(n_words), int(patch_size)
    collection = Images(images)
    chosen = rng.permutation(len(collection))[:SAMPLED_IMAGES]
    n_patches = min(max(PATCHES_PER_WORD * n_words, MIN_PATCHES), MAX_PATCHES)

    with (
        progress_bar("Learning visual words", 2 + KMEANS_ROUNDS, progress) as advance,
        Workers(n_jobs) as pool,
    ):
        in_batches: BatchMapper = partial(map_batches, pool, advance)
        shape = _common_shape(collection, chosen[:SURVEYED_IMAGES], size, patch_size, in_batches)
        patches = _sample_patches(collection, chosen, shape, patch_size, n_patches, rng, in_batches)
        mean = patches.mean(axis=0, dtype=np.float64)
        patches -= mean
        whitening = _whitening(patches)
        patches = patches @ whitening
        centres = _spherical_kmeans(_scale_to_unit_length(patches), n_words, rng, in_batches)
        weights = whitening @ centres.T
        filters = np.vstack([weights, -mean @ weights]).astype(np.float32)
    return Codebook(shape, patch_size, n_words, filters)


def _given_size(image_size: str | int | tuple[int, int]) -> tuple[int, ...]:
    """Return (height, width), or () where the images are to decide."""
    if isinstance(image_size, str) and image_size == "auto":
        return ()
    if isinstance(image_size, int | np.integer):
        return (int(image_size),) * 2
    if isinstance(image_size, tuple | list) and len(image_size) == 2:
        return tuple(image_size)
    raise ValueError(
        f"image_size must be 'auto', an integer or (height, width), got {image_size!r}."
    )


def _common_shape(
    images: Images,
    chosen: Array,
    size: tuple[int, ...],
    patch_size: int,
    in_batches: BatchMapper,
) -> tuple[int, int, int]:
    def survey(batch: range) -> list[tuple[int, int, int]]:
        return [images.shape(index, AUTO_MAX_SIDE) for index in chosen[batch]]

    shapes = np.vstack(in_batches(survey, len(chosen), IMAGES_PER_BATCH))
    if not size:
        sides = shapes[:, :2] / np.maximum(1, shapes[:, :2].max(axis=1) / AUTO_MAX_SIDE)[:, None]
        size = tuple(max(round(side), patch_size + 1) for side in np.median(sides, axis=0))
    return int(size[0]), int(size[1]), int(shapes[:, 2].max())


def _sample_patches(
    images: Images,
    chosen: Array,
    shape: tuple[int, int, int],
    patch_size: int,
    n_patches: int,
    rng: np.random.Generator,
    in_batches: BatchMapper,
) -> Array:
    """Return about ``n_patches`` normalised patches, as many from each chosen image."""
    n_rows, n_columns = (side - patch_size + 1 for side in shape[:2])
    per_image = min(-(-n_patches // len(chosen)), n_rows * n_columns)
    places = [rng.choice(n_rows * n_columns, per_image, replace=False) for _ in chosen]
    patches = np.empty((len(chosen), per_image, patch_size**2 * shape[2]), dtype=np.float32)

    def sample(batch: range) -> None:
        for position in batch:
            windows = patch_windows(images.standardised(chosen[position], shape), patch_size)
            rows, columns = np.divmod(places[position], n_columns)
            patches[position] = normalise_patches(windows[rows, columns])[:, :-1]

    in_batches(sample, len(chosen), IMAGES_PER_BATCH)
    return patches.reshape(-1, patches.shape[2])


def _whitening(centred: Array) -> Array:
    """Return the ZCA matrix of centred rows."""
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    return ((axes / np.sqrt(variances + WHITENING_FLOOR)) @ axes.T).astype(np.float32)


def _scale_to_unit_length(rows: Array) -> Array:
    """Scale rows in place, leaving rows of zeros as they are."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.divide(rows, lengths, out=rows, where=lengths > 0)


def _spherical_kmeans(
    points: Array, n_centres: int, rng: np.random.Generator, in_batches: BatchMapper
) -> Array:
    """Return at most ``n_centres`` unit vectors, each the mean direction of its nearest points."""
    # Start from distinct points: the copies of a plain background would all be one centre.
    fingerprints = np.einsum("ij,j->i", points, rng.standard_normal(points.shape[1], np.float32))
    distinct = np.unique(fingerprints, return_index=True)[1]
    centres = points[rng.permutation(distinct)[:n_centres]]

    def assign(batch: range) -> Array:
        return best_words(points[batch.start : batch.stop], centres.T)

    ones, every_point = np.ones(len(points), dtype=np.float32), np.arange(len(points))
    for _ in range(KMEANS_ROUNDS):
        nearest = np.concatenate(in_batches(assign, len(points), PATCHES_PER_BATCH))
        members = sparse.csr_array((ones, (nearest, every_point)), (len(centres), len(points)))
        in_use = np.diff(members.indptr) > 0
        centres[in_use] = _scale_to_unit_length(members @ points)[in_use]
    return centres
