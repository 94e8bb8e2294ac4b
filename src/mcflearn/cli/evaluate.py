"""``mcflearn evaluate``."""

import json
from argparse import Namespace
from dataclasses import replace

from mcflearn._io.files import InputError
from mcflearn._io.files.errors import counted, shown
from mcflearn._io.files.writing import replacing
from mcflearn._selection.goal import find_class
from mcflearn.cli.inputs import batches_for, check_output, describe, open_model, source_for
from mcflearn.cli.summary import Summary, class_rows, headline_rows, per_label
from mcflearn.cli.tags import reading_truth
from mcflearn.cli.terminal import Remarks, aligned, say, show, warn
from mcflearn.inspection._tag_evaluation import evaluation_for

# So many of the commonest tags are printed.
MOST_TAGS = 30


def run(arguments: Namespace) -> None:
    predictor = reading_truth(open_model(arguments), arguments)
    if arguments.positive is not None:
        if predictor.kind != "classes" or predictor.classes is None:
            raise InputError("--positive is for a model that predicts one class for each row.")
        predictor = replace(predictor, positive=find_class(arguments.positive, predictor.classes))
    source = source_for(predictor, arguments, labelled=True)
    if arguments.report:
        check_output(arguments.report, [arguments.model, *source.paths])
    evaluation, remarks = evaluation_for(predictor, keep_sample=bool(arguments.report)), Remarks()
    for table in batches_for(predictor, source):
        remarks.add(evaluation.add(table))
    describe(source, arguments.quiet)
    files = ", ".join(layout.name for layout in source.layouts[:3])
    if not evaluation.rows:
        raise InputError(f"{files} has no row with a label in column {shown(predictor.target)}.")
    for note in evaluation.closing_notes():
        warn(note)
    summary = evaluation.summary()
    if arguments.report:
        from mcflearn.cli.report import page  # which loads Jinja2

        more = f" and {len(source.layouts) - 3:,} more" if len(source.layouts) > 3 else ""
        html = page(evaluation, summary, f"{arguments.model} on {files}{more}")
        with replacing(arguments.report) as file:
            file.write(html.encode(errors="backslashreplace"))
        if not arguments.quiet:
            say(f"Wrote {arguments.report}")
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        _show(summary)


def _show(summary: Summary) -> None:
    show(counted(summary["rows"], "row"), *aligned(headline_rows(summary), right=[1]))
    if per_label(summary):
        rows = class_rows(summary, "tags" in summary)
        shown_rows = rows[: 1 + MOST_TAGS] if "tags" in summary else rows
        show("", *aligned(shown_rows, right=[1, 2, 3, 4]))
        if n_left := len(rows) - len(shown_rows):
            show(f"and {counted(n_left, 'rarer tag')}; --json and --report give them all")
