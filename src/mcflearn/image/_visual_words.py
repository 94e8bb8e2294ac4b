"""The scikit-learn transformer around a codebook of visual words."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from mcflearn._types import Array, Matrix
from mcflearn.image._patches import learn_codebook
from mcflearn.image._patches.images import ImagesLike


class VisualWords(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn grey or colour images into sparse counts of visual words.

    Every patch of an image, at stride 1, is normalised for contrast, whitened, and
    assigned to the nearest of ``n_words`` centres that ``fit`` finds by spherical k-means. The
    features are how often each centre occurs in each quadrant (after Coates, Lee and Ng, 2011).

    ``X`` is an array of shape (n_images, height, width) or (n_images, height, width, channels), or
    a list of arrays, Pillow images or paths of image files, in any mix of sizes and pixel ranges.

    Parameters
    ----------
    n_words : int, default=2048
        Centres, at most 16,384. There are always ``4 * n_words`` features.
    patch_size : int, default=7
        The side of a patch in pixels, from 2 to 16.
    image_size : "auto", int or (height, width), default="auto"
        The size that every image is stretched to, from ``patch_size + 1`` to 256 a side. "auto" is
        the training images' median size once each is shrunk to at most 64 a side.
    random_state : int, RandomState or None, default=0
        Seeds the sample of patches and the first centres.
    n_jobs : int or None, default=None
        Threads; None and -1 are one for each core. The result does not depend on it.
    progress : bool or None, default=None
        Whether to show a progress bar. None shows one for long jobs at a terminal or in a notebook.

    Attributes
    ----------
    codebook_ : Codebook
        The fitted words. Its ``image_shape`` is the height, width and colours in use.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from mcflearn.image import VisualWords
    >>> images = load_digits().images[:100]
    >>> counts = VisualWords(n_words=50, patch_size=5).fit_transform(images)
    >>> counts.shape
    (100, 200)
    >>> int(counts[0].sum())  # an 8 x 8 image has 4 x 4 patches
    16
    """

    def __init__(
        self,
        n_words: int = 2048,
        *,
        patch_size: int = 7,
        image_size: str | int | tuple[int, int] = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.n_words = n_words
        self.patch_size = patch_size
        self.image_size = image_size
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: ImagesLike, y: object = None) -> Self:
        """Learn the words from a random sample of the images' patches.

        Parameters
        ----------
        X : array of images, or list of arrays, Pillow images or paths
        y : ignored

        Returns
        -------
        self
        """
        seed = check_random_state(self.random_state).randint(np.iinfo(np.int32).max)
        self.codebook_ = learn_codebook(
            X,
            self.n_words,
            self.patch_size,
            self.image_size,
            np.random.default_rng(seed),
            self.n_jobs,
            self.progress,
        )
        return self

    def transform(self, X: ImagesLike) -> Matrix:
        """Count each word in each quadrant of each image.

        Parameters
        ----------
        X : array of images, or list of arrays, Pillow images or paths

        Returns
        -------
        CSR matrix of float32, of shape (n_images, 4 * n_words)
        """
        check_is_fitted(self)
        return self.codebook_.transform(X, self.n_jobs, self.progress)

    def fit_transform(self, X: ImagesLike, y: object = None) -> Matrix:
        """Learn the words and count them in the same images.

        Parameters
        ----------
        X : array of images, or list of arrays, Pillow images or paths
        y : ignored

        Returns
        -------
        CSR matrix of float32, of shape (n_images, 4 * n_words)
        """
        images = list(X) if isinstance(X, Iterator) else X
        return self.fit(images).transform(images)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Name the features, as in ``top_left_word0``.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        check_is_fitted(self)
        return np.array(self.codebook_.feature_names(), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
