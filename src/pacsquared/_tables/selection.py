"""The account of what a fit chose on held-out rows, and of what each part contributed."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from pacsquared._core.distributions.calibration import covered
from pacsquared._core.outcomes import Outcomes
from pacsquared._storage.codec import Stored
from pacsquared._tables.blend import HeldOut
from pacsquared._tables.learners.learner import Candidate


@dataclass(frozen=True)
class Selection(Stored, kind="account"):
    """What was chosen on the held-out rows. Losses are in nats a row.

    Attributes:
        weights: The share of the blend that each objective's members have. Trees and the Gaussian
            process count as "first-order". "background" is one member that ignores the features.
        rows: The number of held-out rows.
        nll: The blend's log loss on them. It understates the final model's quality, since a
            held-out row sees only its own fold's members.
        curves: For each kind of run, ``step``, ``fit``, ``diversity``, ``penalty`` and
            ``held_out`` at every stopping point, averaged over the folds.
        learners: The share of the blend that each kind of member has.
        contributions: For each kind, how much worse the pool is without it: ``nll`` in nats a row
            and, where there is one, ``crps`` as a share.
        likelihood, findings: The likelihood of a numeric target, and what its values showed.
        coverage: The share of held-out outcomes within their 90% interval or set; of a conformal
            model, the share of its calibration rows.
        guarantee: What a conformal model promises, and delivers, in words.
        sampled: Of a table too large to hold, the rows in the sample, and those that networks read.
        bias: The held-out rows' predicted total less their true one, over the sum of their sizes,
            before the fit corrected it.
        distilled: Of a distilled model, the ``nll`` and ``crps`` that it loses if outcomes follow
            the blend. The other figures are then still the blend's.
        base: Around a base, what a mean of the members' own would gain: ``nll`` in nats, and
            ``crps`` and ``rmse`` as shares. ``bias`` is as above, of the base.
        monotone: What is monotone in which columns, in words.
        memory: What the model remembers, in words.
        audited: Whether ``rows``, ``nll``, ``coverage`` and ``bias`` are of the latest rows, which
            tuned nothing. There are then no ``contributions``.
        fitted_on, fitted_by: The day of the fit in UTC, and the library's version. Files of 0.2
            and earlier do not say.
    """

    weights: dict[str, float]
    rows: int
    nll: float
    curves: dict[str, dict[str, list[float]]]
    learners: dict[str, float] = field(default_factory=dict)
    contributions: dict[str, dict[str, float]] = field(default_factory=dict)
    likelihood: str | None = None
    findings: tuple[str, ...] = ()
    coverage: float | None = None
    bias: float | None = None
    distilled: dict[str, float] | None = None
    guarantee: str | None = None
    sampled: tuple[int, int] | None = None
    base: dict[str, float] | None = None
    monotone: str | None = None
    memory: str | None = None
    audited: bool = False
    fitted_on: str | None = None
    fitted_by: str | None = None

    attributes = {"objectives": "weights"}  # noqa: RUF012

    def describe(self) -> str:
        """Return the account in a few sentences."""
        return " ".join(
            f"{subject.capitalize()}: {text}." for subject, text in self.lines().items()
        )

    def lines(self) -> dict[str, str]:
        """Return those sentences by their subjects."""
        lines = {}
        if self.likelihood is not None:
            found = f" (found: {', '.join(self.findings)})" if self.findings else ""
            lines["likelihood"] = f"{self.likelihood}{found}"
        shares = sorted(self.learners.items(), key=lambda item: -item[1])
        if parts := [self._part(name) for name, share in shares if share >= 0.005]:
            lines["learners"] = ", ".join(parts)
        if self.sampled is not None:
            networks = f", and {self.sampled[1]:,} for the networks" * bool(self.sampled[1])
            lines["rows"] = f"a random sample of {self.sampled[0]:,}{networks}"
        if self.memory is not None:
            lines["memory"] = self.memory
        rows = (
            "late rows that tuned nothing" if self.audited else "rows that the members had not seen"
        )
        held = f"log loss {self.nll:.3f} on {self.rows:,} {rows}"
        if self.coverage is not None and self.guarantee is None:
            regions = "intervals" if self.likelihood else "sets of classes"
            held += f"; 90% {regions} held {self.coverage:.0%} of them"
        lines["held out"] = held
        if self.base is not None:
            lines["base"] = f"its mean is kept; {_free_mean(**self.base)}"
        if self.monotone is not None:
            lines["monotone"] = self.monotone
        if self.guarantee is not None:
            lines["guarantee"] = self.guarantee
        if self.distilled is not None:
            crps = f"CRPS {self.distilled['crps']:+.1%}, " if "crps" in self.distilled else ""
            lines["distilled"] = (
                f"one network; against the blend, {crps}log loss {self.distilled['nll']:+.3f}"
            )
        return lines

    def _part(self, name: str) -> str:
        text, cost = f"{name} {self.learners[name]:.0%}", self.contributions.get(name)
        if cost is None:
            return text
        worse = f"CRPS {cost['crps']:+z.1%}" if "crps" in cost else f"log loss {cost['nll']:+z.3f}"
        return f"{text} ({worse} without it)"

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as plain values."""
        return asdict(self)


