"""Checks and converts what users pass as X, y and weights.

scikit-learn is imported only where it is needed, since `mcflearn train` does without it.
"""

from collections.abc import Sized
from typing import Any

import numpy as np
from scipy import sparse

from mcflearn._io.files.errors import InputError
from mcflearn._types import Array, Matrix

_FEW_FRACTIONS = 20  # half stars out of ten
LARGEST_WEIGHT = 1e60
MAX_FEATURES = 2**31 - 2


def is_dask(X: Any) -> bool:
    """Without importing Dask, which is an extra."""
    return type(X).__module__.startswith("dask.")


def check_matrix(estimator: Any, X: Any, reset: bool, trust_columns: bool = False) -> Matrix:
    """A numeric 2-D array or CSR matrix, which may hold NaN. ``estimator`` may be None.

    ``trust_columns`` leaves a CSR matrix's column indices for the survey pass to check.
    """
    if sparse.issparse(X):
        check_structure(X, trust_columns)
    is_ready = (type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")) and (
        X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape
    )
    converted = X
    if not is_ready:
        converted = _converted(estimator, X)
    if converted.shape[1] > MAX_FEATURES:
        raise InputError(f"X has {converted.shape[1]} features; the limit is {MAX_FEATURES}.")
    if estimator is not None:
        _check_features(estimator, X, converted.shape[1], reset, has_names=not is_ready)
    return converted


def _converted(estimator: Any, X: Any) -> Matrix:
    from sklearn.utils.validation import check_array

    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif hasattr(X, "columns") and hasattr(X, "select_dtypes"):  # pandas
        X = _with_numbers_only(X)
    converted = check_array(
        X, accept_sparse="csr", ensure_all_finite=False, estimator=estimator, input_name="X"
    )
    if converted.dtype.kind not in "fiubO":
        raise ValueError(f"X must hold numbers, got dtype {converted.dtype}.")
    return converted.astype(np.float64) if converted.dtype.kind == "O" else converted


def _with_numbers_only(frame: Any) -> Any:
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            column, frame = frame.iloc[:, place], frame.copy(deep=False)
            try:
                frame.isetitem(place, column.to_numpy(dtype=object, na_value=np.nan).astype(float))
            except ValueError as error:
                raise ValueError(
                    f"Column {column.name!r} of X must hold numbers: {error}. TableClassifier and "
                    "TableRegressor take text and categories."
                ) from None
    return frame


def _check_features(estimator: Any, X: Any, n_features: int, reset: bool, has_names: bool) -> None:
    # scikit-learn's look for column names costs as much as scoring a row, so arrays skip it.
    if not has_names and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = n_features
        if n_features == estimator.n_features_in_:
            return
    from sklearn.utils.validation import validate_data

    validate_data(estimator, X, reset=reset, skip_check_array=True)


def check_structure(X: Any, trust_columns: bool) -> None:
    """SciPy and our kernels both read wherever the indices point."""
    bounds = []
    if X.ndim == 2 and X.format in ("csr", "csc", "bsr"):
        shape = np.floor_divide(X.shape, getattr(X, "blocksize", 1))
        n_major, n_minor = shape[::-1] if X.format == "csc" else shape
        ends = X.indptr
        rising = len(ends) == n_major + 1 and ends[0] == 0 and (ends[1:] >= ends[:-1]).all()
        if not rising or ends[-1] > min(len(X.indices), len(X.data)):
            raise ValueError(
                "X has a sparse indptr out of range: it must rise from 0 to the number of stored "
                f"values, {len(X.data)}."
            )
        if not (trust_columns and X.format == "csr" and X.indices.dtype == np.int32):
            bounds = [(X.indices[: ends[-1]], n_minor)]
    elif X.format == "coo":
        bounds = list(zip(X.coords, X.shape, strict=True))
    for indices, size in bounds:
        for index in (indices.min(), indices.max()) if len(indices) else ():
            if not 0 <= index < size:
                raise ValueError(
                    f"X has a sparse index out of range: {index} is not in [0, {size})."
                )


