"""PyTensor graphs as functions that JAX can trace."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from jax.scipy.special import erfcx
from pymc.pytensorf import constant_fold, find_rng_nodes, reseed_rngs
from pytensor.graph import ancestors, clone_replace

from pacsquared._core.families.foreign import assembled
from pacsquared.errors import InputError

Variable = Any
SHAPES = "give every pm.Data that has rows, and take shapes from them or from dims"


@contextmanager
def precision() -> Iterator[None]:
    """Run JAX in the precision that PyMC's formulas are written for."""
    with jax.enable_x64(pytensor.config.floatX == "float64"):
        yield


@contextmanager
def _without_c() -> Iterator[None]:
    """Folding a constant is not worth a run of the C compiler."""
    with pytensor.config.change_flags(cxx=""):
        yield


def value_of(variable: Variable) -> Any:
    """The value of a graph that has only constants for inputs."""
    with _without_c():
        return np.asarray(constant_fold([variable])[0])


def shape_of(variable: Variable) -> tuple[int, ...]:
    shape = variable.type.shape
    return tuple(map(int, value_of(variable.shape) if None in shape else shape))


def refusal(name: str, reason: str) -> InputError:
    return InputError(f"{name!r} cannot be converted from PyMC, as {reason}")


@cache
def _complete_backend() -> None:
    """Censored and truncated normals need erfcx, for which PyTensor would ask for TensorFlow."""
    from pytensor.link.jax.dispatch import jax_funcify
    from pytensor.scalar.math import Erfcx

    jax_funcify.register(Erfcx, lambda op, **_: erfcx)


class Function:
    """Some graphs, as a JAX function of their named inputs. It compiles when first called."""

    def __init__(self, name: str, outputs: Sequence[Variable], inputs: Sequence[Variable]) -> None:
        used = set(ancestors(outputs))
        self._name, self._outputs = name, list(outputs)
        self._inputs = [each for each in inputs if each in used]

    def __call__(self, values: Mapping[str, Any]) -> Sequence[jax.Array]:
        given = (jnp.asarray(values[x.name], x.dtype).reshape(x.type.shape) for x in self._inputs)
        try:
            return list(self._compiled(*given))
        except NotImplementedError as error:
            reason = f"JAX lacks one of its operations ({error}); write it without that one"
            raise refusal(self._name, reason) from error
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            reason = f"JAX cannot run it ({str(error).splitlines()[0]}); {SHAPES}"
            raise refusal(self._name, reason) from error

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        outputs = self._outputs
        if find_rng_nodes(outputs):  # A mixture's density asks its components for their shapes.
            with _without_c():
                folded = constant_fold(outputs, raise_not_constant=False)
            outputs = [pt.as_tensor(each) for each in folded]
        if find_rng_nodes(outputs):
            reason = "it is random beyond the model's variables; give it all the data and a density"
            raise refusal(self._name, reason)
        _complete_backend()
        # XLA fuses for itself, and PyTensor's fusion prints a traceback where rows are equal.
        mode = pytensor.compile.get_mode("JAX").excluding("fusion")
        # The first call comes while JAX is tracing, and the graph's constants must outlive that.
        with _without_c(), jax.core.eval_context(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skipping")  # JAX leaves out assertions.
            compiled = pm.compile(self._inputs, outputs, mode=mode, on_unused_input="ignore")
        return compiled.vm.jit_fn  # type: ignore[no-any-return]


class Sampler:
    """Draws a variable with PyMC's own generator, so that every distribution is covered.

    JAX computes the distribution's parameters, and calls back for the draw alone.
    """

    def __init__(self, name: str, variable: Variable, inputs: Sequence[Variable]) -> None:
        parameters = _parameters(variable, set(inputs))
        self._parameters = Function(name, parameters, inputs) if parameters else None
        self._shape, self._dtype = shape_of(variable), np.dtype(variable.dtype)
        self._holes = [each.type() for each in parameters]
        draw = clone_replace(variable, dict(zip(parameters, self._holes, strict=True)))
        self._generators = find_rng_nodes([draw])
        with _without_c():
            self._draw = pm.compile(self._holes, draw, mode="FAST_COMPILE")
        self._tried = False

    def __call__(self, key: jax.Array, values: Mapping[str, Any]) -> jax.Array:
        parameters = [
            jnp.asarray(each, hole.dtype)
            for each, hole in zip(
                self._parameters(values) if self._parameters else [], self._holes, strict=True
            )
        ]
        if not self._tried:  # Here, unlike in a callback, a lack of a generator can be caught.
            self._drawn([0], [np.ones(each.shape, each.dtype) for each in parameters])
            self._tried = True
        return called_back(self._drawn, key, parameters, self._shape, self._dtype)

    def _drawn(self, seed: list[int], parameters: list[Any]) -> Any:
        reseed_rngs(self._generators, seed)
        return _unless_overflowed(self._dtype, lambda: self._draw(*parameters))


def from_family(
    parts: dict[str, Any], key: jax.Array, shape: tuple[int, ...], dtype: Any
) -> jax.Array:
    """Draw from the family that has these ``foreign.parameters``."""
    leaves, tree = jax.tree.flatten(parts)

    def drawn(seed: list[int], parameters: list[Any]) -> Any:
        given = jax.tree.unflatten(tree, parameters)
        family: Any = assembled(given, lambda each: np.broadcast_to(each, shape))
        return _unless_overflowed(dtype, lambda: family.sample(np.random.default_rng(seed)))

    return called_back(drawn, key, [jnp.asarray(each, float) for each in leaves], shape, dtype)


def called_back(
    draw: Callable[[list[int], list[Any]], Any],
    key: jax.Array,
    parameters: list[jax.Array],
    shape: tuple[int, ...],
    dtype: Any,
) -> jax.Array:
    """Arrays cross as bytes, since the callback's thread may have JAX in single precision."""
    kinds = [(each.dtype, each.shape) for each in parameters]

    def in_bytes(seed: Any, *packed: Any) -> Any:
        given = [np.array(x).view(t).reshape(s) for x, (t, s) in zip(packed, kinds, strict=True)]
        drawn = np.broadcast_to(draw(np.asarray(seed).tolist(), given), shape)
        return np.array(drawn, dtype).ravel().view(np.uint8)

    size = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    packed = [each.ravel().view(np.uint8) for each in parameters]
    seed = jax.random.bits(key, (2,), np.uint32)
    drawn = jax.pure_callback(in_bytes, size, seed, *packed, vmap_method="sequential")
    return jnp.asarray(drawn.view(dtype).reshape(shape))


def _unless_overflowed(dtype: Any, draw: Callable[[], Any]) -> Any:
    try:
        with np.errstate(all="ignore"):
            return draw()
    except (ValueError, AssertionError):  # NumPy refuses a parameter that has overflowed.
        return np.nan if dtype.kind == "f" else np.iinfo(dtype).max


def _parameters(variable: Variable, inputs: set[Variable]) -> list[Variable]:
    """The largest parts of a random graph that are not random, and vary with its inputs."""
    if inputs.isdisjoint(ancestors([variable])):
        return []
    if not find_rng_nodes([variable]):
        return [variable]
    found = [each for part in variable.owner.inputs for each in _parameters(part, inputs)]
    return list(dict.fromkeys(found))
