"""What a table's cells mean: each column's role, the target, and numbers for a model.

Examples
--------
>>> from mcflearn._io.files import as_table
>>> table = as_table({"id": ["07", "08", "09"], "Price": ["1,5", "2,5", ""], "Label": list("aba")})
>>> target = read_target(table)
>>> table = table.take(target.rows)
>>> roles = find_roles(table, target.name)
>>> roles.of("id"), roles.of("number"), target.task, target.values.tolist()
(['id'], ['Price'], 'class', ['a', 'b', 'a'])
>>> encoding = fit_encoding(table, roles)
>>> encoding.transform(as_table({"price": ["2.5", "n/a"]})).matrix.tolist()
[[1.0], [nan]]
"""

from mcflearn.tables._columns.encoding import Encoded, Encoding, Group, fit_encoding
from mcflearn.tables._columns.leaks import find_leaks
from mcflearn.tables._columns.roles import ROLES, Roles, find_roles
from mcflearn.tables._columns.target import TASKS, Target, read_target

__all__ = [
    "ROLES",
    "TASKS",
    "Encoded",
    "Encoding",
    "Group",
    "Roles",
    "Target",
    "find_leaks",
    "find_roles",
    "fit_encoding",
    "read_target",
]
