"""Trees of arrays: data with rows on the first axis, and parameters."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Tree
from pacsquared.errors import InputError


def as_data(data: Tree) -> Tree:
    """Make every leaf a numeric array, without copying one that already is.

    A list of numbers, or of lists of them, is one array rather than a tree of scalars.
    """

    def is_plain_list(node: Any) -> bool:
        return isinstance(node, list) and all(
            isinstance(item, int | float | np.number) or is_plain_list(item) for item in node[:1]
        )

    def as_array(leaf: Any) -> Any:
        if np.ma.is_masked(leaf):
            raise InputError("data has masked values; fill them, or leave those rows out")
        try:
            array = leaf if isinstance(leaf, np.ndarray | jax.Array) else np.asarray(leaf)
        except (RuntimeError, TypeError, ValueError):
            raise InputError(
                f"the data holds a {type(leaf).__name__} that is no array; pass NumPy arrays, "
                "or lists whose rows have equal lengths"
            ) from None
        numeric = jnp.issubdtype(array.dtype, jnp.number) and array.dtype.kind != "m"
        if not (numeric or array.dtype == bool):
            raise InputError(
                f"data must be numeric, not of type {array.dtype}; "
                "PAC2Regressor and PAC2Classifier take tables with text"
            )
        check_integers(array)
        if isinstance(array, np.ma.MaskedArray | np.matrix):
            array = np.asarray(array)
        if array.dtype == np.longdouble:
            return array.astype(float)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))

    data = jax.tree.map(as_array, data, is_leaf=is_plain_list)
    count_rows(data)
    return data


def check_integers(array: Any) -> None:
    """Refuse whole numbers that would wrap around when JAX narrows them to 32 bits."""
    if not (isinstance(array, np.ndarray) and array.dtype.kind in "iu" and array.size):
        return
    narrow = np.iinfo(jax.dtypes.canonicalize_dtype(array.dtype.newbyteorder("=")))
    if narrow.bits == 8 * array.itemsize:
        return
    for value in (int(array.min()), int(array.max())):
        if not narrow.min <= value <= narrow.max:
            raise InputError(
                f"the data holds {value:,}, which JAX's {narrow.dtype} cannot; subtract an origin "
                "and scale it as floats, number identifiers from 0, or set jax_enable_x64"
            )


def count_rows(data: Tree) -> int:
    shapes: list[Any] = [getattr(leaf, "shape", ()) for leaf in jax.tree.leaves(data)]
    if not shapes or () in shapes or len({shape[0] for shape in shapes}) != 1:
        raise InputError(
            f"every array of the data must have the same rows on its first axis; got {shapes}"
        )
    return int(shapes[0][0])


def take_rows(data: Tree, rows: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[rows], data)


def gather_rows(data: Tree, rows: jax.Array) -> Tree:
    """``take_rows`` for compiled code, with indices that are known to be in range."""

    def gather(leaf: jax.Array) -> jax.Array:
        return leaf.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return jax.tree.map(gather, jax.tree.map(jnp.asarray, data))


def total(tree: Tree) -> jax.Array:
    """Sum every element of every leaf."""
    return sum((jnp.sum(leaf) for leaf in jax.tree.leaves(tree)), jnp.zeros(()))


def size(tree: Tree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(tree))