def _free_mean(nll: float, crps: float | None = None, rmse: float = 0, bias: float = 0) -> str:
    if crps is None:
        return f"a free mean would change log loss by {-nll:+z.3f}"
    return (
        f"its total is off by {bias:+z.1%}; a free mean would change CRPS by {-crps:+z.1%} and "
        f"RMSE by {-rmse:+z.1%}"
    )


def audited(selection: Selection, predicted: Any, known: Outcomes) -> Selection:
    """Take the figures from rows that tuned nothing."""
    y, shares, coverage, bias = known.y, known.shares, None, None
    if known.ends is None:
        coverage = float(shares @ covered(predicted, y, 0.9))
    if selection.bias is not None and y.any():
        bias = float(shares @ (predicted.mean() - y[:, 0]) / (shares @ np.abs(y[:, 0])))
    figures: Any = {"nll": known.log_loss(predicted), "coverage": coverage, "bias": bias}
    return replace(selection, rows=len(y), contributions={}, audited=True, **figures)


def account(candidates: Sequence[Candidate], held: HeldOut, adjusted: Any) -> Selection:
    """``adjusted`` is what the whole model makes of the scorecard's rows."""
    kinds, objectives = (
        np.array([getattr(c, part) for c in candidates]) for part in ("name", "objective")
    )
    learners, weights = (
        {str(name): float(held.pooling.shares[names == name].sum()) for name in names}
        for names in (kinds, objectives)
    )
    best, contributions = held.pool, dict[str, dict[str, float]]()
    for name in dict.fromkeys(kinds[1:].tolist()) if len(set(kinds[1:])) > 1 else ():
        without = best.best(kinds != name) if learners[name] else best
        contributions[name] = {"nll": without.log_loss() - best.log_loss()}
        if best.crps() > 0:
            contributions[name]["crps"] = without.crps() / best.crps() - 1
    card, y = held.card, held.outcomes.y
    coverage = bias = None
    if held.outcomes.ends is None:
        coverage = float(card.weights @ covered(adjusted, card.outcomes.y, 0.9))
    if card.numeric and y.shape[1] == 1 and y.any():
        shares = held.outcomes.shares
        bias = float(shares @ (held.predicted.mean() - y[:, 0]) / (shares @ np.abs(y[:, 0])))
    curves = {label: curve for each in candidates for label, curve in each.curves.items()}
    nll = card.outcomes.log_loss(adjusted)
    return Selection(
        weights, len(y), nll, curves, learners, contributions, coverage=coverage, bias=bias
    )
