"""A user's PyMC or Bambi model, and its translation for any data."""

import sys
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import ancestors

from pacsquared._arrays import Array
from pacsquared.errors import InputError
from pacsquared.pymc._data import snapshot
from pacsquared.pymc._translation import Translation


class Source:
    """Either kind of model, with the labels that its dimensions have at the time of the fit."""

    def __init__(self, model: Any) -> None:
        self.model, self.bambi = model, None
        if "bambi" in sys.modules and isinstance(model, sys.modules["bambi"].Model):
            from pacsquared.pymc._bambi import BambiSource

            self.bambi = BambiSource(model)
        elif not isinstance(model, pm.Model):
            raise InputError(
                f"expected a PyMC or Bambi Model, not a {type(model).__name__}; for a NumPyro "
                "model use pacsquared.numpyro"
            )
        built = model if self.bambi is None else self.bambi.built(None)[0]
        self.coords = snapshot(built).coords
        dims = self._dims = dict(built.named_vars_to_dims)
        rows = {dim for each in built.observed_RVs for dim in dims.get(each.name, ())[:1]}
        self._latents = sorted(each.name for each in built.free_RVs)
        self._group_dims = {dim for name in self._latents for dim in dims.get(name, ())} - rows

    def signature(self) -> dict[str, Any]:
        """What another model must share with this one, for the same members to mean the same."""
        groups = sorted(self._group_dims & self.coords.keys())
        return {
            "variables": self._latents,
            "group labels": {dim: list(map(str, self.coords[dim])) for dim in groups},
        } | ({} if self.bambi is None else self.bambi.signature())

    def check_signature(self, saved: Any) -> None:
        if not isinstance(saved, dict):
            raise InputError(
                "the file holds a NumPyro model's fit; load it with pacsquared.numpyro"
            )
        for part, own in self.signature().items():
            if not _same(saved.get(part), own):
                raise InputError(
                    f"the model does not have the {part} of the one that was saved; build it as it "
                    "was for the fit, and give new data to the predictor's methods"
                )

    def translated(self, data: Any = None, observed: bool = False) -> Translation:
        """Translate the model on these data; if ``observed``, they must hold the outcomes."""
        if self.bambi is None:
            model, taken = self.model, snapshot(self.model, data)
        else:
            model, taken = self.bambi.built(data)
        translation = Translation(model, taken, self.features())
        self._check_labels(translation.coords)
        for name in translation.absent if observed else ():
            remedy = (
                "hold them in a pm.Data, and give it" if self.bambi is None else "add its columns"
            )
            raise InputError(f"the data lack the outcomes of {name!r} for these rows; {remedy}")
        return translation

    def _check_labels(self, coords: dict[str, list[Any]]) -> None:
        """Refuse labels under which a fitted latent would go to another group."""
        for dim in self._group_dims & self.coords.keys() & coords.keys():
            if coords[dim][: len(self.coords[dim])] != self.coords[dim]:
                raise InputError(
                    f"the labels of {dim!r} do not begin with those of training; keep these in "
                    "their order, and add new ones at the end"
                )

    def reported(self, members: dict[str, Array]) -> dict[str, Array]:
        """The latents as the model's own library reports them."""
        return members if self.bambi is None else self.bambi.shift_intercepts(members, -1)

    def parameters(self, draws: dict[str, Array]) -> dict[str, Array]:
        """The latents for a table: in Bambi, group effects in place of their offsets."""
        draws = self.reported(draws)
        for name in [n for n in draws if self.bambi is not None and n.endswith("_offset")]:
            if (sd := draws.get(f"{name.removesuffix('_offset')}_sigma")) is not None:
                draws[name.removesuffix("_offset")] = draws.pop(name) * np.expand_dims(sd, 1)
        return draws

    def labels(self) -> dict[str, list[Any]]:
        """For each variable that has dimensions, the labels along each; None if it has none."""
        return {name: [self.coords.get(dim) for dim in dims] for name, dims in self._dims.items()}

    def sampled(self, draws: dict[str, Array]) -> dict[str, Array]:
        """The inverse of ``reported``."""
        return draws if self.bambi is None else self.bambi.shift_intercepts(draws, +1)

    def features(self) -> Any:
        """A Bambi model's predictors; or the ``pm.Data`` that the observed variables' laws read."""
        if self.bambi is not None:
            return self.bambi.features
        read = set(ancestors([x for each in self.model.observed_RVs for x in each.owner.inputs]))
        return {x.name: x.get_value() for x in self.model.data_vars if x in read}

    def groups(self, groups: Any, data: Any = None) -> Any:
        """Each row's label, which for a Bambi model may be given as a column's name."""
        if not isinstance(groups, str):
            return groups
        frame = {} if self.bambi is None else self.bambi.frame if data is None else data
        if groups not in frame:
            raise InputError(f"there is no column {groups!r}; give groups as a label for each row")
        return frame[groups]


def _same(saved: Any, own: Any) -> bool:
    if isinstance(own, np.ndarray):  # Numbers may have been through a text file.
        return np.shape(saved) == own.shape and np.allclose(saved, own, rtol=1e-5)
    return bool(saved == own)
