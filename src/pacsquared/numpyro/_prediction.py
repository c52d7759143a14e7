"""A fit on one set of rows: its members' weights there, and so its scores and distributions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro.distributions as dist

from pacsquared._arrays import Array
from pacsquared._core.distributions.calibration import held_and_claimed
from pacsquared._core.distributions.classes import ClassDistribution, Predicted
from pacsquared._core.distributions.dependence import Following, in_step
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import log_average, member_weights
from pacsquared._core.families.foreign import assembled
from pacsquared._core.keeping import kept_log_prob, kept_shares, mean_to_keep
from pacsquared._core.outcomes import Outcomes
from pacsquared.errors import InputError
from pacsquared.numpyro._model import laws
from pacsquared.numpyro._model.paths import draw_paths
from pacsquared.numpyro._model.scorer import Draws, Scorer, size_of

_RUNS = 2048  # Of the model, where a distribution has to be simulated.
_LEAST_RUNS = 256


class Members(NamedTuple):
    """What a fit predicts with.

    Attributes:
        posterior: The first-order fit, if ``draws`` are of second order.
        share: If given, the draws are tilted to keep that fit's mean, and have this weight by it.
    """

    draws: Draws
    posterior: Draws | None = None
    share: float | None = None

    @property
    def weights(self) -> Array:
        if self.share is None:
            return member_weights(None, size_of(self.draws.members))
        return np.array([1 - self.share, self.share])


@dataclass(frozen=True, eq=False)
class Scores:
    """The model's own log density of each of some rows, under a fit.

    Attributes:
        log_prob: The mixture's log density of each row; 0 for a masked row.
        member_log_probs: The ``[members, rows]`` matrix of ``Predictor.member_log_probs``.
        weights: Each row's scale; 0 for a masked row.
    """

    log_prob: Array
    member_log_probs: Array
    weights: Array

    @property
    def nll(self) -> float:
        """The mixture's mean log loss over the unmasked rows, in nats a row."""
        return -float(np.average(self.log_prob, weights=self.weights))


