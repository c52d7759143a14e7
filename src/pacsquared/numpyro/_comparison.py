"""What a comparison found, as numbers and as a table."""

import math
from dataclasses import dataclass, field
from typing import Any

from pacsquared.numpyro._prediction import Scores

BASELINE, NUTS = "first-order", "nuts"
LEVEL = 0.9
_STANDARD_ERRORS = 2.0
_LEAST_BIAS = 0.05


@dataclass(frozen=True)
class Accuracy:
    """How close a candidate's draws come to one site's held-out outcomes, in their units.

    Attributes:
        crps: The mean continuous ranked probability score.
        crps_gain, crps_error: How much lower it is than first order's, and the paired error.
        bias, bias_error: The predicted mean less the outcome, on average, and its standard error.
        coverage_90: The share of outcomes in their central 90% interval, ends included.
        mean, sd: Of the outcomes themselves. If any is censored, all but the coverage are NaN.
    """

    crps: float
    crps_gain: float
    crps_error: float
    bias: float
    bias_error: float
    coverage_90: float
    mean: float
    sd: float


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way of fitting the model.

    Attributes:
        predictor: The ``Predictor`` of the model's own library, fitted to all the training rows.
        scores: Its scores on the held-out rows; with folds, each row's when it was held out.
        gain: The mean of its log score less the first-order fit's, in nats a row.
        standard_error: Of that paired mean, over rows or groups. Training noise is not in it.
        accuracy: By data site, for those whose outcomes are numbers that can be drawn.
        problem: Why some fit of it has not converged, or None if all have.
    """

    predictor: Any
    scores: Scores
    gain: float
    standard_error: float
    accuracy: dict[str, Accuracy] = field(default_factory=dict)
    problem: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of ``compare``. Print it for a table.

    Attributes:
        candidates: By name, the first-order one first.
        failures: What went wrong with each candidate that diverged, and so has no scores.
    """

    candidates: dict[str, Candidate]
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def best(self) -> str | None:
        """The name of the converged candidate with the least held-out log loss.

        A second-order fit must gain over two standard errors on first order to be named. It is
        None if first order has not converged, or if one that has not is clearly ahead.
        """
        ranked = sorted(self.candidates, key=lambda name: self.candidates[name].scores.nll)
        converged = [name for name in ranked if self.candidates[name].problem is None]
        if BASELINE not in converged:
            return None
        leader, best = self.candidates[ranked[0]], self.candidates[converged[0]]
        lead = best.scores.nll - leader.scores.nll
        if lead > _STANDARD_ERRORS * leader.standard_error:
            return None
        return next(name for name in converged if name == NUTS or not self._within_noise(name))

    def _within_noise(self, name: str) -> bool:
        candidate = self.candidates[name]
        return 0 < candidate.gain <= _STANDARD_ERRORS * candidate.standard_error

    @property
    def warnings(self) -> list[str]:
        """What speaks against the verdict, in plain words."""
        found = [f"{name}: {reason}" for name, reason in self.failures.items()]
        found += [
            f"{name} has not converged: {candidate.problem}"
            for name, candidate in self.candidates.items()
            if candidate.problem is not None
        ]
        if (best := self.best) is None:
            return [*found, "no candidate is named best, as the fits have not converged"]
        for site, own in self.candidates[best].accuracy.items():
            # An absurd mean has a huge error of its own, so first order's measures the noise.
            noise = self.candidates[BASELINE].accuracy.get(site, own).bias_error
            if not math.isnan(own.sd) and not abs(own.bias) <= max(
                _STANDARD_ERRORS * noise, _LEAST_BIAS * own.sd
            ):
                size = f"{abs(own.bias):.3g}"
                if abs(own.mean) > own.sd / 10:
                    size += f" ({abs(own.bias / own.mean):.0%})"
                found.append(
                    f"{best} is best on NLL, but its mean of {site!r} is {size} too "
                    f"{'low' if own.bias < 0 else 'high'}; do not use it for means or totals"
                )
            if own.crps_gain < -_STANDARD_ERRORS * own.crps_error:
                found.append(
                    f"{best} is best on NLL, but its CRPS of {site!r} is worse than first order's"
                )
        return found

    def __str__(self) -> str:
        sites = list(self.candidates[BASELINE].accuracy)
        header = ["objective", "held-out NLL", "gain ± s.e."]
        for site in sites:
            label = f"{site}: " * (len(sites) > 1)
            header += [f"{label}CRPS", "gain ± s.e.", "bias ± s.e.", "90% coverage"]
        table = [header]
        for name, c in self.candidates.items():
            gain = "" if name == BASELINE else f"{c.gain:+.3f} ± {c.standard_error:.3f}"
            table.append([name, f"{c.scores.nll:.3f}", gain])
            for a in (c.accuracy[site] for site in sites):
                gain, bias = _paired(a.crps_gain, a.crps_error), _paired(a.bias, a.bias_error)
                gain = "" if name == BASELINE else gain
                table[-1] += ["", "", ""] if math.isnan(a.sd) else [f"{a.crps:.4g}", gain, bias]
                table[-1].append(f"{a.coverage_90:.2f}")
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        marks = ["", *("  best" * (name == self.best) for name in self.candidates)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) + mark
            for (name, *cells), mark in zip(table, marks, strict=True)
        ]
        leader = max(self.candidates, key=lambda name: self.candidates[name].gain)
        if self._within_noise(leader):
            lines.append(f"The gain of {leader} over first order is within noise.")
        return "\n".join(lines + [f"Warning: {warning}." for warning in self.warnings])

    __repr__ = __str__


def _paired(mean: float, error: float) -> str:
    """Both to the error's second digit."""
    if not 1e-6 < error < 1e6:
        return f"{mean:+.3g} ± {error:.2g}"
    digits = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:+.{digits}f} ± {error:.{digits}f}"
