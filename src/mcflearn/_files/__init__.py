"""Reading users' files as batches of cells, with NumPy as the only import at start-up.

`open_source` gives a `Source`, whose batches are `Table` objects. `as_table` makes the same from a
dataframe. What the cells mean is left to `mcflearn._columns`. A user's mistake is an `InputError`.
"""

from mcflearn._files.errors import InputError
from mcflearn._files.frames import as_table
from mcflearn._files.options import FORMATS, Layout, ReadOptions
from mcflearn._files.source import Source, open_source
from mcflearn._files.table import Table, concatenate

__all__ = [
    "FORMATS",
    "InputError",
    "Layout",
    "ReadOptions",
    "Source",
    "Table",
    "as_table",
    "concatenate",
    "open_source",
]
