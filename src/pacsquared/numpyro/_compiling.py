"""Compiling a model's programs, and running them on several threads."""

import threading
from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any, TypeVar

import jax
import joblib
from threadpoolctl import threadpool_limits

from pacsquared._checks import check_count

Result = TypeVar("Result")

# NumPyro keeps one stack of handlers for the whole process, so only one thread may run a model.
_TRACING = threading.RLock()
_OLDER_GENERATOR = {"xla_cpu_use_fusion_emitters": False}


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """``jax.jit`` for programs that take longer to compile than to run.

    The result may be called from any thread, but not while JAX is tracing.
    """

    @wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with _TRACING:
            return function(*args, **kwargs)

    quick: dict[str, Any] = {}
    if jax.default_backend() == "cpu":
        quick |= _OLDER_GENERATOR if _has_older_generator() else {}
        if not jax.config.values["jax_disable_most_optimizations"]:
            quick["xla_backend_optimization_level"] = 1
    return jax.jit(traced, compiler_options=quick or None, **options)


def side_by_side(
    work: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> list[Result]:
    """Do the work for each tuple of arguments, on threads, which share what has been compiled."""
    # A context sets the precision for its own thread only.
    double = jax.dtypes.canonicalize_dtype(float).itemsize == 8

    def run(task: tuple[Any, ...]) -> Result:
        with jax.enable_x64(double):
            return work(*task)

    with one_blas_thread():
        return list(joblib.Parallel(n_jobs, require="sharedmem")(map(joblib.delayed(run), tasks)))


def check_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and n_jobs not in range(-joblib.cpu_count(), 0):
        check_count("n_jobs, unless it is -1 for all cores,", n_jobs)


def one_blas_thread() -> Any:
    """On small matrices more threads only spin."""
    return threadpool_limits(1, "blas")


@cache
def _has_older_generator() -> bool:
    try:
        jax.jit(lambda: 0, compiler_options=_OLDER_GENERATOR).lower().compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
