"""Compiled programs, of which only the latest few are kept.

``jax.jit`` keeps a program for every shape that it has met for as long as the function lives, and
each holds megabytes and dozens of memory mappings. Here every program has a function of its own,
so forgetting that function frees it.
"""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def bounded_jit(
    keep: int = 6, static_argnums: tuple[int, ...] = ()
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Like ``jax.jit``, but keep only the ``keep`` programs used last. Threads may share it."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        lock = threading.Lock()

        @functools.lru_cache(keep)
        def program(signature: Hashable) -> Any:
            @functools.wraps(function)
            def own(*args: Any, **kwargs: Any) -> Result:
                return function(*args, **kwargs)

            return jax.jit(own, static_argnums=static_argnums)

        @functools.wraps(function)
        def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            traced = [arg for i, arg in enumerate(args) if i not in static_argnums]
            leaves, structure = jax.tree.flatten((traced, kwargs))
            static = tuple(args[i] for i in static_argnums)
            shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
            with lock:  # Or threads that start together would each compile their own.
                compiled = program((static, structure, shapes))
            result: Result = compiled(*args, **kwargs)
            return result

        return call

    return decorate
