"""The target's side of a table model: its likelihood, and the units in which it is learned."""

import math
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import average, log_average
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.distributions.support import Support
from pacsquared._core.families.linked import Link, LinkedFamily
from pacsquared._core.likelihoods.base import Likelihood
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Heads

_LEAST_ROOM = 0.3


@dataclass(frozen=True, eq=False)
class Response(Stored):
    """From members' raw parameters to distributions in the target's units.

    Attributes:
        baseline: The raw parameters ``[size, outputs]`` that ignore the features.
        link: If given, the likelihood is that of a latent value, which this makes the outcome.
        ordered: Whether classes have an order.
        exponential: Whether the outcome grows so fast with the scale that it needs more limits.
    """

    likelihood: Likelihood
    scaling: Scaling
    baseline: Array
    link: Link | None = None
    support: Support = field(default_factory=Support)
    ordered: bool = False
    exponential: bool = False

    @classmethod
    def fit(cls, likelihood: Likelihood, y: Array, weights: Array, exposure: Array) -> Self:
        each = [likelihood.scaling(column, exposure) for column in y.T]
        baseline = map(likelihood.baseline, y.T, [weights] * len(each), each)
        scaling = Scaling(*np.array(list(map(astuple, each)), float).T)
        return cls(likelihood, scaling, np.column_stack(list(baseline)))

    @property
    def classifies(self) -> bool:
        return isinstance(self.likelihood, Categorical)

    @property
    def logarithmic(self) -> bool:
        """Whether moving the first parameter multiplies the outcome."""
        return self.likelihood.takes_exposure or (
            self.link is not None and self.link.offset is not None
        )

    def scaled(self, y: Array) -> Array:
        """Return the targets that members train on."""
        return self.likelihood.scaled(y, self.scaling).astype(np.float32)

    def predictive(
        self, raw: Array, log_exposure: Array, log_factors: Any = 0.0, weights: Array | None = None
    ) -> Any:
        """Mix members ``[size, members, rows, outputs]``, each with a factor on its scale."""
        factors = np.reshape(log_factors, (-1, 1, 1)) if np.ndim(log_factors) < 2 else log_factors
        raw = raw.astype(float)
        widest = self._widest(raw[0]) + self.likelihood.restrain(raw, self.scaling)
        raw = finished(self.likelihood, self.scaling, raw, log_exposure[:, None], factors)
        if self.likelihood.has_scale and not self.classifies:  # Again, as factors have widened it.
            raw[1] = np.minimum(raw[1], np.maximum(widest, self.scaling.floor))
        single = raw.shape[-1] == 1
        predicted = self.likelihood.predictive(
            raw[..., 0] if single else raw, weights, self.scaling
        )
        if not isinstance(predicted, Distribution):
            return predicted.replace(ordered=self.ordered)
        latent: Any = predicted.members
        family = latent if self.link is None else LinkedFamily(latent, self.link)
        return predicted.replace(members=family, support=self.support)

    def mixture(self, heads: Heads, log_exposure: Array, log_factors: Any = 0.0) -> Any:
        """Return the distribution that heads make together."""
        if self.classifies:
            return self.predictive(heads.raw, log_exposure, log_factors, heads.shares[:, 0])
        return self.predictive(heads.raw, log_exposure, log_factors).replace(
            mixing=Mixing.of(heads.shares)
        )

    def settled(self, predicted: Array | Heads) -> Heads:
        """Take a member's prediction, keeping every head within reach of the training targets.

        Far from the data, and in heads that have no weight there, parameters are free to drift.
        Class probabilities need no heads, so theirs become one.
        """
        raw, shares = Heads.of(predicted)
        if self.classifies:
            log_probs = special.log_softmax(raw.astype(float), axis=0)
            return Heads.of(log_average(shares[:, None], log_probs.swapaxes(0, 1)))
        raw, limits = raw.astype(float), self.scaling
        np.clip(raw[0], limits.least, limits.most, out=raw[0])
        if self.likelihood.has_scale:
            np.minimum(raw[1], self._widest(raw[0]), out=raw[1])
        return Heads(raw, shares)

    def _widest(self, first: Array) -> Any:
        """The greatest log scale of a head, given its first parameter."""
        limits = self.scaling
        if self.likelihood.takes_exposure:  # The scale is then a share of the mean.
            return limits.ceiling - first
        if not self.exponential:
            return limits.ceiling
        # Two sds above its centre, a head stays within three times the largest training target.
        room = np.maximum(limits.most - first, _LEAST_ROOM / limits.spread)
        return np.minimum(limits.ceiling, np.log(room / 2))

    def centre(self, heads: Heads) -> Array:
        """Return where each row's mixture lies, on the scale of its first parameter or logits."""
        if self.classifies:
            log_probs = special.log_softmax(heads.raw, axis=0).swapaxes(0, 1)
            return log_average(heads.shares[:, None], log_probs)
        mix = log_average if self.likelihood.takes_exposure else average
        return mix(heads.shares, heads.raw[0])[None]

    def moved(self, heads: Heads, shift: Array, within_reach: bool = False) -> Heads:
        """Move every head by a difference of centres."""
        raw = heads.raw.copy()
        raw[: len(shift)] += shift[:, None]
        if within_reach and not self.classifies:
            np.clip(raw[0], self.scaling.least, self.scaling.most, out=raw[0])
        return Heads(raw, heads.shares)

    def limited(self, levels: Array, censored: bool = False) -> Self:
        """Set the limits of ``settled``, from training targets on the first parameter's scale."""
        low, high = levels.min(axis=0), levels.max(axis=0)
        if self.likelihood.takes_exposure:
            limits = np.full(low.shape, -np.inf), high + math.log(2), high + math.log(1.5)
        elif self.logarithmic and not censored:
            margin = math.log(3) / self.scaling.spread
            limits = low - 2 * margin, high + margin, self.scaling.overall + 0.2
        else:
            span = high - low
            limits = low - 2 * span, high + 2 * span, np.log(span)
        least, most, ceiling = limits
        scaling = replace(self.scaling, least=least, most=most, ceiling=ceiling)
        return replace(self, scaling=scaling, exponential=self.logarithmic and not censored)


def finished(
    likelihood: Likelihood, scaling: Scaling, raw: Any, log_exposure: Any, log_factor: Any = 0.0
) -> Any:
    """Apply the exposure and the floor to a member's outputs, in training as in prediction."""
    raw = likelihood.exposed(raw, scaling.offset + log_exposure / scaling.spread)
    return likelihood.widened(raw, scaling, log_factor)
