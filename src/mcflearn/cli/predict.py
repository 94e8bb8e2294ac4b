"""``mcflearn predict``: one output row for each input row, a batch at a time."""

from argparse import Namespace
from itertools import chain

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import counted
from mcflearn._io.files.table import unique_names
from mcflearn._types import Array
from mcflearn.cli.inputs import batches_for, check_output, describe, open_model, source_for
from mcflearn.cli.terminal import Remarks, warn
from mcflearn.cli.writers import Column, open_writer
from mcflearn.linear_model._predictor import Predictor

FLAG = "no_known_features"
# Probabilities keep this many decimals, so that a row of them still adds up to 1 within 1e-6.
DECIMALS = 8


def run(arguments: Namespace) -> None:
    predictor = open_model(arguments)
    if arguments.top and predictor.kind == "number":
        raise InputError("--top is for classes, but this model predicts a number.")
    source = source_for(predictor, arguments, labelled=False)
    path = None if arguments.output == "-" else arguments.output
    if path is not None:
        check_output(path, [arguments.model, *source.paths], is_table=True)
    batches = batches_for(predictor, source)
    first = next(batches, None)
    ids = [] if first is None else _id_columns(first, predictor, arguments.id)
    results = _result_names(predictor, arguments.top)
    # An id column called "prediction" gives way, so that the results keep their names.
    names = [*unique_names([*results, *ids])[len(results) :], *results]
    remarks, featureless = Remarks(), 0
    with open_writer(path, names, arguments.raw) as write:
        for table in chain([] if first is None else [first], batches):
            predictions = predictor.predict(table)
            remarks.add(predictions.notes)
            featureless += int((~predictions.known).sum())
            copied = [table.strings(n) if table.find(n) else [""] * len(table) for n in ids]
            flags = (~predictions.known).astype(int)
            write([*copied, *_results(predictor, predictions.scores, arguments.top), flags])
    describe(source, arguments.quiet)
    if featureless:
        warn(f"{counted(featureless, 'row')} had no feature that the model knows; see {FLAG}.")


def _id_columns(table: Table, predictor: Predictor, given: list[str] | None) -> list[str]:
    if given:
        return [table.require(name, "Check --id.") for name in given]
    settled = [name for name, role in table.roles.items() if role == "id"]
    found = dict.fromkeys(filter(None, map(table.find, [*predictor.ids, *settled, "id"])))
    features = set(map(table.find, predictor.features.columns))
    return [name for name in found if name not in features]


def _result_names(predictor: Predictor, top: int | None) -> list[str]:
    if predictor.kind == "number":
        n_outputs = predictor.n_outputs
        names = (
            [f"prediction_{k + 1}" for k in range(n_outputs)] if n_outputs > 1 else ["prediction"]
        )
    elif top is None:
        names = ["prediction", *(f"p_{label}" for label in predictor.labels)]
    else:
        ends = ["", *(f"_{rank}" for rank in range(2, min(top, len(predictor.labels)) + 1))]
        names = [stem + end for end in ends for stem in ("prediction", "probability")]
    return [*names, FLAG]


def _results(predictor: Predictor, scores: Array, top: int | None) -> list[Column]:
    if predictor.kind == "number":
        return list(predictor.choose(scores).T)
    labels = np.array(predictor.labels, dtype=object)
    chances = predictor.probabilities(scores).round(DECIMALS)
    if top is None:
        return [labels[predictor.choose(scores)].tolist(), *chances.T]
    # Ranked by score, since probabilities can tie at 0 or 1.
    against = np.c_[scores, -scores] if scores.shape[1] == 1 else -scores
    rows = np.arange(len(scores))
    ranks = against.argsort(axis=1, kind="stable").T[:top]
    return [part for best in ranks for part in (labels[best].tolist(), chances[rows, best])]
