"""A user's PyMC or Bambi model, and its translation for any data."""

import sys
from dataclasses import replace
from typing import Any

import pymc as pm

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
        self.coords = snapshot(model if self.bambi is None else self.bambi.built(None)[0]).coords

    def translated(self, data: Any = None, observed: bool = False) -> Translation:
        """Translate the model on these data; if ``observed``, they must hold the outcomes."""
        if self.bambi is None:
            model, taken = self.model, snapshot(self.model, data)
        else:
            model, has_outcomes = self.bambi.built(data)
            absent = [] if has_outcomes else [each.name for each in model.observed_RVs]
            taken = replace(snapshot(model), absent=absent)
        translation = Translation(model, taken)
        translation.check_labels(self.coords)
        for name in translation.absent if observed else ():
            remedy = (
                "hold them in a pm.Data, and give it" if self.bambi is None else "add its columns"
            )
            raise InputError(f"the data lack the outcomes of {name!r} for these rows; {remedy}")
        return translation

    def reported(self, members: dict[str, Array]) -> dict[str, Array]:
        """The latents as the model's own library reports them."""
        return members if self.bambi is None else self.bambi.shift_intercepts(members, -1)

    def sampled(self, draws: dict[str, Array]) -> dict[str, Array]:
        """The inverse of ``reported``."""
        return draws if self.bambi is None else self.bambi.shift_intercepts(draws, +1)

    def groups(self, groups: Any, data: Any = None) -> Any:
        """Each row's label, which for a Bambi model may be given as a column's name."""
        if not isinstance(groups, str):
            return groups
        frame = self.bambi and (self.bambi.frame if data is None else data)
        if frame is None or groups not in frame:
            raise InputError(f"there is no column {groups!r}; give groups as a label for each row")
        return frame[groups]
