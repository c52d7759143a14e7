"""The account of what a fit chose on held-out rows, and of what each part contributed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.calibration import covered
from pacsquared._core.validation.differences import mean_and_error
from pacsquared._core.validation.folds import deal
from pacsquared._core.validation.stacking import cross_validate, mixed
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.baseline import BASELINE
from pacsquared._tables.learners.learner import FIRST_ORDER, Candidate
from pacsquared._tables.scoring import Pool, Scorecard

_ALWAYS_LISTED = (FIRST_ORDER, "pac2t", "pacm")


@dataclass(frozen=True)
class Selection(Stored):
    """What was chosen on the held-out rows. Losses are in nats a row.

    Attributes:
        weights: The share of the blend that each objective's members have. Trees and the Gaussian
            process count as "first-order". "background" is one member that ignores the features.
        rows: The number of held-out rows.
        nll: The blend's log loss on them. It understates the final model's quality, since a
            held-out row sees only its own fold's members.
        gain, standard_error: How much lower the log loss of all members is than that of the
            first-order ones alone, with weights cross-validated; None unless both were trained.
        curves: For each kind of run, ``step``, ``fit``, ``diversity``, ``penalty`` and
            ``held_out`` at every stopping point, averaged over the folds.
        learners: The share of the blend that each kind of member has.
        contributions: For each kind and each objective, how much worse the pool is without it:
            ``nll`` in nats a row and, where there is one, ``crps`` as a share.
        likelihood, findings: The likelihood of a numeric target, and what its values showed.
        coverage: The share of held-out outcomes within their 90% interval or set.
        bias: The held-out rows' predicted total less their true one, over the sum of their sizes.
        distilled: Of a distilled model, the ``nll`` and ``crps`` that it loses if outcomes follow
            the blend. The other figures are then still the blend's.
    """

    weights: dict[str, float]
    rows: int
    nll: float
    gain: float | None
    standard_error: float | None
    curves: dict[str, dict[str, list[float]]]
    learners: dict[str, float] = field(default_factory=dict)
    contributions: dict[str, dict[str, float]] = field(default_factory=dict)
    likelihood: str | None = None
    findings: tuple[str, ...] = ()
    coverage: float | None = None
    bias: float | None = None
    distilled: dict[str, float] | None = None

    def describe(self) -> str:
        """Return the account in a few sentences."""
        return " ".join(self.lines().values())

    def lines(self) -> dict[str, str]:
        """Return those sentences by their subjects."""
        lines = {}
        if self.likelihood is not None:
            found = f" (found: {', '.join(self.findings)})" if self.findings else ""
            lines["likelihood"] = f"Likelihood: {self.likelihood}{found}."
        if len(set(self.learners) - {BASELINE}) > 1:
            lines["learners"] = f"Learners: {self._shares(self.learners)}."
        text = f"Blend: {self._shares(self.weights)}. "
        text += f"NLL {self.nll:.3f} on {self.rows:,} held-out rows"
        if self.gain is not None and self.standard_error is not None:
            clear = "" if self.gain > 2 * self.standard_error else " (no clear gain)"
            text += f"; gain over first order alone {self.gain:.3f} ± {self.standard_error:.3f}"
            text += f" nats a row{clear}"
        lines["objective"] = text + "."
        if self.coverage is not None:
            total = "" if self.bias is None else f"; their total is off by {self.bias:+z.1%}"
            lines["held out"] = (
                f"At the 90% level, {self.coverage:.0%} of held-out rows are covered{total}."
            )
        if self.distilled is not None:
            crps = f"CRPS {self.distilled['crps']:+.1%}, " if "crps" in self.distilled else ""
            lost = f"{crps}NLL {self.distilled['nll']:+.3f}"
            lines["distilled"] = f"Distilled: one network; against the blend, {lost}."
        return lines

    def _shares(self, shares: dict[str, float]) -> str:
        def phrase(name: str) -> str:
            text, cost = f"{name} {shares[name]:.0%}", self.contributions.get(name)
            if cost is None:
                return text
            return text + (
                f" (CRPS {cost['crps']:+.1%} without)"
                if "crps" in cost
                else f" (NLL {cost['nll']:+.3f} without)"
            )

        return ", ".join(
            phrase(name)
            for name in sorted(shares, key=lambda name: -shares[name])
            if shares[name] >= 0.005
        )

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as plain values."""
        return asdict(self)


def account(
    candidates: Sequence[Candidate],
    shares: Array,
    pool: Pool,
    blended: Any,
    card: Scorecard,
    units: Array,
    rows: int,
) -> Selection:
    kinds, objectives = (
        np.array([getattr(c, part) for c in candidates]) for part in ("name", "objective")
    )
    learners, weights = (
        {str(name): float(shares[names == name].sum()) for name in names}
        for names in (kinds, objectives)
    )
    if len(set(objectives)) > 2:
        weights = dict.fromkeys(_ALWAYS_LISTED, 0.0) | weights
    best, contributions = pool.best(np.ones(len(candidates), bool)), {}
    for names in (kinds, objectives):
        for name in dict.fromkeys(names[1:].tolist()) if len(set(names[1:])) > 1 else ():
            without = pool.best(names != name)
            contributions[name] = {"nll": pool.log_loss(without) - pool.log_loss(best)}
            if pool.crps.any():
                contributions[name]["crps"] = float(
                    without @ pool.crps @ without / max(best @ pool.crps @ best, 1e-12) - 1
                )
    gain = error = coverage = bias = None
    first, y = np.isin(objectives, [FIRST_ORDER, BASELINE]), card.outcomes.y
    if first[1:].any() and not first.all() and len(y) > 1:
        gains = _cross_validated(pool, np.ones(len(first), bool)) - _cross_validated(pool, first)
        gain, error = mean_and_error(gains, card.weights, units)
    if card.outcomes.ends is None:
        coverage = float(card.weights @ covered(blended, y, 0.9))
    if card.numeric and y.shape[1] == 1 and y.any():
        bias = float(card.weights @ (blended.mean() - y[:, 0]) / (card.weights @ np.abs(y[:, 0])))
    curves = {label: curve for each in candidates for label, curve in each.curves.items()}
    nll = -float(card.weights @ card.log_lik(blended))
    return Selection(
        weights,
        rows,
        nll,
        gain,
        error,
        curves,
        learners,
        contributions,
        coverage=coverage,
        bias=bias,
    )


def _cross_validated(pool: Pool, among: Array) -> Array:
    def learn(rows: Array) -> Array:
        weights, nothing = pool.row_weights[rows], np.zeros_like(pool.crps)
        return Pool(pool.log_lik[:, rows], weights / weights.sum(), 1.0, nothing, nothing).best(
            among
        )

    return cross_validate(
        learn,
        lambda shares, rows: mixed(pool.log_lik[:, rows], shares),
        deal(np.arange(pool.log_lik.shape[1]), 3),
    )
