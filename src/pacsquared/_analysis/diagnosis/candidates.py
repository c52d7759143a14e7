"""Ways to mend a model, each as a small model on top of its held-out predictions."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from scipy import interpolate, optimize, sparse, special

from pacsquared._analysis.diagnosis.leads import Feature
from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import least
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.families.amounts import LogNormalFamily
from pacsquared._core.families.base import Family
from pacsquared._core.families.counts import (
    BernoulliFamily,
    NegativeBinomialFamily,
    ZeroInflatedFamily,
)
from pacsquared._core.families.draws import Draws
from pacsquared._core.families.foreign import ScipyFamily
from pacsquared._core.families.normal import NormalFamily
from pacsquared._core.families.student_t import StudentTFamily
from pacsquared._core.families.truncated import TruncatedCountFamily
from pacsquared._core.outcomes import WORST, Outcomes

Kind = Literal[
    "over-dispersion",
    "under-dispersion",
    "extra zeros",
    "heavy tails",
    "spread",
    "log scale",
    "predictor",
    "curve",
    "interaction",
    "varying intercept",
    "varying slope",
]

_OWN_COUNTS = ZeroInflatedFamily, TruncatedCountFamily, ScipyFamily  # No negative binomial fits.
_MOST_FEATURES = 16  # Pairs of them are tried.
_MOST_LEVELS = 500
_FEW_LEVELS = 4  # More are groups, whose effects a modeller would pool.
_NEWTON_STEPS = 6
_REACH = 1.0  # Of a log spread that is refitted beside something else.


@dataclass(frozen=True)
class Predictions:
    """Held-out rows' outcomes, and one distribution for each that stands for its mixture."""

    family: Family
    outcomes: Outcomes

    @classmethod
    def of(cls, predicted: Distribution, outcomes: Outcomes) -> "Predictions":
        members, family = predicted.members, predicted.members.map(lambda p: np.median(p, axis=0))
        mean, variance = predicted.mean(), predicted.variance()
        if isinstance(members, BernoulliFamily):
            family = BernoulliFamily(special.logit(mean.clip(1e-9, 1 - 1e-9)))
        elif members.discrete and not isinstance(members, _OWN_COUNTS):
            mean = np.maximum(mean, 1e-6)
            excess = np.maximum(variance - mean, 1e-6 * mean**2)
            family = NegativeBinomialFamily(mean, mean**2 / excess)
        elif isinstance(members, Draws | NormalFamily):
            family = NormalFamily(mean, np.sqrt(variance))
        return cls(family, outcomes)

    def scores(self, family: Family) -> Array:
        y, ends = self.outcomes.y[:, 0], self.outcomes.ends
        found = family.log_prob(y)
        if ends is not None:
            found = np.where(self.outcomes.exact, found, family.log_between(*ends.T))
        return np.asarray(np.fmax(found, WORST))

    def slopes(self, family: Family) -> tuple[Array, Array]:
        """Each row's pull and its curvature, as the family shifts by its typical unit."""
        low, here, high = (self.scores(family.shifted(self.unit * x)) for x in (-0.02, 0, 0.02))
        bend = (2 * here - low - high) / 0.02**2
        return (high - low) / 0.04, np.maximum(bend, 0.05 * np.abs(bend).mean() + 1e-12)

    @property
    def unit(self) -> Array:
        return np.asarray(np.median(self.family.unit()))


class Mend(ABC):
    """A small model."""

    @abstractmethod
    def fitted(self, base: Predictions, weights: Array) -> Family:
        """Predict every row, having learned from those of these weights."""


@dataclass(frozen=True, eq=False)
class Reshaped(Mend):
    """Another likelihood, made from so many numbers, which are 0 at a fair first guess."""

    family: Callable[[Array], Family]
    size: int

    def fitted(self, base: Predictions, weights: Array) -> Family:
        def loss(numbers: Array) -> float:
            return float(-weights @ base.scores(self.family(numbers)) / weights.sum())

        bounds = [(-8, 8)] * self.size
        return self.family(optimize.minimize(loss, np.zeros(self.size), bounds=bounds, tol=1e-6).x)


