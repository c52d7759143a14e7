"""Cheap random numbers for training.

On a CPU, JAX's default generator takes longer to compile than the rest of a step, and longer
to run than a small network's matrix products. Training noise is instead a counter passed through
two keyed rounds of MurmurHash3's 32-bit finaliser, which fuses into the code that uses it.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri

from pacsquared._arrays import Tree
from pacsquared._checks import check_count
from pacsquared._elementary import normal_quantile
from pacsquared.errors import InputError

Sampler = Callable[[jax.Array, tuple[int, ...], Any], jax.Array]


def as_key(key: Any) -> jax.Array:
    """Turn a seed, or a key in any of JAX's forms, into a typed key."""
    if not hasattr(key, "ndim") or isinstance(key, np.integer):
        check_count("key", key, least=0, most=2**32 - 1)
        return as_key(jnp.asarray(np.array([0, key], np.uint32)))
    words: Any = _words(key) if isinstance(key, jax.Array | np.ndarray) else np.zeros(0)
    if words.ndim != 1 or len(words) < 2 or words.dtype != jnp.uint32:
        raise InputError("key must be a whole number, or one key from jax.random.key")
    typed: jax.Array = jax.random.wrap_key_data(words[:2], impl="threefry2x32")
    return typed


def fold(key: jax.Array, value: jax.Array | int) -> jax.Array:
    """Derive an independent key, as a pair of words, from a key and a number."""
    words = _words(key)
    salted = jnp.asarray(value, jnp.uint32) * np.uint32(2) + jnp.arange(2, dtype=jnp.uint32)
    return _mix(_mix(salted + words[0] + np.uint32(0x9E3779B9)) + words[1])


def normal(key: jax.Array, shape: tuple[int, ...], dtype: jax.typing.DTypeLike) -> jax.Array:
    """Standard normal numbers, resolved to 23 bits and so at most 5.3 in size."""
    words = _words(key)
    counter = jax.lax.iota(jnp.uint32, math.prod(shape))
    bits = _mix(_mix(counter + words[0]) ^ words[1])
    uniform = ((bits >> 9).astype(jnp.int32).astype(jnp.float32) + (0.5 - 2.0**22)) * 2.0**-22
    return normal_quantile(uniform).astype(dtype).reshape(shape)


def exact_normal(key: jax.Array, shape: tuple[int, ...], dtype: jax.typing.DTypeLike) -> jax.Array:
    """Standard normal numbers from ``jax.random``, for where a guarantee rests on them.

    ``jax.random.normal`` resolves 23 bits in float32 too, so the tails get 63 bits here.
    """
    high, low = jax.random.bits(as_key(key), (2, *shape), jnp.uint32)
    tail = ((high >> 1).astype(float) + (low.astype(float) + 0.5) * 2.0**-32) * 2.0**-32
    return (jnp.where(high & 1, 1, -1) * ndtri(tail)).astype(dtype)


def equal_to_another(members: Tree) -> jax.Array:
    """Mark the members, stacked on a first axis, whose values are all those of another."""
    digests = jnp.zeros((), jnp.uint32)
    for leaf in jax.tree.leaves(members):
        flat = leaf.reshape(len(leaf), -1).astype(jnp.float32)
        bits = jnp.where(flat == 0, 0, jax.lax.bitcast_convert_type(flat, jnp.uint32))
        places = _mix(jax.lax.broadcasted_iota(jnp.uint32, flat.shape, 1))
        digests = _mix(digests) + jnp.sum(_mix(bits + places), axis=1, dtype=jnp.uint32)
    return jnp.sum(digests[:, None] == digests[None], axis=1) > 1


def normal_like(key: jax.Array, tree: Tree, count: int, normal: Sampler = normal) -> Tree:
    """``count`` standard normal draws for every leaf, stacked on a first axis."""
    leaves, structure = jax.tree.flatten(tree)
    draws = [normal(fold(key, i), (count, *x.shape), x.dtype) for i, x in enumerate(leaves)]
    return jax.tree.unflatten(structure, draws)


def around(key: jax.Array, mean: Tree, scale: Tree, count: int) -> Tree:
    """``count`` draws of independent normal parameters, stacked on a first axis."""
    white = normal_like(key, mean, count)
    return jax.tree.map(lambda m, s, z: m[None] + s[None] * z, mean, scale, white)


def _words(key: Any) -> jax.Array:
    return jax.random.key_data(key) if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else key


def _mix(word: jax.Array) -> jax.Array:
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
