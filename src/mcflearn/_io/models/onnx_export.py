"""A model on numeric input as an ONNX graph of plain operators, computed in float64."""

import os

import numpy as np

from mcflearn._io.files.writing import replacing
from mcflearn._io.models.predictors import predictor_of
from mcflearn._utils.onnx_graph import Graph


def export_onnx(model: object, path: str | os.PathLike[str], *, double: bool = False) -> None:
    """Write a model on numeric input as ONNX.

    The input ``X`` has a column for each feature, with NaN where a value is absent. A classifier's
    outputs are ``label`` and ``probabilities``, and a regressor's is ``prediction``. The metadata
    ``columns`` and ``classes`` give their order, as JSON lists.

    Parameters
    ----------
    model : fitted estimator
        One that reads numbers: not texts, images, dates or categories that are words.
    path : str or path
    double : bool, default=False
        Whether the input and the outputs are float64 and not float32.

    Examples
    --------
    >>> import mcflearn
    >>> model = mcflearn.MCFClassifier().fit([[2, 0], [0, 1]], ["a", "b"])
    >>> mcflearn.export_onnx(model, "model.onnx")
    """
    predictor = predictor_of(model)
    features = predictor.features
    columns = tuple(dict.fromkeys(features.order + features.columns))
    graph = Graph(np.float64 if double else np.float32, columns)
    predictor.onnx(graph)
    with replacing(path) as file:
        file.write(graph.serialized(predictor.labels))