@dataclass(frozen=True, eq=False)
class Shifted(Mend):
    """Terms added on the link's scale. Each block's coefficients have a prior that is learned."""

    blocks: Sequence[Any] = ()

    def design(self, rows: int) -> tuple[Any, Array]:
        blocks = [sparse.csr_array(block) for block in (np.ones((rows, 1)), *self.blocks)]
        owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return sparse.hstack(blocks, format="csr"), owners

    def fitted(self, base: Predictions, weights: Array) -> Family:
        design, owners = self.design(len(weights))
        numbers, precision = np.zeros(len(owners)), np.ones(owners[-1] + 1)
        family = base.family
        for _ in range(_NEWTON_STEPS):
            pull, bend = base.slopes(family)
            ridge = precision[owners]
            inverse = np.linalg.inv(gram(design, weights * bend) + np.diag(ridge))
            step = inverse @ (design.T @ (weights * pull) - ridge * numbers)
            numbers += step / max(1.0, np.quantile(np.abs(design @ step), 0.99) / 2)
            # MacKay's update: the coefficients that the rows determine, over their size.
            determined = np.bincount(owners, 1 - ridge * np.diag(inverse))
            precision = np.clip(determined / (np.bincount(owners, numbers**2) + 1e-12), 1e-3, 1e6)
            family = base.family.shifted(base.unit * (design @ numbers))
        shares = weights / weights.sum()
        wider = least(lambda x: -shares @ base.scores(family.widened(np.array(x))), 0.1, _REACH)
        return family.widened(np.array(wider))


def gram(design: Any, weights: Array) -> Array:
    return np.asarray((design.T @ design.multiply(weights[:, None])).toarray())


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mend, and the simpler one over which its gain is measured; None is the model as it is.

    Attributes:
        rival: Another explanation, which it must also beat.
        within_groups: Whether it learns from a group's other rows, and so cannot hold groups out.
    """

    kind: Kind
    words: str
    mend: Mend
    simpler: Mend | None
    columns: tuple[str, ...] = ()
    rival: Mend | None = field(default=None, kw_only=True)
    within_groups: bool = field(default=False, kw_only=True)


def of_the_likelihood(base: Predictions, features: Sequence[Feature]) -> Iterator[Proposal]:
    """Other shapes of the outcome's distribution about its mean."""
    family, unit, y = base.family, base.family.unit(), base.outcomes.y[:, 0]
    if isinstance(family, BernoulliFamily):
        return
    mean = family.mean()
    if family.discrete:
        yield from _of_counts(family, mean, zeros=bool((y == 0).any()))
        return

    def spread(*columns: Array) -> Reshaped:
        design = np.column_stack([np.ones(len(y)), *columns])
        return Reshaped(
            lambda t: family.shifted(t[0] * unit).widened(design @ t[1:] / 2), 1 + design.shape[1]
        )

    plain, errors = spread(), np.abs(y - mean) / np.sqrt(family.variance())
    if plain.fitted(base, base.outcomes.weights).variance().sum() < family.variance().sum():
        yield Proposal("under-dispersion", "Under-dispersion: learn a narrower scale", plain, None)
    else:
        yield Proposal("over-dispersion", "Over-dispersion: learn a wider scale", plain, None)
    sd = np.sqrt(family.variance()) * np.median(errors) / 0.7

    def student(t: Array) -> Family:
        return StudentTFamily(mean + t[0] * sd, sd * np.exp(t[1]), 1 + 4 * np.exp(t[2]))

    yield Proposal("heavy tails", "Heavy tails: use Student's t", Reshaped(student, 3), plain)
    level = _standard(mean)
    trend = level, _standard(np.log(mean)) if (mean > 0).all() else _standard(level**2)
    rising, grows = spread(*trend), "grows" if level @ (errors - errors.mean()) > 0 else "shrinks"
    words = f"A spread that {grows} with the mean: let the scale depend on it"
    yield Proposal("spread", words, rising, plain)
    columns = [(f.name, _standard(f.values)) for f in features if f.levels is None]
    columns += [
        (f.name, _standard(f.values == f.values.max()))
        for f in features
        if f.levels and len(f.levels) == 2
    ]
    sizes = np.log(errors + 0.1)
    for name, x in sorted(columns, key=lambda each: -_explained(sizes, each[1]))[:1]:
        words = f"A spread that changes with {name}: let the scale depend on it"
        yield Proposal("spread", words, spread(x, _standard(x**2)), plain, (name,), rival=rising)
    if (y > 0).all() and not isinstance(family, LogNormalFamily):
        design = np.column_stack([np.ones(len(y)), *trend])
        line = design @ np.linalg.lstsq(design, np.log(y))[0]
        width = np.std(np.log(y) - line)

        def logarithmic(t: Array) -> Family:
            centre = line + width * design @ t[1:]
            return LogNormalFamily(NormalFamily(centre, np.full(len(y), width * np.exp(t[0]))))

        words = "A log scale: model the outcome's logarithm"
        yield Proposal("log scale", words, Reshaped(logarithmic, 4), plain)


