"""``mcflearn train``: read the files, fit a model from the table, and report."""

import json
import os
from argparse import Namespace
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from mcflearn._core.linalg.kernels.compiling import on_first_compile
from mcflearn._core.losses import LOSSES
from mcflearn._dask.cluster import place
from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import counted, listed, shown
from mcflearn._io.files.table import name_key
from mcflearn._io.models import write_model
from mcflearn._io.models.records import StoredObject, without_rows
from mcflearn._selection.goal import METRICS
from mcflearn._selection.metrics import Estimate, HeldOut
from mcflearn._utils.parameters import check_choice
from mcflearn.cli.arguments import ROLE_OPTIONS
from mcflearn.cli.decisions import (
    describe_decision,
    describe_ranking,
    leads,
    measure_rows,
    write_held_out,
)
from mcflearn.cli.inputs import check_output, describe, source_of
from mcflearn.cli.tags import requested_format
from mcflearn.cli.terminal import aligned, figure, say, show, warn
from mcflearn.cli.writers import writable_suffix
from mcflearn.noise import NOISES
from mcflearn.tables._examples import FEATURE_ROLES, Examples, read_examples
from mcflearn.tables._row_settings import RowSettings
from mcflearn.tables._source import TableSource
from mcflearn.tables._training import TrainedTable, train_table

_BALANCED = ", classes weighted equally"
# For each task, its measure and the model that learns nothing.
_MEASURES = {
    "class": ("error", "majority class"),
    "number": ("root mean squared error", "the mean"),
    "tags": ("micro F1", "the commonest tags"),
}


def run(arguments: Namespace) -> None:
    check_choice("--loss", arguments.loss, ["auto", *LOSSES])
    check_choice("--noise", arguments.noise, ["auto", *NOISES])
    if arguments.metric is not None:
        check_choice("--metric", arguments.metric, METRICS)
    in_parts = arguments.scheduler is not None or arguments.memory_limit is not None
    with place(arguments.scheduler, arguments.memory_limit) if in_parts else nullcontext():
        source = read(arguments, in_parts)
        estimator, parameters = choose_estimator(source.sample, arguments)
        unlabelled = read_unlabelled(source.sample, arguments, in_parts)
        announce = (lambda _: None) if arguments.quiet else say
        announce(f"Tuning on {counted(source.n_rows, 'row')}...")
        with on_first_compile(lambda: announce("Compiling for this machine (first use only)...")):
            model = train_table(source, parameters, unlabelled)
        write_model(
            StoredObject(estimator, parameters, without_rows(vars(model))), arguments.output
        )
        if model.out_of_fold_ is not None:
            write_held_out(model.out_of_fold_, source, model.predictor_, arguments)
            announce(f"Wrote {arguments.held_out}")
    report(model, source.sample, source.n_rows, arguments)


def read(arguments: Namespace, in_parts: bool) -> TableSource:
    files = source_of(arguments.files, arguments, expected=tuple(arguments.targets or ["label"]))
    check_output(arguments.output, files.paths)
    if arguments.held_out is not None:
        writable_suffix(arguments.held_out)
        check_output(arguments.held_out, files.paths, is_table=True)
        if os.path.realpath(arguments.held_out) == os.path.realpath(arguments.output):
            raise InputError("--held-out and --output name the same file.")
    by_row = RowSettings(arguments.weight, arguments.group, arguments.time)
    target, task, roles = arguments.target, arguments.task, by_row.roles(_role_overrides(arguments))
    tag_format = requested_format(arguments)
    if in_parts:
        from mcflearn.tables._files.source import read_files

        source = read_files(files, target, task, roles, arguments.jobs, tag_format)
        describe(files, arguments.quiet)
    else:
        table = files.read()
        describe(files, arguments.quiet)
        source = TableSource.of(read_examples(table, target, task, roles, tag_format))
    if not arguments.quiet:
        _describe_source(source)
    for note in source.sample.notes:
        warn(note)
    return by_row.applied_to(source)


def read_unlabelled(examples: Examples, arguments: Namespace, in_parts: bool) -> Table | None:
    if not arguments.unlabelled:
        return None
    columns = examples.roles.of(*FEATURE_ROLES)
    text = columns[0] if len(columns) == 1 and examples.roles.of("text") else None
    source = source_of(arguments.unlabelled, arguments, expected=tuple(columns), text_column=text)
    check_output(arguments.output, source.paths)
    if in_parts:
        from mcflearn.tables._files.scan import scan

        unlabelled = scan(source, examples.target).sample
    else:
        unlabelled = source.read()
    describe(source, arguments.quiet)
    if not len(unlabelled):
        raise InputError(f"{unlabelled.name} has no rows.")
    return unlabelled


def choose_estimator(examples: Examples, arguments: Namespace) -> tuple[str, dict[str, Any]]:
    """Its name and parameters. To make one would load scikit-learn, which takes a second."""
    parameters = {
        "roles": _role_overrides(arguments) or None,
        "noise": arguments.noise,
        "noise_level": arguments.noise_level,
        "missing_share": arguments.missing,
        "missing_as": arguments.missing_as,
        "encoder": arguments.encoder,
        "time_budget": arguments.time_budget,
        "estimate_error": True,
        "random_state": arguments.seed,
        "n_jobs": arguments.jobs,
        "verbose": False if arguments.quiet else None,
    }
    if examples.task != "number":
        weight = "balanced" if arguments.balanced else None
        return "TableClassifier", parameters | {
            "loss": arguments.loss,
            "class_weight": weight,
            "metric": arguments.metric,
            "positive_class": arguments.positive,
            "min_precision": arguments.min_precision,
            "keep_out_of_fold": arguments.held_out is not None,
        }
    for_classes = {
        "--balanced": arguments.balanced,
        f"--loss {arguments.loss}": arguments.loss not in ("auto", "quadratic"),
        "--metric": arguments.metric,
        "--positive": arguments.positive,
        "--min-precision": arguments.min_precision,
        "--held-out": arguments.held_out,
    }
    if option := next((name for name, given in for_classes.items() if given), None):
        raise InputError(
            f"{option} is for classes, but {shown(examples.target)} is read as a number. "
            "Leave it out, or use --task class."
        )
    return "TableRegressor", parameters


def report(model: TrainedTable, examples: Examples, n_rows: int, arguments: Namespace) -> None:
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
        chosen.get("features"), ""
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


def _role_overrides(arguments: Namespace) -> dict[str, str]:
    roles: dict[str, str] = {}
    options: dict[str, str] = {}
    for option, role in ROLE_OPTIONS.items():
        for name in getattr(arguments, option):
            if (other := options.setdefault(name_key(name), option)) != option:
                raise InputError(f"{shown(name)} is given to both --{other} and --{option}.")
            roles[name] = role
    return roles


def _describe_source(source: TableSource) -> None:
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
