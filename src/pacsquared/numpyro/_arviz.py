"""Draws to ArviZ and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.numpyro._model.program import Outline
from pacsquared.objectives import Objective

_UNKNOWN = "the objective of these draws is unknown; only first order gives a posterior"


@dataclass(frozen=True)
class Export:
    """A predictor's arrays by ArviZ group and site. All but the observed data start with draws.

    Attributes:
        dims, coords: Names for a site's axes, in place of its plates; and labels along them.
    """

    groups: dict[str, dict[str, Array]]
    outline: Outline
    objective: Objective | str | None
    converged: bool | None
    dims: Mapping[str, Any] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)

    def to_arviz(self) -> Any:
        if find_spec("arviz") is None:
            raise ModuleNotFoundError(
                "to_arviz needs ArviZ: pip install 'pacsquared[arviz]'", name="arviz"
            )
        import arviz
        import xarray

        attrs = {"inference_library": "pacsquared", "objective": repr(self.objective)}
        if self.converged is not None:
            attrs["converged"] = str(self.converged)
        if self.objective is None:
            attrs["warning"] = _UNKNOWN
        datasets = {}
        for group, arrays in self.groups.items():
            if arrays:
                data = xarray.Dataset({n: self._variable(group, n) for n in arrays}, attrs=attrs)
                labels = {d: self.coords.get(str(d), range(size)) for d, size in data.sizes.items()}
                datasets[group] = data.assign_coords({d: list(x) for d, x in labels.items()})
        if int(arviz.__version__.split(".")[0]):
            return xarray.DataTree.from_dict(datasets)
        return arviz.InferenceData(**datasets)

    def _variable(self, group: str, name: str) -> tuple[list[str], Array]:
        values, first = self.groups[group][name], []
        if group != "observed_data":
            values, first = values[None], ["chain", "draw"]
        named = dict(enumerate(self.dims[name])) if name in self.dims else self.outline.plates[name]
        axes = list(range(values.ndim - len(first)))
        if group == "log_likelihood":
            axes = self.outline.blocks[name]
        return first + [named.get(axis) or f"{name}_dim_{axis}" for axis in axes], values


def stacked_draws(samples: Any, coords: Mapping[str, Any] | None = None) -> dict[str, Array]:
    """Read draws by name from a mapping of arrays, or from the posterior of an ArviZ result.

    A dimension is put in the order of its labels in ``coords``, or if they are positions in theirs.
    """
    samples = getattr(samples, "posterior", samples)
    if hasattr(samples, "data_vars"):
        chains = {n: _in_order(x, coords or {}).values for n, x in samples.data_vars.items()}
        samples = {name: each.reshape(-1, *each.shape[2:]) for name, each in chains.items()}
    if not isinstance(samples, Mapping) or not samples:
        raise InputError("samples must be mcmc.get_samples(), a like mapping, or an ArviZ result")
    draws = {name: np.asarray(each) for name, each in samples.items()}
    counts = {each.shape[:1] for each in draws.values()}
    if len(counts) > 1 or counts & {(), (0,)}:
        raise InputError("every site needs the same number of draws, stacked on its first axis")
    return draws


def _in_order(variable: Any, coords: Mapping[str, Any]) -> Any:
    variable = variable.transpose("chain", "draw", ...)
    for dim in variable.dims[2:]:
        found = list(map(str, variable[dim].values))
        wanted = list(map(str, coords.get(dim, range(len(found)))))
        if len(set(found)) == len(found) and set(found) == set(wanted[: len(found)]):
            places = {label: place for place, label in enumerate(found)}
            variable = variable.isel({dim: [places[label] for label in wanted[: len(found)]]})
    return variable
