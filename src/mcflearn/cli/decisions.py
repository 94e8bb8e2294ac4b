"""What ``mcflearn train`` says of a classifier's decision, and its ``--held-out`` file."""

from argparse import Namespace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from mcflearn._io.files import Table
from mcflearn._io.files.errors import shown
from mcflearn._io.files.table import cell_text, unique_names
from mcflearn._selection.deciding import OutOfFoldNumbers, OutOfFoldPredictions
from mcflearn._selection.goal import METRICS
from mcflearn._selection.thresholds import Decision
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat
from mcflearn.cli.predict import DECIMALS, rounded
from mcflearn.cli.tags import joined
from mcflearn.cli.terminal import figure
from mcflearn.cli.writers import Column, open_writer
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._columns.tags import typed_tags
from mcflearn.tables._source import TableSource

_COLUMNS = ["source", "label", "prediction", "probability", "label_probability"]
_NUMBER_COLUMNS = ["source", "label", "prediction", "residual"]


def leads(decision: Decision) -> bool:
    """Whether these measures say more than the error does."""
    return decision.metric != "error" and (decision.skewed or decision.metric is not None)


def describe_ranking(decision: Decision) -> str:
    auc, precision = _ratio(decision.roc_auc), _ratio(decision.average_precision)
    return f"Held-out AUC {auc}, average precision {precision} ({_about(decision)})"


def measure_rows(decision: Decision) -> list[list[str]]:
    """Each measure's name, its value and a remark. The metric that was tuned for comes first."""
    d, about = decision, _about(decision)
    rows = {
        "average_precision": ["average precision", _ratio(d.average_precision)],
        "roc_auc": ["AUC", _ratio(d.roc_auc), f"{about}; guessing gives 0.5"],
    }
    rows["average_precision"] += [f"{about}; guessing gives {_ratio(d.chance_precision)}"]
    if d.positive_class is not None:
        precision, recall = (figure(x, True) for x in (d.positive_precision, d.positive_recall))
        rows["f1"] = ["F1", figure(d.f1, True), f"{about}; precision {precision}, recall {recall}"]
    if d.metric == "macro_f1" or d.positive_class is None:
        rows["macro_f1"] = ["macro F1", figure(d.macro_f1, True), ""]
    if METRICS.get(d.metric or "") == "balanced_accuracy":
        rows["balanced_accuracy"] = ["balanced accuracy", figure(d.balanced_accuracy, True), ""]
    if d.metric == "log_loss":
        rows["log_loss"] = ["log loss", _ratio(d.log_loss), ""]
    return [["", *rows[name]] for name in sorted(rows, key=lambda name: name != d.metric)]


def describe_decision(decision: Decision) -> list[str]:
    """What the saved model will do, or how to make it do better."""
    d, lines = decision, []
    if METRICS.get(d.metric or "") and d.threshold is not None and d.positive_class is not None:
        lines.append(
            f"For {d.metric}, it chooses {shown(d.positive_class)} where that has a probability "
            f"above {d.threshold:.3g}."
        )
    elif d.skewed and d.metric is None:
        metric = "macro_f1" if d.positive_class is None else "f1"
        lines.append(
            "The classes are skewed, so the error says little, and rare classes are seldom chosen. "
            f"To find more of them, train with --metric {metric}."
        )
    if d.min_precision is not None:
        right = f", {figure(d.precision, True)} of them rightly" if d.coverage else ""
        lines.append(
            f"For a precision of {d.min_precision:g}, it expects to answer "
            f"{figure(d.coverage, True)} of rows{right}, and abstains on the rest."
        )
    return lines


def write_held_out(
    found: OutOfFoldPredictions | OutOfFoldNumbers,
    source: TableSource,
    predictor: Predictor,
    arguments: Namespace,
) -> None:
    """A row that was never held out comes last, with empty cells."""
    ids = [name for name in source.sample.roles.of("id") if name != arguments.group]
    ids += [arguments.group] if arguments.group else []
    batches = source.map(partial(_identify, ids, predictor.target, predictor.target_format))
    copied = [list(chain.from_iterable(parts)) for parts in zip(*batches, strict=True)]
    if isinstance(found, OutOfFoldNumbers):
        own, figures = _NUMBER_COLUMNS, [*map(rounded, found)]
    else:
        if predictor.kind == "tags":
            copied[-1] = [*joined(predictor, copied[-1])]
        guesses, chance = _guesses(found, predictor)
        copied.append(guesses)
        own, figures = _COLUMNS, [x.round(DECIMALS) for x in (chance, found.label_probabilities)]
    names = [*unique_names([*own, *ids])[len(own) :], *own]
    order = found.suspects
    n_scored = int(np.isfinite(figures[0]).sum())
    with open_writer(arguments.held_out, names, raw=False) as write:
        for rows, is_scored in ((order[:n_scored], True), (order[n_scored:], False)):
            columns: list[Column] = [[cells[row] for row in rows] for cells in copied]
            columns += [values[rows] if is_scored else [""] * len(rows) for values in figures]
            write(columns)


def _guesses(found: OutOfFoldPredictions, predictor: Predictor) -> tuple[list[Any], Array]:
    """Each row's answer and its probability. An abstention has that of the likeliest class."""
    chances = found.probabilities
    likeliest = chances.max(axis=1)
    if predictor.kind == "tags":
        return joined(predictor, (tags or () for tags in found.predictions)), likeliest
    guesses = [cell_text(label) for label in found.predictions]
    places = {label: place for place, label in enumerate(predictor.labels)}
    chosen = np.array([places.get(guess, -1) for guess in guesses])
    return guesses, np.where(chosen < 0, likeliest, chances[np.arange(len(chosen)), chosen])


def _identify(ids: list[str], target: str, form: object, table: Table) -> list[list[Any]]:
    """The ids, the file and line, and the label as it was typed."""
    places = [table.where(row) for row in range(len(table))]
    if isinstance(form, TagFormat):
        labels: list[Any] = [[*filter(None, row)] for row in typed_tags(table, target, form)]
    else:
        labels = table.strings(target)
    return [*map(table.strings, ids), places, labels]


def _about(decision: Decision) -> str:
    positive = decision.positive_class
    return "mean over classes" if positive is None else f"for {shown(positive)}"


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
