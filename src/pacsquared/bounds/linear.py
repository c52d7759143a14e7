"""The paper's PAC-Bayes bounds, which are linear in the KL and depend on ν through ψ."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from pacsquared._arrays import Array
from pacsquared._checks import check_count, check_positive
from pacsquared.bounds.arguments import as_log_likelihoods, as_shares, check_fraction
from pacsquared.bounds.gaps import relative_likelihoods
from pacsquared.bounds.simplex import Quadratic, divergence
from pacsquared.errors import InputError


@dataclass(frozen=True)
class PACBayesBound:
    """A bound on a mixture's cross-entropy that fails with probability at most ``xi``.

    Attributes:
        empirical: The members' mean loss on the rows, less the variance term at order 2.
        kl: KL(ρ, π).
        psi: As passed to ``pac_bayes``, like ``c``, ``xi`` and ``order``.
        rows: The number of rows.
    """

    empirical: float
    kl: float
    psi: float
    c: float
    xi: float
    rows: int
    order: int

    @property
    def value(self) -> float:
        """The bound, in nats a row."""
        constant = (self.psi - math.log(self.xi)) / self.order
        return self.empirical + (self.kl + constant) / (self.c * self.rows)


def pac_bayes(
    log_lik: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    order: int,
    psi: float,
    c: float = 1.0,
    xi: float = 0.05,
    prior: ArrayLike | None = None,
    kl: float | None = None,
    log_peak: ArrayLike | None = None,
) -> PACBayesBound:
    """Return the first- or second-order PAC-Bayes bound on a mixture's cross-entropy.

    Args:
        log_lik: Log-likelihoods ``[members, rows]`` of a whole finite family; or, with ``kl``,
            of draws from a continuous ρ, which makes the result a Monte Carlo estimate.
        weights: ρ, which may depend on the rows; equal by default.
        order: 1 or 2.
        psi: ψ for the same order, c, prior and number of rows. See ``simulated_psi`` and
            ``hoeffding_psi``.
        c: The trade-off constant, fixed before the rows were seen.
        xi: The probability of failure.
        prior: π over a finite family; equal by default.
        kl: KL(ρ, π) of a continuous ρ, in place of ``prior``.
        log_peak: The largest log-likelihood that any θ can give, as one number or one a row.
            A finite family has its own; draws need it at order 2.

    Returns:
        The bound's ``value``, with its terms.
    """
    _check(order, c)
    check_fraction("xi", xi)
    check_positive("psi", psi, or_zero=True)
    matrix = as_log_likelihoods(log_lik)
    rho = as_shares("weights", weights, len(matrix))
    if kl is None:
        kl = divergence(rho, as_shares("prior", prior, len(matrix)))
    else:
        check_positive("kl", kl, or_zero=True)
        if prior is not None:
            raise InputError("give prior for a finite family or kl for draws, not both")
        if order == 2 and log_peak is None:
            raise InputError("a maximum over draws is not covered at order 2; pass log_peak")
    empirical = Quadratic.of_log_loss(matrix, order, log_peak)(rho)
    return PACBayesBound(empirical, kl, psi, c, xi, matrix.shape[1], order)


def best_weights(
    log_lik: ArrayLike, *, order: int, c: float = 1.0, prior: ArrayLike | None = None
) -> Array:
    """Return the ρ over a finite family that minimises ``pac_bayes``, whatever ψ and ξ are.

    At order 1 and c = 1 it is the Bayesian posterior. Both problems are convex.

    Args:
        log_lik: Log-likelihoods ``[members, rows]`` of the whole family.
        order: 1 or 2.
        c: The trade-off constant.
        prior: π; equal by default.

    Returns:
        One weight a member.
    """
    _check(order, c)
    matrix = as_log_likelihoods(log_lik)
    shares = as_shares("prior", prior, len(matrix))
    return Quadratic.of_log_loss(matrix, order).minimiser(shares, 1 / (c * matrix.shape[1]))


def hoeffding_psi(loss_range: float, rows: int, *, order: int, c: float = 1.0) -> float:
    """Bound ψ for any ν, if all log-likelihoods lie in one interval of width ``loss_range``.

    The loss of a pair lies in the same interval as that of a member.

    Args:
        loss_range: The interval's width, in nats.
        rows: The size of a sample.
        order: 1 or 2.
        c: The trade-off constant.

    Returns:
        A value to pass to ``pac_bayes`` as ``psi``.
    """
    _check(order, c)
    check_positive("loss_range", loss_range, or_zero=True)
    check_count("rows", rows)
    return rows * (order * c * loss_range) ** 2 / 8


def simulated_psi(
    population: ArrayLike,
    rows: int,
    *,
    order: int,
    c: float = 1.0,
    prior: ArrayLike | None = None,
    row_weights: ArrayLike | None = None,
    log_peak: ArrayLike | None = None,
) -> float:
    """Return ψ for samples of ``rows`` rows from a known ν.

    Rows are independent, so the mean over samples is a power of a mean over single rows. That
    spares simulating whole samples, whose mean would rest on a few rare ones.

    Args:
        population: Log-likelihoods ``[members, outcomes]`` of many draws from ν, under a finite
            family or under draws from a continuous prior.
        rows: The size of a sample.
        order: 1 or 2.
        c: The trade-off constant.
        prior: π over the members; equal by default.
        row_weights: With these, the columns are all of ν's outcomes, and ψ is exact.
        log_peak: As for ``pac_bayes``.

    Returns:
        A value to pass to ``pac_bayes`` as ``psi``.
    """
    _check(order, c)
    check_count("rows", rows)
    matrix = as_log_likelihoods(population)
    pi = as_shares("prior", prior, len(matrix))
    nu = as_shares("row_weights", row_weights, matrix.shape[1])
    used = np.ix_(pi > 0, nu > 0)
    losses, ratios = -matrix[used], relative_likelihoods(matrix, log_peak)[used]
    pi, nu = pi[pi > 0], nu[nu > 0]
    if np.isinf(losses).any():
        raise InputError("ψ is infinite, as a member rules out a possible outcome; smooth it")

    def log_moment(losses: Array) -> float:
        """ln E_π E_D exp(order·c·n·(L - L̂)), with π over the first axis."""
        shortfall = order * c * ((losses @ nu)[:, None] - losses)
        return float(special.logsumexp(rows * special.logsumexp(shortfall, axis=1, b=nu), b=pi))

    if order == 1:
        return max(log_moment(losses), 0.0)
    by_first = [
        log_moment((loss + losses) / 2 - (ratio - ratios) ** 2 / 4)
        for loss, ratio in zip(losses, ratios, strict=True)
    ]
    return max(float(special.logsumexp(by_first, b=pi)), 0.0)


def _check(order: int, c: float) -> None:
    check_count("order", order, most=2)
    check_positive("c", c)
