"""An evaluation as one page, with no script and nothing to fetch."""

import os
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from mcflearn import __version__
from mcflearn._io.files.errors import counted
from mcflearn.cli.report import results
from mcflearn.cli.report.effects import draw_effects
from mcflearn.cli.summary import Summary, class_rows, describe_rule, headline_rows, per_label
from mcflearn.cli.terminal import figure, visible
from mcflearn.inspection._evaluation import Evaluation
from mcflearn.inspection._explanations import Effect, strongest
from mcflearn.inspection._shape_views import short
from mcflearn.linear_model._predictor import Predictor

# So many of the commonest classes or tags are shown at once. The rest of their table folds away.
MOST_LABELS = 20
MOST_FEATURE_LISTS, N_FEATURES = 12, 10
# A mistaken row shows this many of its cells, those of the strongest columns.
MOST_CELLS = 12
# Up to this many characters fit the narrowest column of the page.
LONG_NAME = 22


class MistakenRow(NamedTuple):
    where: str
    actual: str
    predicted: str
    size: str
    cells: list[str]


def page(evaluation: Evaluation, summary: Summary, subtitle: str) -> str:
    predictor, kind = evaluation.predictor, evaluation.predictor.kind
    effects, columns = draw_effects(predictor), _columns_to_quote(evaluation)
    n_columns, columns = len(columns), _strongest_columns(predictor, columns)
    reads_more = predictor.features.text_columns or effects is None
    template = _environment().get_template("page.html")
    return template.render(
        target=predictor.target,
        kind=kind,
        subtitle=subtitle,
        rows=summary["rows"],
        unlabelled=evaluation.unlabelled,
        notes=evaluation.closing_notes(),
        headlines=headline_rows(summary),
        decision=describe_rule(predictor),
        reads_text=bool(predictor.features.text_columns),
        labels=None
        if kind == "number"
        else class_rows(summary, len(per_label(summary)) > MOST_LABELS),
        most_labels=MOST_LABELS,
        matrix=results.confusion_matrix(evaluation) if kind == "classes" else None,
        confusions=results.commonest_confusions(evaluation) if kind == "classes" else None,
        figures=results.figures(evaluation, summary),
        effects=effects,
        features=_features(evaluation, summary) if reads_more else None,
        columns=columns,
        n_columns=n_columns,
        mistakes=_mistakes(evaluation, columns),
        version=__version__,
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_one_visible_line,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "short": short, "breakable": _breakable}
    return environment


def _one_visible_line(value: object) -> object:
    """Applied to all that the page prints, before it is escaped."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(" ".join(value.splitlines()))
    return value


def _breakable(name: str) -> Markup:
    """A long name may wrap after its underscores, rather than within a word."""
    line = visible(" ".join(name.splitlines()))
    return Markup("_<wbr>").join(line.split("_")) if len(line) > LONG_NAME else escape(line)


def _features(evaluation: Evaluation, summary: Summary) -> dict[str, list[Effect]]:
    found = strongest(evaluation.predictor, N_FEATURES)
    if len(found) <= MOST_FEATURE_LISTS:
        return found
    commonest = sorted(found, key=lambda label: -per_label(summary)[label]["rows"])
    return {label: found[label] for label in commonest[:MOST_FEATURE_LISTS]}


def _columns_to_quote(evaluation: Evaluation) -> list[str]:
    """Not those that only repeat where a row is, as an image's path does."""
    cells = (item for m in evaluation.mistakes for item in m.cells.items() if item[1] != m.where)
    return list(dict.fromkeys(name for name, _ in cells))


def _strongest_columns(predictor: Predictor, names: list[str]) -> list[str]:
    """Ids, texts and the columns with the strongest effects, in the order given."""
    curves = (shape.name for shape in predictor.shapes())
    wanted = dict.fromkeys([*predictor.ids, *predictor.features.text_columns, *curves, *names])
    ranks = {name: rank for rank, name in enumerate(wanted)}
    kept = sorted(names, key=ranks.__getitem__)[:MOST_CELLS]
    return [name for name in names if name in kept]


def _mistakes(evaluation: Evaluation, columns: list[str]) -> list[MistakenRow]:
    def label(value: str | float) -> str:
        return value if isinstance(value, str) else figure(value, False)

    return [
        MistakenRow(
            os.path.basename(mistake.where),
            label(mistake.actual),
            label(mistake.predicted),
            figure(mistake.size, evaluation.predictor.kind != "number"),
            [mistake.cells.get(name, "") for name in columns],
        )
        for mistake in evaluation.mistakes
    ]
