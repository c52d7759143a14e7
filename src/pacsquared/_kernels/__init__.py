"""Prediction's inner loops, in C. They leave the interpreter free for other threads.

C trusts the sizes that it is given, and a model file may be damaged. So every call is made from
here, after the sizes have been checked against the arrays.
"""

import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array

EMBEDDING = 4
_UNITS, _LEAVES, _PROCESS_ROWS, _VECTOR_BYTES = 6, 64, 64, 32
_SPLIT = np.dtype([("feature", "i4"), ("left", "i4"), ("right", "i4"), ("threshold", "f4")])
_MOST_PIECES = 10_000
_CONVERTERS: dict[type, Any] = {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_double}
# Of more levels than this, some are interpolated, where that proves right to this share of an sd.
_LEVELS_SOLVED, _INTERPOLATED = 32, 1e-4


@functools.cache
def _library() -> ctypes.CDLL:
    """Load the build that suits this processor. ``hatch_build.py`` makes them."""
    config: Any = np.show_config("dicts")
    simd = config.get("SIMD Extensions", {})
    found = {*simd.get("baseline", ()), *simd.get("found", ())}
    name = "avx2" if "X86_V3" in found or {"AVX2", "FMA3"} <= found else "plain"
    path = Path(__file__).with_name(f"kernels.{name}.{'dll' if sys.platform == 'win32' else 'so'}")
    if not path.exists():
        raise ImportError(f"{path} has not been built; install pacsquared with pip, which does so")
    return ctypes.CDLL(str(path))


def _call(name: str, *arguments: Array | int | float) -> None:
    getattr(_library(), name)(*[_CONVERTERS.get(type(x), _address)(x) for x in arguments])


def _address(x: Any) -> Any:
    """Through the buffer where that is allowed, as ``x.ctypes`` takes longer than a row's work."""
    try:
        return ctypes.byref(ctypes.c_char.from_buffer(x))
    except (TypeError, ValueError):
        return ctypes.c_void_p(x.ctypes.data)


def _scratch(vectors: int) -> Array:
    """Room for so many vectors, none of which straddles two lines of the cache."""
    room = np.zeros(_VECTOR_BYTES * vectors + 128, np.uint8)
    return room[-ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % 64 :]


def _doubles(x: ArrayLike) -> Array:
    return np.ascontiguousarray(x, float)


def _require(sound: object) -> None:
    if not sound:
        raise ValueError("the arrays do not fit together")


class Network:
    """A table network's parameters, laid out in the order in which its pass reads them.

    Args:
        gains: A factor for each dense input.
        waves: ``[periods, ranks, 3]``: each periodic feature's frequency, phase and amplitude.
        embedding: ``[levels, EMBEDDING]``.
        layers: Each one's weights ``[units, inputs]``, biases, and floors under its units.
        heads: How many of the last outputs are logits of shares.
    """

    def __init__(
        self,
        gains: Array,
        waves: Array,
        embedding: Array,
        layers: Sequence[tuple[Array, Array, ArrayLike]],
        heads: int,
    ) -> None:
        widths = [layers[0][0].shape[1], *(len(weight) for weight, _, _ in layers)]
        periods, ranks, _ = waves.shape
        codes, rest = divmod(widths[0] - gains.size - periods * ranks, EMBEDDING)
        _require(codes >= 0 and not rest and 0 <= heads <= widths[-1])
        _require(waves.shape[2] == 3 and embedding.shape[1:] == (EMBEDDING,))
        parts = [gains, waves, embedding]
        for inputs, (weight, bias, floor) in zip(widths, layers, strict=False):
            _require(weight.shape == (len(bias), inputs))
            tiles = np.zeros((len(weight) + -len(weight) % _UNITS, 2 + inputs), np.float32)
            tiles[: len(weight)] = np.column_stack([bias, np.full(len(bias), floor), weight])
            parts.append(tiles.reshape(-1, _UNITS, 2 + inputs).swapaxes(1, 2))
        self._parameters = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
        self._inputs, self._widest = (gains.size, ranks, codes), max(*widths, ranks) + _UNITS
        sizes = *self._inputs, periods, len(embedding), self._widest, len(layers), *widths
        self._sizes, self._heads, self._outputs = np.array(sizes, np.int64), int(heads), widths[-1]

    def __call__(self, dense: Array, ranks: Array, codes: Array) -> Array:
        """Return ``[outputs, rows]``. Ranks or codes that it has no use for are ignored."""
        rows, given = len(dense), []
        for x, width, kind in zip((dense, ranks, codes), self._inputs, "ffi", strict=True):
            _require(x.shape == (rows, width) or not width)
            given.append(np.ascontiguousarray(x, kind))
        out, room = np.empty((self._outputs, rows)), _scratch(4 * self._widest)
        _call("network", self._sizes, self._parameters, self._heads, rows, *given, out, room)
        return out


