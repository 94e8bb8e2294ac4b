"""An evaluation as one page, with no script and nothing to fetch."""

import os
from collections import Counter
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mcflearn import __version__
from mcflearn._io.files.errors import counted
from mcflearn.cli.report import results
from mcflearn.cli.report.effects import draw_effects
from mcflearn.cli.summary import Summary, class_rows, headline_rows, per_label
from mcflearn.cli.terminal import figure, visible
from mcflearn.inspection._evaluation import Evaluation
from mcflearn.inspection._explanations import Effect, strongest
from mcflearn.inspection._shape_views import short

# So many of the commonest classes or tags are shown at once. The rest of their table folds away.
MOST_LABELS = 20
N_FEATURES = 8
# A mistaken row shows this many of its cells, those of the strongest columns.
MOST_CELLS = 12


class MistakenRow(NamedTuple):
    where: str
    actual: str
    predicted: str
    size: str
    cells: list[str]


def page(evaluation: Evaluation, summary: Summary, subtitle: str) -> str:
    predictor, kind = evaluation.predictor, evaluation.predictor.kind
    effects, columns = draw_effects(predictor), _columns_to_quote(evaluation)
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
        decision=[],
        labels=None
        if kind == "number"
        else class_rows(summary, len(per_label(summary)) > MOST_LABELS),
        most_labels=MOST_LABELS,
        matrix=results.confusion_matrix(evaluation) if kind == "classes" else None,
        confusions=results.commonest_confusions(evaluation) if kind == "classes" else None,
        figures=results.figures(evaluation),
        effects=effects,
        features=_features(evaluation, summary) if reads_more else None,
        columns=columns,
        n_columns=len(evaluation.mistakes[0].cells) if evaluation.mistakes else 0,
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
    environment.filters |= {"counted": counted, "short": short}
    return environment


def _one_visible_line(value: object) -> object:
    """Applied to all that the page prints, before it is escaped."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(" ".join(value.splitlines()))
    return value


def _features(evaluation: Evaluation, summary: Summary) -> dict[str, list[Effect]]:
    found = strongest(evaluation.predictor, N_FEATURES)
    if len(found) <= MOST_LABELS:
        return found
    sizes = Counter({label: each["rows"] for label, each in per_label(summary).items()})
    return {label: found[label] for label, _ in sizes.most_common(MOST_LABELS) if label in found}


def _columns_to_quote(evaluation: Evaluation) -> list[str]:
    """Ids and texts, and then the columns with the strongest effects, in the model's order."""
    predictor = evaluation.predictor
    names = list(evaluation.mistakes[0].cells) if evaluation.mistakes else []
    curves = (shape.name for shape in predictor.shapes())
    wanted = dict.fromkeys([*predictor.ids, *predictor.features.text_columns, *curves, *names])
    kept = list(filter(set(names).__contains__, wanted))[:MOST_CELLS]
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
