"""The marginalized stacked denoiser: least squares from corrupted rows back to clean ones."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mcflearn._core.density.fitting import MODEST
from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.data import Data
from mcflearn._core.fitting.fit import fit
from mcflearn._core.fitting.training import local_blocks, prepare
from mcflearn._core.linalg.column_stats import ColumnStats
from mcflearn._core.linalg.matrices import row_tiles
from mcflearn._core.linalg.workers import Workers
from mcflearn._core.solvers.newton import Status
from mcflearn._io.files.errors import advice
from mcflearn._types import Array, Matrix
from mcflearn._utils.parameters import check_count, check_non_negative
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.validation import check_matrix
from mcflearn.linear_model._base import unchanged_on_error
from mcflearn.linear_model._denoiser_stack import DenoiserStack, Layer
from mcflearn.linear_model._missing import complete
from mcflearn.noise import NOISES, Blankout, Gaussian, Noise
from mcflearn.noise._choice import as_noise, checked_level

DEFAULT_LEVEL = 0.9
DEFAULT_OUTPUTS, FEWEST_OUTPUTS = 2000, 16
# By default a layer has no more weights than this, which take 200 MB in float32.
MAX_WEIGHTS = 50_000_000
# One solve covers this many weights, and a layer with more, for sparse rows, stores float32.
SOLVE_WEIGHTS = 1 << 23
# Sparse columns are made dense, as targets, this many values at a time.
SOLVE_TARGETS = 1 << 24
MAX_STEPS = 200
# Outputs that differ by less than this differ by rounding error, which must not be scaled up.
LEAST_VARIANCE = 1e-24


class MarginalizedDenoiser(TransformerMixin, BaseEstimator):
    """Features learned from unlabelled rows, which carry a model from one domain to another.

    A layer minimises ``sum_n E[|W corrupted(x_n) + b - x_n|^2] / 2 + alpha |W|^2 / 2`` in closed
    form, and hands ``tanh(W x + b)`` to the next (Chen, Xu, Weinberger and Sha, 2012). The result
    is the input beside every layer's output, each scaled to the input's total variance. Since
    tanh flattens large values, give it features no larger than about 1, such as tf-idf.

    Parameters
    ----------
    noise : str or Noise, default="blankout"
        A noise that is defined only for counts ("poisson", "subsampling", "thinning") corrupts the
        input alone. Later layers then get blankout at 0.9.
    noise_level : float or array-like of shape (n_features,), default=0.9
    n_layers : int, default=2
    n_components : int, optional
        How many features are reconstructed: those that are most often not zero. None is 2,000, or
        fewer where the first layer would have more than 50 million weights.
    alpha : float, default=1e-5
        The strength of the L2 penalty. The noise does nearly all of the regularising.
    tol : float, default=1e-5
        The relative gap to reach for each reconstructed feature.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use.
    verbose : bool, optional
        Whether to show a progress bar. None shows one at a terminal, once two seconds have passed.

    Attributes
    ----------
    reconstructed_ : ndarray of shape (n_components,)
        The positions of the reconstructed features, in rising order.
    stack_ : DenoiserStack
        The layers' weights, and the scales of their blocks.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    The first two words go together, so a row with one of them gets some of the other:

    >>> from mcflearn import MarginalizedDenoiser
    >>> denoiser = MarginalizedDenoiser(noise_level=0.5, n_layers=1)
    >>> denoiser.fit([[1, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 1]]).get_feature_names_out().tolist()
    ['x0', 'x1', 'x2', 'layer1_x0', 'layer1_x1', 'layer1_x2']
    >>> denoiser.transform([[1, 0, 0]]).round(1).tolist()
    [[1.0, 0.0, 0.0, 1.2, 1.2, 0.8]]
    """

    def __init__(
        self,
        noise: Any = "blankout",
        noise_level: Any = DEFAULT_LEVEL,
        n_layers: int = 2,
        n_components: int | None = None,
        alpha: float = 1e-5,
        tol: float = 1e-5,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.noise = noise
        self.noise_level = noise_level
        self.n_layers = n_layers
        self.n_components = n_components
        self.alpha = alpha
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the layers.

        Parameters
        ----------
        X : array-like, sparse matrix or dataframe of shape (n_rows, n_features)
            Rows from every domain. NaN marks an absent value.
        y : ignored
        """
        n_layers = check_count("n_layers", self.n_layers)
        show = None if self.verbose is None else bool(self.verbose)
        with unchanged_on_error(self), Workers(self.n_jobs) as workers:
            X = check_matrix(self, X, reset=True)
            if sparse.issparse(X) and not X.has_canonical_format:
                X = X.copy()  # or SciPy would tidy the caller's matrix in place
                X.sum_duplicates()
            noise = _checked_noise(self.noise)
            level = checked_level(self.noise_level, noise, X.shape[1])
            data = _unlabelled(X)
            completed = complete(data, data.training(workers), workers, MODEST)
            X, columns = cast(Data, completed.data).X, completed.training.columns
            first = columns
            # Reports a noise that does not suit the data by the user's own column numbers.
            choose_noise(self.noise, level, columns, getattr(self, "feature_names_in_", None))
            reconstructed = targets = _most_frequent(X, self._count_outputs(columns))
            layers, scales = [], []
            with progress_bar("Denoising", n_layers * len(targets), show) as advance:
                for _ in range(n_layers):
                    layers.append(
                        self._fit_layer(X, columns, targets, noise, level, workers, advance)
                    )
                    X = layers[-1].apply(X)
                    columns = _unlabelled(X).training(workers).columns
                    scales.append(_matching_scale(columns, first))
                    noise, level = _next_noise(noise, level, targets)
                    targets = np.arange(len(targets))
            self.stack_ = DenoiserStack(
                first.mean, reconstructed, tuple(layers), np.array(scales), completed.missing
            )
            self.reconstructed_ = reconstructed
        return self

    def transform(self, X: Any) -> Matrix:
        """The input, with each NaN at its conditional mean, beside every layer's output.

        Returns
        -------
        ndarray or CSR matrix of shape (n_rows, n_features + n_layers * n_components)
            Sparse if X is.
        """
        check_is_fitted(self)
        return self.stack_.transform(check_matrix(self, X, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The input's names, then ``layer1_<name>`` and so on for the reconstructed features."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        learned = [
            f"layer{number}_{name}"
            for number in range(1, len(self.stack_.layers) + 1)
            for name in names[self.reconstructed_]
        ]
        return np.array([*names, *learned], dtype=object)

    def _count_outputs(self, columns: ColumnStats) -> int:
        n_inputs = max(1, columns.n_occupied)
        if self.n_components is not None:
            return check_count("n_components", self.n_components)
        return min(n_inputs, DEFAULT_OUTPUTS, max(FEWEST_OUTPUTS, MAX_WEIGHTS // n_inputs))

    def _fit_layer(
        self,
        X: Matrix,
        columns: ColumnStats,
        targets: Array,
        noise: Noise,
        level: Any,
        workers: Workers,
        advance: Callable[[float], None],
    ) -> Layer:
        alpha, tol = check_non_negative("alpha", self.alpha), check_non_negative("tol", self.tol)
        chosen = choose_noise(noise, level, columns)
        # Correlated noise can put an empty column to use, in cancelling the noise in others.
        inputs = np.flatnonzero(columns.occupied | bool(chosen.corruption.covariances))
        is_large = sparse.issparse(X) and len(inputs) * len(targets) > SOLVE_WEIGHTS
        dtype = np.float32 if is_large else np.float64
        weights, intercept = np.zeros((len(inputs), len(targets)), dtype), np.zeros(len(targets))
        if not len(inputs):
            return Layer(inputs, weights, intercept)
        used = X
        if len(inputs) < len(columns):
            used = X[:, inputs]
            chosen = replace(chosen, corruption=chosen.corruption.take(inputs))
        per_solve = SOLVE_WEIGHTS // len(inputs)
        if sparse.issparse(X):
            per_solve = min(per_solve, SOLVE_TARGETS // X.shape[0])
        for part in row_tiles(len(targets), 1, max(FEWEST_OUTPUTS, per_solve)):
            clean = X[:, targets[part]]
            clean = np.asarray(clean.toarray() if sparse.issparse(X) else clean, dtype=np.float64)
            training = prepare(local_blocks(used, clean, np.ones(len(clean)), workers), None)
            loss = choose_loss("quadratic", "auto", "auto", training, chosen.corruption)
            result = fit(training, FitConfig(loss, chosen, alpha, None, True, tol, MAX_STEPS))
            weights[:, part], intercept[part] = result.weights, result.intercept
            if result.status != Status.CONVERGED:
                message = advice(
                    python=f"{type(self).__name__} stopped short of tol={tol:g}. "
                    "Raise noise_level, alpha or tol.",
                    command="The features learned from --unlabelled did not fully converge.",
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
            advance(clean.shape[1])
        return Layer(inputs, weights, intercept)


def _checked_noise(noise: Any) -> Noise:
    if not isinstance(noise, Noise) and not (isinstance(noise, str) and noise in NOISES):
        names = ", ".join(map(repr, NOISES))
        raise ValueError(f"noise must be one of {names} or a Noise; got {noise!r}.")
    return as_noise(noise)


def _next_noise(noise: Noise, level: Any, targets: Array) -> tuple[Noise, Any]:
    """The noise for a layer's outputs, which may be negative and stand for ``targets`` alone."""
    if noise.non_negative:
        return Blankout(), DEFAULT_LEVEL
    if isinstance(noise, Gaussian) and noise.covariance is not None:
        noise = Gaussian(np.asarray(noise.covariance)[np.ix_(targets, targets)])
    return noise, level[targets] if np.ndim(level) else level


def _unlabelled(X: Matrix) -> Data:
    return Data(X, np.zeros((X.shape[0], 1)), np.ones(X.shape[0]))


def _most_frequent(X: Matrix, count: int) -> Array:
    frequency = np.asarray(((X > 0) + (X < 0)).sum(axis=0)).ravel()
    return np.sort(np.argsort(-frequency, kind="stable")[:count])


def _matching_scale(block: ColumnStats, original: ColumnStats) -> float:
    if (block.variance <= LEAST_VARIANCE * block.mean**2).all():
        return 1.0
    return float(np.sqrt(original.variance.sum() / block.variance.sum()))
