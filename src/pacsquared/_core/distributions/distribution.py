"""The predictive distribution of numeric targets: for each row, a mixture over members."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array, blocks, map_blocks
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.crps import mixture_crps
from pacsquared._core.distributions.dependence import Dependence
from pacsquared._core.distributions.expectation import mixture_expectation
from pacsquared._core.distributions.members import average
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.distributions.predictive import Predictive, mixing_of
from pacsquared._core.distributions.quantiles import mixture_quantiles
from pacsquared._core.distributions.support import Support
from pacsquared._core.families.base import Family, combined
from pacsquared._core.families.draws import Draws
from pacsquared._core.families.foreign import as_family
from pacsquared.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_CACHED_NUMBERS = 2**16
# A conformal tail is lessened by the error of the search for a quantile, and below this is none.
_ROUNDING, _UNRESOLVED = 5e-13, 1e-12


class Distribution(Predictive):
    """A predictive distribution for each row.

    Results have shape ``[rows]``, or ``[rows, outputs]`` when a row has several outputs. Only
    ``log_prob`` and ``sample`` treat those outputs jointly; the rest describe each on its own.
    ``d[3]``, ``d[:10]`` and ``d[mask]`` are the distributions of those rows.

    Args:
        members: Distributions of shape ``[members, rows]`` or ``[members, rows, outputs]``: a
            PyTorch or NumPyro distribution, a frozen one of ``scipy.stats``, or a ``Continuous``
            or ``Count`` of your own.
        weights: The members' weights, as ``[members]`` or ``[members, rows]``; equal by default.
        index: The rows' labels, for ``to_frame``.
        names: The outputs' names, likewise.
        support: Where outcomes can lie, and what one scores that the members rule out.
        dependence: How rows move together. By default each joint draw takes one member.
        conformity: The scores of calibration rows, which make intervals conformal.

    Example:
        >>> import pacsquared as p2
        >>> from scipy import stats
        >>> d = p2.Distribution(stats.poisson([[2.0, 30.0], [3.0, 35.0]]))  # Two members.
        >>> d.mean(), d.sf(40).round(2)
        (array([ 2.5, 32.5]), array([0. , 0.1]))
    """

    def __init__(
        self,
        members: Any,
        weights: ArrayLike | Mixing | None = None,
        *,
        index: Any = None,
        names: Sequence[str] | None = None,
        support: Support = Support(),  # noqa: B008
        dependence: Dependence | None = None,
        conformity: Array | None = None,
    ) -> None:
        family = as_family(members, partial(m.as_numbers, "a parameter"))
        _check_shape("members", family.shape)
        mixing, present = mixing_of(weights, family.shape)
        self.members: Family = (
            family if isinstance(present, slice) else family.map(lambda p: p[present])
        )
        self.names, self.support = names, support
        super().__init__(mixing, index, dependence, conformity)

    @classmethod
    def from_draws(
        cls, draws: ArrayLike, weights: ArrayLike | None = None, *, index: Any = None
    ) -> Self:
        """Make the distribution of a sampler's draws.

        Means, quantiles, chances and the CRPS are the draws' own, and a joint sample keeps each
        draw's rows together. ``log_prob`` can only be estimated: by a normal kernel, or where
        draws repeat by their share.

        Args:
            draws: Outcomes, as ``[draws, rows]`` or ``[draws, rows, outputs]``.
            weights: The draws' weights; equal by default.
            index: The rows' labels, for ``to_frame``.

        Example:
            >>> import pacsquared as p2
            >>> p2.Distribution.from_draws([[1.0, 10.0], [2.0, 20.0], [6.0, 30.0]]).median()
            array([ 2., 20.])
        """
        values = np.array(m.as_numbers("draws", draws))
        _check_shape("draws", values.shape)
        if not np.isfinite(values).all():
            draw, row = np.argwhere(~np.isfinite(values))[0, :2]
            raise InputError(f"draw {draw} of row {row} is not finite; leave that draw out")
        return cls(Draws.of(values), weights, index=index)

    @property
    def shape(self) -> tuple[int, ...]:
        """``(rows,)``, or ``(rows, outputs)``."""
        return self.members.shape[1:]

    @property
    def discrete(self) -> bool:
        """Whether the outcomes are whole numbers, so that ``log_prob`` is a log probability."""
        return self.members.discrete

    def __len__(self) -> int:
        return self.shape[0]

    def log_prob(self, y: ArrayLike, upper: ArrayLike | None = None) -> Array:
        """Score each row's outcome.

        Args:
            y: The outcomes.
            upper: If given, the outcomes are only known to lie between ``y`` and this. Infinite
                ends are open, and equal ones are exact.

        Returns:
            The log density; or the log probability of a whole number, a pile or an interval.
        """
        return m.log_average(self._row_shares, self._component_log_probs(y, upper))

    def member_log_probs(self, y: ArrayLike) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""
        log_probs = self._component_log_probs(y, None)
        if self.mixing.plain:
            return log_probs
        return np.array([m.log_average(w, log_probs[own]) for own, w in self.mixing.within()])

    def cdf(self, y: ArrayLike) -> Array:
        """Return the probability of an outcome of at most ``y``."""
        return self._probability(self.members.cdf(self._outcomes(y)))

    def sf(self, y: ArrayLike) -> Array:
        """Return the probability of an outcome above ``y``: of a time, the chance of surviving."""
        return self._probability(self.members.sf(self._outcomes(y)))

    def mass(self, y: ArrayLike) -> Array:
        """Return the probability of exactly ``y``, such as of no claim."""
        return self._probability(self.members.mass(self._outcomes(y)))

    def quantile(self, level: ArrayLike) -> Array:
        """Return the least value whose ``cdf`` reaches ``level``. A list adds a first axis."""
        levels = m.as_levels(level)
        found = self._by_cells(
            lambda cells, shares, _: mixture_quantiles(cells, shares, levels.ravel())
        )
        return found.reshape(levels.shape + self.shape)

    def median(self) -> Array:
        """Return the quantile at 0.5."""
        return self.quantile(0.5)

    def interval(self, level: ArrayLike = 0.9) -> tuple[Array, Array]:
        """Return the ends of the central interval of ``level``. A list adds a first axis.

        A conformal one has its coverage guaranteed, and is unbounded where nothing less would do.
        """
        levels = m.as_levels(level)
        if self.conformity is None:
            low, high = self.quantile([(1 - levels) / 2, (1 + levels) / 2])
            return low, high
        low, high = (np.full(levels.shape + self.shape, end) for end in self.support.ends)
        for which in np.ndindex(levels.shape):
            least = self.conformity.thresholds(float(levels[which])) - _ROUNDING
            tails = np.minimum(least.reshape(-1, *self.shape[1:] and least.shape[1:]), 0.5)
            for tail in np.unique(tails[tails > _UNRESOLVED]):
                marked = np.broadcast_to(tails == tail, self.shape)
                rows = marked.reshape(len(self), -1).any(axis=1)
                ends = (self if rows.all() else self[rows]).quantile([tail, 1 - tail])
                low[*which, marked], high[*which, marked] = ends[:, marked[rows]]
        return low, high

    def mean(self) -> Array:
        """Return the expected outcome. Unlike medians, means add up to an expected total."""
        found = self._by_cells(lambda cells, shares, _: average(shares, cells.mean()))
        return found.reshape(self.shape)

    def variance(self) -> Array:
        """Return the variance of the outcome."""
        means, shares = self.members.mean(), self._row_shares
        return average(shares, self.members.variance() + (means - average(shares, means)) ** 2)

    def std(self) -> Array:
        """Return the standard deviation of the outcome."""
        return np.sqrt(self.variance())

    def variance_within(self) -> Array:
        """Return the mean of the members' variances."""
        return self.variance() - self.variance_between()

    def variance_between(self) -> Array:
        """Return the variance of the members' means.

        After second-order learning this is not only uncertainty about parameters: members
        also spread out to model noise that none of them can model alone.
        """
        means = self.members.mean()
        if not self.mixing.plain:
            means = np.array([average(w, means[own]) for own, w in self.mixing.within()])
        return average(self.weights, (means - average(self.weights, means)) ** 2)

    def expect(self, function: Callable[[Array], ArrayLike]) -> Array:
        """Return the expected value of a function of the outcome, such as a cost or a payout.

        Args:
            function: Maps outcomes of this distribution's shape to values of that shape, so it
                may use an array with a value for each row.

        Returns:
            The expectation, by quadrature: to about three digits, unless the function jumps.
        """
        return mixture_expectation(self.quantile, function, self.shape)

    def crps(self, y: ArrayLike) -> Array:
        """Return the continuous ranked probability score, in the units of ``y``."""
        outcomes = self._outcomes(y)

        def score(cells: Family, shares: Array, block: Any) -> Array:
            with np.errstate(over="ignore"):
                return mixture_crps(cells, shares, outcomes[block])

        return self._by_cells(score).reshape(self.shape)

    def shifted(self, by: ArrayLike) -> Self:
        """Move every member: by ``by``, or for counts and amounts by the factor ``exp(by)``."""
        return self.replace(members=self.members.shifted(m.as_numbers("a shift", by)))

    def widened(self, log_factor: ArrayLike) -> Self:
        """Multiply every member's spread by ``exp(log_factor)``, if it has one of its own."""
        logs, least = m.as_numbers("a factor", log_factor), self.support.narrowest
        if np.count_nonzero(least) and (logs < 0).any():
            unit = self.members.unit()
            if (unit < least * np.exp(-logs)).any():
                logs = np.maximum(logs, np.minimum(np.log(least / unit), 0))
        return self.replace(members=self.members.widened(logs))

    def drawn(self, picks: Array, rng: np.random.Generator) -> Array:
        picked, rows = m.pick(self.mixing.shares, picks), np.arange(len(self))
        return self.members.map(lambda p: p[picked, rows]).sample(rng)

    def to_frame(self, level: float = 0.9) -> "pd.DataFrame":
        """Return each row's mean, sd, median and interval, under the index of the input.

        With several targets, each column's name starts with its target's.

        Args:
            level: The interval's probability.
        """
        import pandas as pd

        return pd.DataFrame(self._summaries(level), index=self.index)

    def to_json(self, level: float = 0.9) -> list[dict[str, Any]]:
        """Return ``to_frame``'s rows as plain JSON values, in which an open end is None.

        Args:
            level: The interval's probability.
        """
        return m.as_records(self._summaries(level))

    def _summaries(self, level: float) -> dict[str, Array]:
        low, high = self.interval(level)
        columns = {"mean": self.mean(), "sd": self.std(), "median": self.median()}
        columns |= {f"lower_{100 * level:.12g}": low, f"upper_{100 * level:.12g}": high}
        if len(self.shape) > 1:
            names = enumerate(self.names or [f"y{i}" for i in range(self.shape[1])])
            columns = {f"{name}_{k}": v[:, i] for i, name in names for k, v in columns.items()}
        return columns

    @property
    def _row_shares(self) -> Array:
        shares, shape = self.mixing.shares, self.members.shape[:2]
        return shares if shares.shape == shape else np.broadcast_to(shares, shape)

    def _combined(self, parts: Sequence[Self], combine: Any) -> Self:
        return self.replace(members=combined([part.members for part in parts], combine))

    def _of_sums(self, draws: Array, index: Any) -> "Distribution":
        return Distribution.from_draws(draws, index=index)

    def _kind(self) -> object:
        return type(self.members), self.shape[1:]

    def _by_cells(self, work: Callable[[Family, Array, Any], Array]) -> Array:
        """Work on each output's rows, in blocks that stay in the cache. ``work`` is told which."""
        shares = self._row_shares
        size = max(_CACHED_NUMBERS // len(shares), 256)

        def each(family: Family, *output: int) -> Array:
            if shares.shape[1] <= size:
                return work(family, shares, (slice(None), *output))

            def run(block: slice) -> Array:
                return work(family.map(lambda p: p[:, block]), shares[:, block], (block, *output))

            return np.concatenate(map_blocks(run, blocks(len(self), size)), axis=-1)

        if len(self.shape) == 1:
            return each(self.members)
        return np.stack([each(self.members.output(j), j) for j in range(self.shape[1])], axis=-1)

    def _probability(self, each: Array) -> Array:
        return np.minimum(average(self._row_shares, each), 1.0)

    def _component_log_probs(self, y: ArrayLike, upper: ArrayLike | None) -> Array:
        low = self._outcomes(y)
        high = low if upper is None else self._outcomes(upper)
        if (high < low).any():
            row = np.argwhere(high < low)[0, 0]
            raise InputError(f"the upper end is below the lower one in row {row}; swap them")
        with np.errstate(over="ignore", invalid="ignore"):
            log_probs = self.members.log_prob(low)
            if (censored := low < high).any():
                log_probs = np.where(censored, self.members.log_between(low, high), log_probs)
        log_probs = self.support.softened(log_probs, np.where(np.isinf(low), high, low))
        return log_probs.sum(axis=tuple(range(2, log_probs.ndim)))

    def _outcomes(self, y: ArrayLike) -> Array:
        y = m.as_numbers("the outcome", y)
        if y.ndim == 0:
            return np.full(self.shape, y)
        if y.shape not in (self.shape, (*self.shape, 1)):
            raise InputError(
                f"expected one number, or outcomes of shape {self.shape}, not {y.shape}"
            )
        return y.reshape(self.shape)


def _check_shape(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) not in (2, 3) or not shape[0]:
        raise InputError(
            f"expected {name} of shape [{name}, rows] or [{name}, rows, outputs], not {shape}"
        )


def pit_ranges(predicted: Distribution, y: ArrayLike) -> tuple[Array, Array]:
    """Return the probabilities of less than ``y`` and of at most ``y``; they differ at a mass."""
    through = predicted.cdf(y)
    return np.maximum(through - predicted.mass(y), 0), through
