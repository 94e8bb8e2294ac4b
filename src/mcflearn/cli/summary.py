"""An evaluation's figures in words, for the terminal and the report alike."""

from typing import Any

from mcflearn.cli.terminal import figure


def headline_rows(summary: dict[str, Any]) -> list[list[str]]:
    """Name, figure and remark."""
    is_class = "classes" in summary
    low, high = (figure(end, is_class) for end in summary["interval"])
    error = [figure(summary["error"], is_class), f"95% interval {low} to {high}"]
    baseline = figure(summary["baseline_error"], is_class)
    if not is_class:
        return [
            ["Root mean squared error", *error],
            ["Always the mean", baseline, ""],
            ["Mean absolute error", figure(summary["mean_absolute_error"], False), ""],
            ["R squared", figure(summary["r2"], False), ""],
        ]
    return [
        ["Error", *error],
        ["Majority class error", baseline, ""],
        ["Macro F1", figure(summary["macro_f1"], True), ""],
        ["Log loss", f"{summary['log_loss']:.3f}", ""],
        ["Calibration error", figure(summary["calibration_error"], True), ""],
    ]


def class_rows(summary: dict[str, Any]) -> list[list[str]]:
    return [["Class", "Rows", "Precision", "Recall", "F1"]] + [
        [label, f"{c['rows']:,}", *(figure(c[key], True) for key in ("precision", "recall", "f1"))]
        for label, c in summary["classes"].items()
    ]
