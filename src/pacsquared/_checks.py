"""Checks of plain settings, with one wording for the whole library."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from pacsquared.errors import InputError


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < math.inf or (or_zero and number == 0)):
        bound = "of at least 0" if or_zero else "above 0"
        raise InputError(f"{name} must be a finite number {bound}, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}")


class WrongTypeError(InputError, TypeError):
    """An argument that Python itself would refuse with a ``TypeError``."""
