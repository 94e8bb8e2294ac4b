"""``mcflearn explain``."""

import json
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import counted
from mcflearn._io.files.table import Origin
from mcflearn._io.models import predictor_of, read_model
from mcflearn.cli.arguments import UsageError
from mcflearn.cli.tags import chosen_tags
from mcflearn.cli.terminal import aligned, figure, show
from mcflearn.inspection import _shape_views as views
from mcflearn.inspection._explanations import Effect, strongest
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._contributions import EMPTY_CELLS, INTERCEPT, explain_rows
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._shapes import Shape

# The values of a column at which its effect is printed. So many fit a terminal's line.
N_POINTS = 7


def run(arguments: Namespace) -> None:
    predictor = predictor_of(read_model(arguments.model))
    if arguments.columns:
        if arguments.text is not None:
            raise UsageError("--columns explains the whole model. Leave TEXT out.")
        _columns(predictor, arguments)
    elif arguments.text is None:
        _overall(predictor, arguments)
    else:
        _one_text(predictor, arguments)


def _overall(predictor: Predictor, arguments: Namespace) -> None:
    found = strongest(predictor, arguments.top)
    if arguments.json:
        print(json.dumps({title: _records(some) for title, some in found.items()}, indent=2))
        return
    if shapes := views.shapes_to_show(predictor):
        _show_shapes(predictor, shapes, arguments.top)
    show("Weight times spread, as a share of the strongest feature's")
    for title, effects in found.items():
        rows = [["", f"{amount:+.2f}", name] for name, amount in effects]
        show("", f"Towards {title}", *(aligned(rows, right=[1]) or ["  (none)"]))


def _columns(predictor: Predictor, arguments: Namespace) -> None:
    shapes = views.shapes_to_show(predictor)
    if not arguments.json:
        if not shapes:
            raise InputError("This model has no curves of numbers or categories. Omit --columns.")
        _show_shapes(predictor, shapes, len(shapes))
        return
    records = [
        {
            "name": shape.name,
            "size": shape.size,
            "scales": [
                scale._asdict() | {"labels": views.point_labels(scale)} for scale in shape.scales
            ],
            "effect": shape.effect,
        }
        for shape in shapes
    ]
    whole = {"units": views.units(predictor), "outputs": views.output_names(predictor)}
    print(json.dumps(whole | {"columns": records}, default=np.ndarray.tolist))


def _show_shapes(predictor: Predictor, shapes: list[Shape], count: int) -> None:
    names, units = views.output_names(predictor), views.units(predictor)
    show(f"What each column adds to the {'predicted ' * (predictor.kind == 'number')}{units}")
    for shape in shapes[:count]:
        lines = _curve_lines(shape, names) if len(shape.scales) == 1 else _pair_lines(shape, names)
        show("", f"{shape.name}: typically ±{views.number(shape.size)}", *lines)
    if len(shapes) > count:
        show("", f"{counted(len(shapes) - count, 'weaker effect')} left out; --columns gives all.")
    show("")


def _curve_lines(shape: Shape, names: list[str]) -> list[str]:
    """A row of values, over a row of effects for each output."""
    (scale,), effect = views.thinned(shape, N_POINTS)
    rows = [["", "at", *views.point_labels(scale)]]
    for output in views.main_outputs([shape]):
        name = names[output] if len(names) > 1 else "adds"
        rows.append(["", name, *views.signed(effect[:, output], np.abs(effect).max())])
    lines = aligned(rows, right=range(2, len(rows[0])))
    if scale.kind == "category" and (n_more := len(shape.scales[0].levels) - len(scale.levels)):
        lines[0] += f"  and {n_more:,} rarer"
    return lines


def _pair_lines(shape: Shape, names: list[str]) -> list[str]:
    """Where the pair adds most and least to its columns' own effects."""
    [output] = views.main_outputs([shape], 1)
    effect, labels = shape.effect[..., output], list(map(views.point_labels, shape.scales))
    whose = f"for {names[output]} " * (len(names) > 1)
    rows = []
    for word, flat in (("most", effect.argmax()), ("least", effect.argmin())):
        row, column = np.unravel_index(flat, effect.shape)
        place = f"{whose}at {labels[0][row]} and {labels[1][column]}"
        rows.append(["", word, *views.signed(effect[row, [column]], np.abs(effect).max()), place])
    return aligned(rows, right=[2])


def _one_text(predictor: Predictor, arguments: Namespace) -> None:
    """Any other columns are empty, and count towards the intercept."""
    if not (columns := predictor.features.text_columns):
        raise InputError("This model reads no text. Leave TEXT out to see its strongest features.")
    origin = Origin(0, "the text")
    row = Table({columns[0]: [arguments.text]}, np.ones(1, int), (origin,), optional_columns=True)
    scores = predictor.predict(row).scores
    found, prefix = explain_rows(predictor, row)[0], f"{columns[0]}: "
    beside = {INTERCEPT, EMPTY_CELLS, *set(predictor.features.columns) - set(columns)}
    items = [Contribution(n.removeprefix(prefix), a) for n, a in found if n not in beside]
    intercept = Contribution(INTERCEPT, sum(amount for name, amount in found if name in beside))
    if others := items[arguments.top :]:
        rest = Contribution(f"({len(others):,} more)", sum(item.amount for item in others))
        items = [*items[: arguments.top], rest]
    if predictor.kind == "number":
        decision = float(predictor.decide(scores)[0])
        result: dict[str, object] = {"prediction": decision}
        title = figure(decision, False)
    elif predictor.kind == "tags":
        [tags], chance = (
            chosen_tags(predictor, scores),
            float(predictor.probabilities(scores).max()),
        )
        likeliest = predictor.labels[scores.argmax()]
        result = {"prediction": tags.parts, "explained": likeliest, "probability": chance}
        title = f"{tags or 'no tag'}. Towards {likeliest}, with probability {chance:.3f}"
    else:
        chosen = predictor.choose(scores)
        label, chance = predictor.labels[chosen[0]], predictor.probabilities(scores)[0, chosen[0]]
        result = {"prediction": label, "probability": float(chance)}
        title = f"{label}, with probability {chance:.3f}"
        if not predictor.answered(scores, chosen, row)[0]:
            result, title = (
                result | {"prediction": None, "explained": label},
                f"none. Towards {title}",
            )
    if arguments.json:
        print(json.dumps(result | {"features": _records([*items, intercept])}, indent=2))
        return
    spec = "+.4g" if predictor.kind == "number" else "+.3f"
    rows = [["", format(amount, spec), name] for name, amount in [*items, intercept]]
    show(f"Prediction: {title}", *aligned(rows, right=[1]))


def _records(items: Sequence[Contribution | Effect]) -> list[dict[str, str | float]]:
    return [item._asdict() for item in items]
