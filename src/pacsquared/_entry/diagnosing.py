"""``diagnose``, for a table, a ``Model`` or a fitted mixture."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.diagnosis.defaults import HIDDEN
from pacsquared._analysis.diagnosis.mixtures import diagnose_mixture
from pacsquared._analysis.diagnosis.models import diagnose_model
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._analysis.predictors import is_mixture
from pacsquared._arrays import Tree
from pacsquared._checks import WrongTypeError
from pacsquared._core.predictor import FittedMixture
from pacsquared._engine.model import Model
from pacsquared._engine.posteriors import Posterior
from pacsquared._engine.training import Training
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.diagnosing.trials import diagnose_table
from pacsquared._tables.settings import LikelihoodName, Roles, Settings, Task
from pacsquared.errors import InputError


@overload
def diagnose(
    model: Model,
    /,
    data: Tree,
    *,
    posterior: Posterior = ...,
    training: Training = ...,
    weights: ArrayLike | None = ...,
    groups: ArrayLike | None = ...,
    features: Tree = ...,
    least_gain: float | None = ...,
    seed: int = ...,
    n_jobs: int | None = ...,
    progress: bool = ...,
) -> Diagnosis: ...


@overload
def diagnose(
    mixture: FittedMixture,
    /,
    data: Any,
    *,
    groups: ArrayLike | None = ...,
    least_gain: float | None = ...,
    seed: int = ...,
) -> Diagnosis: ...


@overload
def diagnose(
    table: Any,
    /,
    target: Any,
    *,
    likelihood: LikelihoodName = ...,
    hidden: Sequence[int] = ...,
    steps: int | None = ...,
    task: Task | None = ...,
    weight: str | None = ...,
    exposure: str | None = ...,
    group: str | None = ...,
    drop: Sequence[str] = ...,
    categorical: Sequence[str] = ...,
    keep: Sequence[str] = ...,
    least_gain: float | None = ...,
    seed: int = ...,
    n_jobs: int | None = ...,
    progress: bool = ...,
) -> Diagnosis: ...


def diagnose(subject: Any, /, *args: Any, **options: Any) -> Diagnosis:
    """Ask whether a model is wrong, and what that costs in held-out log loss.

    The model is fitted under first and second order on the same folds. If it is right, a mixture
    of its members cannot beat the best single one, so a clear gain shows that it is wrong.

    ``diagnose(table, target)`` takes a frame, a dict of columns or an array; the target is a
    column's name, a list of names, or the values. Its other arguments mean what the flags of
    ``pacsquared fit`` do, and ``hidden=()`` is a linear model.

    ``diagnose(model, data)`` takes a ``Model``, with ``posterior``, ``training`` and ``weights``
    as for ``fit``. Rows that share a value of ``groups`` are held out together. ``features`` is a
    frame or a dict of arrays in which to look for the rows that gain.

    ``diagnose(mixture, data)`` takes anything fitted, with rows that it has not seen, and sets
    it against the best of its own members. Nothing is fitted again.

    Args:
        subject: A table, a ``Model`` or a ``FittedMixture``.
        *args: The target or the data.
        **options: Those named above, and for all three ``seed`` and ``least_gain``: the nats a
            row below which no alarm is raised. By default that is 0.03, or 30 divided by the
            number of rows if that is more. A table and a ``Model`` also take ``progress``, and
            ``n_jobs``: how many fits run at once, -1 for all cores. They run in threads, or on the
            backend that ``joblib.parallel_config`` names, with the same result.

    Returns:
        The finding, the gain with its standard error, and leads. Print it to read them.

    Example:
        >>> import jax, numpy as np
        >>> import pacsquared as p2
        >>> model = p2.Model(jax.random.normal, lambda mean, x: -0.5 * (x - mean) ** 2)
        >>> p2.diagnose(model, np.random.default_rng(0).normal(0, 3, 600)).finding
        'misspecified'
    """
    if isinstance(subject, Model):
        return _call(diagnose_model, "model, data", subject, args, options)
    if is_mixture(subject):
        return _call(diagnose_mixture, "mixture, (x, y)", subject, args, options)
    if callable(subject):
        raise InputError(
            "for a NumPyro model call pacsquared.numpyro.diagnose; "
            "wrap any other function in pacsquared.Model"
        )
    return _call(_diagnose_frame, "table, target", subject, args, options)


def _call(
    function: Callable[..., Diagnosis], form: str, subject: Any, args: Any, options: Any
) -> Diagnosis:
    signature = inspect.signature(function)
    try:
        signature.bind(subject, *args, **options)
    except TypeError as error:
        names = ", ".join(list(signature.parameters)[2:])
        raise WrongTypeError(f"{error}; call diagnose({form}), with any of {names}") from None
    return function(subject, *args, **options)


def _diagnose_frame(
    data: Any,
    target: Any,
    *,
    likelihood: LikelihoodName = "normal",
    hidden: Sequence[int] = HIDDEN,
    steps: int | None = None,
    task: Task | None = None,
    weight: str | None = None,
    exposure: str | None = None,
    group: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    keep: Sequence[str] = (),
    least_gain: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Diagnosis:
    widths: Any = tuple(hidden) if np.iterable(hidden) else (hidden,)
    settings = Settings(likelihood=likelihood, hidden=widths, steps=steps, seed=seed)
    table, targets = _with_targets(as_table(data, "the table"), target)
    roles = Roles(
        targets=targets,
        task=task,
        weight=_name(table, weight),
        exposure=_name(table, exposure),
        group=_name(table, group),
        drop=_names(table, drop),
        categorical=_names(table, categorical),
        keep=_names(table, keep),
    )
    return diagnose_table(table, roles, settings, least_gain, progress, n_jobs)


def _name(table: Table, given: Any) -> str | None:
    return None if given is None else _names(table, [given])[0]


def _names(table: Table, given: Sequence[str]) -> tuple[str, ...]:
    names = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            f"columns are given by name, such as {table.names[0]!r}; not {given!r:.80}"
        )
    return tuple(map(table.find, names))


def _with_targets(table: Table, target: Any) -> tuple[Table, tuple[str, ...]]:
    """Find the targets in the table, or add them to it if they are values."""
    short = isinstance(target, list | tuple) and len(target) < len(table)
    if target is None or isinstance(target, int | float):
        raise InputError(f"the target must be a column's name or one value a row, not {target!r}")
    if isinstance(target, str) or (short and all(map(table.matches, map(str, target[:1])))):
        return table, _names(table, target)
    if isinstance(target, np.ndarray) and target.dtype.names and target.dtype[0].kind == "b":
        raise InputError("a diagnosis needs every outcome exactly; use evaluate for censored ones")
    values = as_table(target, "the target")
    if len(values) != len(table):
        raise InputError(
            f"the table has {len(table)} rows but the target has {len(values)}; "
            "pass one value for each row, or a column's name"
        )
    if (name := getattr(target, "name", None)) in table.names:
        raise InputError(f"the table still holds the target; pass its name, {name!r}, instead")
    names = ["target"] if len(values.names) == 1 else [f"target {name}" for name in values.names]
    while set(names) & set(table.names):
        names = [f"{name}'" for name in names]
    columns = {**table.columns, **dict(zip(names, values.columns.values(), strict=True))}
    return replace(table, columns=columns), tuple(names)