@dataclass(frozen=True)
class Prediction:
    """Members, and the model on the rows that they are to predict."""

    scorer: Scorer
    members: Members
    key: jax.Array

    def log_liks(self) -> Array:
        """``[members, rows]``. Where the mean is kept there are two: first and second order."""
        log_lik = self.scorer.log_liks(*self.members.draws, self.key)
        if self.members.share is None:
            return log_lik
        first = self.scorer.log_liks(*self._parts[0], self.key)
        plain = log_average(member_weights(None, len(first)), first)
        return np.array([plain, kept_log_prob(plain, log_lik, *self._means)])

    def scores(self) -> Scores:
        log_lik, weights = self.log_liks(), self.scorer.weights
        log_prob = np.where(weights > 0, log_average(self.members.weights, log_lik), 0.0)
        self.scorer.refuse_edges(log_prob)
        if np.isnan(log_prob).any():
            row = np.isnan(log_prob).argmax()
            raise InputError(f"row {row} scores NaN; fill or mask its missing values")
        if not weights.any():
            raise InputError("every row is masked, so there is nothing to score")
        return Scores(log_prob, log_lik, weights)

    def site(self, name: str | None) -> str:
        names = list(self.scorer.outline.numbers)
        if name not in names and (name is not None or len(names) > 1):
            raise InputError(f"the model's data sites are {names}; name one, as site={names[0]!r}")
        return name or names[0]

    def has_classes(self, site: str) -> bool:
        """Whether each of the site's rows is one class."""
        found = self.scorer.program.inspect(lambda trace: laws.parameters(trace[site]) or {})
        return laws.CLASSES in found and len(self.scorer.rows_of_values(site)) == len(
            self._rows(site)
        )

    def distribution(self, site: str) -> Predicted:
        """Exact where the site's family is known, and else from draws."""
        if site in self.scorer.outline.future:
            drawn = self.sample(_RUNS, joint=True)[site]
            return Distribution.from_draws(self._by_row(site, drawn))
        found = self._mixture(site, self._parts, self._shares)
        if self.members.posterior is not None:
            leader = self._mixture(site, [self.members.posterior], None)
            found = found.replace(dependence=Following(leader, self._new[self._rows(site)]))
        index: Any = self.scorer.program.index
        return found.replace(index=index) if np.shape(index) == (len(found),) else found

    def outcomes(self, site: str) -> Outcomes:
        """What was seen of the site's rows."""
        if site not in (observed := self.scorer.observed(*self.members.draws)):
            raise undrawable(site)
        low, high = np.asarray(self._by_row(site, observed[site]), float)
        weights = self.scorer.weights[self._rows(site)]
        low, high = (np.where(np.isnan(end), 0.0, end) for end in (low, high))  # They are masked.
        if np.array_equal(low, high):
            return Outcomes.of(low, weights=weights)
        if low.ndim > 1:
            raise InputError(f"a row of {site!r} has several censored values; leave out row_plate")
        return Outcomes.of(low, high, weights)

    def errors(self, least: int) -> dict[str, tuple[Distribution, Outcomes]]:
        """For each site of numbers that can be drawn, its values less their outcomes, as rows."""
        names, found = self.scorer.outline.numeric, {}
        runs = [self.scorer.draws(*part, self.key, least) for part in self._parts if names]
        for name in (name for name in names if name in runs[0][0]):
            drawn, ends = (np.concatenate([run[i][name] for run in runs]) for i in (0, 1))
            drawn, ends = (
                drawn.reshape(len(drawn), -1),
                ends.reshape(len(ends), 2, -1).astype(float),
            )
            seen = np.nan_to_num(np.where(np.isinf(ends[:, 0]), ends[:, 1], ends[:, 0]))
            shares = self._run_shares(self._shares, len(drawn), self.scorer.rows_of_values(name))
            errors = np.nan_to_num(np.clip(drawn - seen, -1e100, 1e100), nan=1e100)
            low, high = np.where(np.isnan(ends[0]), 0.0, ends[0] - seen[0])
            weights = self.scorer.value_weights[name].ravel()
            outcomes = Outcomes.of(low, None if np.array_equal(low, high) else high, weights)
            found[name] = Distribution.from_draws(errors, shares), outcomes
        return found

    def sample(self, least: int, joint: bool, in_order: bool = False) -> dict[str, Array]:
        """Draw every site that can be drawn. ``in_order`` keeps each draw by its member."""
        scorer, (_, posterior, share) = self.scorer, self.members
        least = least if posterior is None else max(least, _LEAST_RUNS)
        runs = [scorer.draws(*part, self.key, least)[0] for part in self._parts]
        if not runs[0]:
            return {}
        values = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
        count, rows = size_of(runs[0]), len(scorer.weights)
        rng = np.random.default_rng(np.asarray(jax.random.key_data(self.key)))
        picks = np.tile(np.arange(count)[:, None], rows)
        if share is not None:  # One run from each of equally likely strata.
            edges = np.cumsum(self._run_shares(self._shares, size_of(values), slice(None)), axis=0)
            levels = (picks + rng.random(rows)) / count * edges[-1]
            picks = np.array(list(map(np.searchsorted, edges.T, levels.T))).T
        if not joint:
            picks = rng.permuted(picks, axis=0)
        elif posterior is not None:
            led = scorer.draws(*posterior, jax.random.fold_in(self.key, count), count)[0]
            own = np.take_along_axis(self._sums(values), picks, axis=0)
            turns = in_step(own, self._sums(led)[:count], self._new, rng)
            picks = np.take_along_axis(picks, turns, axis=0)
        order = np.arange(count) if in_order else rng.permutation(count)
        numbers = scorer.outline.numbers
        drawn = {
            n: np.take_along_axis(x, picks[order][:, numbers[n]], 0) for n, x in values.items()
        }
        for name, paths in self.paths(count).items():
            start = scorer.outline.future[name]
            future = paths[order, start:]
            drawn[name][:, start:] = future if joint else rng.permuted(future, axis=0)
        return drawn

    def paths(self, runs: int) -> dict[str, Array]:
        draws, posterior, share = self.members
        if not self.scorer.outline.future:
            return {}
        return draw_paths(
            self.scorer, posterior or draws, posterior and draws, share, self.key, runs
        )

    @property
    def _parts(self) -> list[Draws]:
        draws, posterior, share = self.members
        return [draws] if share is None or posterior is None else [posterior, draws]

    @cached_property
    def _means(self) -> tuple[Array, Array]:
        """The second-order members' means, and those to keep."""
        first, second = (self.scorer.means(*part, self.key) for part in self._parts)
        return second, mean_to_keep(first)

    @cached_property
    def _new(self) -> Array:
        """Whether each row is in a new group, so that its mean changes with the key."""
        scorer, (params, members) = self.scorer, self._parts[0]
        if any(members[n].shape[1:] != latent.shape for n, latent in scorer.shared.items()):
            with suppress(laws.UnknownMeanError):
                keys = self.key, jax.random.fold_in(self.key, 0)
                one, other = (scorer.means(params, members, key)[0] for key in keys)
                return np.asarray((np.abs(one - other) > 0).any(axis=0))
        return np.zeros(len(scorer.weights), bool)

    @cached_property
    def _shares(self) -> Array | None:
        """Each row's weights of the members of both parts, unless they are equal."""
        if self.members.share is None:
            return None
        second, target = self._means
        return kept_shares(target, second, len(second), self.members.share)

    @staticmethod
    def _run_shares(shares: Array | None, runs: int, rows: Any) -> Any:
        """Spread the members' weights over runs, in which each part's members take turns."""
        if shares is None:
            return None
        repeats = runs // len(shares)
        return np.vstack([np.tile(x / repeats, (repeats, 1)) for x in np.split(shares[:, rows], 2)])

    def _mixture(self, site: str, parts: list[Draws], shares: Array | None) -> Predicted:
        def joined(*arrays: Array) -> Array:
            return self._by_row(site, np.concatenate(arrays)).astype(float)

        least, rows = _RUNS if self.scorer.local else 1, self._rows(site)
        found = [self.scorer.families(*part, self.key, least)[site] for part in parts]
        if found[0] and laws.CLASSES in found[0]:
            logits = joined(*(each[laws.CLASSES] for each in found))
            if logits.shape[2:] != found[0][laws.CLASSES].shape[-1:]:
                raise InputError(f"a row of {site!r} has several classes; leave out row_plate")
            kind = self.scorer.program.inspect(lambda trace: type(laws.law(trace[site])))
            weights = self._run_shares(shares, len(logits), rows)
            return ClassDistribution(logits, weights, ordered=kind is dist.OrderedLogistic)
        family = found[0] and assembled(jax.tree.map(joined, *found), np.asarray)
        if family:
            weights = self._run_shares(shares, family.shape[0], rows)
            return Distribution(family if shares is None else family.map(_sound(weights)), weights)
        runs = [self.scorer.draws(*part, self.key, _RUNS)[0] for part in parts]
        if site not in runs[0]:
            raise undrawable(site)
        drawn = joined(*(run[site] for run in runs))
        weights = self._run_shares(shares, len(drawn), rows)
        return Distribution.from_draws(drawn if shares is None else _sound(weights)(drawn), weights)

    def _rows(self, site: str) -> Array:
        return np.unique(self.scorer.outline.numbers[site])

    def _by_row(self, site: str, values: Array) -> Array:
        """Arrange ``[runs, ...]`` as ``[runs, rows]``, or ``[runs, rows, values]``."""
        numbers = self.scorer.outline.numbers[site]
        numbers = numbers.reshape(numbers.shape + (1,) * (values.ndim - 1 - numbers.ndim))
        order = np.argsort(np.broadcast_to(numbers, values.shape[1:]), axis=None, kind="stable")
        found = values.reshape(len(values), -1)[:, order].reshape(len(values), numbers.size, -1)
        return found[..., 0] if found.shape[2] == 1 else found

    def _sums(self, values: dict[str, Array]) -> Array:
        """``[runs, rows]``: the sum of each row's values."""
        sums = np.zeros((size_of(values), len(self.scorer.weights)))
        for name, each in values.items():
            found = self._by_row(name, each)
            sums[:, self._rows(name)] += found.reshape(*found.shape[:2], -1).sum(axis=2)
        return sums


def _sound(weights: Array) -> Any:
    """Put each row's heaviest member in place of those without weight, which may be infinite."""
    members = np.where(weights > 0, np.arange(len(weights))[:, None], weights.argmax(axis=0))
    return lambda values: values[members, np.arange(weights.shape[1])]


def covered(errors: Distribution, outcomes: Outcomes, level: float) -> Array:
    """Whether each outcome lies in its central interval; if it is censored, the chance of that."""
    low, high = (outcomes.y[:, 0], None) if outcomes.ends is None else outcomes.ends.T
    return held_and_claimed(errors, low, level, high)[0]


def undrawable(name: str) -> InputError:
    return InputError(
        f"site {name!r} cannot be drawn from, as it is a factor or has a density only; use score"
    )
