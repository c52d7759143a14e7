"""``jax.jit`` for programs that take longer to compile than to run."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

_QUICK = {"xla_cpu_use_fusion_emitters": False}


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile with XLA's older CPU code generator, which finishes several times as soon.

    The result cannot be called while JAX is tracing.
    """
    return jax.jit(function, compiler_options=_compiler_options(), **options)


@cache
def _compiler_options() -> dict[str, Any] | None:
    try:
        jax.jit(lambda: 0, compiler_options=_QUICK).lower().compile()
    except jax.errors.JaxRuntimeError:  # This XLA has no such option.
        return None
    return _QUICK
