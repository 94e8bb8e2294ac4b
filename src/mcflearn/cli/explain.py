"""``mcflearn explain``."""

import json
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.table import Origin, cell_text
from mcflearn._io.models import predictor_of, read_model
from mcflearn.cli.terminal import aligned, figure, show
from mcflearn.inspection._explanations import Effect, strongest
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._contributions import EMPTY_CELLS, INTERCEPT, explain_rows
from mcflearn.linear_model._predictor import Predictor


def run(arguments: Namespace) -> None:
    predictor = predictor_of(read_model(arguments.model))
    if arguments.text is None:
        _overall(predictor, arguments)
    else:
        _one_text(predictor, arguments)


def _overall(predictor: Predictor, arguments: Namespace) -> None:
    found = strongest(predictor, arguments.top)
    if arguments.json:
        print(json.dumps({title: _records(some) for title, some in found.items()}, indent=2))
        return
    show("Weight times spread, as a share of the strongest feature's")
    for title, effects in found.items():
        rows = [["", f"{amount:+.2f}", name] for name, amount in effects]
        show("", f"Towards {title}", *(aligned(rows, right=[1]) or ["  (none)"]))


def _one_text(predictor: Predictor, arguments: Namespace) -> None:
    """Any other columns are empty, and count towards the intercept."""
    if not (columns := predictor.features.text_columns):
        raise InputError("This model reads no text. Leave TEXT out to see its strongest features.")
    origin = Origin(0, "the text")
    row = Table({columns[0]: [arguments.text]}, np.ones(1, int), (origin,), optional_columns=True)
    scores = predictor.predict(row).scores
    found, prefix = explain_rows(predictor, row)[0], f"{columns[0]}: "
    beside = {INTERCEPT, EMPTY_CELLS, *set(predictor.features.columns) - set(columns)}
    items = [Contribution(n.removeprefix(prefix), a) for n, a in found if n not in beside]
    intercept = Contribution(INTERCEPT, sum(amount for name, amount in found if name in beside))
    if others := items[arguments.top :]:
        rest = Contribution(f"({len(others):,} more)", sum(item.amount for item in others))
        items = [*items[: arguments.top], rest]
    decision = predictor.decide(scores)[0]
    if predictor.kind == "number":
        result: dict[str, Any] = {"prediction": float(decision)}
        title = figure(decision, False)
    else:
        chance = float(predictor.probabilities(scores).max())
        result = {"prediction": cell_text(decision), "probability": chance}
        title = f"{result['prediction']}, with probability {chance:.3f}"
    if arguments.json:
        print(json.dumps(result | {"features": _records([*items, intercept])}, indent=2))
        return
    spec = "+.4g" if predictor.kind == "number" else "+.3f"
    rows = [["", format(amount, spec), name] for name, amount in [*items, intercept]]
    show(f"Prediction: {title}", *aligned(rows, right=[1]))


def _records(items: Sequence[Contribution | Effect]) -> list[dict[str, Any]]:
    return [item._asdict() for item in items]
