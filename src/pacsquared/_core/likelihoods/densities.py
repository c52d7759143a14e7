"""Log densities that keep their digits in float32, also for counts in the millions.

They follow the saddle-point form of Loader (2000), in which no two large terms cancel.
"""

import math
from typing import Any

from pacsquared._arrays import namespace

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def log_sigmoid(x: Any) -> Any:
    return -namespace(x).logaddexp(0.0, -x)


def poisson(y: Any, log_rate: Any) -> Any:
    """``y log(rate) - rate - log(y!)`` for any real ``y >= 0``."""
    xp = namespace(log_rate)
    safe = xp.where(y > 0, y, 1.0)
    gap = log_rate - xp.log(safe)
    positive = _poisson_at_own_rate(safe) - safe * (xp.expm1(gap) - gap)
    return xp.where(y > 0, positive, -xp.exp(log_rate))


def negative_binomial(y: Any, log_rate: Any, log_concentration: Any) -> Any:
    """A binomial term in disguise, and so a ratio of three Poisson ones."""
    xp = namespace(log_concentration)
    concentration = xp.exp(log_concentration)
    trials = y + concentration
    log_trials, logit = xp.log(trials), log_rate - log_concentration
    return (
        poisson(y, log_trials + log_sigmoid(logit))
        + poisson(concentration, log_trials + log_sigmoid(-logit))
        - _poisson_at_own_rate(trials)
        + log_concentration
        - log_trials
    )


def gamma(y: Any, log_mean: Any, log_concentration: Any) -> Any:
    xp = namespace(log_concentration)
    concentration, gap = xp.exp(log_concentration), xp.log(y) - log_mean
    peak = _poisson_at_own_rate(concentration) + log_concentration - xp.log(y)
    return peak - concentration * (xp.expm1(gap) - gap)


def student_t(z: Any, df: Any) -> Any:
    xp = namespace(df)
    half = df / 2
    ratio = _stirling_error(half + 0.5) - _stirling_error(half) + half * xp.log1p(1 / df) - 0.5
    return ratio - HALF_LOG_TWO_PI - (half + 0.5) * xp.log1p(z * z / df)


def _poisson_at_own_rate(y: Any) -> Any:
    xp = namespace(y)
    return -HALF_LOG_TWO_PI - 0.5 * xp.log(y) - _stirling_error(y)


def _stirling_error(x: Any) -> Any:
    """``log(x!)`` minus Stirling's approximation of it."""
    from jax.scipy.special import gammaln

    xp = namespace(x)
    small, inverse = xp.minimum(x, 16.0), 1 / xp.maximum(x, 8.0)
    direct = gammaln(small + 1) - (small + 0.5) * xp.log(small) + small - HALF_LOG_TWO_PI
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    return xp.where(x < 12, direct, series)
