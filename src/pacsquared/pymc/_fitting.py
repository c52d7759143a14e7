"""Fit, compare and diagnose a PyMC or Bambi model, through its translation."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from pacsquared import numpyro as engine
from pacsquared._analysis.diagnosis.result import Diagnosis
from pacsquared._core.keeping import AUTO, Auto
from pacsquared.objectives import Objective
from pacsquared.pymc._formulas import in_bambi
from pacsquared.pymc._graphs import precision
from pacsquared.pymc._predictor import Predictor
from pacsquared.pymc._source import Source
from pacsquared.pymc._translation import Translation


@precision()
def fit(
    model: Any,
    *,
    objective: Objective | Auto = AUTO,
    groups: ArrayLike | str | None = None,
    **options: Any,
) -> Predictor:
    """Fit a model as it is written: at first order, and further if that pays.

    Args:
        model: A PyMC or Bambi model, with its training data.
        objective: "auto", which keeps each row's first-order mean; or the loss of a row.
        groups: A label for each row, or a column of a Bambi model's frame. A group is held out
            together, and is one cluster in ``summary``.
        **options: Those of ``pacsquared.numpyro.fit``. A plate is a dimension, and a site a
            variable. ``guide`` takes a class such as ``AutoEnsemble``.

    Returns:
        The fitted mixture. If its ``converged`` is false, a ``RuntimeWarning`` has said why.

    Raises:
        InputError: If a variable cannot be converted. The message names it.

    Example:
        >>> import numpy as np, pymc as pm
        >>> from pacsquared.pymc import fit
        >>> with pm.Model() as model:
        ...     y = pm.Data("y", np.random.default_rng(0).normal(0, 3, 200))
        ...     _ = pm.Normal("outcome", pm.Normal("mean", 0, 10), 1, observed=y)
        >>> predictor = fit(model)
        >>> predictor.score({"y": [5.0]}).nll < 5  # The posterior gives 13.
        True
    """
    source = Source(model)
    train = (source.translated(observed=True),)
    options |= {"objective": objective, "groups": source.groups(groups)}
    return Predictor(source, engine.fit(Translation.run, train, **options))


@precision()
def compare(
    model: Any, held_out: Any = None, *, groups: ArrayLike | str | None = None, **options: Any
) -> engine.Comparison:
    """Fit a model under the ELBO, under other objectives and by NUTS, and score each on new rows.

    Args:
        model: A PyMC or Bambi model, with its training data.
        held_out: Other rows, as ``Predictor`` takes them. Without them, folds are used.
        groups: A label for each row that is scored, or the name of a column of a Bambi model's
            frame. A group is held out together.
        **options: Those of ``pacsquared.numpyro.compare``, such as ``folds`` and ``n_jobs``.

    Returns:
        Each candidate's scores, and its ``pacsquared.pymc.Predictor``. Print it for a table.
    """
    source = Source(model)
    train = (source.translated(observed=True),)
    new = None if held_out is None else (source.translated(held_out, observed=True),)
    groups = source.groups(groups, held_out)
    found = engine.compare(Translation.run, train, new, groups=groups, **options)
    candidates = {
        name: replace(each, predictor=Predictor(source, each.predictor))
        for name, each in found.candidates.items()
    }
    return replace(found, candidates=candidates)


@precision()
def diagnose(
    model: Any, *, groups: ArrayLike | str | None = None, features: Any = None, **options: Any
) -> Diagnosis:
    """Ask whether a model is wrong, and what that costs.

    Args:
        model: A PyMC or Bambi model, with all the rows.
        groups: As for ``compare``.
        features: A frame or a dict of arrays in which to look for repairs, and for the rows that
            gain. By default they are a Bambi model's predictors, or a PyMC model's ``pm.Data``.
        **options: Those of ``pacsquared.numpyro.diagnose``, such as ``n_jobs``.

    Returns:
        The diagnosis. Print it for the finding in words. A Bambi model's ``repairs`` hold the
        mended ``formula`` and ``family``.
    """
    source = Source(model)
    train, labels = (source.translated(observed=True),), source.groups(groups)
    found = engine.diagnose(Translation.run, train, groups=labels, features=features, **options)
    if source.bambi is None:
        return found
    by = groups if isinstance(groups, str) else None
    return replace(found, repairs=[in_bambi(each, model, by) for each in found.repairs])
