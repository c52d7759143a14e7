"""Bounds that need no knowledge of ν: inversions of the binary KL, for bounded losses."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array
from pacsquared._checks import check_count, check_positive
from pacsquared.bounds.arguments import as_number, as_numbers, as_shares, check_fraction
from pacsquared.bounds.simplex import Quadratic, divergence
from pacsquared.errors import InputError

LEAST_ROWS = 8
"""Maurer's inequality is stated from this many rows on."""

_ALTERNATIONS = 30


def kl_inverse(mean: float, budget: float) -> float:
    """Invert the binary KL divergence from above.

    Args:
        mean: An observed mean, from 0 to 1.
        budget: The divergence that is allowed, in nats.

    Returns:
        The largest p with KL(Bernoulli(mean), Bernoulli(p)) <= budget, rounded up.
    """
    mean, budget = as_number("mean", mean), as_number("budget", budget)
    if not (0 <= mean <= 1 and budget >= 0):
        raise InputError(f"expected a mean in [0, 1] and a budget >= 0, not {mean} and {budget}")
    low, high = float(mean), 1.0
    for _ in range(60):
        middle = (low + high) / 2
        spent = special.rel_entr(mean, middle) + special.rel_entr(1 - mean, 1 - middle)
        low, high = (low, middle) if spent > budget else (middle, high)
    return high


def held_out(
    loss: float, rows: int, *, limits: tuple[float, float] = (0, 1), confidence: float = 0.95
) -> float:
    """Bound the expected loss of a predictor that was fixed before the rows were seen.

    Args:
        loss: Its mean loss on those independent rows.
        rows: How many they are.
        limits: The least and the greatest loss that any row could have.
        confidence: The probability with which the bound holds.

    Returns:
        The upper bound.

    Example:
        >>> from pacsquared import bounds
        >>> round(bounds.held_out(0.1, rows=1000), 3)
        0.125
    """
    check_count("rows", rows)
    check_fraction("confidence", confidence)
    return _inverted(loss, limits, -math.log1p(-confidence) / rows)


def pac_bayes_kl(
    loss: float,
    rows: int,
    *,
    kl: float,
    order: int = 1,
    limits: tuple[float, float] = (0, 1),
    confidence: float = 0.95,
) -> float:
    """Bound the expected loss of ``order`` members drawn from ρ, by Maurer's inequality.

    Args:
        loss: Their mean loss on the rows, on which ρ may have been learned.
        rows: How many those are; at least 8.
        kl: KL(ρ, π), for a prior that did not see the rows.
        order: How many members the loss is of.
        limits: The least and the greatest loss that any members could have on any row.
        confidence: The probability with which the bound holds.

    Returns:
        The upper bound.
    """
    check_count("the number of rows", rows, least=LEAST_ROWS)
    check_count("order", order)
    check_fraction("confidence", confidence)
    if (kl := as_number("kl", kl)) != math.inf:
        check_positive("kl", kl, or_zero=True)
    return _inverted(loss, limits, (order * kl + sampling_cost(rows, confidence)) / rows)


def tandem(
    errors: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    prior: ArrayLike | None = None,
    confidence: float = 0.95,
) -> float:
    """Bound the error of a weighted majority vote (Masegosa, Lorenzen, Igel and Seldin, 2020).

    Args:
        errors: ``[members, rows]``, true where a member is wrong about a row it never saw.
        weights: The votes' weights, which may depend on these rows; equal by default.
        prior: Weights that do not depend on them; equal by default.
        confidence: The probability with which the bound holds.

    Returns:
        The upper bound, at most 1.
    """
    wrong = as_numbers("errors", errors)
    if wrong.ndim != 2 or not wrong.size or not np.isin(wrong, (0, 1)).all():
        raise InputError("errors must be true or false, and have shape [members, rows]")
    rho = as_shares("weights", weights, len(wrong))
    kl = divergence(rho, as_shares("prior", prior, len(wrong)))
    loss = tandem_loss(wrong)(rho)
    return min(4 * pac_bayes_kl(loss, wrong.shape[1], kl=kl, order=2, confidence=confidence), 1.0)


def tandem_loss(errors: Array) -> Quadratic:
    """How often two members, drawn by their weights, are both wrong."""
    return Quadratic(np.zeros(len(errors)), errors.astype(float))


def sampling_cost(rows: int, confidence: float) -> float:
    """Return ln(2√n / δ), which a PAC-Bayes-kl bound pays beside the KL."""
    return math.log(2 * math.sqrt(rows) / (1 - confidence))


def kl_minimiser(
    loss: Quadratic, rows: int, order: int, limits: tuple[float, float], confidence: float
) -> Array:
    """Return weights that minimise ``pac_bayes_kl`` under an equal prior, at least locally.

    kl⁻¹(q, B) is the least of (1 - exp(-λq - B)) / (1 - exp(-λ)) over λ > 0. For fixed weights
    the best λ has a closed form, and for fixed λ the problem is convex, so the two alternate.
    """
    weights = prior = np.full(len(loss.linear), 1 / len(loss.linear))
    span, previous = limits[1] - limits[0], math.inf
    for _ in range(_ALTERNATIONS):
        mean = min(max((loss(weights) - limits[0]) / span, 1e-12), 1 - 1e-12)
        budget = (order * divergence(weights, prior) + sampling_cost(rows, confidence)) / rows
        bound = min(kl_inverse(mean, budget), 1 - 1e-13)
        if previous - bound < 1e-8:
            break
        slope, previous = special.logit(bound) - special.logit(mean), bound
        weights = loss.minimiser(prior, order * span / (slope * rows))
    return weights


def _inverted(loss: float, limits: tuple[float, float], budget: float) -> float:
    if (ends := as_numbers("limits", limits)).shape != (2,):
        raise InputError(f"limits must be the least and the greatest loss, not {limits!r:.60}")
    low, high = map(float, ends)
    loss = as_number("the mean loss", loss)
    if not -math.inf < low < high < math.inf:
        raise InputError(f"limits must be finite and rising, not {limits}; bound the loss first")
    mean = (loss - low) / (high - low)
    if not -1e-9 <= mean <= 1 + 1e-9:
        raise InputError(f"the loss {loss} lies outside its limits {limits}; widen them")
    return low + (high - low) * kl_inverse(min(max(mean, 0.0), 1.0), budget)
