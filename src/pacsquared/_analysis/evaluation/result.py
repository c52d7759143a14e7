"""What ``evaluate`` returns."""

import math
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pacsquared._analysis.evaluation.cases import Cases, Predictions, Provenance
from pacsquared._analysis.evaluation.wording import MEANINGS, figure
from pacsquared._analysis.page import Page
from pacsquared._core.outcomes import Outcomes
from pacsquared._text import printable

if TYPE_CHECKING:
    import pandas as pd

Lines = list[tuple[str, ...]]

_PLOTTED_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a report draws. They are predicted again only if one is asked for."""

    rows: Predictions
    outcomes: Outcomes
    known: Provenance
    source: str

    @classmethod
    def of(cls, rows: Predictions, cases: Cases, known: Provenance) -> Self:
        """Pick rows at random, each with a chance in proportion to its weight."""
        rng, weights = np.random.default_rng(0), cases.outcomes.weights
        chances = weights * min(1 / weights.max(), _PLOTTED_ROWS / weights.sum())
        picked = np.flatnonzero(rng.random(len(weights)) < chances)
        some = replace(rows, x=rows.x.take(picked))
        return cls(some, cases.outcomes.take(picked), replace(known, plain=None), cases.source)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How good some predictions were, and what is wrong with them. Print it to read it.

    Attributes:
        scores: By name, over all rows.
        standard_errors: Of those scores that have one.
        faults: A sentence for each fault. A right model has none at least 19 times in 20.
        verdict: A few sentences on the faults, the skill and any drift.
        segments: Those asked for, or else the worst. Each has its ``segment``, its scores, a
            ``p_value`` that allows for how many were looked at, and a ``fault`` or None.
        under_covered: The ``class``, ``rows`` and ``coverage`` of each class whose own rows are in
            their sets clearly less often than the level.
        drift: The ``column``, ``size``, ``p_value`` and ``phrase`` of each that has drifted.
        horizons: For a model with ``time``, the scores of rows that lie so many steps ``ahead``.
        totals_over_time: With ``time`` or ``entity``, how many totals lay within their range: over
            each length of stretch, each entity, and all rows.
        notes: How the figures were made, where that varies.
        level: That of the intervals or sets that were checked.
    """

    scores: dict[str, float]
    standard_errors: dict[str, float]
    faults: tuple[str, ...]
    verdict: str
    segments: tuple[dict[str, Any], ...]
    under_covered: tuple[dict[str, Any], ...]
    drift: tuple[dict[str, Any], ...]
    horizons: tuple[dict[str, Any], ...]
    totals_over_time: tuple[dict[str, Any], ...]
    notes: tuple[str, ...]
    level: float
    _measure: str
    _bias_of: str
    _searched: int | None
    _sample: Sample

    def to_frame(self) -> "pd.DataFrame":
        """Lay the scores out as a table.

        Returns:
            A row named "all", then one for each segment. A standard error's column is its
            score's name with ``_se``.
        """
        import pandas as pd

        whole = {"segment": "all"} | flat(self.scores, self.standard_errors, self._bias_of)
        return pd.DataFrame([whole, *self.segments]).set_index("segment")

    def to_json(self) -> dict[str, Any]:
        """Describe the evaluation in plain values.

        Returns:
            What ``evaluate --json`` prints: each score and its ``_se``, then the other attributes.
            A number that is not finite is None.
        """
        tables = ("segments", "under_covered", "drift", "horizons", "totals_over_time")
        return (
            _finite(flat(self.scores, self.standard_errors, self._bias_of))
            | {"level": self.level, "verdict": self.verdict, "faults": list(self.faults)}
            | {name: list(map(_finite, getattr(self, name))) for name in tables}
            | {"segments_searched": self._searched, "notes": list(self.notes)}
        )

    def report(self, path: str | Path) -> None:
        """Write the verdict, the scores and their plots as one HTML page, which loads nothing.

        Args:
            path: The file to write.
        """
        from pacsquared._analysis.figures import figures  # It loads matplotlib.

        rows, outcomes, known = self._sample.rows, self._sample.outcomes, self._sample.known
        notes = [*self.notes, *[f"From the fit: {known.summary}"] * bool(known.summary)]
        if len(outcomes) < self.scores["rows"]:
            notes.append(f"The plots show a random {len(outcomes):,} of the rows.")
        y, upper = (outcomes.y, None) if outcomes.ends is None else outcomes.ends.T
        drawn = figures({"": rows.predict(rows.x)}, y, rows.targets, known.curves, upper)
        place = f" in {Path(self._sample.source).name}" * bool(self._sample.source)
        title, alarm = (
            f"Predictions of {', '.join(rows.targets)}{place}",
            bool(self.faults or known.seen),
        )
        Page(title, self.verdict, alarm, self._tables(), notes, drawn, self.faults).save(path)

    def __repr__(self) -> str:
        (_, scores), *others = self._tables().items()
        parts = [_aligned(scores[1:]), *(f"{title}\n{_aligned(lines)}" for title, lines in others)]
        parts.append("\n".join(map(_wrapped, self.notes)))
        faults = [_wrapped(fault, "- ") for fault in self.faults]
        return "\n\n".join(filter(None, [*parts, "\n".join([_wrapped(self.verdict), *faults])]))

    def _tables(self) -> dict[str, Lines]:
        """Each table by its title, headings first: for the terminal and the report alike."""
        tables = {"Scores": self._score_lines()}
        if self.horizons:
            tables["Horizons"] = [
                ("steps ahead", "rows", self._measure, "skill", "bias", self._coverage),
                *((x["ahead"], str(x["rows"]), *self._figures(x)) for x in self.horizons),
            ]
        if self.segments:
            searched = f"The worst of {self._searched or 0:,} segments"
            tables["Segments" if self._searched is None else searched] = self._segment_lines()
        if self.under_covered:
            tables["Classes that the sets miss"] = [
                ("class", "rows", self._coverage),
                *(
                    (c["class"], f"{c['rows']:,}", f"{c['coverage']:.1%}")
                    for c in self.under_covered
                ),
            ]
        if self.totals_over_time:
            tables["Totals"] = [
                ("over", "totals", f"in their {100 * self.level:.12g}% range", "miss (1 is ideal)"),
                *(
                    (t["length"], f"{t['count']:,}", f"{t['held']:,}", f"{t['miss']:.1f}")
                    for t in self.totals_over_time
                ),
            ]
        if self.drift:
            moved = [(each["column"], each["phrase"]) for each in self.drift]
            tables["Drift from training"] = [("column", "change"), *moved]
        return tables

    @property
    def _coverage(self) -> str:
        return f"coverage_{100 * self.level:.12g}"

    def _score_lines(self) -> Lines:
        scores, classes = self.scores, "accuracy" in self.scores
        of = f" of {self._bias_of!r}" * bool(self._bias_of)
        total = "number of events" if "concordance" in scores else "count" if classes else "total"
        meanings = MEANINGS | {
            "skill": f"gain in {self._measure} over ignoring the features; 0 is none, 1 is perfect",
            "bias": f"predicted {total}{of} less the true one, as a share of it; 0 is ideal",
        }
        for name in (name for name in scores if name.startswith("coverage_")):
            meanings[name] = f"share inside their {name[9:]}% {'set' if classes else 'interval'}"
        meanings[self._coverage] += f"; {scores['expected_coverage']:.3g} is expected"
        errors = {k: f"± {figure(v, 2)}" for k, v in self.standard_errors.items() if v < math.inf}
        lines = [
            (name, figure(value), errors.get(name, ""), meanings[name])
            for name, value in scores.items()
            if name in meanings
        ]
        return [("score", "value", "error", "meaning"), *lines]

    def _figures(self, each: dict[str, Any]) -> tuple[str, ...]:
        def shown(name: str, form: str = "") -> str:
            value, error = each[name], each[f"{name}_se"]
            if not math.isfinite(value):
                return "-"
            text = format(value, form) if form else figure(value, 3)
            if not math.isfinite(error):
                return text
            return f"{text} ± {format(error, form.lstrip('+')) if form else figure(error, 2)}"

        parts = (*self.segments, *self.horizons)
        several = len({part.get("bias_of") for part in parts} | {self._bias_of or None}) > 1
        bias = shown("bias", "+.1%") + f" ({each.get('bias_of')})" * several
        return shown(self._measure), shown("skill", ".1%"), bias, shown(self._coverage, ".1%")

    def _segment_lines(self) -> Lines:
        lines = [
            (each["segment"], str(each["rows"]), each["fault"] or "none", *self._figures(each))
            for each in self.segments
        ]
        headings = ("segment", "rows", "fault", self._measure, "skill", "bias", self._coverage)
        return [headings, *lines]


def flat(scores: dict[str, float], errors: dict[str, float], bias_of: str) -> dict[str, Any]:
    """Each score followed by its standard error."""
    record: dict[str, Any] = {}
    for name, value in scores.items():
        record |= {name: value} | ({f"{name}_se": errors[name]} if name in errors else {})
    return record | ({"bias_of": bias_of} if bias_of else {})


def _finite(record: dict[str, Any]) -> dict[str, Any]:
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record.items()
    }


def _wrapped(text: str, bullet: str = "") -> str:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(printable(text), 100, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _aligned(lines: Lines) -> str:
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in line] for line in lines]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(x + " " * (w - cell_len(x)) for x, w in zip(line, widths, strict=True)).rstrip()
        for line in cells
    )
