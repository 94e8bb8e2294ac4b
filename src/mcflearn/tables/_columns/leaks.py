"""Spotting a column that gives the target away."""

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._io.files.errors import advice, shown
from mcflearn._io.files.table import Table, cell_texts, take_cells
from mcflearn._types import Array
from mcflearn.tables._columns.levels import count_levels, find_levels
from mcflearn.tables._columns.roles import SCALAR_ROLES, Roles

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 5000
# The share of the target's spread that may be left between rows that a column puts side by side.
_TOLERANCE = {"class": 0.02, "number": 0.002}


def find_leaks(table: Table, roles: Roles, values: ArrayLike, task: str) -> dict[str, str]:
    """Return a warning for each column that alone predicts the target almost perfectly.

    `values` holds the label of each row of `table`. Texts are not examined.

    Examples
    --------
    >>> from mcflearn.tables._columns.roles import find_roles
    >>> from mcflearn._io.files import as_table
    >>> table = as_table({"refund": [0, 9.5] * 15, "size": [1.5, 2, 3] * 10})
    >>> list(find_leaks(table, find_roles(table), ["kept", "returned"] * 15, "class"))
    ['refund']
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(table) < _FEWEST_ROWS or len(distinct) < 2:
        return {}
    # Shuffled, since a file sorted by label would make ties in any column look telling.
    rows = np.random.default_rng(0).permutation(len(table))[:_SAMPLE_ROWS]
    labels = ranks[rows]
    if task == "class":
        chance = 1 - ((np.bincount(labels) / len(labels)) ** 2).sum()
    else:
        labels = np.bincount(labels).cumsum()[labels].astype(float)
        chance = 2 * labels.var()

    def gives_away(column: Array, ordered: bool) -> bool:
        order = column.argsort(kind="stable")
        steps = np.diff(labels[order])
        errors = steps != 0 if task == "class" else steps**2
        if not ordered:
            errors = errors[np.diff(column[order]) == 0]
        # Even a perfect ordering has a step between one class and the next.
        spared = np.count_nonzero(np.bincount(labels)) - 1 if ordered and task == "class" else 0
        expected = chance * len(errors) - spared
        enough = 2 * len(errors) >= len(labels) and expected >= _FEWEST_ROWS / 4
        return bool(enough and errors.sum() - spared <= _TOLERANCE[task] * expected)

    leaks = {}
    for name in roles.of("category", *SCALAR_ROLES):
        cells = take_cells(table.cells(name), rows)
        if ordered := name in roles.formats:
            column = roles.formats[name].values(cells, table, name)
        else:
            texts = cell_texts(cells)
            column = find_levels(texts, {level: i for i, level in enumerate(count_levels(texts))})
        if gives_away(column, ordered):
            fix = advice(python=f"roles={{{name!r}: 'ignored'}}", command="--ignore")
            leaks[name] = (
                f"Column {shown(name)} alone gives the target away. If it is not known at "
                f"prediction time, leave it out with {fix}."
            )
    return leaks
