"""Scores and draws for new rows, from a fitted guide or from any draws of the latents."""

import inspect
import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from numpyro import handlers
from numpyro.infer.svi import SVIRunResult

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.classes import Predicted
from pacsquared._core.distributions.members import check_level, member_weights
from pacsquared._core.keeping import Auto
from pacsquared._engine.noise import as_key
from pacsquared.errors import DataWarning, InputError
from pacsquared.numpyro._arviz import Export, stacked_draws
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._fitting.sandwich import MOST_VALUES, Sandwich
from pacsquared.numpyro._guide import count_members, draw_members
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.new_data import grown_plates
from pacsquared.numpyro._model.program import Program, Values
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws, Scorer, size_of
from pacsquared.numpyro._model.survey import Survey
from pacsquared.numpyro._prediction import Members, Prediction, Scores, covered, undrawable
from pacsquared.numpyro._saving import Contents, made_up, read, write
from pacsquared.numpyro._summary import parameter_table
from pacsquared.objectives import FirstOrder, Objective

_INTERVAL_DRAWS = 1000


class Predictor:
    """The mixture over a fit's members, for data with any number of rows.

    Each method ends with the model's own arguments. Subsampling is turned off, and
    ``deterministic`` sites are computed afresh. Where a plate has grown, its new groups are drawn
    from their prior.

    Args:
        model, guide: As given to ``SVI``.
        params: The result of ``SVI.run``; or a mapping of parameters and any mutable state.
        draws: Members to draw from the guide. An ``AutoEnsemble`` gives its own instead.
        key: A seed or a JAX key. The same key gives the same members and predictive draws.
        row_plate, data_sites: As for ``PACLoss``.

    Attributes:
        objective: What ``fit`` or ``compare`` trained it on; ``FirstOrder()`` for given draws.
        converged: Whether that training converged. Both are None where they are not known.
        share: Under "auto", second order's weight beside first order; 0 if it gained nothing.

    Example:
        >>> import numpy as np, numpyro, numpyro.distributions as dist
        >>> from pacsquared.numpyro import Predictor
        >>> def model(y):
        ...     numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal())), obs=y)
        >>> predictor = Predictor.from_samples(model, {"mean": [-1.0, 1.0]})
        >>> round(predictor.score(np.zeros(3)).nll, 2)
        1.42
    """

    objective: Objective | Auto | None = None
    converged: bool | None = None
    _members: Values | None = None
    _posterior: Draws | None = None
    _doubt: Values | Sandwich | None = None
    _arguments: Any = None
    share = 0.0

    def __init__(
        self,
        model: Callable[..., Any],
        guide: Any,
        params: SVIRunResult | Mapping[str, Any],
        *,
        draws: int = 512,
        key: jax.Array | int = 0,
        row_plate: str | None = None,
        data_sites: Collection[str] | None = None,
    ) -> None:
        check_count("draws", draws)
        if isinstance(params, SVIRunResult):
            params = params.params | (params.state.mutable_state or {})
        self.model, self.guide, self.params = model, guide, dict(params)
        self._size = count_members(guide, draws)
        self._key = as_key(key)
        self._layout = RowSites(row_plate, data_sites)

    @classmethod
    def from_samples(
        cls,
        model: Callable[..., Any],
        samples: Any,
        *,
        key: jax.Array | int = 0,
        row_plate: str | None = None,
        data_sites: Collection[str] | None = None,
        row_latents: Collection[str] | None = None,
    ) -> "Predictor":
        """Return the mixture over draws from a posterior, such as those of NUTS.

        Args:
            model: The NumPyro model.
            samples: Draws by site, stacked on a first axis as by ``mcmc.get_samples()``; or an
                ArviZ result. What is not a latent of the model is ignored.
            row_latents: Latents of single rows, whose draws are dropped so that each is integrated
                out. By default those in the rows' plate, and those that the draws lack.
            key, row_plate, data_sites: As for ``Predictor``.

        Returns:
            A predictor whose members are those draws.
        """
        members = Members(Draws({}, stacked_draws(samples)))
        layout = RowSites(row_plate, data_sites, row_latents)
        return cls._holding(model, Contents(members, as_key(key), layout, FirstOrder(), None))

    @classmethod
    def load(cls, path: str | Path, model: Callable[..., Any]) -> "Predictor":
        """Read a predictor that ``save`` wrote. Nothing in the file is run.

        Args:
            path: The file.
            model: The NumPyro model that it was fitted to. One with other latents is refused:
                here if it runs on arguments of the training shapes, and else when it is used.

        Returns:
            A predictor with the same members and draws. Its ``guide`` is None.
        """
        predictor = cls._holding(model, read(path)[0])
        if predictor._arguments is not None:
            try:
                with warnings.catch_warnings(action="ignore"):
                    program = Program(model, *made_up(predictor._arguments))
            except Exception:  # It needs real data, or takes other arguments.
                return predictor
            predictor._check_latents(program.latents, observed=True)
        return predictor

    @classmethod
    def _holding(cls, model: Callable[..., Any], held: Contents, guide: Any = None) -> "Predictor":
        """A predictor whose members are already drawn."""
        params, members = held.members.draws
        predictor = cls(model, guide, params, draws=size_of(members), key=held.key)
        predictor._members, predictor._posterior = members, held.members.posterior
        predictor._layout, predictor.share = held.layout, held.members.share or 0.0
        predictor._doubt, predictor._arguments = held.doubt, held.arguments
        predictor.objective, predictor.converged = held.objective, held.converged
        return predictor

    def save(self, path: str | Path, /, *args: Any, **kwargs: Any) -> None:
        """Write the members to a file, without pickle and without the model.

        Args:
            path: The file, which is replaced only once the new one is whole.
            *args, **kwargs: The training arguments, if the predictor was built from a guide that
                needs them. One from ``fit``, ``compare`` or ``from_samples`` does not.
        """
        write(path, self._contents(*args, **kwargs))

    def _contents(self, /, *args: Any, **kwargs: Any) -> Contents:
        try:
            draws = Draws(self.params, self._latents(args, kwargs))
        except TypeError as error:
            raise InputError(
                f"the guide cannot run ({error}); pass the model's arguments after the path"
            ) from error
        facts = self._key, self._layout, self.objective, self.converged
        members = Members(draws, self._posterior, self.share or None)
        return Contents(members, *facts, self._doubtful_draws(), self._arguments)

    @property
    def weights(self) -> Array:
        """The members' weights: equal ones, or first and second order's if it has a ``share``."""
        if self.share:
            return np.array([1 - self.share, self.share])
        return member_weights(None, self._size)

    def summary(self, level: float = 0.9) -> pd.DataFrame:
        """Tabulate the latents that rows share.

        Args:
            level: The intervals' probability.

        Returns:
            A row for each, such as "b[0]". ``estimate`` is the first-order posterior's mean.
            ``lower`` and ``upper`` bound the doubt about it by a sandwich estimate, which holds
            when the likelihood is wrong. ``variation`` is the sd from row to row that second order
            learned.
        """
        return self._summary(level, lambda draws: draws, {})

    def _summary(
        self, level: float, reported: Callable[[Values], Values], labels: Any
    ) -> pd.DataFrame:
        check_level(level)
        if self._members is None or (self.objective is None and self._posterior is None):
            raise InputError("only a predictor from fit, compare or from_samples has a summary")
        first = self._members if self._posterior is None else self._posterior.members
        if (doubt := self._doubtful_draws()) is None:
            warnings.warn(
                "these intervals are the posterior's own, so they hold only if the model is right; "
                f"fit gives ones that hold regardless, for up to {MOST_VALUES:,} latent values",
                stacklevel=3,
            )
        draws = map(reported, (first, doubt or first, self._members))
        return parameter_table(
            next(draws), next(draws), next(draws), self.share or 1.0, level, labels
        )

    def _doubtful_draws(self) -> Values | None:
        if isinstance(doubt := self._doubt, Sandwich):
            doubt = self._doubt = doubt.draws() if len(doubt.law.centre) <= MOST_VALUES else None
        return doubt

    def predict_distribution(
        self, /, *args: Any, site: str | None = None, **kwargs: Any
    ) -> Predicted:
        """Predict the distribution of each row's outcome, before any censoring.

        Args:
            *args, **kwargs: The model's arguments. Outcomes may be left out.
            site: The data site to predict, if there are several.

        Returns:
            A ``Distribution``, or for a categorical site a ``ClassDistribution``.
        """
        if site is not None and "site" in inspect.signature(self.model).parameters:
            site, kwargs = None, kwargs | {"site": site}
        prediction = self._on(args, kwargs)
        return prediction.distribution(prediction.site(site))

    def member_log_probs(self, data: tuple[Any, ...] | Mapping[str, Any]) -> Array:
        """Score rows under each member.

        Args:
            data: The model's arguments, with outcomes: a tuple, or a mapping of named ones.

        Returns:
            Log densities as ``[members, rows]``, less any rows that are masked. A fit with a
            ``share`` has two members here: its first-order and its second-order mixture.
        """
        scores = self.score(**data) if isinstance(data, Mapping) else self.score(*data)
        return scores.member_log_probs[:, scores.weights > 0]

    def members(self, /, *args: Any, **kwargs: Any) -> dict[str, NDArray[Any]]:
        """Return the members themselves.

        Args:
            *args, **kwargs: The model's arguments. A row's own latent is drawn given that row's
                outcome, or without outcomes from its prior.

        Returns:
            The latents and ``deterministic`` sites, stacked on a first axis. Second-order members
            stand in for noise: for estimates use ``summary``, and for means the distribution.
        """
        prediction = self._on(args, kwargs)
        params, members = prediction.members.draws
        paths = prediction.paths(size_of(members))
        return prediction.scorer.values(params, members | paths, self._key)

    def score(self, /, *args: Any, **kwargs: Any) -> Scores:
        """Score rows under the mixture.

        Args:
            *args, **kwargs: The model's arguments, with outcomes.

        Returns:
            Each row's log density, and their mean log loss ``nll``.
        """
        return self._on(args, kwargs, observed=True).scores()

    def sample(
        self, draws: int, /, *args: Any, joint: bool = True, **kwargs: Any
    ) -> dict[str, NDArray[Any]]:
        """Draw the outcomes of rows.

        Args:
            draws: How many times.
            *args, **kwargs: The model's arguments. Outcomes may be left out; where they are given,
                a site that depends on earlier ones is drawn given their observed values.
            joint: Whether the rows of a draw share the doubt about the fit and a new group's
                effect, as totals over rows need. Each row's own law is the same either way.

        Returns:
            The draws of each data site, stacked on a first axis.
        """
        check_count("draws", draws)
        prediction = self._on(args, kwargs)
        values = prediction.sample(draws, joint)
        for name in prediction.scorer.outline.numbers.keys() - values.keys():
            raise undrawable(name)
        return {name: each[:draws] for name, each in values.items()}

    def coverage(self, level: float, /, *args: Any, **kwargs: Any) -> float:
        """Check the central predictive intervals, from about 1,000 draws, against outcomes.

        Args:
            level: The intervals' probability, such as 0.9.
            *args, **kwargs: The model's arguments, with outcomes.

        Returns:
            The share of unmasked outcomes in their intervals. Ends are included, so for counts a
            right model covers somewhat more than ``level``. A censored outcome counts by its
            chance of being inside.
        """
        check_level(level)
        prediction = self._on(args, kwargs, observed=True)
        errors = prediction.errors(_INTERVAL_DRAWS)
        for name in prediction.scorer.outline.numbers.keys() - errors.keys():
            raise InputError(f"site {name!r} has no intervals, or cannot be drawn; use score")
        if not (total := sum(seen.weights.sum() for _, seen in errors.values())):
            raise InputError("every row is masked, so there is nothing to cover")
        return float(sum(x[1].weights @ covered(*x, level) for x in errors.values()) / total)

    def to_arviz(self, /, *args: Any, **kwargs: Any) -> Any:
        """Export the first-order posterior, its predictive draws and log-likelihood, and the data.

        So ``summary``, ``loo`` and the predictive checks mean what they say. A second-order fit's
        joint draws are in the group ``predictions``. Axes are named after their plates.

        Args:
            *args, **kwargs: The model's arguments. Two of the groups need outcomes.

        Returns:
            An ``InferenceData``, or from ArviZ 1 on a ``DataTree``.
        """
        return self._export(args, kwargs).to_arviz()

    def _export(self, args: Any, kwargs: Any) -> Export:
        whole = self._on(args, kwargs)
        scorer, (params, members) = whole.scorer, self._posterior or whole.members.draws
        first, size = (
            Prediction(scorer, Members(Draws(params, members)), self._key),
            size_of(members),
        )
        groups = {"posterior": scorer.values(params, members | first.paths(size), self._key)}
        groups["posterior_predictive"] = first.sample(size, True, in_order=True)
        if self._posterior is not None:
            groups["predictions"] = {n: x[:size] for n, x in whole.sample(size, True).items()}
        if not scorer.outline.drawn:
            groups["log_likelihood"] = scorer.by_block(first.log_liks())
            groups["observed_data"] = scorer.observed(params, members, lambda site: site["value"])
        return Export(groups, scorer.outline, self.objective, self.converged)

    def _check_latents(self, latents: Collection[str], observed: bool) -> None:
        """Refuse a model other than the one that was fitted. Outcomes are latent if left out."""
        if self.converged is None or self._members is None:  # Given draws may hold anything.
            return
        fitted = {*self._members, *(self._layout.row_latents or ())}
        if self._members.keys() - set(latents) or (observed and set(latents) - fitted):
            raise InputError(
                f"the fit has the latents {sorted(fitted)}, but this model has {sorted(latents)}; "
                "pass the model that was fitted"
            )

    def _on(self, args: Any, kwargs: Any, observed: bool = False) -> Prediction:
        """Ready the model for these arguments; if ``observed``, they must hold the outcomes."""
        program = Program(self.model, args, kwargs)
        self._check_latents(program.latents, observed=False)
        program.inspect(lambda trace: None, self.params)
        members = {n: x for n, x in self._latents(args, kwargs).items() if n in program.latents}
        named = self._layout.row_latents
        local = [name for name in named or () if name in program.latents]
        absent = [name for name in program.latents if name not in members and name not in local]
        survey = None
        if absent and self.guide is None and self.converged is None:
            with suppress(InputError):  # Without outcomes there are no rows to act on.
                survey = Survey(program, program.outline(self._layout))
                local += filter(survey.acts_on_single_rows, absent)
        drawn = [name for name in absent if name not in local]
        if drawn and observed:
            raise sites.unguided(drawn[0])
        if survey is None or drawn:
            survey = Survey(program, program.outline(self._layout, drawn))
        if self.guide is None and self._layout.data_sites is self._layout.row_plate is None:
            for name in (name for name in drawn if name not in survey.outline.numbers):
                raise sites.unguided(name)  # It is no outcome, and would come from its prior.
        if named is None and self.guide is None:
            local += [name for name in survey.outline.plated if name not in local]
        members = {name: each for name, each in members.items() if name not in local}
        _check_shapes(program, members)
        if named is None and self.guide is not None:
            program.inspect(lambda trace: survey.outline.layout.rows(trace, drawn).refuse_latents())
        held = Members(Draws(self.params, members), self._posterior, self.share or None)
        return Prediction(Scorer(program, survey, local), held, self._key)

    def _latents(self, args: Any, kwargs: Any) -> Values:
        if self._members is not None:
            return self._members
        key = jax.random.split(self._key)[0]
        if getattr(self.guide, "prototype_trace", True) is None:  # An autoguide that never ran.
            handlers.seed(self.guide, key)(*args, **kwargs)
        draw = jit(lambda: draw_members(self.guide, self.params, key, self._size, args, kwargs))
        return dict(draw())


def _check_shapes(program: Program, members: Values) -> None:
    grown: dict[str, int] = {}
    for name, each in members.items():
        latent = program.latents[name]
        grown |= grown_plates(name, each.shape[1:], latent.shape, latent.plates)
    for plate, count in grown.items():
        warnings.warn(
            f"the last {count} of {plate!r} are new, so their latents are drawn from the prior",
            DataWarning,
            stacklevel=4,
        )
