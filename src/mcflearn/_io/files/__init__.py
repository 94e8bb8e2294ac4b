"""Reading users' files as batches of cells, with NumPy as the only import at start-up.

`open_source` gives a `Source`, whose batches are `Table` objects. `as_table` makes the same from a
dataframe. What the cells mean is left to `mcflearn.tables`. A user's mistake is an `InputError`.
"""

from mcflearn._io.files.errors import InputError
from mcflearn._io.files.frames import as_table
from mcflearn._io.files.options import FORMATS, Layout, ReadOptions
from mcflearn._io.files.source import Source, open_source
from mcflearn._io.files.table import Table, concatenate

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
