"""The predictive distribution of numeric targets: for each row, a mixture over members."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array, blocks, map_blocks
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.crps import mixture_crps
from pacsquared._core.distributions.expectation import mixture_expectation
from pacsquared._core.distributions.family import Family
from pacsquared._core.distributions.joint import Doubt
from pacsquared._core.distributions.members import average
from pacsquared._core.distributions.quantiles import mixture_quantiles
from pacsquared._core.distributions.support import Support
from pacsquared.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_CACHED_NUMBERS = 2**16
_LEAST_COUPLED_DRAWS = 256
_ROWS_SHOWN = 5


class Distribution:
    """A predictive distribution for each row.

    Results have shape ``[rows]``, or ``[rows, outputs]`` when a row has several outputs. Only
    ``log_prob`` and ``sample`` treat those outputs jointly; the rest describe each on its own.
    ``d[3]``, ``d[:10]`` and ``d[mask]`` are the distributions of those rows.

    Args:
        members: A family of shape ``[members, rows]`` or ``[members, rows, outputs]``.
        weights: The members' weights; equal by default.

    Attributes:
        weights: The members' weights, which sum to 1.

    Example:
        >>> import numpy as np, pacsquared as p2
        >>> d = p2.Poisson().predictive(np.log([[[2.0, 30.0]]]))
        >>> d.median(), d.sf(40).round(2)
        (array([ 2., 30.]), array([0.  , 0.03]))
    """

    # A member may be a mixture itself. `_members` then holds all their components, `_shares` is
    # each one's weight in each row, and `_membership` turns components' terms into members'.
    _shares: Array | None = None
    _membership: Array | None = None
    _doubt: Doubt | None = None
    _support = Support()
    _index: Any = None
    _names: Sequence[str] | None = None

    def __init__(self, members: Family, weights: ArrayLike | None = None) -> None:
        weights = m.member_weights(weights, members.shape[0])
        present = weights > 0
        self._members = members if present.all() else members.map(lambda p: p[present])
        self.weights: Array = weights[present]

    @property
    def shape(self) -> tuple[int, ...]:
        """``(rows,)``, or ``(rows, outputs)``."""
        return self._members.shape[1:]

    @property
    def discrete(self) -> bool:
        """Whether the outcomes are whole numbers, so that ``log_prob`` is a log probability."""
        return self._members.discrete

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        return self._take(m.as_rows(rows, len(self)))

    def __repr__(self) -> str:
        title = f"<Distribution of {len(self)} rows: {len(self.weights)} members>"
        if not len(self):
            return title
        table = self[:_ROWS_SHOWN].to_frame().to_string(float_format="{:.5g}".format)
        return f"{title}\n{table}" + "\n..." * (len(self) > _ROWS_SHOWN)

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
        if self._membership is None:
            return log_probs
        shares = self._row_shares
        return np.array(
            [
                m.log_average(w[w > 0, None] * shares[w > 0], log_probs[w > 0])
                for w in self._membership
            ]
        )

    def cdf(self, y: ArrayLike) -> Array:
        """Return the probability of an outcome of at most ``y``."""
        return self._probability(self._members.cdf(self._outcomes(y)))

    def sf(self, y: ArrayLike) -> Array:
        """Return the probability of an outcome above ``y``: of a time, the chance of surviving."""
        return self._probability(self._members.sf(self._outcomes(y)))

    def mass(self, y: ArrayLike) -> Array:
        """Return the probability of exactly ``y``, such as of no claim."""
        return self._probability(self._members.mass(self._outcomes(y)))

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
        """Return the ends of the central interval of ``level``. A list adds a first axis."""
        levels = m.as_levels(level)
        low, high = self.quantile([(1 - levels) / 2, (1 + levels) / 2])
        return low, high

    def mean(self) -> Array:
        """Return the expected outcome. Unlike medians, means add up to an expected total."""
        found = self._by_cells(lambda cells, shares, _: average(shares, cells.mean()))
        return found.reshape(self.shape)

    def variance(self) -> Array:
        """Return the variance of the outcome."""
        means, shares = self._members.mean(), self._row_shares
        return average(shares, self._members.variance() + (means - average(shares, means)) ** 2)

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
        means = self._members.mean()
        if self._membership is not None:
            means = np.array(
                [average(w[:, None] * self._row_shares, means) for w in self._membership]
            )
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
        outcomes = self._outcomes(y).ravel()

        def score(cells: Family, shares: Array, block: slice) -> Array:
            with np.errstate(over="ignore"):
                return mixture_crps(cells, shares, outcomes[block])

        return self._by_cells(score).reshape(self.shape)

    def sample(
        self, draws: int = 1, seed: int | np.random.Generator = 0, *, joint: bool = False
    ) -> Array:
        """Draw outcomes.

        Args:
            draws: How many for each row.
            seed: Fixes the draws.
            joint: Whether rows share the doubt about the fit, as a total over rows needs. Noise is
                independent from row to row either way. Of a model that is not a table's, each
                draw then takes one member for all rows, which is right after first-order
                learning and too wide after second-order learning.

        Returns:
            ``[draws, rows]``, or ``[draws, rows, outputs]``.
        """
        rng, rows = m.generator(draws, seed), len(self)
        if joint and self._doubt is not None:
            own = self.sample(max(draws, _LEAST_COUPLED_DRAWS), rng)
            cells = own.reshape(len(own), rows, -1)
            coupled = self._doubt.coupled(cells, self.mean().reshape(rows, -1), rng)
            return coupled.reshape(own.shape)[:draws]
        uniform = np.broadcast_to(rng.random((draws, 1 if joint else rows)), (draws, rows))
        picked = m.pick(self._row_shares, uniform)
        return self._members.map(lambda p: p[picked, np.arange(rows)]).sample(rng)

    def to_frame(self, level: float = 0.9) -> "pd.DataFrame":
        """Return each row's mean, sd, median and interval, under the index of the input.

        With several targets, each column's name starts with its target's.

        Args:
            level: The interval's probability.
        """
        import pandas as pd

        low, high = self.interval(level)
        columns = {"mean": self.mean(), "sd": self.std(), "median": self.median()}
        columns |= {f"lower_{100 * level:.12g}": low, f"upper_{100 * level:.12g}": high}
        if len(self.shape) > 1:
            names = enumerate(self._names or [f"y{i}" for i in range(self.shape[1])])
            columns = {f"{name}_{k}": v[:, i] for i, name in names for k, v in columns.items()}
        return pd.DataFrame(columns, index=self._index)

    @property
    def _row_shares(self) -> Array:
        shares = self.weights[:, None] if self._shares is None else self._shares
        return np.broadcast_to(shares, self._members.shape[:2])

    def _with(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _take(self, rows: Array) -> Self:
        return self._with(
            _members=self._members.map(lambda p: p[:, rows]),
            _shares=None if self._shares is None else self._shares[:, rows],
            _doubt=self._doubt and self._doubt.take(rows),
            _index=rows if self._index is None else self._index[rows],
        )

    def _by_cells(self, work: Callable[[Family, Array, slice], Array]) -> Array:
        """Work on each output of each row as a cell, in blocks that stay in the cache."""
        count, shares = self._members.shape[0], self._row_shares
        cells = self._members.map(lambda p: p.reshape(count, -1))
        if len(self.shape) > 1:
            shares = np.repeat(shares, np.prod(self.shape[1:]), axis=1)

        def run(block: slice) -> Array:
            return work(cells.map(lambda p: p[:, block]), shares[:, block], block)

        parts = list(blocks(shares.shape[1], max(_CACHED_NUMBERS // count, 256))) or [slice(0)]
        return np.concatenate(map_blocks(run, parts), axis=-1)

    def _probability(self, each: Array) -> Array:
        return np.minimum(average(self._row_shares, each), 1.0)

    def _component_log_probs(self, y: ArrayLike, upper: ArrayLike | None) -> Array:
        low = self._outcomes(y)
        high = low if upper is None else self._outcomes(upper)
        if (high < low).any():
            row = np.argwhere(high < low)[0, 0]
            raise InputError(f"the upper end is below the lower one in row {row}; swap them")
        with np.errstate(over="ignore", invalid="ignore"):
            log_probs = self._members.log_prob(low)
            if (censored := low < high).any():
                log_probs = np.where(censored, self._members.log_between(low, high), log_probs)
        log_probs = self._support.softened(log_probs, np.where(np.isinf(low), high, low))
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


def pit_ranges(predicted: Distribution, y: ArrayLike) -> tuple[Array, Array]:
    """Return the probabilities of less than ``y`` and of at most ``y``; they differ at a mass."""
    through = predicted.cdf(y)
    return np.maximum(through - predicted.mass(y), 0), through
