"""What an explanation is asked about: one number of each row's distribution."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, Protocol

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.messages import listing, quote
from pacsquared._reading.schema import Column
from pacsquared.errors import InputError


class HasTargets(Protocol):
    @property
    def targets(self) -> Sequence[Column]: ...


class Statistic(NamedTuple):
    """A number for each row.

    Attributes:
        kind, subject: Such as "sd" and "price".
        output: The number of the target or the class.
        mean: Of that target, or that class's probability.
    """

    kind: str
    subject: str
    output: int
    of: Callable[[Any], Array]
    mean: Callable[[Any], Array]


def numeric_statistic(model: HasTargets, of: Any, target: str | int | None) -> Statistic:
    if isinstance(of, Real) and 0 < float(of) < 1:
        kind, method, arguments = f"{float(of):g} quantile", "quantile", [float(of)]
    elif isinstance(of, str) and of in ("mean", "sd"):
        kind, method, arguments = of, of.replace("sd", "std"), []
    else:
        raise InputError(f"cannot explain {of!r}: ask for mean, sd, or a quantile such as 0.95")
    names = [column.name for column in model.targets]
    k = _target_number(names, target)

    def asking(method: str, *arguments: float) -> Callable[[Any], Array]:
        return lambda d: getattr(d, method)(*arguments).reshape(len(d), -1)[:, k]

    return Statistic(kind, names[k], k, asking(method, *arguments), asking("mean"))


def class_statistic(labels: Sequence[Any], numbers: Sequence[int], of: Any) -> Statistic:
    """``numbers`` are the model's for the labels. Of two, the second is the default."""
    of = labels[1] if of is None and len(labels) == 2 else of
    if np.ndim(of) or of not in labels:
        problem = "say which class to explain" if of is None else f"{of!r} is not a class"
        raise InputError(f"{problem}: choose from {listing(list(map(repr, labels)), most=8)}")
    k = numbers[labels.index(of)]

    def probability(predicted: Any) -> Array:
        return np.asarray(predicted.probabilities()[:, k])

    return Statistic("probability", str(of), k, probability, probability)


def _target_number(names: Sequence[str], target: str | int | None) -> int:
    """Find a target by name or position. A lone one needs neither."""
    if target in names:
        return names.index(str(target))
    if target in range(len(names)) or (target is None and len(names) == 1):
        return int(target or 0)
    problem = "say which target is meant" if target is None else f"there is no target {target!r}"
    raise InputError(f"{problem}: choose from {listing(list(map(quote, names)), most=8)}")
