"""The objectives that need only a ``[members, rows]`` matrix of log-likelihoods."""

import math
import sys
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import array_api_compat as compat
import numpy as np

from pacsquared._checks import WrongTypeError, check_positive
from pacsquared.errors import InputError
from pacsquared.objectives.score import Predictions, Score

Array = TypeVar("Array")


class Objective(Score):
    """A loss for each row, from the log-likelihoods that the members give it.

    For your own, write a frozen dataclass that overrides ``diversity``. Its loss is the members'
    mean log loss less that.
    """

    def __call__(self, log_lik: Array, weights: Any = None) -> Array:
        """Return the loss of each row, in nats.

        Args:
            log_lik: Log-likelihoods of shape ``[members, rows]``. Half precision is
                computed, and returned, as float32.
            weights: The members', as ``[members]`` or ``[members, rows]``; normalised here. A
                member of weight 0 is ignored, whatever it holds.

        Returns:
            An array ``[rows]`` of the same library as ``log_lik``.
        """
        return cast(Array, self._loss(_Members(log_lik, weights)))

    def diversity(self, log_lik: Array, weights: Any = None) -> Array:
        """Measure the members' disagreement.

        Args:
            log_lik: Log-likelihoods of shape ``[members, rows]``.
            weights: The members', as ``[members]`` or ``[members, rows]``.

        Returns:
            Each row's reward, before it is multiplied by the strength.
        """
        return cast(Array, self._diversity(_Members(log_lik, weights)))

    def terms(self, predictions: Predictions) -> tuple[Any, Any]:
        fit = FirstOrder().loss(predictions)
        return fit, fit - self.loss(predictions)

    def loss(self, predictions: Predictions) -> Any:
        """It is finite even where a member rules out the row, and makes both terms infinite."""
        weights = predictions.weights
        shared = weights is not None and weights.shape[1] == 1
        return self(predictions.log_likelihoods, weights[:, 0] if shared else weights)

    @property
    def proper(self) -> Score:
        return Mixture()

    def _loss(self, members: "_Members") -> Any:
        weights = members.weights
        weights = weights[:, 0] if weights is not None and weights.shape[1] == 1 else weights
        return -members.mean(members.log_lik) - self.diversity(members.log_lik, weights)

    def _diversity(self, members: "_Members") -> Any:
        raise InputError(f"{type(self).__name__} defines no diversity; use one like SecondOrder()")


@dataclass(frozen=True)
class FirstOrder(Objective, kind="first-order", public=True):
    """The members' mean log loss, which MAP, the ELBO and a deep ensemble minimise."""

    def _loss(self, members: "_Members") -> Any:
        return -members.mean(members.log_lik)

    def _diversity(self, members: "_Members") -> Any:
        return members.xp.zeros_like(members.peak)


@dataclass(frozen=True)
class SecondOrder(Objective, kind="second-order", public=True):
    """The second-order Jensen bound on the mixture's log loss: PAC²_T, or PAC² if not tight.

    The diversity is the variance of the members' likelihoods times a factor that depends on
    their mean and maximum. As in the paper, no gradient flows through that factor, so the
    update is not the gradient of the value: judge a fit by its held-out log loss.

    Args:
        tight: Whether to use the tighter bound's factor.
        strength: Multiplies the diversity. Above 1 the loss is no longer a bound.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> log_lik = np.log([[0.9], [0.1]])  # Two members, one row.
        >>> [f(log_lik).round(2).item() for f in (p2.FirstOrder(), p2.SecondOrder(), p2.Mixture())]
        [1.2, 0.99, 0.69]
    """

    tight: bool = True
    strength: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.tight, bool | np.bool_):
            raise InputError(f"tight must be True or False, not {self.tight!r}; name strength=")
        check_positive("strength", self.strength, or_zero=True)

    def _loss(self, members: "_Members") -> Any:
        return -members.mean(members.log_lik) - self.strength * self._diversity(members)

    def _diversity(self, members: "_Members") -> Any:
        xp = members.xp
        centred = xp.where(
            members.close, members.excess + members.shortfall, members.ratio - members.level
        )
        variance = members.mean(centred * centred)
        factor = _stop_gradient(_tight_factor(members)) if self.tight else 0.5
        return xp.where(members.impossible, 0.0, factor * variance)


