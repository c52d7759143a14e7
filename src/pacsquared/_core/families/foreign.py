"""Other libraries' distributions as families: PyTorch's, NumPyro's and SciPy's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.families.amounts import GammaFamily, LogNormalFamily
from pacsquared._core.families.base import Family
from pacsquared._core.families.counts import BernoulliFamily, NegativeBinomialFamily, PoissonFamily
from pacsquared._core.families.normal import NormalFamily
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
        """On the whole line it moves; above 0 it is multiplied; other supports stay."""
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


# By the class's name: the attributes that PyTorch and NumPyro both give it, and their family.
_KNOWN: dict[str, tuple[str, Callable[..., Family]]] = {
    "Normal": ("loc scale", NormalFamily),
    "LogNormal": ("loc scale", lambda loc, scale: LogNormalFamily(NormalFamily(loc, scale))),
    "Gamma": ("concentration rate", lambda shape, rate: GammaFamily(shape, 1 / rate)),
    "Exponential": ("rate", lambda rate: GammaFamily(np.ones_like(rate), 1 / rate)),
    "Poisson": ("rate", PoissonFamily),
    "NegativeBinomial": ("mean variance", _negative_binomial),
    "Bernoulli": ("logits", BernoulliFamily),
    "Binomial": ("total_count probs", lambda *given: _scipy("binom", *given, 0.0)),
    "StudentT": ("df loc scale", lambda *given: _scipy("t", *given)),
    "Laplace": ("loc scale", lambda *given: _scipy("laplace", *given)),
    "Cauchy": ("loc scale", lambda *given: _scipy("cauchy", *given)),
    "Logistic": ("loc scale", lambda *given: _scipy("logistic", *given)),
    "Gumbel": ("loc scale", lambda *given: _scipy("gumbel_r", *given)),
    "Beta": ("concentration1 concentration0", lambda *given: _scipy("beta", *given, 0.0, 1.0)),
    "Weibull": ("concentration scale", lambda k, scale: _scipy("weibull_min", k, 0.0, scale)),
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
    name = type(members).__name__.removesuffix("Logits").removesuffix("Probs").removesuffix("2")
    if name == "Independent":
        return as_family(members.base_dist, numbers)
    if name not in _KNOWN or not hasattr(members, "batch_shape"):
        raise InputError(
            f"a {type(members).__name__} is no family of distributions; pass one of scipy.stats, "
            f"or PyTorch's or NumPyro's {', '.join(_KNOWN)}; or use Distribution.from_draws"
        )
    attributes, family = _KNOWN[name]
    shape = tuple(members.batch_shape)
    return family(
        *(np.broadcast_to(numbers(getattr(members, a)), shape) for a in attributes.split())
    )