def _of_counts(family: Family, mean: Array, zeros: bool) -> Iterator[Proposal]:
    def dispersed(counts: Any, concentration: Array) -> Family:
        if isinstance(counts, ScipyFamily):
            trials, chance, start = counts.parameters
            shapes = concentration * chance, concentration * (1 - chance)
            return ScipyFamily((trials, *shapes, start), "betabinom")
        if isinstance(counts, TruncatedCountFamily):
            return replace(counts, whole=NegativeBinomialFamily(counts.whole.rate, concentration))
        return NegativeBinomialFamily(counts.mean(), concentration)

    def wider(t: Array) -> Family:
        moved, concentration = family.shifted(t[0]), np.full(len(mean), 3 * np.exp(t[1]))
        if isinstance(moved, ZeroInflatedFamily):
            return ZeroInflatedFamily(dispersed(moved.counts, concentration), moved.logit + t[2])
        return dispersed(moved, concentration)

    def inflated(t: Array) -> Family:
        counts = family.shifted(t[0]).widened(_REACH * np.tanh(t[2]))
        return ZeroInflatedFamily(counts, np.full(len(mean), t[1] - 2))

    binomial = isinstance(family, ScipyFamily)
    words = f"Over-dispersion: use a {'beta-' if binomial else 'negative '}binomial"
    yield Proposal("over-dispersion", words, Reshaped(wider, 3), None)
    if zeros and not isinstance(family, ZeroInflatedFamily):
        words = "Extra zeros: use a zero-inflated likelihood"
        yield Proposal("extra zeros", words, Reshaped(inflated, 3), Shifted())


def of_the_mean(base: Predictions, features: Sequence[Feature]) -> Iterator[Proposal]:
    """Terms that the mean may lack. A column of few whole numbers may also be groups."""
    pull, flat = base.slopes(base.family)[0], Shifted()
    numbers = {f.name: _standard(f.values) for f in features if f.levels is None}
    hints = {name: _explained(pull, x) + _explained(pull**2, x) for name, x in numbers.items()}
    numbers = {
        n: numbers[n][:, None] for n in sorted(hints, key=lambda n: -hints[n])[:_MOST_FEATURES]
    }
    levels, named = dict[str, Any](), {f.name for f in features if f.levels is not None}
    for f in features:
        values, codes = np.unique(f.values, return_inverse=True)
        whole = f.levels is not None or (len(values) > 2 and not np.any(values % 1))
        if (
            whole
            and len(values) <= min(_MOST_LEVELS, len(codes) / 3)
            and len(levels) < _MOST_FEATURES
        ):
            levels[f.name] = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    order = [f.name for f in features].index
    for name, x in numbers.items():
        line = Shifted([x])
        yield Proposal("predictor", f"A missing predictor: {name}", line, flat, (name,))
        if len(distinct := np.unique(x)) > _FEW_LEVELS:
            knots = np.r_[[distinct[0]] * 4, np.median(distinct), [distinct[-1]] * 4]
            curve = Shifted([x, interpolate.BSpline.design_matrix(x[:, 0], knots, 3)])
            yield Proposal("curve", f"A curve in {name}", curve, line, (name,))
    for name, dummies in levels.items():
        simpler = Shifted([numbers[name]]) if name in numbers else flat
        mend = Shifted([*simpler.blocks, dummies])
        if dummies.shape[1] > _FEW_LEVELS:
            words = f"An intercept that varies by {name}"
            yield Proposal("varying intercept", words, mend, simpler, (name,))
        elif name in named:
            yield Proposal("predictor", f"A missing predictor: {name}", mend, flat, (name,))
    terms = numbers | {n: x for n, x in levels.items() if n in named and x.shape[1] <= _FEW_LEVELS}
    for pair in itertools.combinations(sorted(terms, key=order), 2):
        one, other = (sparse.csr_array(terms[name]) for name in pair)
        product = sparse.hstack([one.multiply(other[:, [i]]) for i in range(other.shape[1])])
        words = f"An interaction of {pair[0]} and {pair[1]}"
        yield Proposal(
            "interaction", words, Shifted([one, other, product]), Shifted([one, other]), pair
        )
    for (name, x), (group, dummies) in itertools.product(numbers.items(), levels.items()):
        if name != group and dummies.shape[1] > _FEW_LEVELS:
            both = [x, dummies] + ([numbers[group], x * numbers[group]] if group in numbers else [])
            mends = Shifted([*both, dummies.multiply(x)]), Shifted(both)
            words = f"A slope of {name} that varies by {group}"
            yield Proposal("varying slope", words, *mends, (name, group), within_groups=True)


def _standard(values: Array) -> Array:
    """With mean 0 and sd 1; missing values are at the mean, and no row is far enough to rule."""
    values = np.asarray(values, float)
    return np.asarray(np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values)).clip(-5, 5))


def _explained(values: Array, x: Array) -> float:
    """The share of the values' variance that a parabola in ``x`` explains."""
    design = np.column_stack([np.ones(len(x)), x, x**2])
    return float(np.var(design @ np.linalg.lstsq(design, values)[0]) / (np.var(values) + 1e-300))
