"""The built-in networks. Their parameters are plain lists of dictionaries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._checks import check_choice, check_count, check_positive
from pacsquared._engine import noise
from pacsquared.errors import InputError

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
    "silu": jax.nn.silu,
}


class Network(Protocol):
    """A map from features to ``width`` numbers a row. It must be hashable."""

    def init(self, key: jax.Array, width: int) -> Tree:
        """Draw the parameters that training starts from.

        Args:
            key: A random key.
            width: How many numbers the network must give for a row.

        Returns:
            One member's parameters.
        """

    def apply(self, members: Tree, x: Any) -> jax.Array:
        """Run every member on some rows.

        Args:
            members: Parameters stacked on a first axis.
            x: The rows' features.

        Returns:
            ``[members, width, rows]``. Rows come last, where vector units want them.
        """


@dataclass(frozen=True)
class MLP:
    """A fully connected network.

    Args:
        inputs: Features a row.
        hidden: Widths of the hidden layers.
        activation: "relu", "tanh" or "silu".
        initial_scale: The standard deviation of the initial weights and biases. By default
            weights have variance 1 / inputs of their layer, and biases 0.01.
    """

    inputs: int
    hidden: Sequence[int] = (64, 64)
    activation: str = "silu"
    initial_scale: float | None = None

    def __post_init__(self) -> None:
        hidden = tuple(self.hidden) if np.iterable(self.hidden) else (self.hidden,)
        object.__setattr__(self, "hidden", hidden)
        check_count("inputs", self.inputs)
        for width in hidden:
            check_count("a hidden width", width)
        check_choice("activation", self.activation, ACTIVATIONS)
        if self.initial_scale is not None:
            check_positive("initial_scale", self.initial_scale)

    def init(self, key: jax.Array, width: int) -> Tree:
        """Draw one member's parameters.

        Args:
            key: A random key.
            width: How many numbers the network must give for a row.

        Returns:
            A ``weight`` and a ``bias`` for each layer.
        """

        def draw(index: int, shape: tuple[int, ...], scale: float) -> jax.Array:
            white = noise.normal(noise.fold(key, index), shape, jnp.result_type(float))
            return (self.initial_scale or scale) * white

        shapes = zip((*self.hidden, width), (self.inputs, *self.hidden), strict=True)
        return [
            {
                "weight": draw(2 * i, shape, shape[1] ** -0.5),
                "bias": draw(2 * i + 1, shape[:1], 0.1),
            }
            for i, shape in enumerate(shapes)
        ]

    def apply(self, members: Tree, x: Any) -> jax.Array:
        """Run every member.

        Args:
            members: Parameters stacked on a first axis.
            x: Features, ``[rows, inputs]``.

        Returns:
            ``[members, width, rows]``.
        """
        h = self._columns(x)
        for i, layer in enumerate(members):
            h = ACTIVATIONS[self.activation](h) if i else h
            h = _affine(layer, h)
        return h

    def apply_local(self, mean: Tree, scale: Tree, x: Any, key: jax.Array, draws: int) -> jax.Array:
        """Like ``apply`` on mean-field draws, which rows need not share.

        Given its inputs a layer's outputs are Gaussian, so they can be drawn in place of its
        weights (local reparameterisation). Each layer draws whichever are fewer.

        Args:
            mean, scale: Of every parameter.
            x: Features, ``[rows, inputs]``.
            key: Fixes the noise.
            draws: How many members to draw.

        Returns:
            ``[draws, width, rows]``.
        """
        h = self._columns(x)
        for i, (centre, spread) in enumerate(zip(mean, scale, strict=True)):
            h = ACTIVATIONS[self.activation](h) if i else h
            draw = _draw_outputs if len(x) <= h.shape[-2] else _draw_weights
            h = draw(centre, spread, h, noise.fold(key, i), draws)
        return h

    def _columns(self, x: Any) -> jax.Array:
        if not hasattr(x, "reshape"):
            raise InputError(f"x must be one array [rows, features], not a {type(x).__name__}")
        flat: jax.Array = x.reshape(len(x), -1).astype(jnp.result_type(float))
        if flat.shape[1] != self.inputs:
            raise InputError(
                f"the network takes {self.inputs} features a row, but x has {flat.shape[1]}"
            )
        return flat.T


class Linear(MLP):
    """A linear map with an intercept: a network without hidden layers.

    Args:
        inputs: Features a row.
        initial_scale: As for ``MLP``.
    """

    def __init__(self, inputs: int, initial_scale: float | None = None) -> None:
        super().__init__(inputs, hidden=(), initial_scale=initial_scale)

    def __repr__(self) -> str:
        return f"Linear({self.inputs})"


def _affine(layers: Tree, h: jax.Array) -> jax.Array:
    weight, bias = layers["weight"], layers["bias"][..., None]
    if h.ndim == 3:
        return jnp.asarray(weight @ h + bias)
    # Members that read the same inputs are one tall matrix, and need one product.
    product = _product(weight.reshape(-1, len(h)), h.T)
    return jnp.asarray(product.reshape(*weight.shape[:2], -1) + bias)


def _product(weight: jax.Array, rows: jax.Array) -> jax.Array:
    """``[outputs, inputs]`` times ``[..., rows, inputs]``, as ``[..., outputs, rows]``."""
    if len(weight) >= rows.shape[-1]:
        return jnp.einsum("oi,...ri->...or", weight, rows)
    # This way round XLA rearranges the outputs and not the wider inputs, and shares the rows
    # between cores. Without the barrier it would turn the product back.
    turned = jax.lax.optimization_barrier(rows @ weight.T)  # type: ignore[no-untyped-call]
    return jnp.matrix_transpose(turned)


def _draw_weights(mean: Tree, scale: Tree, h: jax.Array, key: jax.Array, draws: int) -> jax.Array:
    return _affine(noise.around(key, mean, scale, draws), h)


def _draw_outputs(mean: Tree, scale: Tree, h: jax.Array, key: jax.Array, draws: int) -> jax.Array:
    def moment(layer: Tree, h: jax.Array) -> jax.Array:
        product = _product(layer["weight"], h)
        return jnp.asarray(product.reshape(-1, *product.shape[-2:]) + layer["bias"][None, :, None])

    # Squaring the rows as the data lie spares a transposed copy of them.
    h = h.swapaxes(-1, -2)
    centre, variance = moment(mean, h), moment(jax.tree.map(jnp.square, scale), h * h)
    white = noise.normal(key, (draws, *centre.shape[1:]), centre.dtype)
    return centre + jnp.sqrt(variance) * white
