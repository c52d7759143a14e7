"""Scores and draws for new rows of a PyMC or Bambi model."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

from pacsquared import numpyro as engine
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.keeping import Auto
from pacsquared.errors import InputError
from pacsquared.numpyro._arviz import stacked_draws
from pacsquared.numpyro._saving import read, write
from pacsquared.objectives import Objective
from pacsquared.pymc._graphs import precision
from pacsquared.pymc._source import Source
from pacsquared.pymc._translation import Translation


class Predictor:
    """The mixture over a fit's members. ``fit``, ``from_samples`` and ``load`` make one.

    Its methods take ``data``, and leave the model as it is. For a Bambi model that is a frame. For
    a PyMC model it maps names of ``pm.Data`` to new values, and names of dimensions to new labels.
    Without it they use what the model now holds. New groups are drawn from their prior.

    Attributes:
        model: The PyMC or Bambi model.
    """

    def __init__(self, source: Source, mixture: engine.Predictor) -> None:
        self.model, self._source, self._mixture = source.model, source, mixture

    @classmethod
    @precision()
    def from_samples(
        cls,
        model: Any,
        samples: Any,
        *,
        key: jax.Array | int = 0,
        row_plate: str | None = None,
        data_sites: Collection[str] | None = None,
        row_latents: Collection[str] | None = None,
    ) -> "Predictor":
        """Return the mixture over draws from a posterior.

        Args:
            model: The PyMC or Bambi model.
            samples: The result of ``pm.sample``, or of Bambi's ``fit(omit_offsets=False)``.
            key, row_plate, data_sites, row_latents: As for ``pacsquared.numpyro.Predictor``.

        Returns:
            A predictor whose members are those draws.
        """
        source = Source(model)
        draws = source.sampled(stacked_draws(samples, source.coords))
        for name in source.translated().latents if source.bambi else ():
            if name not in draws:
                raise InputError(f"the draws lack {name!r}; fit with omit_offsets=False")
        layout: Any = {"row_plate": row_plate, "data_sites": data_sites, "row_latents": row_latents}
        return cls(source, engine.Predictor.from_samples(Translation.run, draws, key=key, **layout))

    @classmethod
    @precision()
    def load(cls, path: str | Path, model: Any) -> "Predictor":
        """Read a predictor that ``save`` wrote. Nothing in the file is run.

        Args:
            path: The file.
            model: The model, built again: in PyMC with the same groups, in Bambi on its training
                frame, from which Bambi takes its priors and codes.

        Returns:
            A predictor with the same members and draws.
        """
        source, (contents, signature) = Source(model), read(path)
        source.check_signature(signature)
        return cls(source, engine.Predictor._holding(Translation.run, contents))

    @precision()
    def save(self, path: str | Path) -> None:
        """Write the members to a file, without pickle and without the model.

        Args:
            path: The file, which is replaced only once the new one is whole.
        """
        write(path, self._mixture._contents(), self._source.signature())

    @property
    def objective(self) -> Objective | Auto | None:
        """What it was trained on; ``FirstOrder()`` for given draws."""
        return self._mixture.objective

    @property
    def converged(self) -> bool | None:
        """Whether that training converged; None for given draws."""
        return self._mixture.converged

    @property
    def weights(self) -> Array:
        """The weights of the members of ``member_log_probs``."""
        return self._mixture.weights

    @property
    def share(self) -> float:
        """Under "auto", second order's weight beside first order; 0 if it gained nothing."""
        return self._mixture.share

    @precision()
    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """Tabulate the free variables that rows share, under their dimensions' labels.

        Args:
            level: The intervals' probability.

        Returns:
            The columns of ``pacsquared.numpyro.Predictor.summary``.
        """
        return self._mixture._summary(level, self._source.parameters, self._source.labels())

    @precision()
    def predict_distribution(self, data: Any = None, *, site: str | None = None) -> Predicted:
        """Predict the distribution of each row's outcome, before any censoring.

        Args:
            data: The rows. Their outcomes may be left out.
            site: The observed variable to predict, if there are several.

        Returns:
            A ``Distribution``. A categorical variable, or a Bambi response of two labels, gives a
            ``ClassDistribution``.
        """
        translation, bambi = self._source.translated(data), self._source.bambi
        found = self._mixture.predict_distribution(translation, site=site)
        if bambi is not None and (classes := bambi.classes()) is not None:
            found = _labelled(found, classes, self.model.family.name in ("cumulative", "sratio"))
        return found.replace(index=data.index) if isinstance(data, pd.DataFrame) else found

    @precision()
    def member_log_probs(self, data: Any = None) -> Array:
        """Score rows under each member.

        Args:
            data: The rows, with their outcomes.

        Returns:
            Log densities, as ``[members, rows]``.
        """
        return self._mixture.member_log_probs((self._source.translated(data, observed=True),))

    @precision()
    def score(self, data: Any = None) -> engine.Scores:
        """Score rows under the mixture.

        Args:
            data: The rows, with their outcomes.

        Returns:
            Each row's log density, and their mean log loss ``nll``.
        """
        return self._mixture.score(self._source.translated(data, observed=True))

    @precision()
    def sample(self, draws: int, data: Any = None, *, joint: bool = True) -> dict[str, Array]:
        """Draw the outcomes of rows.

        Args:
            draws: How many times.
            data: The rows. Their outcomes may be left out.
            joint: Whether a draw's rows share the doubt about the fit and a new group's effect.

        Returns:
            The draws of each observed variable, stacked on a first axis.
        """
        return self._mixture.sample(draws, self._source.translated(data), joint=joint)

    @precision()
    def coverage(self, level: float, data: Any = None) -> float:
        """Check the central predictive intervals against outcomes.

        Args:
            level: The intervals' probability, such as 0.9.
            data: The rows, with their outcomes.

        Returns:
            The share of outcomes in their intervals, ends included.
        """
        return self._mixture.coverage(level, self._source.translated(data, observed=True))

    @precision()
    def members(self, data: Any = None) -> dict[str, Array]:
        """Return the members themselves.

        Args:
            data: The rows for which to compute deterministics.

        Returns:
            The free variables and deterministics, stacked on a first axis.
        """
        return self._source.reported(self._mixture.members(self._source.translated(data)))

    @precision()
    def to_arviz(self, data: Any = None) -> Any:
        """Export the first-order posterior, as ``pacsquared.numpyro.Predictor.to_arviz`` does.

        Args:
            data: The rows.

        Returns:
            An ``InferenceData``, or from ArviZ 1 on a ``DataTree``, with the model's coords.
        """
        translation = self._source.translated(data)
        export = self._mixture._export((translation,), {})
        groups = export.groups | {"posterior": self._source.reported(export.groups["posterior"])}
        labels: Any = {"dims": translation.dims, "coords": translation.coords}
        return replace(export, groups=groups, **labels).to_arviz()


def _labelled(found: Any, classes: Array, ordered: bool) -> ClassDistribution:
    if isinstance(found, ClassDistribution):
        return found.replace(classes=classes, ordered=ordered)
    logits = found.members.logit[..., None] * np.array([0, 1])
    return ClassDistribution(logits, found.weights, classes, dependence=found.dependence)
