"""Each row's weight, group and time: from a column of the table, or given beside it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._io.files import InputError, Table, as_table
from mcflearn._io.files.errors import shown
from mcflearn._io.files.table import name_key
from mcflearn._types import Array
from mcflearn._utils.validation import check_weights
from mcflearn.tables._columns.formats import ColumnFormat, describe_strays
from mcflearn.tables._columns.roles import find_roles
from mcflearn.tables._source import TableSource

ByRow: TypeAlias = str | ArrayLike | None


@dataclass(frozen=True)
class RowSettings:
    """Each is a column's name, a value for each row of the table, or None."""

    weight: ByRow = None
    groups: ByRow = None
    time: ByRow = None

    def roles(self, given: Mapping[str, str] | None) -> dict[str, str]:
        """Weights and groups are no features, unless the user gives them such a role."""
        roles = dict(given or {})
        named = set(map(name_key, roles))
        for column, role in ((self.weight, "ignored"), (self.groups, "id")):
            if isinstance(column, str) and name_key(column) not in named:
                roles[column] = role
        return roles

    def applied_to(self, source: TableSource, n_given: int | None = None) -> TableSource:
        """``n_given`` counts the table's rows, with those that have no label."""
        found = {}
        readers = {"weight": read_weights, "groups": read_groups, "time": read_times}
        for field, read in readers.items():
            if isinstance(given := getattr(self, field), str):
                name = source.sample.table.require(given)
                if name == source.sample.target:
                    raise InputError(
                        f"The target {shown(name)} cannot also give the rows' {field}."
                    )
                found[field] = read(source, name)
            elif given is not None:
                n_rows = n_given or source.n_rows
                values = check_weights(given, n_rows) if field == "weight" else np.asarray(given)
                if values.shape != (n_rows,):
                    raise ValueError(f"{field} has {values.size} entries and X has {n_rows} rows.")
                if field == "time" and values.dtype.kind in "OSU":
                    values = _given_times(given, source.sample.table)
                found[field] = (
                    values if source.sample.positions is None else values[source.sample.positions]
                )
        weight, groups, time = map(found.get, readers)
        return replace(source, weight=weight, groups=groups, time=time)


def read_weights(source: TableSource, name: str) -> Array:
    form = _format(source.sample.table, name, "number")
    return np.concatenate(source.map(partial(_weights, form, name)))


def read_groups(source: TableSource, name: str) -> Array:
    """A number for each group. A row whose cell is empty is a group of its own."""
    hashes = np.concatenate(source.map(partial(_hashes, name)))
    return np.where(hashes == 0, np.arange(len(hashes), dtype=np.uint64), hashes)


def read_times(source: TableSource, name: str) -> Array:
    form = source.sample.roles.formats.get(name) or _format(source.sample.table, name, None)
    return _checked_times(np.concatenate(source.map(partial(_numbers, form, name))), name)


def _given_times(given: ArrayLike, beside: Table) -> Array:
    """Read as a column would be, since dates that are text do not sort by time."""
    table = replace(as_table({"time": given}), decimal=beside.decimal, date_order=beside.date_order)
    return _checked_times(_numbers(_format(table, "time", None), "time", table), "time")


def _checked_times(times: Array, name: str) -> Array:
    if np.isnan(times).mean() > 0.5:
        raise InputError(f"Column {shown(name)} must hold dates or numbers, to order the rows by.")
    return times


def _format(table: Table, name: str, role: str | None) -> ColumnFormat:
    alone = replace(table, columns={name: table.cells(name)}, roles={})
    roles = find_roles(alone, None, {name: role} if role else None)
    return roles.formats.get(name, ColumnFormat())


def _numbers(form: ColumnFormat, name: str, table: Table) -> Array:
    return form.read(table, name).values


def _weights(form: ColumnFormat, name: str, table: Table) -> Array:
    weights = _numbers(form, name, table)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise InputError(describe_strays(table, name, bad, "not a weight of 0 or more") + ".")
    return weights


def _hashes(name: str, table: Table) -> Array:
    """Eight bytes a row, however long the names are. 0 is for an empty cell."""
    cells = table.strings(name)
    digests = {
        cell: hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest()
        if (key := cell.strip().casefold())
        else bytes(8)
        for cell in set(cells)
    }
    return np.frombuffer(b"".join(map(digests.__getitem__, cells)), np.uint64)
