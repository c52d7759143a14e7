"""The PyMC model that Bambi builds, for its own frame or for another.

Bambi bakes the design matrices into that model. So for another frame its terms are copied, given
that frame's rows under the training codes, and built again, with the same priors.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from typing import Any

import formulae
import narwhals as nw
import numpy as np
import pandas as pd
from bambi.families.multivariate import MultivariateFamily
from bambi.model_components import DistributionalComponent, ResponseComponent
from bambi.utils import get_aliased_name

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.pymc._data import Data, snapshot


class BambiSource:
    """A Bambi model.

    Attributes:
        frame: The training rows that it uses.
        features: Those of their columns that are predictors.
    """

    def __init__(self, model: Any) -> None:
        if not model.built:
            model.build()
        self._model = model
        parts = list(vars(model).items())
        self._response = next(each for each in parts if isinstance(each[1], ResponseComponent))
        self._components = next(each for each in parts if each[0].lstrip("_") == "components")
        components = self._components[1].values()
        self._linear = [each for each in components if isinstance(each, DistributionalComponent)]
        self._outcome_columns = sorted(self._response[1].term.term.var_names & set(model.data))
        self.frame = model.data
        if len(used := self._linear[0].design.data) != len(self.frame):
            self.frame = self.frame.dropna(subset=used.columns)
        read = {name for each in self._linear for name in each.design.data}
        self.features = self.frame[[c for c in self.frame if c in read - {*self._outcome_columns}]]

    def built(self, data: Any) -> tuple[Any, Data]:
        """Return the PyMC model for a frame, and its data."""
        model, term, missing = self._model, self._response[1].term, np.zeros(len(self.frame), bool)
        if data is not None or term.is_weighted:
            frame = self._checked(self.frame if data is None else data)
            model = copy(self._model)
            model.center_predictors = False  # The training means are taken off instead.
            name, components = self._components
            with _errors_as_input():
                setattr(model, name, {n: self._component(c, frame) for n, c in components.items()})
                response = self._outcomes(frame)
            missing = frame.reindex(columns=self._outcome_columns).isna().any(axis=1).to_numpy()
            term, plain = response.term, copy(response)
            if term.is_weighted:  # Bambi takes a weight into the density, which then is none.
                plain.term = copy(term)
                plain.term.term, plain.term.is_weighted = copy(term.term), False
                plain.term.term.data = term.data[:, 0]
            setattr(model, self._response[0], plain)
            model.build()
        built = model.backend.model
        name, values = built.observed_RVs[-1].name, np.array(term.data, float)
        taken = replace(snapshot(built), weights={name: values[:, 1]} if term.is_weighted else {})
        if data is not None and any(column not in frame for column in self._outcome_columns):
            return built, replace(taken, absent=[name])
        if not isinstance(self._model.family, MultivariateFamily):
            values = values.reshape(len(values), -1)[:, 0]
        values[missing] = np.nan
        cast = missing.any() or (term.term.kind == "numeric" and values.ndim == 1)
        return built, replace(taken, outcomes={name: values}) if cast else taken

    def classes(self) -> Array | None:
        """A response's labels in the order of their codes, as the frame holds them."""
        term = self._response[1].term
        if term.term.kind != "categoric":
            return None
        pairs = set(zip(np.ravel(term.data), self.frame[self._outcome_columns[0]], strict=True))
        seen = dict(pairs) if len(dict(pairs)) == len(pairs) else {}
        if self._model.family.name == "bernoulli":
            return np.array([seen[0], seen[1]]) if len(seen) == 2 else None
        return np.array([seen.get(code, level) for code, level in enumerate(term.levels)])

    def signature(self) -> dict[str, Any]:
        """Bambi centres and scales by the training frame, so it is part of the model."""
        numbers = self.features.select_dtypes("number").sort_index(axis=1).astype(float)
        return {
            "family": self._model.family.name,
            "training frame": np.r_[len(numbers), numbers.mean(), numbers.std()],
        }

    def shift_intercepts(self, draws: dict[str, Array], sign: int) -> dict[str, Array]:
        """Go from the intercepts of centred predictors to Bambi's own (-1), or back (+1)."""
        draws = dict(draws)
        for component in filter(self._is_centred, self._linear):
            name = get_aliased_name(component.intercept_term)
            for term in component.common_terms.values():
                if name in draws and (slopes := draws.get(get_aliased_name(term))) is not None:
                    means = np.ravel(term.data.mean(axis=0))
                    slopes = slopes.reshape(len(slopes), len(means), *draws[name].shape[1:])
                    draws[name] = draws[name] + sign * np.tensordot(slopes, means, (1, 0))
        return draws

    def _is_centred(self, component: Any) -> bool:
        return bool(self._model.center_predictors and component.intercept_term)

    def _checked(self, data: Any) -> pd.DataFrame:
        try:
            frame = pd.DataFrame(data) if isinstance(data, dict) else data
            frame = nw.from_native(frame, eager_only=True).to_pandas().reset_index(drop=True)
        except (TypeError, ValueError) as error:
            raise InputError("the data of a Bambi model must be a data frame") from error
        if not len(frame):
            raise InputError("the frame has no rows; give at least one")
        for name in [
            *self.features,
            *_setting_columns(self._response[1].term, self._outcome_columns),
        ]:
            if name not in frame:
                raise InputError(f"the frame lacks the column {name!r}; add it")
            if frame[name].isna().any():
                raise InputError(f"column {name!r} has missing values; fill them or drop the rows")
        return frame

    def _component(self, component: Any, frame: pd.DataFrame) -> Any:
        if not isinstance(component, DistributionalComponent):
            return component
        for name in component.hsgp_terms:
            raise InputError(
                f"the term {name!r} cannot be evaluated on another frame; pass to_arviz() to "
                "Bambi's own predict"
            )
        new = copy(component)
        new.terms = {name: copy(term) for name, term in component.terms.items()}
        for name, term in new.terms.items():
            if name in component.group_specific_terms:
                _regroup(term, frame)
                continue
            values = term.term.eval_new_data(frame).reshape(len(frame), *term.data.shape[1:])
            if name in component.common_terms and self._is_centred(component):
                values = values - term.data.mean(axis=0)
            term.data = values.view(_Rows)
        return new

    def _outcomes(self, frame: pd.DataFrame) -> Any:
        """Code the response after the training rows, so that it keeps their levels."""
        response, old = copy(self._response[1]), self.frame[self._outcome_columns]
        filler = {name: old[name].sort_values().iloc[[0] * len(frame)].array for name in old}
        new = pd.DataFrame({name: frame.get(name, filler[name]) for name in old})
        new = new.mask(new.isna(), pd.DataFrame(filler)) if new.isna().any(axis=None) else new
        known = {n: x.dtype for n, x in old.items() if isinstance(x.dtype, pd.CategoricalDtype)}
        formula = self._model.formula.main.split("~")[0] + "~ 1"
        both = pd.concat([old, new], ignore_index=True)
        if all(both[name].isin(kind.categories).all() for name, kind in known.items()):
            both = both.astype(known)
        coded = formulae.design_matrices(formula, both, env=response.response.env).response
        term, values = response.term.term, np.array(coded.design_matrix)
        if not np.array_equal(values[: len(old)], term.data):
            raise InputError(
                f"the new rows change how {term.name!r} is coded; keep to its training levels, and "
                "compute any scaling of it as a column beforehand"
            )
        response.term = copy(response.term)
        response.term.term = copy(term)
        response.term.term.data = values = values[len(old) :].view(_Rows)
        if response.term.is_censored and any(name not in frame for name in old):
            values[:, 1] = 0
        return response


