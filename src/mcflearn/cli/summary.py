"""An evaluation's figures in words, for the terminal and the report alike."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mcflearn._io.files.errors import shown
from mcflearn._selection.tags.rule import TagRule
from mcflearn._selection.thresholds import Thresholds
from mcflearn._types import Array
from mcflearn.cli.terminal import figure
from mcflearn.linear_model._predictor import Predictor

# What ``evaluate --json`` prints. Its keys depend on the kind of target.
Summary: TypeAlias = dict[str, Any]


class Headline(NamedTuple):
    name: str
    value: str
    remark: str = ""


def headline_rows(summary: Summary) -> list[Headline]:
    """The figures that sum a model up, the most telling first."""
    if "tags" in summary:
        return _tag_headlines(summary)
    return _class_headlines(summary) if "classes" in summary else _number_headlines(summary)


def per_label(summary: Summary) -> dict[str, dict[str, float]]:
    """Each class's or tag's figures. A number has none."""
    return summary.get("classes") or summary.get("tags", {})


def class_rows(summary: Summary, commonest_first: bool = False) -> list[list[str]]:
    labels = list(per_label(summary).items())
    if commonest_first:
        labels.sort(key=lambda item: -item[1]["rows"])
    return [["Tag" if "tags" in summary else "Class", "Rows", "Precision", "Recall", "F1"]] + [
        [label, f"{c['rows']:,}", *(figure(c[key], True) for key in ("precision", "recall", "f1"))]
        for label, c in labels
    ]


def interval(low: float, high: float, is_share: bool) -> str:
    return f"95% interval {figure(low, is_share)} to {figure(high, is_share)}"


def describe_rule(predictor: Predictor) -> list[str]:
    """Sentences on how probabilities become answers. None where the likeliest class is taken."""
    rule, labels, sentences = predictor.rule, predictor.labels, []
    if isinstance(rule, TagRule):
        always = ", and always its likeliest one" * rule.at_least_one
        return [f"A row gets each tag with a probability above {_levels(rule.thresholds)}{always}."]
    if not isinstance(rule, Thresholds):
        return []
    if rule.offsets is not None and len(labels) == 2:
        positive = 1 if predictor.positive is None else predictor.positive
        level = 1 / (1 + np.exp(rule.offsets[positive] - rule.offsets[1 - positive]))
        sentences.append(
            f"It chooses {shown(labels[positive])} where that has a probability above {level:.3g}."
        )
    elif rule.offsets is not None:
        most, least = (shown(labels[k]) for k in (rule.offsets.argmax(), rule.offsets.argmin()))
        sentences.append(
            "It weights the probabilities before it chooses a class: that of "
            f"{most} counts {np.exp(np.ptp(rule.offsets)):.3g} times as much as that of {least}."
        )
    if rule.floors is not None and rule.min_precision is not None:
        sentences.append(
            f"To keep a precision of {rule.min_precision:.1%}, it answers only where the chosen "
            f"class has a probability above {_levels(rule.floors)}."
        )
    return sentences + ["It abstains on a text with no known word."] * rule.needs_word


def _levels(thresholds: Array) -> str:
    low, high = (f"{level:.3g}" for level in (thresholds.min(), thresholds.max()))
    return low if low == high else f"its own threshold, from {low} to {high}"


def _number_headlines(summary: Summary) -> list[Headline]:
    error, (low, high) = figure(summary["error"], False), summary["interval"]
    return [
        Headline("Root mean squared error", error, interval(low, high, False)),
        Headline("Always the mean", figure(summary["baseline_error"], False)),
        Headline("Mean absolute error", figure(summary["mean_absolute_error"], False)),
        Headline("R squared", figure(summary["r2"], False)),
    ]


def _class_headlines(summary: Summary) -> list[Headline]:
    low, high = summary["interval"]
    errors = [
        Headline("Error", figure(summary["error"], True), interval(low, high, True)),
        Headline("Majority class error", figure(summary["baseline_error"], True)),
    ]
    finer = [Headline("Macro F1", figure(summary["macro_f1"], True))]
    if (positive := summary.get("positive_class")) is not None:
        chance = summary["classes"][positive]["rows"] / summary["rows"]
        f1 = Headline("F1", figure(summary["f1"], True), f"for {shown(positive)}")
        finer = [
            *_ranking(summary, f"for {shown(positive)}; guessing gives {chance:.3f}"),
            f1,
            *finer,
        ]
    else:
        finer += _ranking(summary, "mean over the classes")
    leading = finer + errors if summary.get("skewed") else errors + finer
    return [*_promise(summary), *leading, *_probabilities(summary)]


def _tag_headlines(summary: Summary) -> list[Headline]:
    low, high = summary["interval"]
    shares = {"Macro F1": "macro_f1", "Precision": "precision", "Recall": "recall"}
    shares |= {f"Precision at {k}": f"precision_at_{k}" for k in (1, 3, 5)}
    shares |= {"All tags right": "exact_match"}
    return [
        Headline("Micro F1", figure(summary["micro_f1"], True), interval(1 - high, 1 - low, True)),
        Headline("Always the same tags", figure(1 - summary["baseline_error"], True), "micro F1"),
        *(Headline(n, figure(summary[key], True)) for n, key in shares.items() if key in summary),
        *_ranking(summary, "over all tags together"),
        *_probabilities(summary),
    ]


def _ranking(summary: Summary, remark: str) -> list[Headline]:
    if summary.get("roc_auc") is None:
        return []
    return [
        Headline("Average precision", f"{summary['average_precision']:.3f}", remark),
        Headline("AUC", f"{summary['roc_auc']:.3f}"),
    ]


def _promise(summary: Summary) -> list[Headline]:
    if (promised := summary.get("min_precision")) is None:
        return []
    return [
        Headline(
            "Answered", figure(summary["coverage"], True), "of the rows; the errors count all"
        ),
        Headline("Precision", figure(summary["precision"], True), f"promised {promised:.1%}"),
    ]


def _probabilities(summary: Summary) -> list[Headline]:
    return [
        Headline("Log loss", f"{summary['log_loss']:.3f}"),
        Headline("Calibration error", figure(summary["calibration_error"], True)),
    ]
