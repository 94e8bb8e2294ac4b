"""Model files: a zip of JSON and arrays. Importing this needs neither scikit-learn nor Numba."""

import os
from typing import TYPE_CHECKING

from mcflearn._io.files.writing import replacing
from mcflearn._io.models.archive import Archive, ModelFileError, open_archive, write_archive
from mcflearn._io.models.migrations import migrate
from mcflearn._io.models.predictors import check_sizes, predictor_of
from mcflearn._io.models.records import StoredObject, as_stored, make_object, make_part, rewrite
from mcflearn._io.models.values import Decoder, Encoder

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

__all__ = ["ModelFileError", "load", "predictor_of", "read_model", "save", "write_model"]


def save(model: "BaseEstimator", path: str | os.PathLike[str]) -> None:
    """Write an estimator to one file, without pickle.

    The file appears whole or not at all, so a failed or killed run leaves an older one as it was.

    Parameters
    ----------
    model : estimator
        Any of mcflearn's, or a scikit-learn ``Pipeline`` of them. A parameter that is code, such
        as a scorer or your own noise, is saved as a description. The loaded model predicts the
        same, and needs that parameter set again before another ``fit``.
    path : str or path

    Examples
    --------
    >>> import mcflearn
    >>> model = mcflearn.MCFClassifier().fit([[2, 0], [0, 1]], ["a", "b"])
    >>> mcflearn.save(model, "model.mcf")
    >>> mcflearn.load("model.mcf").predict([[0, 3]]).tolist()
    ['b']
    """
    if isinstance(model, str | os.PathLike):
        raise ValueError(f"save takes the model and then the path, but model is {model!r}.")
    write_model(as_stored(model), path)


def write_model(model: StoredObject, path: str | os.PathLike[str]) -> None:
    """As `save`, from an estimator's record."""
    encoder = Encoder()
    document = encoder.encode(model)
    with replacing(path) as file:
        write_archive(file, document, encoder.members)


def load(path: str | os.PathLike[str]) -> "BaseEstimator":
    """Read an estimator that :func:`save` or ``mcflearn train`` wrote.

    No code in or named by the file is run. A file that is damaged, is no model, comes from a newer
    format or unpacks to more than 2 GiB raises a ``ValueError``. The environment variable
    ``MCFLEARN_MAX_MODEL_BYTES`` changes that limit.

    Parameters
    ----------
    path : str or path
        A file written by this version of mcflearn or an earlier one.

    Returns
    -------
    estimator

    Examples
    --------
    >>> import mcflearn
    >>> mcflearn.save(mcflearn.MCFRegressor(alpha=3.0), "model.mcf")
    >>> mcflearn.load("model.mcf")
    MCFRegressor(alpha=3.0)
    """
    with open_archive(path) as archive:
        return rewrite(_checked_model(archive), make_object)


def read_model(path: str | os.PathLike[str]) -> StoredObject:
    """As `load`, but each estimator stays a record, so that scikit-learn is not imported."""
    with open_archive(path) as archive:
        return _checked_model(archive)


def _checked_model(archive: Archive) -> StoredObject:
    records = migrate(Decoder(archive).decode(archive.model), archive.version)
    model = rewrite(records, make_part)
    if not isinstance(model, StoredObject):
        raise ValueError("it holds no estimator")
    check_sizes(model)
    return model
