"""``mcflearn explain``."""

import json
from argparse import Namespace
from typing import Any

from mcflearn._io.files.table import cell_text
from mcflearn._io.models import predictor_of, read_model
from mcflearn.cli.terminal import aligned, figure, show
from mcflearn.inspection._explanations import Reason, reasons_for, strongest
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
    for title, reasons in found.items():
        rows = [["", f"{amount:+.2f}", name] for name, amount in reasons]
        show("", f"Towards {title}", *(aligned(rows, right=[1]) or ["  (none)"]))


def _one_text(predictor: Predictor, arguments: Namespace) -> None:
    scores, (*reasons, intercept) = reasons_for(predictor, arguments.text)
    if others := reasons[arguments.top :]:
        rest = Reason(f"({len(others):,} more)", sum(reason.amount for reason in others))
        reasons = [*reasons[: arguments.top], rest]
    decision = predictor.decide(scores)[0]
    if predictor.classes is None:
        result: dict[str, Any] = {"prediction": float(decision)}
        title = figure(decision, False)
    else:
        chance = float(predictor.probabilities(scores).max())
        result = {"prediction": cell_text(decision), "probability": chance}
        title = f"{result['prediction']}, with probability {chance:.3f}"
    if arguments.json:
        print(json.dumps(result | {"features": _records([*reasons, intercept])}, indent=2))
        return
    spec = "+.4g" if predictor.classes is None else "+.3f"
    rows = [["", format(amount, spec), name] for name, amount in [*reasons, intercept]]
    show(f"Prediction: {title}", *aligned(rows, right=[1]))


def _records(reasons: list[Reason]) -> list[dict[str, Any]]:
    return [reason._asdict() for reason in reasons]