class Trees:
    """The arrays of a ``Forest``, as one list of splits."""

    def __init__(self, feature: Array, threshold: Array, children: Array, values: Array) -> None:
        used = feature >= 0
        self._lengths = used.sum(axis=1, dtype=np.int64)
        self._splits = np.empty(self._lengths.sum(), _SPLIT)
        for name, field in zip(_SPLIT.names or (), (feature, *children, threshold), strict=True):
            self._splits[name] = field[used]
        self._values = np.zeros((len(used), _LEAVES), np.float32)
        self._values[:, : values.shape[1]] = values
        self._features = int(feature.max(initial=-1)) + 1

    def __call__(self, x: Array, start: Array) -> Array:
        """Return ``[sums, rows]`` for ``x [features, rows]``. Trees add to each sum in turn."""
        _require(len(x) >= self._features and start.ndim == 1 and len(start))
        x, rows = np.ascontiguousarray(x, np.float32), x.shape[1]
        out = np.repeat(start.astype(float)[:, None], rows, axis=1)
        trees = len(self._lengths), self._lengths, self._splits, self._values
        room = _scratch(4 * self._features)
        _call("forest", *trees, self._features, rows, x, len(start), out, room)
        return out


class Covariances:
    """Weighted sums of a row's covariances with some points, in the weights' precision."""

    def __init__(self, points: Array, rates: Array, variances: Array, weights: Array) -> None:
        _require(rates.shape == (2, points.shape[1]) and variances.shape == (2,))
        _require(weights.ndim == 2 and len(weights) == len(points))
        self._kind = "float32" if weights.dtype == np.float32 else "float64"
        self._squares, self._variances = _doubles(rates.T**2), _doubles(variances)
        scaled = points[..., None] * self._squares
        lengths, factors = np.sum(scaled * points[..., None], axis=1), -2 * scaled
        whole = np.hstack([lengths, factors.reshape(len(points), -1), weights], dtype=self._kind)
        # The last tile is filled with copies of a point, which have no weight.
        self._tile = getattr(_library(), f"tile_{self._kind}")()
        whole = np.pad(whole, ((0, -len(whole) % self._tile), (0, 0)), "edge")
        whole[len(points) :, 2 + factors[0].size :] = 0
        tiles = whole.reshape(-1, self._tile, whole.shape[1]).swapaxes(1, 2)
        self._points = _scratch(tiles.nbytes // _VECTOR_BYTES)[: tiles.nbytes]
        self._points.view(self._kind)[:] = tiles.ravel()
        self._sizes = len(tiles), points.shape[1], weights.shape[1]

    def __call__(self, x: Array) -> Array:
        """Return ``[rows, sums + 1]`` for ``x [rows, inputs]``; the last is the greatest one."""
        (_, inputs, sums), block = self._sizes, min(len(x), _PROCESS_ROWS)
        _require(x.shape[1:] == (inputs,))
        _require(self._tile == getattr(_library(), f"tile_{self._kind}")())
        out, room = (
            np.empty((len(x), sums + 1)),
            map(_scratch, (block * (sums + 1), block * inputs)),
        )
        model = *self._sizes, self._points, self._squares, self._variances
        _call(f"process_{self._kind}", *model, len(x), _doubles(x), out, *room)
        return out


def products(matrix: Array, x: Array) -> Array:
    """Return ``matrix @ x`` over the first axis of ``x``, in which no cell's place matters."""
    _require(matrix.shape[1:] == x.shape[:1])
    out, room = np.empty((len(matrix), *x.shape[1:])), _scratch(4 * len(x))
    _call(
        "products", *matrix.shape, math.prod(x.shape[1:]), _doubles(matrix), _doubles(x), out, room
    )
    return out


def interpolated(x: Array, knots: Array, heights: Array) -> Array:
    """Return ``np.interp`` of each line of ``x [lines, cells]``, by its own knots and heights."""
    _require(knots.shape == heights.shape and len(knots) == len(x) and knots.shape[1] > 1)
    (lines, cells), out = x.shape, np.empty(x.shape)
    _require(knots.ndim == 2)
    _call("interpolated", lines, knots.shape[1], cells, *map(_doubles, (knots, heights, x)), out)
    return out


def softplus(x: Array) -> Array:
    _call("softplus", x.size, _doubles(x), out := np.empty(x.shape))
    return out


def tamed(x: Array) -> Array:
    """The identity on ordinary values, and beyond them a logarithm with a ceiling; 0 for NaN."""
    _call("tamed", x.size, _doubles(x), out := np.empty(x.shape))
    return out


def gamma_cdf(shape: Array, over_mean: Array) -> Array:
    shape, over_mean = np.broadcast_arrays(shape, over_mean)
    _call("gammas", shape.size, _doubles(shape), _doubles(over_mean), out := np.empty(shape.shape))
    return out


def normal_moment(
    loc: Array, scale: Array, pieces: Array, origins: tuple[float, float], variance: bool
) -> Array:
    """Return the mean or the variance of a function of normal values. See ``moments.c``."""
    _require(pieces.shape[1:] == (5,) and 0 < len(pieces) <= _MOST_PIECES)
    if loc.shape != scale.shape:
        loc, scale = np.broadcast_arrays(loc, scale)
    pieces, ends, *normal = map(_doubles, (pieces, np.array(origins), loc, scale))
    out = np.empty(loc.shape)
    _call("moments", len(pieces), pieces, ends, variance, out.size, *normal, out)
    return out


class Mixtures:
    """Mixtures ``[members, cells]`` of normals, or of gammas with shapes for ``loc``.

    Gammas are asked about the logarithm of their outcome.
    """

    def __init__(self, loc: Array, scale: Array, shares: Array, gamma: bool = False) -> None:
        parts = [np.asarray(x, float) for x in (loc, scale, shares)]
        if not loc.shape == scale.shape == shares.shape:
            parts = list(np.broadcast_arrays(*parts))
        parts = [x if x.flags.aligned else x.copy() for x in parts]
        members, self._cells = parts[0].shape
        strides = (step // 8 for x in parts for step in x.strides)
        self._given = np.array([gamma, members, self._cells, *strides], np.int64), *parts
        self._room = 6 * (members // 4 + 2)

    def quantiles(self, levels: Array) -> Array:
        """For rising ``[levels, cells or 1]``. Those of 0 or less give -inf."""
        own, out = levels.shape[1] != 1, np.empty((self._cells, len(levels)))
        _require(levels.shape[1] == self._cells or not own)
        levels, tolerance = _doubles(levels.T), _INTERPOLATED * (len(levels) > _LEVELS_SOLVED)
        asked = out.shape[1], levels, special.ndtri(levels), own, tolerance
        _call("quantiles", *self._given, *asked, out, _scratch(self._room))
        return out.T

    def at(self, points: Array, cumulative: bool) -> Array:
        """Return the cdfs or the densities at ``[points, cells]``."""
        _require(points.shape[1:] == (self._cells,))
        out, room = np.empty(points.shape), _scratch(self._room)
        _call("pooled", *self._given, len(points), _doubles(points), cumulative, out, room)
        return out

    def counts(self, levels: Array) -> Array:
        """Return the counts that reach rising ``[levels, cells]``, or NaN. See ``pooled.c``."""
        _require(levels.shape[1:] == (self._cells,))
        out = np.full(levels.shape, np.nan)
        _call("counts", *self._given, len(levels), _doubles(levels), out, _scratch(self._room))
        return out
