"""The predictive distribution of numeric targets: for each row, a mixture over members."""

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._predictive.crps import mixture_crps
from pacsquared._predictive.family import Family
from pacsquared._predictive.members import average, check_level, log_average, member_weights, pick
from pacsquared._predictive.quantiles import mixture_quantile
from pacsquared.errors import InputError


class Distribution:
    """A predictive distribution for each row.

    Results have shape ``[rows]``, or ``[rows, outputs]`` when a row has several outputs. Only
    ``log_prob`` and ``sample`` treat those outputs jointly; the rest describe each on its own.

    Attributes:
        weights: The members' weights, which sum to 1.
    """

    def __init__(self, members: Family, weights: ArrayLike | None = None) -> None:
        weights = member_weights(weights, members.shape[0])
        present = weights > 0
        self._members = members if present.all() else members.map(lambda p: p[present])
        self.weights: Array = weights[present]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._members.shape[1:]

    @property
    def discrete(self) -> bool:
        """Whether the outcomes are counts, so that ``log_prob`` is a log probability."""
        return self._members.discrete

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        family = type(self._members).__name__
        return f"<Distribution of {len(self)} rows: {len(self.weights)} {family} members>"

    def log_prob(self, y: ArrayLike) -> Array:
        """Return the log density, or log probability, of each row's outcome."""
        return log_average(self.weights, self.member_log_probs(y))

    def member_log_probs(self, y: ArrayLike) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""
        with np.errstate(over="ignore"):
            log_probs = self._members.log_prob(self._outcomes(y))
        return log_probs.sum(axis=tuple(range(2, log_probs.ndim)))

    def cdf(self, y: ArrayLike) -> Array:
        """Return the probability of an outcome of at most ``y``."""
        return np.minimum(average(self.weights, self._members.cdf(self._outcomes(y))), 1.0)

    def quantile(self, level: ArrayLike) -> Array:
        """Return the quantile at ``level``. A list of levels adds a first axis."""
        levels = np.asarray(level, dtype=float)
        for each in levels.flat:
            check_level(each)
        cells = self._cells()
        found = [mixture_quantile(cells, self.weights, each) for each in levels.flat]
        return np.reshape(found, levels.shape + self.shape)

    def interval(self, level: float = 0.9) -> tuple[Array, Array]:
        """Return the ends of the central interval that holds probability ``level``."""
        check_level(level)
        low, high = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return low, high

    def mean(self) -> Array:
        return average(self.weights, self._members.mean())

    def variance(self) -> Array:
        return self.variance_within() + self.variance_between()

    def std(self) -> Array:
        return np.sqrt(self.variance())

    def variance_within(self) -> Array:
        """Return the mean of the members' variances."""
        return average(self.weights, self._members.variance())

    def variance_between(self) -> Array:
        """Return the variance of the members' means.

        After second-order learning this is not only uncertainty about parameters: members
        also spread out to model noise that none of them can model alone.
        """
        return average(self.weights, (self._members.mean() - self.mean()) ** 2)

    def crps(self, y: ArrayLike) -> Array:
        """Return the continuous ranked probability score, in the units of ``y``."""
        with np.errstate(over="ignore"):
            scores = mixture_crps(self._cells(), self.weights, self._outcomes(y).ravel())
        return scores.reshape(self.shape)

    def sample(self, draws: int = 1, seed: int | np.random.Generator = 0) -> Array:
        """Return ``draws`` outcomes on a new first axis. Rows are drawn independently."""
        rng = np.random.default_rng(seed)
        picked = pick(self.weights, draws, len(self), rng)
        return self._members.map(lambda p: p[picked, np.arange(len(self))]).sample(rng)

    def _cells(self) -> Family:
        return self._members.map(lambda p: p.reshape(len(p), -1))

    def _outcomes(self, y: ArrayLike) -> Array:
        y = np.asarray(y, dtype=float)
        if y.ndim == 0:
            return np.full(self.shape, y)
        if y.shape not in (self.shape, (*self.shape, 1)):
            raise InputError(
                f"expected one number, or outcomes of shape {self.shape}, not {y.shape}"
            )
        return y.reshape(self.shape)


def pit_ranges(predicted: Distribution, y: ArrayLike) -> tuple[Array, Array]:
    """Return the probabilities of less than ``y`` and of at most ``y``; they differ for counts."""
    through = predicted.cdf(y)
    return (predicted.cdf(np.asarray(y, float) - 1) if predicted.discrete else through), through
