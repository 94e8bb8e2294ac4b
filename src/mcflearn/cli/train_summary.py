"""What ``mcflearn train`` prints: what it read, and how the model did."""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from typing import Any

from mcflearn._io.files.errors import counted, listed, shown
from mcflearn._selection.goal import METRICS
from mcflearn._selection.metrics import Estimate, HeldOut
from mcflearn.cli.decisions import (
    describe_decision,
    describe_ranking,
    leads,
    measure_rows,
)
from mcflearn.cli.terminal import aligned, figure, say, show
from mcflearn.tables._examples import FEATURE_ROLES, Examples
from mcflearn.tables._source import TableSource
from mcflearn.tables._training import TrainedTable

_BALANCED = ", classes weighted equally"
# For each task, its measure and the model that learns nothing.
_MEASURES = {
    "class": ("error", "majority class"),
    "number": ("root mean squared error", "the mean"),
    "tags": ("micro F1", "the commonest tags"),
}


def describe_source(source: TableSource) -> None:
    examples, y = source.sample, source.sample.y
    if examples.task != "number":
        labels = [str(label) for label, _ in Counter(source.class_counts).most_common()]
        commonest = listed(labels)
        holds = f"{len(labels):,} class{'' if len(labels) == 1 else 'es'} ({commonest})"
        if examples.task == "tags":
            each = sum(source.class_counts.values()) / source.n_rows
            holds = f"{counted(len(labels), 'tag')} ({commonest}), {each:.2g} to a row"
    else:
        holds = f"a number from {figure(y.min(), False)} to {figure(y.max(), False)}"
    if len(y) < source.n_rows:
        say(f"  sample: {counted(len(y), 'row')}, for the roles, ranges and vocabulary")
    names = getattr(examples.target_format, "columns", ())
    say(f"  target: {counted(len(names), 'column') if names else shown(examples.target)}, {holds}")
    for line in str(examples.roles).splitlines():
        say(f"  {line}")


def show_result(model: TrainedTable, examples: Examples, n_rows: int, arguments: Namespace) -> None:
    held_out, chosen, is_class = model.held_out_, model.best_params_, examples.task != "number"
    assert held_out is not None
    decision = model.decision_
    used = model.predictor_.features.columns
    unused = [name for name in examples.roles.of(*FEATURE_ROLES) if name not in used]
    if arguments.json:
        head = {"model": arguments.output, "task": examples.task, "rows": n_rows}
        figures = (asdict(decision) if decision else {}) | asdict(held_out)
        figures |= {"micro_f1": 1 - held_out.error} if examples.task == "tags" else {}
        rest = {"held_out": figures, "chosen": chosen, "roles": model.roles_}
        print(json.dumps(head | rest | {"unused_columns": unused}, indent=2, default=float))
        return
    measure, constant = _MEASURES[examples.task]

    def shown_as(error: float | None) -> str:
        return figure(
            1 - error if examples.task == "tags" and error is not None else error, is_class
        )

    def with_interval(each: HeldOut | Estimate) -> list[str]:
        low, high = (each.high, each.low) if examples.task == "tags" else (each.low, each.high)
        return [shown_as(each.error), f"95% interval {shown_as(low)} to {shown_as(high)}"]

    method = "nested cross-validation" if held_out.nested else "cross-validation"
    lost = f", {arguments.missing:.0%} of each lost" if arguments.missing else ""
    lost += _BALANCED * arguments.balanced
    for column, words in (
        (arguments.weight, "weighted by"),
        (arguments.group, "of unseen"),
        (arguments.time, "of later"),
    ):
        lost += f", {words} {shown(column)}" if column else ""
    noise = _noise_of(chosen) or "no noise"
    if on_text := _noise_of(chosen, "text_"):
        noise += f" on the columns, and {on_text} on the text"
    features = counted(model.predictor_.coef.shape[1], "feature")
    features += {"curves": " for curves", "pairs": " for curves and pairs"}.get(
        chosen.get("features", ""), ""
    )
    show(
        f"Saved {arguments.output}: {features}, {chosen['loss']} loss, {noise}",
        *([f"Left out, as they did not lower the error: {listed(unused)}"] if unused else []),
    )
    before = ", before abstaining" * bool(decision and decision.min_precision)
    basis = f"({counted(held_out.rows, 'row')}{lost}, {method}{before})"
    if decision and leads(decision):
        show(
            f"Held-out measures {basis.replace(_BALANCED, '')}",
            *aligned(measure_rows(decision), right=[2]),
        )
        basis = f"({_BALANCED[2:]})" * arguments.balanced
    elif decision:
        show(describe_ranking(decision))
    show(f"Held-out {measure} {basis}".strip())
    rows = [
        ["", "this model", *with_interval(held_out)],
        ["", "without noise", shown_as(held_out.without_noise), ""],
        ["", constant, shown_as(held_out.baseline), ""],
    ]
    if METRICS.get(arguments.metric):
        del rows[1]  # the search has compared them by the metric
    elif held_out.without_noise is None:
        rows[1][3] = "not reached within --time-budget"
    for other, words in ((held_out.unseen_groups, "unseen"), (held_out.later_rows, "later")):
        if other is not None:
            rows.append(["", f"on {words} {shown(other.column)}", *with_interval(other)])
    show(*aligned(rows, right=[2]), *(describe_decision(decision) if decision else []))


def _noise_of(chosen: dict[str, Any], prefix: str = "") -> str:
    """Empty for none. A text model is an average, whose members have levels of their own."""
    others = [member["noise_level"] for member in chosen.get(f"{prefix}average_with", [])]
    levels = sorted({chosen.get(f"{prefix}noise_level") or 0, *others})
    if levels == [0]:
        return ""
    name = chosen[f"{prefix}noise"].replace("auto", "automatic")
    if len(levels) == 1:
        return f"{name} noise at level {levels[0]:.3g}"
    return f"{name} noise averaged over levels {levels[0]:.3g} to {levels[-1]:.3g}"