class _Rows(np.ndarray[Any, Any]):
    """Bambi squeezes its arrays, which would take the rows' axis from a frame of one row."""

    def squeeze(self, axis: Any = None) -> Any:
        shape = len(self), *(n for n in self.shape[1:] if n != 1)
        # The columns of a censored or truncated response are squeezed again.
        return (
            self.reshape(shape)
            if shape == self.shape != shape[:1]
            else np.asarray(self).reshape(shape)
        )


def _setting_columns(response: Any, columns: list[str]) -> list[str]:
    """Those columns of a response that are known before its outcome: trials, and bounds."""
    if not (response.term.kind == "proportion" or response.is_truncated or response.is_constrained):
        return []
    call = response.term.components[0].call
    later = " ".join(map(str, [*call.args[1:], *call.kwargs.values()]))
    return [name for name in columns if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", later)]


def _regroup(term: Any, frame: pd.DataFrame) -> None:
    """Give a group-specific term the frame's rows. Each new group gets a place at the end."""
    inner = term.term = copy(term.term)
    inner.expr = copy(inner.expr)
    values = inner.expr.eval_new_data(frame).reshape(len(frame), *inner.expr.data.shape[1:])
    inner.expr.data = values.view(_Rows)
    before, formulae.config["EVAL_UNSEEN_CATEGORIES"] = (
        formulae.config["EVAL_UNSEEN_CATEGORIES"],
        "silent",
    )
    try:
        dummies = inner.factor.eval_new_data(frame)
    finally:
        formulae.config["EVAL_UNSEEN_CATEGORIES"] = before
    unseen, term.group_index = ~dummies.any(axis=1), dummies.argmax(axis=1)
    rows = frame.loc[unseen, sorted(inner.factor.var_names)].astype(str).to_numpy()
    labels, numbers = np.unique([":".join(row) for row in rows], return_inverse=True)
    term.group_index[unseen] = len(inner.groups) + numbers
    inner.groups = [*inner.groups, *labels.tolist()]
    term.data = None  # Only Bambi's sparse product reads it, and the training rows' would be wrong.


@contextmanager
def _errors_as_input() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        raise InputError(
            f"the frame does not fit the formula ({error}); code it as the training rows were"
        ) from error
