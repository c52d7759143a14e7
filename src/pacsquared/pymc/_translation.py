"""A PyMC model as a NumPyro one, site for site."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import numpyro
import pymc as pm
import pytensor.tensor as pt
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor.graph import ancestors, clone_replace

from pacsquared.errors import InputError
from pacsquared.pymc._data import Data
from pacsquared.pymc._graphs import SHAPES, Function, Variable, refusal, shape_of, value_of
from pacsquared.pymc._variables import Conditional, RandomVariable


class Translation:
    """A model on one set of data. Its dimensions become plates, and its potentials factors.

    Attributes:
        dims, coords: The dimensions of each variable, and the labels along them.
        latents: The names of the free variables.
        outcomes: The values of the observed variables, where the data hold them.
        absent: The observed variables that lack them.
        features: The data that may explain the outcomes, by name.
        covariates: Those that PyMC fills in for another's sake. They are priors, and not rows.
    """

    def __init__(self, model: pm.Model, data: Data, features: Any) -> None:
        self.features = features
        self.dims, self.coords = dict(model.named_vars_to_dims), data.coords
        self.latents = [each.name for each in model.free_RVs]
        self.outcomes: dict[str, Any] = {}
        self.covariates, self._weights = _imputed_covariates(model), data.weights
        self._variables: list[RandomVariable] = []
        self._replacements = dict(data.constants)
        random, observed = set(model.basic_RVs), set(model.observed_RVs)
        for name, each in model.named_vars.items():  # Parents come before their children.
            if each not in random:
                continue
            _refuse_unknown(name, each)
            transform = model.rvs_to_transforms.get(each)
            variable = RandomVariable(name, self._frozen(each), transform, self._inputs)
            if each in observed and (name not in data.absent or name in self.covariates):
                outcome = self._frozen(model.rvs_to_values[each])
                if shape_of(outcome) == variable.shape:  # Else pm.set_data has left it behind.
                    self.outcomes[name] = _as_given(
                        value_of(outcome).astype(each.dtype), data.outcomes.get(name)
                    )
            self._variables.append(variable)
            self._replacements[each] = variable.value
        self.absent = [each.name for each in model.observed_RVs if each.name not in self.outcomes]
        self._potentials, self._deterministics = (
            {x.name: Function(x.name, [self._frozen(x)], self._inputs) for x in part}
            for part in (model.potentials, model.deterministics)
        )

    def run(self) -> None:
        """The NumPyro model, whose one argument is the translation."""
        values: dict[str, Any] = {}
        for variable in self._variables:
            name, conditional = variable.name, Conditional(variable, values)
            if name in self.covariates:
                values[name] = self.outcomes[name]
                numpyro.factor(name, conditional.log_prob(values[name]).sum())
                continue
            with ExitStack() as plates:
                if (weights := self._weights.get(name)) is not None:
                    plates.enter_context(numpyro.handlers.mask(mask=weights > 0))
                    plates.enter_context(
                        numpyro.handlers.scale(scale=np.where(weights > 0, weights, 1))
                    )
                sizes = conditional.batch_shape
                for axis, dim in enumerate(self.dims.get(name, ())[: len(sizes)]):
                    if dim is not None and dim not in self.dims[name][:axis]:
                        plates.enter_context(numpyro.plate(dim, sizes[axis], dim=axis - len(sizes)))
                values[name] = numpyro.sample(name, conditional, obs=self.outcomes.get(name))
        for name, function in self._potentials.items():
            numpyro.factor(name, function(values)[0])
        for name, function in self._deterministics.items():
            numpyro.deterministic(name, function(values)[0])

    @property
    def _inputs(self) -> list[Variable]:
        return [variable.value for variable in self._variables]

    def _frozen(self, variable: Variable) -> Variable:
        try:
            return clone_replace(variable, self._replacements)
        except (TypeError, ValueError) as error:
            raise InputError(f"the data do not fit {variable.name!r}; {SHAPES}") from error


def _imputed_covariates(model: pm.Model) -> list[str]:
    parents = {x.name for x in ancestors([p for x in model.observed_RVs for p in x.owner.inputs])}
    names = [each.name for each in model.observed_RVs if each.name.endswith("_observed")]
    return [name for name in names if f"{name.removesuffix('observed')}unobserved" in parents]


def _as_given(cast: Any, given: Any) -> Any:
    """Undo a cast to integers that has changed outcomes, so that they are refused or left out."""
    return cast if given is None or np.array_equal(cast, given) else given


def _refuse_unknown(name: str, variable: Variable) -> None:
    if not isinstance(variable, pt.TensorVariable):
        raise refusal(name, "it comes from pymc.dims; use the distributions of pymc itself")
    if isinstance(variable.owner.op, MinibatchRandomVariable):
        raise refusal(
            name, "it is scaled for minibatches; give it all the rows, without total_size"
        )
