"""Names for the two kinds of value that the library passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of numbers, indices or truth values."""

Tree: TypeAlias = Any
"""Arrays in nested dictionaries, lists and tuples."""