def check_labels(y: Any, n_rows: int, fractions: bool = False) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them.

    With ``fractions``, numbers such as 3.5 can be labels if they repeat.
    """
    _require(y)
    if not hasattr(y, "shape"):
        listed, y = y, np.asarray(y)
        # NumPy would turn a NaN among strings into the label "nan".
        if y.dtype.kind == "U" and y.ndim == 1 and not all(isinstance(v, str) for v in listed):
            y = np.array(listed, dtype=object)
    if sparse.issparse(y) or (len(y.shape) == 2 and y.shape[1] > 1):
        raise ValueError(
            f"y should be a 1d array with one label for each row, got shape {y.shape}."
        )
    if hasattr(y, "hasnans") and not y.hasnans:  # scikit-learn turns nullable integers into floats
        y = np.asarray(y)
    labels = y
    if type(y) is not np.ndarray or y.ndim != 1 or y.dtype.kind == "c":
        from sklearn.utils.validation import column_or_1d

        labels = column_or_1d(y, warn=True)
    check_length("y", labels, n_rows)
    try:
        classes = np.unique(labels)
    except TypeError:
        kinds = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise ValueError(
            f"Unknown label type: y mixes {kinds}. Labels must all be strings or all be numbers, "
            "with none missing."
        ) from None
    repeat = len(classes) <= max(n_rows / 2, min(_FEW_FRACTIONS, n_rows - 1))
    _check_label_type(classes, whole=not (fractions and repeat))
    return classes, np.searchsorted(classes, labels)


def _check_label_type(classes: Array, whole: bool) -> None:
    if classes.dtype.kind == "O" and not all(isinstance(label, str) for label in classes):
        raise ValueError(
            f"Unknown label type: y has dtype object and holds {classes[0]!r}. Labels must be "
            "strings, or be in an array of integers or booleans."
        )
    if classes.dtype.kind == "f":
        if not np.isfinite(classes).all():
            raise ValueError("Input y contains NaN or infinity; every row needs a label.")
        if whole and (fractions := classes[classes != np.rint(classes)]).size:
            raise ValueError(
                f"Unknown label type: continuous. y holds {fractions[0]:g}, but labels must be "
                "strings or whole numbers. To predict a number, use MCFRegressor."
            )


def require_two_classes(classes: Array, weights: Array) -> None:
    if len(present := classes[weights > 0].tolist()) < 2:
        raise InputError(
            f"y has one class with any weight, {present[0]!r}; at least two classes are needed."
        )


def check_targets(y: Any, n_rows: int) -> Array:
    """Float64 regression targets, with one or two dimensions as they were given."""
    _require(y)
    if (
        type(y) is not np.ndarray
        or y.dtype.kind not in "fiub"
        or y.ndim not in (1, 2)
        or not y.size
    ):
        from sklearn.utils.validation import check_array

        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    check_length("y", y, n_rows)
    if not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity; every row needs a finite target.")
    return y.astype(np.float64, copy=False)


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """A new float64 array."""
    if sample_weight is None:
        return np.ones(n_rows)
    weight = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weight.ndim > 1:
        raise ValueError(f"sample_weight must have one dimension, got shape {weight.shape}.")
    weight = np.full(n_rows, weight) if weight.ndim == 0 else weight
    check_length("sample_weight", weight, n_rows)
    if not (valid := (weight >= 0) & (weight <= LARGEST_WEIGHT)).all():
        raise ValueError(
            f"sample_weight must be in [0, {LARGEST_WEIGHT:g}], got {weight[~valid][0]:g}."
        )
    return weight


def require_some_weight(total: float) -> None:
    if total < 1 / LARGEST_WEIGHT:
        raise ValueError(
            f"Every row's weight is zero or nearly so: they add up to {total:g}. sample_weight "
            f"times class_weight must add up to at least {1 / LARGEST_WEIGHT:g}."
        )


def checked_class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """`class_factors`, if they leave at least two classes some weight."""
    require_some_weight(totals.sum())
    factors = class_factors(class_weight, classes, totals)
    require_some_weight(float(totals @ factors))
    require_two_classes(classes, totals * factors)
    return factors


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """What multiplies each class's sample weights, which add up to ``totals``."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    labels = classes.tolist()
    # A fold may lack a listed class; a stray key beside an unlisted class is more likely a slip.
    strays = [label for label in class_weight if label not in labels]
    if strays and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight lists {strays[0]!r}, which is not among the classes {labels}."
        )
    factors = np.array([class_weight.get(label, 1) for label in labels], dtype=np.float64)
    if not ((factors >= 0) & (factors <= LARGEST_WEIGHT)).all():
        raise ValueError(f"class_weight must be in [0, {LARGEST_WEIGHT:g}], got {class_weight!r}.")
    return factors


def _require(y: Any) -> None:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def check_length(name: str, values: Sized, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: {name} has {len(values)} and X has {n_rows}; "
            "they must match."
        )
