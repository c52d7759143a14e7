"""A user's functions and objects, as compiled code knows them."""

import inspect
from typing import Any

import jax
import jax.numpy as jnp

from pacsquared.errors import InputError


class UserCode:
    """Stands for a function or an object, but equals only itself.

    Compiled code holds whatever a function read when it was traced: globals, closures and
    attributes. So each model wraps its functions anew, and is never served the code of an older
    model that had the same ones. It prints as what it wraps, which is how checkpoints know it.
    """

    def __init__(self, wrapped: Any) -> None:
        self.__wrapped__ = wrapped

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__qualname__"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def wrapped_once(function: Any) -> Any:
    """Wrap a function that is new to a model. A copy of a model goes on sharing its code."""
    new = callable(function) and not isinstance(function, UserCode)
    return UserCode(function) if new else function


def is_built_in(value: object) -> bool:
    """Whether an object's class is one of ours, whose fields say all that it does."""
    return type(value).__module__.partition(".")[0] == "pacsquared"


def check_function(name: str, function: Any, *arguments: str) -> None:
    """Refuse what cannot be called with these arguments, as far as its signature tells."""
    own = function.__wrapped__ if isinstance(function, UserCode) else function
    try:
        inspect.signature(own, follow_wrapped=False).bind(*arguments)
    except ValueError:  # Some built-in functions have no signature.
        return
    except TypeError:
        raise InputError(
            f"{name} must be a function of ({', '.join(arguments)}), not {function!r:.80}"
        ) from None


def one_array(name: str, value: Any) -> jax.Array:
    """Return what a user's function returned, if it is an array or a number."""
    if not (hasattr(value, "dtype") or isinstance(value, int | float)):
        raise InputError(f"{name} must return one array, not a {type(value).__name__}")
    return jnp.asarray(value)
