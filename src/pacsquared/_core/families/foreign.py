"""Other libraries' distributions as families: PyTorch's, NumPyro's and SciPy's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.families.amounts import GammaFamily, HurdleGammaFamily, LogNormalFamily
from pacsquared._core.families.base import Family
from pacsquared._core.families.counts import (
    BernoulliFamily,
    NegativeBinomialFamily,
    PoissonFamily,
    ZeroInflatedFamily,
)
from pacsquared._core.families.normal import NormalFamily
from pacsquared._core.families.truncated import TruncatedCountFamily, TruncatedFamily
from pacsquared.errors import InputError


@dataclass(frozen=True)
class ScipyFamily(Family):
    """A distribution of ``scipy.stats``, by its shape parameters, location and any scale."""

    parameters: tuple[Array, ...]
    name: str

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return hasattr(self._kind, "pmf")

    def log_prob(self, y: Array) -> Array:
        return (self._kind.logpmf if self.discrete else self._kind.logpdf)(y, *self.parameters)

    def cdf(self, y: Array) -> Array:
        return self._kind.cdf(y, *self.parameters)

    def sf(self, y: Array) -> Array:
        return self._kind.sf(y, *self.parameters)

    def mass(self, y: Array) -> Array:
        return np.exp(self.log_prob(y)) if self.discrete else super().mass(y)

    def mean(self) -> Array:
        return self._kind.mean(*self.parameters)

    def variance(self) -> Array:
        return self._kind.var(*self.parameters)

    def sample(self, rng: np.random.Generator) -> Array:
        whole = [p.astype(int) if np.all(p % 1 == 0) else p for p in self.parameters]
        return np.reshape(self._kind.rvs(*whole, random_state=rng), self.shape).astype(float)

    def bracket(self, level: float) -> tuple[Array, Array]:
        quantile = self._kind.ppf(level, *self.parameters)
        return quantile, quantile

    def shifted(self, by: Array) -> Self:
        """On the whole line it moves; above 0 it is multiplied; a binomial's odds are too."""
        if self.name == "binom":
            trials, chance, start = self.parameters
            return type(self)((trials, special.expit(special.logit(chance) + by), start), self.name)
        if not self.discrete and self._support == (-np.inf, np.inf):
            return self._placed(self.parameters[-2] + by, self.parameters[-1])
        if not self.discrete and self._support == (0, np.inf):
            return self._placed(self.parameters[-2], self.parameters[-1] * np.exp(by))
        return self

    def widened(self, log_factor: Array) -> Self:
        if self.discrete or self._support != (-np.inf, np.inf):
            return self
        return self._placed(self.parameters[-2], self.parameters[-1] * np.exp(log_factor))

    def unit(self) -> Array:
        return self.parameters[-1] if self._support[0] == -np.inf else np.ones(self.shape)

    def _placed(self, loc: Array, scale: Array) -> Self:
        return type(self)((*self.parameters[:-2], loc, scale), self.name)

    @property
    def _support(self) -> tuple[float, float]:
        return self._kind.a, self._kind.b

    @property
    def _kind(self) -> Any:
        from scipy import stats  # It is slow to import, and tables never need it.

        return getattr(stats, self.name)


def _scipy(name: str, *parameters: Any) -> ScipyFamily:
    return ScipyFamily(tuple(np.broadcast_arrays(*parameters)), name)


def _negative_binomial(mean: Array, variance: Array) -> Family:
    return NegativeBinomialFamily(mean, mean**2 / np.maximum(variance - mean, 1e-8 * mean**2))


def _zero_inflated(base: Family, gate: Array) -> Family | None:
    if isinstance(base, GammaFamily):
        return HurdleGammaFamily(-np.log(gate), base)
    counts = isinstance(base, PoissonFamily | NegativeBinomialFamily | TruncatedCountFamily)
    return ZeroInflatedFamily(base, special.logit(gate)) if counts else None


def _truncated(base: Family, low: Array | float, high: Array | float) -> Family | None:
    ends = (np.broadcast_to(end, base.shape) for end in (low, high))
    if isinstance(base, PoissonFamily | NegativeBinomialFamily):
        return TruncatedCountFamily(base, *ends)
    return None if base.discrete else TruncatedFamily(base, *ends)


