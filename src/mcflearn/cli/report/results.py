"""The report's figures of how the model did."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import counted, shown
from mcflearn.cli.report.charts import Axis, Cell, Chart, Grid, Point
from mcflearn.cli.summary import Summary, per_label
from mcflearn.cli.terminal import figure
from mcflearn.inspection._evaluation import LOST_SHARES, Evaluation

MOST_DOTS = 1000
# With more classes, a confusion matrix is mostly empty, and the commonest confusions are listed.
MOST_IN_MATRIX, MOST_CONFUSIONS = 30, 15


class Figure(NamedTuple):
    title: str
    note: str
    chart: Chart


def figures(evaluation: Evaluation, summary: Summary) -> list[Figure]:
    kind, robustness = evaluation.predictor.kind, _robustness(evaluation, summary)
    if kind == "number":
        return [_scatter(evaluation), robustness]
    found = [_precision_recall(evaluation, summary), _calibration(evaluation)]
    found += [_coverage(evaluation, summary)] if kind == "classes" else []
    return [*filter(None, found), robustness]


def confusion_matrix(evaluation: Evaluation) -> Grid | None:
    names = list(evaluation.places)
    if len(names) > MOST_IN_MATRIX:
        return None
    counts = np.zeros((len(names), len(names)), int)
    for place, count in evaluation.confusion().items():
        counts[place] = count
    # The root keeps rare mistakes visible beside the diagonal.
    shades = np.sqrt(counts / np.maximum(1, counts.sum(axis=1, keepdims=True)))
    shades *= 2 * np.eye(len(names)) - 1
    cells = [
        [
            Cell(f"{n:,}" if n else "", shade, f"{actual}, predicted as {guess}: {n:,}")
            for guess, n, shade in zip(names, counts[row], shades[row], strict=True)
        ]
        for row, actual in enumerate(names)
    ]
    return Grid("true", "predicted", names, names, cells)


def commonest_confusions(evaluation: Evaluation) -> list[list[str]]:
    names = list(evaluation.places)
    wrong = Counter({pair: n for pair, n in evaluation.confusion().items() if pair[0] != pair[1]})
    rows = [[names[a], names[b], f"{n:,}"] for (a, b), n in wrong.most_common(MOST_CONFUSIONS)]
    return [["True", "Predicted", "Rows"], *rows]


def _precision_recall(evaluation: Evaluation, summary: Summary) -> Figure | None:
    if (curve := evaluation.precision_recall()) is None:
        return None

    def point(recall: float, precision: float) -> Point:
        return Point(recall, precision, f"precision {precision:.1%} at recall {recall:.1%}")

    x, line = Axis.around("recall", 0, 1, True), list(map(point, curve.recall, curve.precision))
    chart = Chart(x, x._replace(title="precision"), [line], guide=(curve.share, curve.share))
    whose = f"all {'tags' if 'tags' in summary else 'classes'} together"
    note = f"For {whose if curve.label is None else shown(curve.label)}. Guessing is dashed."
    decided = summary if curve.label is None else per_label(summary)[curve.label]
    if decided.get("recall") is not None and decided["precision"] is not None:
        chart.marked = point(decided["recall"], decided["precision"])
        note += " The dot is the model's own threshold."
    return Figure("Precision against recall", note, chart)


def _calibration(evaluation: Evaluation) -> Figure:
    has_tags = evaluation.predictor.kind == "tags"
    dots = [
        Point(stated, right, f"{counted(n, 'case' if has_tags else 'row')}: {right:.1%} right")
        for stated, right, n in zip(*evaluation.calibration(), strict=True)
    ]
    low = min(0.5, *(min(dot.x, dot.y) for dot in dots))
    x = Axis.around(f"probability of the {'tag' if has_tags else 'prediction'}", low, 1, True)
    chart = Chart(x, x._replace(title="share right"), [dots], dots, guide=(x.low, x.high))
    return Figure("Calibration", "On the dashed line, probabilities mean what they say.", chart)


def _coverage(evaluation: Evaluation, summary: Summary) -> Figure:
    line = [
        Point(
            share, right, f"probability {least:.3f} or more: {share:.0%} of rows, {right:.1%} right"
        )
        for least, share, right in zip(*evaluation.coverage(), strict=True)
    ]
    note, marked = "Answering only the surest rows. Point at the curve for a threshold.", None
    if summary["min_precision"] is not None and summary["precision"] is not None:
        marked = Point(summary["coverage"], summary["precision"], "the model's own answers")
        note += " The dot is what the model answers."
    lowest = min(0.95, summary["precision"] or 1, *(point.y for point in line))
    x = Axis.around("share of rows answered", 0, 1, True)
    chart = Chart(x, Axis.around("accuracy", lowest, 1, True), [line], marked=marked)
    return Figure("Accuracy against coverage", note, chart)


def _scatter(evaluation: Evaluation) -> Figure:
    rows = np.random.default_rng(0).permutation(evaluation.rows)[:MOST_DOTS]
    truth, guess = (column[rows] for column in evaluation.columns())
    dots = [
        Point(g, t, f"{t:.6g}, predicted as {g:.6g}") for g, t in zip(guess, truth, strict=True)
    ]
    x = Axis.around("predicted", min(truth.min(), guess.min()), max(truth.max(), guess.max()))
    chart = Chart(x, x._replace(title="true"), dots=dots, guide=(x.low, x.high))
    note = f"For {counted(len(rows), 'row')}. On the dashed line, the prediction is exact."
    return Figure("True against predicted", note, chart)


def _robustness(evaluation: Evaluation, summary: Summary) -> Figure:
    # With skewed classes, losing everything can lower the plain error.
    kind, balanced = evaluation.predictor.kind, bool(summary.get("skewed"))
    values, n_rows = evaluation.robustness(balanced)
    baseline, is_share = summary["baseline_error"], kind != "number"
    measure = "error" if is_share else "root mean squared error"
    if kind == "tags":
        measure, baseline, values = "micro F1", 1 - baseline, [1 - error for error in values]
    elif balanced:
        n_classes = sum(each["rows"] > 0 for each in per_label(summary).values())
        measure, baseline = "error, mean over the classes", 1 - 1 / n_classes
    dots = [
        Point(share, value, f"{share:.0%} lost: {figure(value, is_share)}")
        for share, value in zip(LOST_SHARES, values, strict=True)
    ]
    x = Axis.around("share of the input lost", 0, 1, True)
    y = Axis.around(measure, 0, max(baseline, *values), is_share)
    chart = Chart(x, y, [dots], dots, guide=(baseline, baseline))
    note = f"Cells, words or counts are lost at random from {counted(n_rows, 'row')}."
    return Figure("Robustness", f"{note} Always giving the same answer is dashed.", chart)
