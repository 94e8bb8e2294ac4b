"""Tags as Dask arrays, with a row of 0 and 1 for each row."""

from dataclasses import replace

import dask.array as da
import numpy as np

from mcflearn._dask import chunks
from mcflearn._types import Array, Matrix, Rows
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import holds_tags, read_tags
from mcflearn._utils.validation import is_dask


def given_as_tags(y: Rows) -> bool:
    """Only the first row of a Dask collection of objects is computed, to see if it is a list."""
    if not is_dask(y):
        return holds_tags(y)
    if getattr(y, "ndim", 0) == 2:
        return bool(len(y.columns) > 1 if hasattr(y, "columns") else y.shape[1] > 1)
    if not isinstance(dtype := getattr(y, "dtype", None), np.dtype) or dtype.kind != "O":
        return False
    return holds_tags(chunks.as_array("y", y).blocks[0].compute()[:1])


def as_tag_array(y: Rows) -> tuple[da.Array, Array, TagFormat]:
    """The 0/1 rows, the tags, and the form in which to predict them.

    Lists come to this process to be numbered. They are far smaller than the features.
    """
    if is_dask(y) and y.ndim == 2:
        example = read_tags(
            y._meta if hasattr(y, "columns") else np.zeros((0, y.shape[1]), y.dtype)
        )
        form = example.format
        if not hasattr(y, "columns") and not isinstance(y._meta, np.ndarray):
            form = replace(form, container="csr_matrix")
        return chunks.as_array("y", y), example.tags, form
    tags, matrix, form = read_tags(y.compute() if is_dask(y) else y)
    sizes = chunks.ROWS_PER_LOCAL_CHUNK, -1
    return da.from_array(matrix, sizes, name=False, asarray=False), tags, form


def check_tag_chunk(chunk: Matrix) -> tuple[Matrix, int]:
    """As a boolean CSR matrix, with its number of tags given."""
    matrix = read_tags(chunk).matrix
    return matrix, matrix.nnz
