"""Names for the kinds of value that pass between modules."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from numpy.typing import NDArray

if TYPE_CHECKING:
    from numpy.random import Generator, RandomState

Array: TypeAlias = NDArray[Any]

# A 2-D NumPy array or a SciPy CSR matrix. SciPy ships no type information.
Matrix: TypeAlias = Any

# What a user passes as rows: an array, a sparse matrix, any library's dataframe, or texts.
Rows: TypeAlias = Any

Seed: TypeAlias = "int | RandomState | Generator | None"

# What a model predicts for a row: one of several classes, numbers, or any subset of some tags.
TargetKind: TypeAlias = Literal["classes", "number", "tags"]