# By the class's name: the attributes that PyTorch and NumPyro both give it, and their family.
_KNOWN: dict[str, tuple[str, Callable[..., Family | None]]] = {
    "Normal": ("loc scale", NormalFamily),
    "LogNormal": ("loc scale", lambda loc, scale: LogNormalFamily(NormalFamily(loc, scale))),
    "Gamma": ("concentration rate", lambda shape, rate: GammaFamily(shape, 1 / rate)),
    "Exponential": ("rate", lambda rate: GammaFamily(np.ones_like(rate), 1 / rate)),
    "Poisson": ("rate", PoissonFamily),
    "NegativeBinomial": ("mean variance", _negative_binomial),
    "GammaPoisson": ("mean concentration", NegativeBinomialFamily),
    "Bernoulli": ("logits", BernoulliFamily),
    "Binomial": ("total_count probs", lambda *given: _scipy("binom", *given, 0.0)),
    "StudentT": ("df loc scale", lambda *given: _scipy("t", *given)),
    "Laplace": ("loc scale", lambda *given: _scipy("laplace", *given)),
    "Cauchy": ("loc scale", lambda *given: _scipy("cauchy", *given)),
    "Logistic": ("loc scale", lambda *given: _scipy("logistic", *given)),
    "Gumbel": ("loc scale", lambda *given: _scipy("gumbel_r", *given)),
    "Beta": ("concentration1 concentration0", lambda *given: _scipy("beta", *given, 0.0, 1.0)),
    "Weibull": ("concentration scale", lambda k, scale: _scipy("weibull_min", k, 0.0, scale)),
    "ZeroInflated": ("base_dist gate", _zero_inflated),
    "ZeroInflatedPoisson": ("base_dist gate", _zero_inflated),
    "LeftTruncated": ("base_dist low", lambda base, low: _truncated(base, low, np.inf)),
    "RightTruncated": ("base_dist high", lambda base, high: _truncated(base, -np.inf, high)),
    "TwoSidedTruncated": ("base_dist low high", _truncated),
}


def as_family(members: Any, numbers: Callable[[Any], Array]) -> Family:
    """Convert another library's distribution, whose parameters ``numbers`` makes arrays."""
    if isinstance(members, Family):
        return members
    if hasattr(members, "dist") and hasattr(members, "kwds"):  # SciPy's, frozen.
        kind = members.dist
        names = [*(kind.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0, "scale": 1} | dict(zip(names, members.args, strict=False)) | members.kwds
        return _scipy(
            kind.name,
            *(numbers(given[n]) for n in names[: kind.numargs + 2 - hasattr(kind, "pmf")]),
        )
    while type(members).__name__ == "Independent":
        members = members.base_dist
    parts = parameters(members) if hasattr(members, "batch_shape") else None
    family = parts and assembled(parts, lambda x: np.broadcast_to(numbers(x), members.batch_shape))
    if not family:
        raise InputError(
            f"a {type(members).__name__} is no family of distributions; pass one of scipy.stats, "
            f"or PyTorch's or NumPyro's {', '.join(_KNOWN)}; or use Distribution.from_draws"
        )
    return family


def parameters(members: Any) -> dict[str, list[Any]] | None:
    """Return a known family's parameters under its name: a tree of arrays, which JAX can stack."""
    name = re.sub("(Logits|Probs|2|Distribution)$", "", type(members).__name__)
    if name == "NegativeBinomial" and hasattr(members, "concentration"):
        name = "GammaPoisson"  # In single precision the variance less the mean loses its digits.
    if name not in _KNOWN:
        return None
    names = _KNOWN[name][0].split()
    if not all(hasattr(members, each) for each in names):
        return None
    found = [
        parameters(members.base_dist) if n == "base_dist" else getattr(members, n) for n in names
    ]
    return None if found[0] is None else {name: found}


def assembled(parts: dict[str, list[Any]], numbers: Callable[[Any], Array]) -> Family | None:
    """Make the family of such a tree, if there is one for how its parts are nested."""
    ((name, found),) = parts.items()
    given = [assembled(x, numbers) if isinstance(x, dict) else numbers(x) for x in found]
    return None if given[0] is None else _KNOWN[name][1](*given)
