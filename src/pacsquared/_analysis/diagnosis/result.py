"""What a diagnosis found, as numbers and in words."""

from dataclasses import asdict, dataclass, field
from typing import Any

from pacsquared._analysis.diagnosis.evidence import STANDARD_ERRORS, Finding
from pacsquared._analysis.diagnosis.leads import Region, Spread
from pacsquared._analysis.diagnosis.repairs import Repair
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import Predicted

_REMEDIES = {
    "over-dispersion": "a wider likelihood, such as a learned scale or the negative binomial",
    "heavy tails": "a likelihood with heavier ones, such as Student's t",
    "skew": "a skewed likelihood, such as the log-normal or gamma",
    "two modes or a flat top": "adding the feature that separates the modes",
}
_BLIND_SPOT = "A wrong model that no mixture improves would look the same."


@dataclass(frozen=True, eq=False)
class HeldOutFit:
    """How one objective's fits did on rows that they had not seen.

    Attributes:
        nll: The mean log loss, in nats a row.
        coverage_90: The share of outcomes in their 90% interval or set, if the model has any.
        curve: ``step`` and ``held_out`` loss at each stopping point.
        predicted: The rows' distributions, if the model's family is known.
    """

    nll: float
    coverage_90: float | None
    curve: dict[str, list[float]]
    predicted: Predicted | None


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The result of ``diagnose``. Print it for the verdict and the leads.

    Attributes:
        finding: "misspecified"; "no gain" of ``least_gain`` or more; "inconclusive", if the rows
            leave room for one; or "unconverged", if training was too short to tell.
        gain, standard_error: How much lower the second order's held-out log loss is than the
            first order's, in nats a row.
        least_gain: The gain below which no alarm is raised.
        first_order, second_order: Each objective's held-out ``nll`` and ``coverage_90``.
        rows, y, row_gains: The scored rows' positions in the data, their targets if known, and
            their gains.
        top_rows: The places and gains of the rows that gain most.
        symptom, regions, spreads: Leads, which are sought only if the model is misspecified.
        refitted: False for a fitted mixture, whose best member stands for first order.
        repairs: Changes to the model that clearly predict better, best first. They are sought
            whatever the finding, since no mixture mends a wrong mean.
    """

    finding: Finding
    gain: float
    standard_error: float
    least_gain: float
    first_order: HeldOutFit
    second_order: HeldOutFit
    rows: Array
    y: Array | None
    row_gains: Array
    top_rows: dict[str, float]
    symptom: str | None
    regions: list[Region]
    spreads: list[Spread]
    refitted: bool = True
    repairs: list[Repair] = field(default_factory=list)

    @property
    def misspecified(self) -> bool:
        """Whether the gain is both significant and at least ``least_gain``."""
        return self.finding == "misspecified"

    @property
    def verdict(self) -> str:
        """The finding in plain words."""
        gain = f"{self.gain:.3f} ± {self.standard_error:.3f} nats a row"
        if not self.refitted:
            clear = "No member is the true model" if self.misspecified else "No clear gain"
            return f"{clear}: the mixture beats the best of its members by {gain}."
        if self.repairs and not self.misspecified:
            return (
                f"The model can be mended, by {self.repairs[0].gain:.3f} nats a row. Second-order "
                f"learning alone gains {gain}."
            )
        if (
            self.finding in ("no gain", "inconclusive")
            and self.gain > STANDARD_ERRORS * self.standard_error
        ):
            size = (
                "less than"
                if self.gain < self.least_gain
                else "but a few rows or groups may decide whether that reaches"
            )
            return (
                f"A sign of slight misspecification. Second-order learning gains {gain}, {size} "
                f"the {self.least_gain:.2g} that would raise an alarm."
            )
        return {
            "misspecified": "The model is misspecified. A mixture of its own members predicts "
            f"held-out rows better by {gain}, which is what first-order learning costs here.",
            "no gain": f"No sign of misspecification. Second-order learning gains {gain}, "
            f"clearly less than the {self.least_gain:.2g} that would count. {_BLIND_SPOT}",
            "inconclusive": f"No clear sign of misspecification. Second-order learning gains "
            f"{gain}, so these rows neither show nor rule out the {self.least_gain:.2g} that "
            "would count. More rows would tell.",
            "unconverged": f"No verdict. Second-order learning gains {gain}, but the first-order "
            "fit was still improving too fast to compare. Train for more steps.",
        }[self.finding]

    @property
    def leads(self) -> list[str]:
        """Where to look, in plain words."""
        leads = [
            f"{r.description} That gains {r.gain:.3f} ± {r.standard_error:.3f} nats a row."
            for r in self.repairs
        ]
        if self.symptom is not None and not leads:
            leads.append(f"The errors show {self.symptom}. Try {_REMEDIES[self.symptom]}.")
        leads += [
            f"Where {r.feature} {r.condition} ({r.rows:,} rows) the gain is {r.gain:.3f}, "
            f"against {r.gain_elsewhere:.3f} elsewhere."
            for r in self.regions
        ]
        leads += [
            f"The members disagree on {s.parameter} (sd {s.second_order:.2g}, against "
            f"{s.first_order:.2g} at first order), which is worth {s.worth:.3f} nats a row."
            for s in self.spreads
        ]
        if self.top_rows:
            rows = ", ".join(f"{place} ({gain:.1f})" for place, gain in self.top_rows.items())
            leads.append(f"The rows that gain most, in nats: {rows}.")
        return leads

    @property
    def predictions(self) -> dict[str, Predicted]:
        """Both fits' held-out distributions by name, as ``pacsquared.plots`` takes them."""
        return {name: f.predicted for name, f in self._fits.items() if f.predicted is not None}

    @property
    def curves(self) -> dict[str, dict[str, list[float]]]:
        """Both fits' learning curves by name, as ``pacsquared.plots`` takes them."""
        return {name: fit.curve for name, fit in self._fits.items()}

    @property
    def _fits(self) -> dict[str, HeldOutFit]:
        return {"first order": self.first_order, "second order": self.second_order}

    def score_table(self) -> list[tuple[str, ...]]:
        """Tabulate the two fits' scores.

        Returns:
            Rows of text, under a row of headings.
        """
        lines = [(f"{len(self.rows):,} held-out rows", "NLL", "90% coverage")]
        for name, fit in self._fits.items():
            coverage = "" if fit.coverage_90 is None else f"{fit.coverage_90:.3f}"
            lines.append((name, f"{fit.nll:.3f}", coverage))
        return [line if self.first_order.coverage_90 is not None else line[:2] for line in lines]

    def to_json(self) -> dict[str, Any]:
        """Describe the diagnosis in plain values.

        Returns:
            Everything but the arrays.
        """
        fits = {"first_order": self.first_order, "second_order": self.second_order}
        return {
            "misspecified": self.misspecified,
            "gain": self.gain,
            "standard_error": self.standard_error,
            "least_gain": self.least_gain,
            "finding": self.finding,
            "verdict": self.verdict,
            "rows": len(self.rows),
            **{name: {"nll": f.nll, "coverage_90": f.coverage_90} for name, f in fits.items()},
            "repairs": [asdict(r) | {"columns": list(r.columns)} for r in self.repairs],
            "symptom": self.symptom,
            "regions": list(map(asdict, self.regions)),
            "spreads": list(map(asdict, self.spreads)),
            "top_rows": self.top_rows,
        }

    def lines(self) -> list[str]:
        """Write the diagnosis out.

        Returns:
            The printed form, line by line.
        """
        table = self.score_table()
        scores = [
            f"{name:{len(table[0][0])}}" + "".join(map("{:>14}".format, cells))
            for name, *cells in table
        ]
        leads = ["", *(f"- {lead}" for lead in self.leads)] if self.leads else []
        return [self.verdict, "", *scores, *leads]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"<Diagnosis: {self.finding}, gain {self.gain:.3f} ± {self.standard_error:.3f}>"
