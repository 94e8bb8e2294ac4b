"""``mcflearn train``: read the files, fit a model from the table, and report."""

import os
from argparse import Namespace
from contextlib import nullcontext

from mcflearn._core.linalg.kernels.compiling import on_first_compile
from mcflearn._core.losses import LOSSES
from mcflearn._dask.cluster import place
from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import counted, shown
from mcflearn._io.files.table import name_key
from mcflearn._io.models import write_model
from mcflearn._io.models.records import StoredObject, without_rows
from mcflearn._selection.goal import METRICS
from mcflearn._utils.parameters import check_choice
from mcflearn.cli.arguments import ROLE_OPTIONS
from mcflearn.cli.decisions import (
    write_held_out,
)
from mcflearn.cli.inputs import check_output, describe, source_of
from mcflearn.cli.tags import requested_format
from mcflearn.cli.terminal import say, warn
from mcflearn.cli.train_summary import describe_source, show_result
from mcflearn.cli.writers import writable_suffix
from mcflearn.noise import NOISES
from mcflearn.tables._examples import FEATURE_ROLES, Examples, read_examples
from mcflearn.tables._row_settings import RowSettings
from mcflearn.tables._source import TableSource
from mcflearn.tables._training import train_table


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
    show_result(model, source.sample, source.n_rows, arguments)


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
        describe_source(source)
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


def choose_estimator(examples: Examples, arguments: Namespace) -> tuple[str, dict[str, object]]:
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
        "keep_out_of_fold": arguments.held_out is not None,
    }
    if examples.task != "number":
        weight = "balanced" if arguments.balanced else None
        return "TableClassifier", parameters | {
            "loss": arguments.loss,
            "class_weight": weight,
            "metric": arguments.metric,
            "positive_class": arguments.positive,
            "min_precision": arguments.min_precision,
        }
    for_classes = {
        "--balanced": arguments.balanced,
        f"--loss {arguments.loss}": arguments.loss not in ("auto", "quadratic"),
        "--metric": arguments.metric,
        "--positive": arguments.positive,
        "--min-precision": arguments.min_precision,
    }
    if option := next((name for name, given in for_classes.items() if given), None):
        raise InputError(
            f"{option} is for classes, but {shown(examples.target)} is read as a number. "
            "Leave it out, or use --task class."
        )
    return "TableRegressor", parameters


def _role_overrides(arguments: Namespace) -> dict[str, str]:
    roles: dict[str, str] = {}
    options: dict[str, str] = {}
    for option, role in ROLE_OPTIONS.items():
        for name in getattr(arguments, option):
            if (other := options.setdefault(name_key(name), option)) != option:
                raise InputError(f"{shown(name)} is given to both --{other} and --{option}.")
            roles[name] = role
    return roles
