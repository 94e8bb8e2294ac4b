"""A model as an ONNX graph of plain operators, computed in float64."""

import os

import numpy as np

from mcflearn._io.files.writing import replacing
from mcflearn._io.models.predictors import predictor_of
from mcflearn._utils.onnx_graph import Graph


def export_onnx(model: object, path: str | os.PathLike[str], *, double: bool = False) -> None:
    """Write a model of numbers, dates and categories as ONNX.

    The input ``X`` has a column for each number, with NaN where a value is absent. A table's words
    go in the input ``categories``, and its dates in ``dates``, as days since 1970, in UTC if
    training's had a time zone. A classifier's outputs are ``label`` and ``probabilities``, and a
    regressor's is ``prediction``. The metadata ``columns``, ``categories``, ``dates`` and
    ``classes`` give their order, as JSON lists.
    A row that lacks a number gets NaN, and the label "" or the least int64. An abstention has
    that label too, beside its probabilities.

    Parameters
    ----------
    model : fitted estimator
        One that reads neither texts nor images.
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
    # Only building the graph shows which columns are not in X.
    if others := {name for names in graph.other_columns.values() for name in names}:
        graph = Graph(graph.dtype, [name for name in columns if name not in others])
        predictor.onnx(graph)
    with replacing(path) as file:
        file.write(graph.serialized(predictor.labels))
