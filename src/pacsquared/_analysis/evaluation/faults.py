"""Which gaps between claims and outcomes are faults, allowing for how many were looked at.

Each family of tests has a share of a 5% chance of a false alarm, which it divides equally among
its tests (Bonferroni's correction).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pacsquared._analysis.evaluation.claims import (
    LEAST_MISS,
    LEAST_ROWS,
    TOTALS,
    Claim,
    Claims,
    Comparison,
)
from pacsquared._analysis.evaluation.partitions import Partition
from pacsquared._arrays import Array

WHOLE_RISK, SKILL_RISK, SEGMENT_RISK, TIME_RISK = 0.017, 0.003, 0.025, 0.005
_SEGMENT_TOLERANCE = 2.5  # A segment's gap matters from this multiple of the whole table's.
_WIDENING_FACTOR = 5  # The rest of a wider segment must show the fault at the 1% level.
_LEAST_SHOWN, _MOST_SHOWN, _MOST_TRIED = 3, 5, 200


@dataclass(frozen=True, eq=False)
class Finding:
    """How some rows bear out one claim.

    Attributes:
        p_value: Corrected for the number of tests, so that a fault has less than 0.05.
    """

    segment: str
    rows: Array
    claim: Claim
    observed: float
    predicted: float
    p_value: float
    fault: bool


def whole_faults(claims: Claims) -> list[Finding]:
    """Return the claims that all the rows together refute, the clearest first."""
    everything = np.ones(len(claims.each[0].observed), bool)
    found = claims.within(everything)
    findings = (
        _finding("", everything, claims, k, len(claims.each) * 0.05 / WHOLE_RISK, tolerance=1)
        for k in np.argsort(-found.clarity[0], kind="stable")
    )
    return [finding for finding in findings if finding.fault]


def named_segments(claims: Claims, partitions: Sequence[Partition]) -> list[Finding]:
    """Return, for every segment that has rows, the claim that it bears out least."""
    compared = [claims.compare(each.codes, len(each.names)) for each in partitions]
    factor = _tests(compared) * 0.05 / SEGMENT_RISK
    findings = []
    for partition, found in zip(partitions, compared, strict=True):
        _, worst = _worst_claims(claims, found, factor)
        for code in np.flatnonzero(found.rows[:, 0]).tolist():
            rows = partition.codes == code
            findings.append(_finding(partition.names[code], rows, claims, worst[code], factor))
    return findings


def worst_segments(
    claims: Claims, families: Iterable[Sequence[Partition]], known: Sequence[Finding]
) -> tuple[list[Finding], int]:
    """Return a few segments that are wrong each in its own right, and how many were looked at.

    One fault shows in every segment that overlaps it. So segments are taken from the clearest
    down, and each is tested again without the rows of those before it, and without any fault
    that the other rows share.
    """
    candidates, looked_at = _candidates(claims, [family for family in families if family])
    faulty = [each for each in candidates if each.fault]
    left = np.ones(len(claims.each[0].observed), bool)
    findings: list[Finding] = []
    for chosen in faulty or ([] if known else candidates):
        if len(findings) == (_MOST_SHOWN if faulty else _LEAST_SHOWN):
            break
        if faulty:
            if not _stands_out(claims, chosen.rows, left, chosen.claim, chosen.factor):
                continue
            chosen = _widened(claims, chosen, faulty, left)
        elif left[chosen.rows].mean() < 0.5:
            continue
        findings.append(_finding(chosen.name, chosen.rows, claims, chosen.claim, chosen.factor))
        left &= ~chosen.rows
    return findings, looked_at


def under_covered(
    claims: Claims, held: Array, y: Array, classes: Sequence[str], level: float
) -> list[dict[str, Any]]:
    """Describe the classes whose own rows are in their sets clearly less often than ``level``.

    That is no fault: a right model's sets favour common classes. The test is the exact binomial
    one, on as many rows as the class's groups and weights are worth.
    """
    count, weights = len(classes), claims.weights
    units = np.arange(len(y)) if claims.units is None else claims.units
    cells, which = np.unique(units * count + y, return_inverse=True)
    total, rows = np.bincount(y, weights, count), np.bincount(y, minlength=count)
    with np.errstate(all="ignore"):
        worth = total**2 / np.bincount(cells % count, np.bincount(which, weights) ** 2, count)
        share = np.bincount(y, weights * held, count) / total
    chance = special.betainc(worth * (1 - share), worth * share + 1, 1 - level) * np.sum(rows > 0)
    short = np.flatnonzero((chance < 0.05) & (share <= level - LEAST_MISS))
    return [
        {"class": classes[k], "rows": int(rows[k]), "coverage": float(share[k])}
        for k in short[np.argsort(share[short], kind="stable")]
    ]


class _Candidate(NamedTuple):
    """A segment and its worst claim. ``factor`` corrects its p-values."""

    fault: bool
    evidence: float
    partition: Partition
    code: int
    claim: int
    factor: float

    @property
    def name(self) -> str:
        return self.partition.names[self.code]

    @property
    def rows(self) -> Array:
        return self.partition.codes == self.code


def _candidates(
    claims: Claims, families: Sequence[Sequence[Partition]]
) -> tuple[list[_Candidate], int]:
    """Return the segments that are most clearly wrong, and how many were looked at."""
    candidates, looked_at = [], 0
    for family in families:
        compared = [claims.compare(each.codes, len(each.names)) for each in family]
        factor = _tests(compared) * len(families) * 0.05 / SEGMENT_RISK
        looked_at += _tests(compared) // len(claims.each)
        for partition, found in zip(family, compared, strict=True):
            faults, worst = _worst_claims(claims, found, factor)
            # In nats, less the price of the search.
            evidence = found.clarity.max(axis=1) ** 2 / 2 - np.log(max(factor, 1))
            candidates += [
                _Candidate(faults[code], evidence[code], partition, code, worst[code], factor)
                for code in np.flatnonzero((found.p_value < 1).any(axis=1)).tolist()
            ]
    candidates.sort(key=lambda each: (each.fault, each.evidence), reverse=True)
    return candidates[:_MOST_TRIED], looked_at


def _widened(
    claims: Claims, chosen: _Candidate, faulty: Sequence[_Candidate], left: Array
) -> _Candidate:
    """A fault may be clearest in one part of the segment that has it. Then name the whole."""
    for wider in faulty:
        rows, part = wider.rows, chosen.rows
        if rows[part].all() and rows.sum() > part.sum():
            gaps = [claims.within(each).gap[0, chosen.claim] for each in (part, rows & ~part)]
            rest = _stands_out(claims, rows, left & ~part, chosen.claim, _WIDENING_FACTOR)
            chosen = wider if rest and gaps[0] * gaps[1] > 0 else chosen
    return chosen


def _stands_out(claims: Claims, rows: Array, left: Array, k: int, factor: float) -> bool:
    """Whether a segment still refutes a claim among the rows left, beyond what they all do."""
    direction, others = np.sign(claims.within(rows).gap[0, k]), claims.within(left & ~rows)
    shared = _refuted(others, 0.05 / WHOLE_RISK, tolerance=1) & (others.gap * direction > 0)
    own = claims.within(rows & left, np.where(shared, claims.within(left).gap, 0)[0])
    return bool(_refuted(own, factor)[0, k] and own.gap[0, k] * direction > 0)


def _refuted(found: Comparison, factor: float, tolerance: float = _SEGMENT_TOLERANCE) -> Array:
    return (found.p_value * factor < 0.05) & (found.excess >= tolerance)


def _worst_claims(claims: Claims, found: Comparison, factor: float) -> tuple[Array, Array]:
    """Whether each segment has a fault, and its worst claim. Bias, which spoils all, is first."""
    faults = _refuted(found, factor)
    biased = faults & [claim.kind in TOTALS for claim in claims.each]
    return faults.sum(axis=1) > 0, np.lexsort((found.clarity, biased, faults))[:, -1]


def _tests(compared: Sequence[Comparison]) -> int:
    return int(sum(np.sum(each.rows >= LEAST_ROWS) for each in compared))


def _finding(
    segment: str,
    rows: Array,
    claims: Claims,
    k: int,
    factor: float,
    tolerance: float = _SEGMENT_TOLERANCE,
) -> Finding:
    found = claims.within(rows)
    p_value = min(float(found.p_value[0, k] * max(factor, 1)), 1.0)
    fault = bool(_refuted(found, factor, tolerance)[0, k])
    observed, predicted = float(found.observed[0, k]), float(found.predicted[0, k])
    return Finding(segment, rows, claims.each[k], observed, predicted, p_value, fault)
