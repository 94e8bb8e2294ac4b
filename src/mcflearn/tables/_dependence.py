"""Spots rows that are not independent, for which random folds give too low an error."""

import re
from collections.abc import Iterator

import numpy as np

from mcflearn._types import Array
from mcflearn.tables._examples import Examples

_ENTITY = (
    "patient|subject|participant|person|user|customer|client|member|student|pupil|employee|driver|"
    "player|speaker|author|reviewer|household|family|animal|account|device|sensor|machine|vehicle|"
    "serial|session"
)
_NAMES_ONE = re.compile(rf"(?:{_ENTITY}) ?(?:id|no|nr|nbr|num|number|code|key|name)?|(?:.* )?u?id")
# Fewer groups than this are more like the levels of a category, which new rows will share.
_FEWEST_GROUPS = 10
# The share of the rows that must have another row in their group.
_LEAST_SHARED = 0.2
# A category with another name is suspect if its groups are at most this large on average, and if
# targets differ by this share less within them than at random.
_LARGEST_UNNAMED, _LEAST_LIKENESS = 50, 0.5
# Dates are in order if their ranks have this correlation with the rows' positions.
_LEAST_ORDER, _FEWEST_DATES = 0.95, 10


def find_group_column(examples: Examples) -> str | None:
    """The first column that looks like a person or a device which rows share."""
    return next(_group_columns(examples), None)


def find_time_column(examples: Examples) -> str | None:
    """The first column of dates by which the rows are about sorted, either way."""
    for name in examples.roles.of("date"):
        dates = examples.roles.formats[name].read(examples.table, name).values
        rows = np.flatnonzero(~np.isnan(dates))
        distinct, ranks = np.unique(dates[rows], return_inverse=True)
        if len(distinct) >= _FEWEST_DATES and abs(np.corrcoef(rows, ranks)[0, 1]) >= _LEAST_ORDER:
            return name
    return None


def _group_columns(examples: Examples) -> Iterator[str]:
    roles = examples.roles
    names = roles.of("id", "category", "code", "number", "ignored")
    for name in sorted(names, key=lambda name: not _is_named(name)):
        if not _is_named(name) and roles.columns[name] != "category":
            continue
        cells = np.array(examples.table.strings(name), dtype=object)
        rows = np.flatnonzero(cells != "")
        _, groups, sizes = np.unique(cells[rows], return_inverse=True, return_counts=True)
        if len(sizes) < _FEWEST_GROUPS or sizes[sizes > 1].sum() < _LEAST_SHARED * len(cells):
            continue
        is_fine = len(sizes) >= max(2 * _FEWEST_GROUPS, len(rows) / _LARGEST_UNNAMED)
        if _is_named(name) or (is_fine and _likeness(examples, rows, groups) >= _LEAST_LIKENESS):
            yield name


def _is_named(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).strip().lower()
    return bool(_NAMES_ONE.fullmatch(words))


def _likeness(examples: Examples, rows: Array, groups: Array) -> float:
    """1 less how much targets differ within a group, over how much they differ at random."""
    y = examples.y[rows]
    order = np.argsort(groups, kind="stable")
    neighbours = groups[order[1:]] == groups[order[:-1]]
    pairs = (order[1:][neighbours], order[:-1][neighbours])
    at_random = (np.random.default_rng(0).permutation(len(y)), np.arange(len(y)))
    within, overall = (
        np.mean(y[a] != y[b] if examples.task != "number" else np.abs(y[a] - y[b]))
        for a, b in (pairs, at_random)
    )
    return float(1 - within / overall) if overall else 0.0
