"""What a table's cells mean: each column's role and format, and the target.

Examples
--------
>>> from mcflearn._io.files import as_table
>>> from mcflearn.tables._columns.roles import find_roles
>>> from mcflearn.tables._columns.target import read_target
>>> table = as_table({"id": ["07", "08", "09"], "Price": ["1,5", "2,5", ""], "Label": list("aba")})
>>> target = read_target(table)
>>> table = table.take(target.rows)
>>> roles = find_roles(table, target.name)
>>> roles.of("id"), roles.of("number"), target.task, target.values.tolist()
(['id'], ['Price'], 'class', ['a', 'b', 'a'])
"""
