"""An evaluation as one page, with no script and nothing to fetch."""

import os
from collections import Counter
from importlib.resources import files
from typing import Any

import numpy as np

from mcflearn import __version__
from mcflearn._io.files.errors import counted
from mcflearn.cli.markup import Markup, chart, table, tag
from mcflearn.cli.summary import class_rows, headline_rows
from mcflearn.cli.terminal import figure
from mcflearn.inspection._evaluation import LOST_SHARES, Evaluation
from mcflearn.inspection._explanations import strongest

MOST_CLASSES = 30
MOST_POINTS = 1000
BLUE, RED = "66 146 220", "226 90 70"
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def page(evaluation: Evaluation, summary: dict[str, Any], title: str) -> str:
    cards = [tag("div", n, tag("b", v), tag("small", r)) for n, v, r in headline_rows(summary)]
    rows = counted(summary["rows"], "row")
    left_out = f", and {evaluation.unlabelled:,} without a label" if evaluation.unlabelled else ""
    body = [
        tag("h1", title),
        tag("p", f"{rows}{left_out}. ", " ".join(evaluation.closing_notes())),
        tag("div", *cards, class_="cards"),
    ]
    if evaluation.is_class:
        per_class = _section("Classes", "", table(class_rows(summary), range(1, 5)))
        tables = [per_class, _confusion(evaluation)]
        body.append(tag("div", *tables, class_="grid" if len(evaluation.places) <= 10 else ""))
        charts = [_calibration(evaluation), _coverage(evaluation)]
    else:
        charts = [_scatter(evaluation)]
    parts = [*charts, _robustness(evaluation), _features(evaluation, summary)]
    n_side_by_side = 4 if len(evaluation.predictor.labels) == 2 else len(parts) - 1
    body += [
        tag("div", *parts[:n_side_by_side], class_="grid"),
        *parts[n_side_by_side:],
        _mistakes(evaluation),
        tag("p", tag("small", f"mcflearn {__version__}")),
    ]
    style = Markup(files(__package__).joinpath("report.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return "<!doctype html>\n" + tag("html", head, tag("body", *body), lang="en") + "\n"


def _section(title: str, note: str, *content: Markup) -> Markup:
    return tag("section", tag("h2", title), tag("p", note), *content)


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _confusion(evaluation: Evaluation) -> Markup:
    labels, counts = list(evaluation.places), evaluation.confusion()
    totals = np.bincount(evaluation.columns()[0], minlength=len(labels))
    note = "Rows are the true classes, and columns the predictions."
    kept = sorted(np.argsort(-totals, kind="stable")[:MOST_CLASSES].tolist())
    places, names = {label: place for place, label in enumerate(kept)}, [labels[k] for k in kept]
    if len(kept) < len(labels):
        names.append("(others)")
        note += f" The {MOST_CLASSES} largest classes are named."
    cells = np.zeros((len(names), len(names)), int)
    for (actual, predicted), count in counts.items():
        cells[places.get(actual, -1), places.get(predicted, -1)] += count
    upright = "upright" if sum(map(len, names)) > 50 else ""
    heads = (tag("th", _short(name, 24), title=name, class_=upright) for name in names)
    lines = [tag("tr", tag("th"), *heads)]
    for place, (name, row) in enumerate(zip(names, cells, strict=True)):
        depths = 0.75 * np.sqrt(row / max(1, row.sum()))
        made = (
            tag(
                "td",
                f"{n:,}" if n else "",
                style=f"background:rgb({BLUE if k == place else RED}/{depths[k]:.2f})",
            )
            for k, n in enumerate(row)
        )
        lines.append(tag("tr", tag("th", _short(name, 24), title=name), *made))
    return _section("Confusion matrix", note, tag("table", *lines, class_="matrix"))


def _calibration(evaluation: Evaluation) -> Markup:
    bins = zip(*evaluation.calibration(), strict=True)
    points = [(p, right, f"{counted(n, 'row')}: {right:.1%} right") for p, right, n in bins]
    low = min(min(p, right) for p, right, _ in points)
    titles = "probability of the prediction", "accuracy"
    plot = chart(points, titles, (min(low, 0.5), 1) * 2, diagonal=True)
    return _section("Calibration", "On the dashed line, probabilities mean what they say.", plot)


def _coverage(evaluation: Evaluation) -> Markup:
    points = [
        (share, right, f"probability {least:.3f} or more: {share:.0%} of rows, {right:.1%} right")
        for least, share, right in zip(*evaluation.coverage(), strict=True)
    ]
    limits = 0, 1, min(0.95, *(right for _, right, _ in points)), 1
    plot = chart(points, ("share of rows answered", "accuracy"), limits)
    note = "Answering only the surest rows. Point at the curve for a threshold."
    return _section("Accuracy against coverage", note, plot)


def _scatter(evaluation: Evaluation) -> Markup:
    rows = np.random.default_rng(0).permutation(evaluation.rows)[:MOST_POINTS]
    truth, guess = (column[rows] for column in evaluation.columns())
    points = [(g, t, f"{t:.6g}, predicted as {g:.6g}") for g, t in zip(guess, truth, strict=True)]
    limits = (min(truth.min(), guess.min()), max(truth.max(), guess.max())) * 2
    plot = chart(points, ("predicted", "true"), limits, (False, False), joined=False, diagonal=True)
    return _section(
        "Calibration", f"True against predicted, for {counted(len(rows), 'row')}.", plot
    )


def _robustness(evaluation: Evaluation) -> Markup:
    errors, n_rows = evaluation.robustness()
    points = [
        (share, error, f"{share:.0%} lost: {figure(error, evaluation.is_class)}")
        for share, error in zip(LOST_SHARES, errors, strict=True)
    ]
    limits = 0, 1, 0, max(errors)
    plot = chart(points, ("share of the input lost", "error"), limits, (True, evaluation.is_class))
    note = f"Cells, words or counts are lost at random from {counted(n_rows, 'row')}."
    return _section("Robustness", note, plot)


def _features(evaluation: Evaluation, summary: dict[str, Any]) -> Markup:
    found = strongest(evaluation.predictor, 10)
    sizes = Counter({t: summary["classes"][t]["rows"] if evaluation.is_class else 0 for t in found})
    lists = []
    for title in filter(dict(sizes.most_common(MOST_CLASSES)).__contains__, found):
        bars = [
            tag(
                "div",
                tag("bdi", _short(name, 60)),
                tag("small", f"{amount:+.2f}"),
                class_="bar",
                style=f"background:linear-gradient(90deg,rgb({BLUE if amount > 0 else RED}/.3) "
                f"{abs(amount):.0%},transparent 0)",
            )
            for name, amount in found[title]
        ]
        lists.append(tag("div", tag("h3", f"Towards {_short(title, 60)}"), *bars))
    note = "Weight times spread, as a share of the strongest feature's."
    return _section("Strongest features", note, tag("div", *lists, class_="lists"))


def _mistakes(evaluation: Evaluation) -> Markup:
    is_class = evaluation.is_class
    rows = [["Where", "True", "Predicted", "Probability" if is_class else "Off by", "Row"]]
    for size, where, actual, predicted, cells in evaluation.mistakes:
        content = "; ".join(f"{name}: {cell}" for name, cell in cells.items())
        pair = [_short(v, 60) if is_class else figure(v, False) for v in (actual, predicted)]
        rows.append([os.path.basename(where), *pair, figure(size, is_class), _short(content, 400)])
    title = "Most confident mistakes" if is_class else "Largest mistakes"
    return _section(title, "", table(rows, [3])) if rows[1:] else _section(title, "There are none.")
