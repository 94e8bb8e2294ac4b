"""Model files: a zip of JSON and arrays. Importing this needs neither scikit-learn nor Numba."""

import os
from typing import Any

from mcflearn._io.files.writing import replacing
from mcflearn._io.models.archive import ModelFileError, open_archive, write_archive
from mcflearn._io.models.checks import check_model
from mcflearn._io.models.classes import Stored, as_stored, revive
from mcflearn._io.models.predictors import predictor_of
from mcflearn._io.models.values import Decoder, Encoder

__all__ = ["ModelFileError", "load", "predictor_of", "read_model", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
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
    >>> path = getfixture("tmp_path") / "model.mcf"
    >>> mcflearn.save(mcflearn.MCFClassifier().fit([[2, 0], [0, 1]], ["a", "b"]), path)
    >>> mcflearn.load(path).predict([[0, 3]]).tolist()
    ['b']
    """
    if isinstance(model, str | os.PathLike):
        raise ValueError(f"save takes the model and then the path, but model is {model!r}.")
    encoder = Encoder()
    document = encoder.encode(as_stored(model))
    with replacing(path) as file:
        write_archive(file, document, encoder.members)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that :func:`save` or ``mcflearn train`` wrote.

    No code in or named by the file is run. A file that is damaged, is no model, comes from a newer
    format or unpacks to more than 2 GiB raises a ``ValueError``. The environment variable
    ``MCFLEARN_MAX_MODEL_BYTES`` changes that limit.

    Examples
    --------
    >>> import mcflearn
    >>> path = getfixture("tmp_path") / "model.mcf"
    >>> mcflearn.save(mcflearn.MCFRegressor(alpha=3.0), path)
    >>> mcflearn.load(path)
    MCFRegressor(alpha=3.0)
    """
    return read_model(path, live=True)


def read_model(path: str | os.PathLike[str], live: bool = False) -> Any:
    """As `load`, but unless ``live`` each estimator is a `Stored`, which imports nothing."""
    with open_archive(path) as archive:
        model = Decoder(archive).decode(archive.model)
        if not isinstance(model, Stored):
            raise ValueError("it holds no estimator")
        check_model(model)
        return revive(model) if live else model
