"""``mcflearn predict``: one output row for each input row, a batch at a time."""

from argparse import Namespace
from itertools import chain

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import counted
from mcflearn._io.files.table import join_cells, take_cells, unique_names
from mcflearn._selection.tags.rule import TagRule
from mcflearn._types import Array
from mcflearn.cli.inputs import (
    BATCH_ROWS,
    batches_for,
    check_output,
    describe,
    open_model,
    source_for,
)
from mcflearn.cli.tags import chosen_tags
from mcflearn.cli.terminal import Remarks, warn
from mcflearn.cli.writers import Column, Write, open_writer
from mcflearn.linear_model._predictor import Predictor

FLAG = "no_known_features"
# Probabilities keep this many decimals, so that a row of them still adds up to 1 within 1e-6.
DECIMALS = 8
# A number keeps this many digits. Its last few depend on which rows are scored together.
DIGITS = 12


def run(arguments: Namespace) -> None:
    predictor = open_model(arguments)
    if arguments.top and predictor.kind == "number":
        raise InputError("--top is for classes, but this model predicts a number.")
    if arguments.uncertain_first and predictor.kind == "number":
        raise InputError("--uncertain-first is for classes or tags, not for a number.")
    if arguments.interval:
        predictor.require_intervals()
    source = source_for(predictor, arguments, labelled=False)
    path = None if arguments.output == "-" else arguments.output
    if path is not None:
        check_output(path, [arguments.model, *source.paths], is_table=True)
    batches = batches_for(predictor, source)
    first = next(batches, None)
    ids = [] if first is None else _id_columns(first, predictor, arguments.id)
    results = [*_result_names(predictor, arguments.top), *_extra_names(predictor, arguments), FLAG]
    results += ["source"] * arguments.uncertain_first
    # An id column called "prediction" gives way, so that the results keep their names.
    names = [*unique_names([*results, *ids])[len(results) :], *results]
    remarks, featureless = Remarks(), 0
    held: list[tuple[list[Column], Array]] = []
    with open_writer(path, names, arguments.raw) as write:
        for table in chain([] if first is None else [first], batches):
            predictions = predictor.predict(table)
            remarks.add(predictions.notes)
            featureless += int((~predictions.known).sum())
            copied = [table.strings(n) if table.find(n) else [""] * len(table) for n in ids]
            flags = (~predictions.known).astype(int)
            scores = predictions.scores
            extras = _extras(predictor, table, scores, arguments)
            columns = [*copied, *_results(predictor, table, scores, arguments.top), *extras, flags]
            if arguments.uncertain_first:
                places = [table.where(row) for row in range(len(table))]
                held.append(([*columns, places], _certainty(predictor, table, scores)))
            else:
                write(columns)
        if held:
            _write_sorted(write, held)
    describe(source, arguments.quiet)
    if featureless:
        warn(f"{counted(featureless, 'row')} had no feature that the model knows; see {FLAG}.")


def _certainty(predictor: Predictor, table: Table, scores: Array) -> Array:
    """The log odds of the chosen class against all the others, under the model's thresholds."""
    assert predictor.link is not None
    if isinstance(predictor.rule, TagRule):
        return predictor.rule.certainty(scores, predictor.link)
    ranked = np.sort(predictor.rule.preferences(scores, predictor.link), axis=1)
    certainty = ranked[:, -1] - np.logaddexp.reduce(ranked[:, :-1], axis=1)
    if predictor.needs_word and len(table):
        certainty[~predictor.has_known_word(table)] = -np.inf
    return certainty


def _write_sorted(write: Write, batches: list[tuple[list[Column], Array]]) -> None:
    order = np.concatenate([keys for _, keys in batches]).argsort(kind="stable")
    columns = [join_cells(parts) for parts in zip(*(batch for batch, _ in batches), strict=True)]
    for start in range(0, len(order), BATCH_ROWS):
        write([take_cells(column, order[start : start + BATCH_ROWS]) for column in columns])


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
    elif predictor.kind == "tags":
        ranks = range(1, min(top, len(predictor.labels)) + 1)
        names = ["prediction", *(f"{stem}_{k}" for k in ranks for stem in ("tag", "probability"))]
    else:
        ends = ["", *(f"_{rank}" for rank in range(2, min(top, len(predictor.labels)) + 1))]
        names = [stem + end for end in ends for stem in ("prediction", "probability")]
    return names


def _extra_names(predictor: Predictor, arguments: Namespace) -> list[str]:
    names = ["lower", "upper"] if arguments.interval else []
    if count := _reason_count(predictor, arguments):
        ranks = range(1, count + 1)
        names += [f"{stem}_{rank}" for rank in ranks for stem in ("reason", "contribution")]
        names += ["other_contributions", "intercept"]
    return names


def _extras(
    predictor: Predictor, table: Table, scores: Array, arguments: Namespace
) -> list[Column]:
    """The interval's ends, and contributions that add up to the number or the class's score."""
    columns: list[Column] = []
    if arguments.interval:
        columns += map(rounded, predictor.interval(table, scores, arguments.interval).T)
    if count := _reason_count(predictor, arguments):
        from mcflearn.linear_model._contributions import explain_rows

        rows = explain_rows(predictor, table) if len(table) else []
        for rank in range(count):
            reasons = [row[rank] if rank < len(row) - 1 else ("", 0.0) for row in rows]
            columns += [[name for name, _ in reasons], np.array([size for _, size in reasons])]
        columns.append(np.array([sum(size for _, size in row[count:-1]) for row in rows], float))
        columns.append(np.array([row[-1].amount for row in rows]))
    return columns


def rounded(numbers: Array) -> Array:
    return np.array([float(f"{number:.{DIGITS}g}") for number in numbers.tolist()])


def _reason_count(predictor: Predictor, arguments: Namespace) -> int:
    """No row has more reasons than the model has features, and two for gaps and bounds."""
    return min(arguments.explain or 0, predictor.coef.shape[1] + 2)


def _tag_chances(labels: Array, chances: Array, scores: Array, top: int | None) -> list[Column]:
    """Of every tag, or the names and probabilities of each row's likeliest, chosen or not."""
    if top is None:
        return list(chances.T)
    rows, ranks = np.arange(len(scores)), (-scores).argsort(axis=1, kind="stable").T[:top]
    return [part for best in ranks for part in (labels[best].tolist(), chances[rows, best])]


def _results(predictor: Predictor, table: Table, scores: Array, top: int | None) -> list[Column]:
    if predictor.kind == "number":
        return list(map(rounded, predictor.choose(scores).T))
    labels = np.array(predictor.labels, dtype=object)
    chances = predictor.probabilities(scores).round(DECIMALS)
    if predictor.kind == "tags":
        return [[*chosen_tags(predictor, scores)], *_tag_chances(labels, chances, scores, top)]
    chosen, rows = predictor.choose(scores), np.arange(len(scores))
    answers = np.where(predictor.answered(scores, chosen, table), labels[chosen], "").tolist()
    if top is None:
        return [answers, *chances.T]
    # The decision comes first. The rest are ranked by score, since probabilities can tie at 0 or 1.
    against = np.c_[scores, -scores] if scores.shape[1] == 1 else -scores
    against[rows, chosen] = -np.inf
    columns: list[Column] = [answers, chances[rows, chosen]]
    for best in against.argsort(axis=1, kind="stable").T[1:top]:
        columns += [labels[best].tolist(), chances[rows, best]]
    return columns