@dataclass(frozen=True)
class Mixture(Objective, kind="mixture", public=True):
    """The log loss of the members' mixture itself: PAC^m.

    Args:
        strength: The share of the Jensen gap that is rewarded; 0 is first order.
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        check_positive("strength", self.strength, or_zero=True)

    def _loss(self, members: "_Members") -> Any:
        # A term of weight 0 is left out, as 0 * inf would poison the row.
        if self.strength == 0:
            return -members.mean(members.log_lik)
        loss = -members.xp.where(members.impossible, -math.inf, members.peak + members.log_level())
        if self.strength == 1:
            return loss
        return self.strength * loss - (1 - self.strength) * members.mean(members.log_lik)

    def _diversity(self, members: "_Members") -> Any:
        gap = members.log_level() - members.mean(members.offset)
        return members.xp.where(members.impossible, 0.0, gap)


class _Members:
    """Each row's likelihoods relative to its best member's, in forms that do not cancel.

    Attributes:
        peak: The largest log-likelihood, frozen.
        offset, ratio, excess: d = log-likelihood - peak, exp(d) and exp(d) - 1.
        level, shortfall: The mean ratio, and 1 minus it.
        close: Rows whose members nearly agree. There ``excess`` and ``shortfall`` hold the
            digits; elsewhere ``ratio`` and ``level`` do.
        impossible: Rows to which every member gives probability 0.
    """

    def __init__(self, log_lik: Any, weights: Any) -> None:
        log_lik = _as_matrix(log_lik)
        self.xp = xp = _namespace(log_lik)
        self.weights = None if weights is None else _normalised(weights, log_lik)
        present = None if self.weights is None else self.weights != 0

        def masked(values: Any, fill: float) -> Any:
            return values if present is None else xp.where(present, values, fill)

        self.log_lik = masked(log_lik, 0.0)
        peak = _stop_gradient(xp.max(masked(log_lik, -math.inf), axis=0))
        self.impossible = peak == -math.inf
        self.peak = xp.where(self.impossible, 0.0, peak)
        self.offset = masked(self.log_lik - self.peak, 0.0)
        self.ratio = xp.exp(self.offset)
        self.excess = xp.expm1(self.offset)
        self.level = xp.where(self.impossible, 1.0, self.mean(self.ratio))
        self.shortfall = -self.mean(self.excess)
        self.close = self.shortfall < 0.5

    def mean(self, values: Any) -> Any:
        if self.weights is None:
            return self.xp.mean(values, axis=0)
        return self.xp.sum(self.weights * values, axis=0)

    def log_level(self) -> Any:
        xp = self.xp
        near = xp.log1p(-xp.where(self.close, self.shortfall, 0.0))
        return xp.where(self.close, near, xp.log(self.level))


def _tight_factor(members: _Members) -> Any:
    """The paper's h, times the squared maximum likelihood.

    Its closed form is 0/0 where members agree, so there it is summed as a series.
    """
    xp, level = members.xp, members.level
    small = xp.where(members.close, members.shortfall, 0.0)
    series = xp.zeros_like(small)
    for n in reversed(range(48 if small.dtype == xp.float64 else 20)):
        series = series * small + 1 / ((n + 1) * (n + 2))
    large = xp.where(members.close, 1.0, members.shortfall)
    closed = (large + level * xp.log(level)) / (large * large)
    return xp.where(members.close, series, closed) / level


def _as_matrix(log_lik: Any) -> Any:
    if isinstance(log_lik, list | tuple):
        log_lik = _as_floats(log_lik, "log-likelihoods")
    if not (isinstance(log_lik, np.ndarray) or _is_torch(log_lik) or compat.is_jax_array(log_lik)):
        raise WrongTypeError(
            f"expected a NumPy, JAX or torch array [members, rows], not {type(log_lik).__name__}"
        )
    if isinstance(log_lik, np.ndarray) and (
        log_lik.dtype.kind in "OSUc" or isinstance(log_lik, np.matrix)
    ):
        log_lik = _as_floats(log_lik, "log-likelihoods")
    if log_lik.ndim != 2 or log_lik.shape[0] == 0:
        raise InputError(
            f"log-likelihoods must have shape [members, rows], not {tuple(log_lik.shape)}; "
            "sum a row's outputs first, and write a single row as [members, 1]"
        )
    xp = _namespace(log_lik)
    return log_lik if log_lik.dtype in (xp.float32, xp.float64) else xp.astype(log_lik, xp.float32)


def _normalised(weights: Any, log_lik: Any) -> Any:
    """Columns that sum to 1, or NaN if they are invalid and could be traced, so cannot raise."""
    xp = _namespace(log_lik)
    if (
        _is_torch(log_lik)
        and not _is_torch(weights)
        and sys.modules["torch"].compiler.is_compiling()
    ):
        weights = xp.asarray(weights, device=log_lik.device)
    if _is_torch(weights) if _is_torch(log_lik) else _both_jax(weights, log_lik):
        weights = xp.astype(weights, log_lik.dtype)
    else:
        plain = _as_floats(weights, "member weights")
        if not (np.isfinite(plain).all() and (plain >= 0).all() and np.all(plain.sum(0) > 0)):
            raise InputError("member weights must be finite, not negative and not all 0")
        device = log_lik.device if _is_torch(log_lik) else None
        weights = xp.asarray(plain / plain.sum(0), dtype=log_lik.dtype, device=device)
    if tuple(weights.shape) not in ((log_lik.shape[0],), tuple(log_lik.shape)):
        raise InputError(
            f"expected one weight for each of {log_lik.shape[0]} members, "
            f"not shape {tuple(weights.shape)}"
        )
    weights = weights[:, None] if weights.ndim == 1 else weights
    return xp.where(weights < 0, math.nan, weights) / xp.sum(xp.abs(weights), axis=0)


def _both_jax(one: Any, other: Any) -> bool:
    return bool(compat.is_jax_array(one) and compat.is_jax_array(other))


def _as_floats(values: Any, name: str) -> Any:
    try:
        if not np.iscomplexobj(values):
            return np.asarray(values, dtype=float)
    except (RuntimeError, TypeError, ValueError):
        pass
    raise InputError(f"{name} must be real numbers in one array; stack a list of arrays first")


def _is_torch(array: Any) -> bool:
    # The tests in array_api_compat are cached, and torch.compile warns of every cache it meets.
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def _namespace(array: Any) -> Any:
    if _is_torch(array):
        import array_api_compat.torch as namespace

        return namespace
    return compat.array_namespace(array)


def _stop_gradient(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    if _is_torch(array):
        return array.detach()
    import jax  # Already loaded: _as_matrix admits nothing else.

    return jax.lax.stop_gradient(array)
