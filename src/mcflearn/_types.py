"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# A 2-D NumPy array or a SciPy CSR matrix. SciPy ships no type information.
Matrix: TypeAlias = Any
