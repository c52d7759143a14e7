"""What a kind of target must say: how it is learned, and how predictions become distributions."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import average
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.distributions.support import Support
from pacsquared._core.families.base import Family
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import rough_range
from pacsquared._core.targets.heads import Heads
from pacsquared._core.targets.sample import Sample
from pacsquared._storage.codec import Stored
from pacsquared.errors import InputError

Deviance = Literal["squared", "intervals", "counts", "amounts", "classes"]


@dataclass(frozen=True, eq=False)
class Target(Stored, kind="located"):
    """What the outcome is. Members predict a likelihood's raw parameters in units of their own.

    As it stands it serves a likelihood whose first two parameters are a location and the logarithm
    of a scale. A subclass overrides what differs, most often ``fit`` and ``link``.

    Attributes:
        likelihood: One member's distribution.
        scaling: The members' units, and the limits on what they predict.
        baseline: The raw parameters ``[size, outputs]`` that ignore the features.
        support: Where outcomes can lie.
    """

    likelihood: Likelihood
    scaling: Scaling
    baseline: Array
    support: Support = field(default_factory=Support)

    classifies: ClassVar[bool] = False
    ordered = False
    censored = False

    # Posing the problem.

    @classmethod
    def suggest(cls, sample: Sample) -> dict[str, float]:
        """Name the targets of this kind that held-out rows should try on a ``sample``.

        Each has a rank. The lowest of all is taken, unless another is clearly better.
        """
        return {}

    @classmethod
    def fit(cls, sample: Sample, likelihood: Any) -> Self:
        """Make a ``sample``'s target, for a ``likelihood`` or for the name that it goes by."""
        if sample.outcomes.ends is not None:
            raise InputError('censoring needs the likelihood "auto", "normal" or "lognormal"')
        if sample.exposed and not likelihood.takes_exposure:
            raise InputError(
                "an exposure needs a count likelihood, such as poisson, or gamma for amounts"
            )
        low, high = sample.declared
        if high < np.inf or (low > -np.inf and (low or likelihood.in_support(np.array(-1.0)))):
            raise InputError(
                'these bounds need the likelihood "auto", "normal" or "lognormal", and no exposure'
            )
        y, weights = sample.outcomes.y[:, 0], sample.outcomes.weights
        scaling = likelihood.scaling(y, np.exp(sample.log_exposure, dtype=float))
        baseline = likelihood.baseline(y, weights, scaling)[:, None]
        target = cls(likelihood, Scaling(*np.array(astuple(scaling), float)[:, None]), baseline)
        return target._limited(
            target.encoded(sample.outcomes)[0].astype(float), sample.log_exposure
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the target of several outputs, from ``parts`` of one likelihood."""
        scaling = Scaling(
            *map(np.concatenate, zip(*(astuple(each.scaling) for each in parts), strict=True))
        )
        return replace(
            parts[0], scaling=scaling, baseline=np.hstack([each.baseline for each in parts])
        )

    def encoded(self, outcomes: Outcomes) -> tuple[Array, Array | None]:
        """Return the ``outcomes`` in the members' units, and any intervals that they stand for."""
        return self.likelihood.scaled(outcomes.y, self.scaling).astype(np.float32), None

    def output(self, number: int) -> Self:
        """Return the target of the output of this ``number`` alone."""
        one = slice(number, number + 1)
        scaling = Scaling(*(value[one] for value in astuple(self.scaling)))
        return replace(self, scaling=scaling, baseline=self.baseline[:, one], support=Support())

    def _limited(self, y: Array, log_exposure: Array) -> Self:
        """Keep members within reach of the training targets."""
        low, high = rough_range(self.link(y, self.offsets(log_exposure)))
        span = high - low
        limits = {"least": low - 2 * span, "most": high + 2 * span, "ceiling": np.log(span)}
        return replace(self, scaling=replace(self.scaling, **limits))

    # What learners ask.

    @property
    def deviance(self) -> Deviance:
        """The loss under which a learner of points finds the first parameter."""
        return "squared"

    @property
    def width(self) -> int:
        """How many numbers a learner of points predicts for a row."""
        return int(self.baseline.shape[1])

    @property
    def has_crps(self) -> bool:
        """Whether networks can learn under the CRPS, which needs a closed form and no censoring."""
        return self.likelihood == Normal() and not self.censored

    @property
    def logarithmic(self) -> bool:
        """Whether moving the first parameter multiplies the outcome."""
        return False

    @property
    def ends(self) -> tuple[float, float]:
        """Between which the first output's mean can lie."""
        return -np.inf if self.likelihood.in_support(np.array(-1.0)) else 0.0, np.inf

    def offsets(self, log_exposure: Array) -> Array:
        """Return what ``log_exposure`` adds to the first parameter, as ``[rows, outputs]``."""
        return np.asarray(self.scaling.offset + log_exposure[:, None] / self.scaling.spread)

    def link(self, y: Array, offsets: Array) -> Array:
        """Put encoded outcomes ``y`` on the first parameter's scale, less their ``offsets``."""
        return np.asarray(y - offsets)

    def initial(self, heads: int) -> Array:
        """Start ``heads`` near the baseline, but apart so that each takes its own mode."""
        start = np.repeat(self.baseline[:, None], heads, axis=1)
        start[0] += 0.5 * special.ndtri((np.arange(heads) + 0.5) / heads)[:, None]
        start[1:2] -= 0.3 * self.likelihood.has_scale
        return start

    def log_likelihoods(
        self, raw: Array, y: Array, ends: Array | None, log_exposure: Array
    ) -> Array:
        """Score encoded outcomes.

        Args:
            raw: ``[size, heads, rows, outputs]``.
            y, ends: As ``encoded`` returns them.
            log_exposure: The rows'.

        Returns:
            ``[heads, rows]``.
        """
        numeric: Any = self.likelihood
        family = numeric.family(finished(numeric, self.scaling, raw, log_exposure[:, None]))
        log_probs = family.log_prob(y.astype(float))
        if ends is not None:
            low, high = np.moveaxis(ends.astype(float), -1, 0)
            log_probs = np.where(low < high, family.log_between(low, high), log_probs)
        return np.asarray(log_probs.sum(axis=-1))

    # Predicting.

    def settled(self, predicted: Array | Heads) -> Heads:
        """Take what a member ``predicted``, keeping its heads within reach of the training targets.

        Far from the data, and in heads that have no weight there, parameters are free to drift.
        """
        raw, shares = Heads.of(predicted)
        raw = raw.astype(float)
        self._keep_within_reach(raw[0])
        if self.likelihood.has_scale:
            np.minimum(raw[1], self._widest(raw[0]), out=raw[1])
        return Heads(raw, shares)

    def centre(self, heads: Heads) -> Array:
        """Return where each row's ``heads`` lie, on the scale of the first parameter or logits."""
        return average(heads.shares, heads.raw[0])[None]

    def moved(self, heads: Heads, shift: Array, within_reach: bool = False) -> Heads:
        """Move all ``heads`` by a ``shift``; if ``within_reach``, not beyond the limits."""
        raw = heads.raw.copy()
        raw[: len(shift)] += shift[:, None]
        if within_reach:
            self._keep_within_reach(raw[0])
        return Heads(raw, heads.shares)

    def _keep_within_reach(self, first: Array) -> None:
        np.minimum(np.maximum(first, self.scaling.least, out=first), self.scaling.most, out=first)

    def distribution(
        self, raw: Array, mixing: Mixing, log_exposure: Array, log_factors: Any = 0.0
    ) -> Any:
        """Return the distribution that heads make together, in the target's units.

        Args:
            raw: ``[size, heads, rows, outputs]``.
            mixing: Their weights.
            log_exposure: The rows'.
            log_factors: The logarithm of a factor on the scale of each head, or of all.
        """
        likelihood, raw, scaling = self.likelihood, raw.astype(float), self.scaling
        widest = self._widest(raw[0]) + likelihood.restrain(raw, scaling)
        factors = np.reshape(log_factors, (-1, 1, 1))
        raw = finished(likelihood, scaling, raw, log_exposure[:, None], factors)
        if likelihood.has_scale:  # Again, as factors have widened it.
            np.minimum(raw[1], np.maximum(widest, scaling.floor), out=raw[1])
        support = replace(self.support, narrowest=self._narrowest)
        return Distribution(
            self.family(raw[..., 0] if self.width == 1 else raw), mixing, support=support
        )

    def mixture(self, heads: Heads, log_exposure: Array, log_factors: Any = 0.0) -> Any:
        """As ``distribution``, of ``heads`` that each count as a member."""
        return self.distribution(heads.raw, Mixing.of(heads.shares), log_exposure, log_factors)

    def constant(self, raw: Array, log_exposure: Array) -> Any:
        """Return what fixed ``raw`` parameters predict for rows of this ``log_exposure``."""
        heads = np.repeat(raw[:, None], len(log_exposure), axis=1)[:, None]
        return self.distribution(heads, Mixing.of(np.ones(1)), log_exposure)

    def family(self, raw: Array) -> Family:
        """Return the distributions of finished ``raw`` parameters, in the target's units."""
        numeric: Any = self.likelihood
        family: Family = numeric.family(raw).rescaled(self.scaling.centre, self.scaling.spread)
        return family

    @property
    def _narrowest(self) -> Any:
        return np.exp(self.scaling.floor) * self.scaling.spread

    def _widest(self, first: Array) -> Any:
        """The greatest log scale of a head, given its first parameter."""
        return self.scaling.ceiling


def finished(
    likelihood: Likelihood, scaling: Scaling, raw: Any, log_exposure: Any, log_factor: Any = 0.0
) -> Any:
    """Apply the exposure and the floor to a member's outputs, in training as in prediction."""
    raw = likelihood.exposed(raw, scaling.offset + log_exposure / scaling.spread)
    return likelihood.widened(raw, scaling, log_factor)
