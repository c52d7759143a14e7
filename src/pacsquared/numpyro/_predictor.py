"""Scores and draws for new rows, from a fitted guide or from any draws of the latents."""

import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray
from numpyro import handlers
from numpyro.infer.svi import SVIRunResult

from pacsquared._arrays import Array
from pacsquared._checks import check_count
from pacsquared._core.distributions.members import check_level, member_weights
from pacsquared._engine.noise import as_key
from pacsquared.errors import DataWarning, InputError
from pacsquared.numpyro._arviz import Export, stacked_draws
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._guide import count_members, draw_members
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.new_data import grown_plates
from pacsquared.numpyro._model.program import Program, Values
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Draws, Scorer, size_of
from pacsquared.numpyro._model.survey import Survey
from pacsquared.numpyro._saving import Contents, read, write
from pacsquared.numpyro._scores import Scores, inside, mixture_scores
from pacsquared.objectives import FirstOrder, Objective

_INTERVAL_DRAWS = 1000


class Predictor:
    """The equal mixture over a fit's members, for data with any number of rows.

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

    Example:
        >>> import numpy as np, numpyro, numpyro.distributions as dist
        >>> def model(y):
        ...     numpyro.sample("y", dist.Normal(numpyro.sample("mean", dist.Normal())), obs=y)
        >>> predictor = Predictor.from_samples(model, {"mean": [-1.0, 1.0]})
        >>> round(predictor.score(np.zeros(3)).nll, 2)
        1.42
    """

    objective: Objective | None = None
    converged: bool | None = None
    _members: Values | None = None
    _posterior: Draws | None = None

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
        draws, layout = (
            Draws({}, stacked_draws(samples)),
            RowSites(row_plate, data_sites, row_latents),
        )
        return cls._holding(model, Contents(draws, None, as_key(key), layout, FirstOrder(), None))

    @classmethod
    def load(cls, path: str | Path, model: Callable[..., Any]) -> "Predictor":
        """Read a predictor that ``save`` wrote. Nothing in the file is run.

        Args:
            path: The file.
            model: The NumPyro model that it was fitted to.

        Returns:
            A predictor with the same members and draws. Its ``guide`` is None.
        """
        return cls._holding(model, read(path)[0])

    @classmethod
    def _holding(cls, model: Callable[..., Any], held: Contents, guide: Any = None) -> "Predictor":
        """A predictor whose members are already drawn."""
        params, members = held.draws
        predictor = cls(model, guide, params, draws=size_of(members), key=held.key)
        predictor._members, predictor._posterior = members, held.posterior
        predictor._layout = held.layout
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
        return Contents(draws, self._posterior, *facts)

    @property
    def weights(self) -> Array:
        """The members' weights, which are equal."""
        return member_weights(None, self._size)

    def member_log_probs(self, data: tuple[Any, ...] | Mapping[str, Any]) -> Array:
        """Score rows under each member.

        Args:
            data: The model's arguments, with outcomes: a tuple, or a mapping of named ones.

        Returns:
            Log densities as ``[members, rows]``, less any rows that are masked.
        """
        scores = self.score(**data) if isinstance(data, Mapping) else self.score(*data)
        return scores.member_log_probs[:, scores.weights > 0]

    def members(self, /, *args: Any, **kwargs: Any) -> dict[str, NDArray[Any]]:
        """Return the members themselves.

        Args:
            *args, **kwargs: The model's arguments. A row's own latent is drawn given that row's
                outcome, or without outcomes from its prior.

        Returns:
            The latents and ``deterministic`` sites, stacked on a first axis.
        """
        scorer, members = self._bind(args, kwargs)
        return scorer.values(self.params, members, self._key)

    def score(self, /, *args: Any, **kwargs: Any) -> Scores:
        """Score rows under the mixture.

        Args:
            *args, **kwargs: The model's arguments, with outcomes.

        Returns:
            Each row's log density, and their mean log loss ``nll``.
        """
        scorer, members = self._bind(args, kwargs, observed=True)
        return mixture_scores(scorer.log_liks(self.params, members, self._key), scorer.weights)

    def sample(
        self, draws: int, /, *args: Any, joint: bool = False, **kwargs: Any
    ) -> dict[str, NDArray[Any]]:
        """Draw the outcomes of rows.

        Args:
            draws: How many times.
            *args, **kwargs: The model's arguments. Outcomes may be left out; where they are given,
                a site that depends on earlier ones is drawn given their observed values.
            joint: Whether the rows of a draw share the doubt about the fit, as totals over rows
                need. By default they are independent. Each row's own law is the same either way.

        Returns:
            The draws of each data site, stacked on a first axis.
        """
        check_count("draws", draws)
        scorer, members = self._bind(args, kwargs)
        values = self._draws(scorer, members, draws, joint)
        for name in scorer.outline.numbers.keys() - values.keys():
            raise _undrawable(name)
        return {name: each[:draws] for name, each in values.items()}

    def coverage(self, level: float, /, *args: Any, **kwargs: Any) -> float:
        """Check the central predictive intervals, from about 1,000 draws, against outcomes.

        Args:
            level: The intervals' probability, such as 0.9.
            *args, **kwargs: The model's arguments, with outcomes.

        Returns:
            The share of unmasked outcomes in their intervals. Ends are included, so for counts a
            right model covers somewhat more than ``level``.
        """
        check_level(level)
        scorer, members = self._bind(args, kwargs, observed=True)
        errors = scorer.errors(self.params, members, self._key, _INTERVAL_DRAWS)
        for name in scorer.outline.numbers.keys() - errors.keys():
            raise InputError(f"site {name!r} has no intervals, or cannot be drawn; use score")
        weights = scorer.value_weights
        if not (total := sum(each.sum() for each in weights.values())):
            raise InputError("every row is masked, so there is nothing to cover")
        return float(sum(np.sum(weights[n] * inside(errors[n], level)) for n in errors) / total)

    def to_arviz(self, /, *args: Any, **kwargs: Any) -> Any:
        """Return the members, joint predictive draws, log-likelihood and observed data for ArviZ.

        Axes are named after their plates. The members of a second-order fit are not a posterior:
        each group's ``attrs`` then say so, and so does a warning.

        Args:
            *args, **kwargs: The model's arguments. The last two groups need outcomes.

        Returns:
            An ``InferenceData``, or from ArviZ 1 on a ``DataTree``.
        """
        return self._export(args, kwargs).to_arviz()

    def _export(self, args: Any, kwargs: Any) -> Export:
        scorer, members = self._bind(args, kwargs)
        groups = {"posterior": scorer.values(self.params, members, self._key)}
        size = size_of(members)
        groups["posterior_predictive"] = self._draws(scorer, members, size, True, in_order=True)
        if not scorer.outline.drawn:
            groups["log_likelihood"] = scorer.by_block(
                scorer.log_liks(self.params, members, self._key)
            )
            groups["observed_data"] = scorer.observed(self.params, members)
        return Export(groups, scorer.outline, self.objective, self.converged)

    def _draws(
        self, scorer: Scorer, members: Values, least: int, joint: bool, in_order: bool = False
    ) -> dict[str, Array]:
        values = scorer.draws(self.params, members, self._key, least)[0]
        if not values:
            return {}
        numbers = {name: scorer.outline.numbers[name] for name in values}
        runs, rows = size_of(values), len(scorer.weights)
        rng = np.random.default_rng(np.asarray(jax.random.key_data(self._key)))
        picks = np.tile(np.arange(runs)[:, None], rows)
        if not joint:
            picks = rng.permuted(picks, axis=0)
        elif self._posterior is not None:
            # A second-order spread stands in for noise, which rows do not share. So each row keeps
            # its draws, and takes the order in which first order's rise and fall together.
            shared = scorer.draws(*self._posterior, jax.random.fold_in(self._key, runs), runs)[0]
            ranks = _order(shared, numbers, rows, rng).argsort(axis=0)
            picks = np.take_along_axis(_order(values, numbers, rows, rng), ranks, axis=0)
        if not in_order:
            picks = rng.permutation(picks)
        return {n: np.take_along_axis(values[n], picks[:, numbers[n]], axis=0) for n in values}

    def _bind(self, args: Any, kwargs: Any, observed: bool = False) -> tuple[Scorer, Values]:
        """Ready the model for these arguments; if ``observed``, they must hold the outcomes."""
        program = Program(self.model, args, kwargs)
        program.inspect(lambda trace: None, self.params)
        members = {n: x for n, x in self._latents(args, kwargs).items() if n in program.latents}
        named = self._layout.row_latents
        local = [name for name in named or () if name in program.latents]
        absent = [name for name in program.latents if name not in members and name not in local]
        survey = None
        if absent and self.guide is None:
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
        return Scorer(program, survey, local), members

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


def _order(
    values: dict[str, Array], numbers: dict[str, Array], rows: int, rng: np.random.Generator
) -> Array:
    """Sort each row's draws by the sum of its values, with ties in random order."""
    sums = np.zeros((rows, size_of(values)))
    for name, each in values.items():
        index = np.broadcast_to(numbers[name], each.shape[1:]).ravel()
        np.add.at(sums, index, each.reshape(len(each), -1).T)
    return np.lexsort((rng.random(sums.shape), sums)).T


def _undrawable(name: str) -> InputError:
    return InputError(
        f"site {name!r} cannot be drawn from, as it is a factor or has a density only; use score"
    )
