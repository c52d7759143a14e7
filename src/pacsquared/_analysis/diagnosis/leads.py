"""Where a gain comes from: ranges of features, parameters, and the shape of the errors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from scipy.special import ndtri

from pacsquared._analysis.diagnosis.crossfit import Arm
from pacsquared._analysis.diagnosis.evidence import Sample
from pacsquared._arrays import Array
from pacsquared._core.distributions.distribution import Distribution, pit_ranges
from pacsquared.errors import InputError

_MOST_LEADS = 5
MOST_PARAMETERS = 64
_MOST_COLUMNS = 256
_LEAST_ROWS = 20
_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_STANDARD_ERRORS = 4.0  # Many ranges are searched.
_CAP = 8.0
_LEAST_WORTH = 0.01

Parameters = Mapping[str, tuple[int, Any]]
"""For each name, the position of a leaf in the parameter tree, and an index into that leaf."""


@dataclass(frozen=True)
class Feature:
    """A column in which to look for leads. With ``levels``, its values number them."""

    name: str
    values: Array
    levels: Sequence[str] | None = None
    date: bool = False


@dataclass(frozen=True)
class Region:
    """Rows that gain clearly more than the rest.

    Attributes:
        feature, condition: Which rows, as in "age" and "> 61".
        rows: How many they are.
        gain, gain_elsewhere: Their mean gain and that of the rest, in nats a row.
    """

    feature: str
    condition: str
    rows: int
    gain: float
    gain_elsewhere: float


@dataclass(frozen=True)
class Spread:
    """A parameter on which the second-order members go on disagreeing.

    Attributes:
        first_order, second_order: Its standard deviation over each fit's members.
        worth: The nats a row that are lost when all members take its mean.
    """

    parameter: str
    first_order: float
    second_order: float
    worth: float


def array_features(arrays: Any, rows: int) -> list[Feature]:
    """Return the columns of a tree of arrays, named by their paths. Very wide ones are skipped."""
    features = []
    if hasattr(arrays, "columns"):
        arrays = {str(name): np.asarray(arrays[name]) for name in arrays.columns}
    for path, leaf in jax.tree.leaves_with_path(arrays, lambda node: isinstance(node, list)):
        name, array = _name(path) or "x", np.asarray(leaf)
        if array.shape[:1] != (rows,):
            raise InputError(f"feature {name!r} needs {rows} rows, not shape {array.shape}")
        for index in np.ndindex(array.shape[1:]) if array[:1].size <= _MOST_COLUMNS else ():
            label, column = f"{name}{list(index) or ''}", array[:, *index]
            if column.dtype.kind in "OSUT":
                levels, codes = np.unique(column.astype(str), return_inverse=True)
                features.append(Feature(label, codes, levels.tolist()))
            else:
                features.append(Feature(label, column.astype(float)))
    return features


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def regions(features: Sequence[Feature], gains: Array, sample: Sample) -> list[Region]:
    """Return the range of each feature that stands out most, if any does; the clearest first."""
    capped, found = np.minimum(gains, _CAP), []
    for feature in features:
        ranges = [
            (_contrast(capped, inside, sample), condition, inside)
            for condition, inside in _ranges(feature)
            if _LEAST_ROWS <= inside.sum() <= len(inside) - _LEAST_ROWS
        ]
        if ranges and (best := max(ranges, key=lambda each: each[0]))[0] > _STANDARD_ERRORS:
            contrast, condition, inside = best
            here, rest = (np.average(gains, weights=sample.weights * m) for m in (inside, ~inside))
            region = Region(feature.name, condition, int(inside.sum()), float(here), float(rest))
            found.append((contrast, region))
    return [region for _, region in sorted(found, key=lambda each: -each[0])[:_MOST_LEADS]]


def _ranges(feature: Feature) -> Iterator[tuple[str, Array]]:
    values = feature.values
    missing = np.isnan(values) if feature.levels is None else values < 0
    yield "is missing", missing
    if feature.levels is not None:
        for code in np.flatnonzero(np.bincount(values[~missing].astype(int)) >= _LEAST_ROWS):
            yield f"is {feature.levels[int(code)]!r}", values == code
    elif not missing.all():
        cuts = np.unique(np.quantile(values[~missing], _QUANTILES, method="lower"))
        words = [str(np.datetime64(int(c), "D")) if feature.date else f"{c:.4g}" for c in cuts]
        for i, (cut, word) in enumerate(zip(cuts, words, strict=True)):
            yield f"≤ {word}", values <= cut
            yield f"> {word}", values > cut
            for end, end_word in zip(cuts[i + 1 :], words[i + 1 :], strict=True):
                yield f"from {word} to {end_word}", (values > cut) & (values <= end)


def _contrast(gains: Array, inside: Array, sample: Sample) -> float:
    """By how many standard errors the rows inside gain more than the others."""
    (here, error), (rest, other_error) = (
        Sample(sample.weights[rows], sample.units[rows]).mean(gains[rows])
        for rows in (inside, ~inside)
    )
    # One group alone has no standard error, and shows nothing.
    return float(np.nan_to_num((here - rest) / np.maximum(np.hypot(error, other_error), 1e-12)))


def named_parameters(members: Any) -> Parameters:
    """Name each number in a tree of stacked parameters, or each array if there are many."""
    leaves = jax.tree.leaves_with_path(members)
    singly = sum(leaf[0].size for _, leaf in leaves) <= MOST_PARAMETERS
    names = {}
    for position, (path, leaf) in enumerate(leaves):
        name = _name(path) or "parameters"
        for index in np.ndindex(leaf.shape[1:] if singly else ()):
            names[f"{name}{list(index) or ''}"] = (position, index)
    return names


def spreads(first: Arm, second: Arm, parameters: Parameters) -> list[Spread]:
    """Return the parameters whose spread the second-order fit needs; the most needed first."""
    pairs = [list(zip(arm.trials, arm.favourites(), strict=True)) for arm in (first, second)]
    narrow, wide = ([trial.members(candidate) for trial, candidate in pair] for pair in pairs)
    weights = [second.split.weights[fold.held] for fold in second.split.folds]

    def score(folds: list[Any]) -> float:
        rows = [
            trial.score(c, members) for (trial, c), members in zip(pairs[1], folds, strict=True)
        ]
        return float(np.average(np.concatenate(rows), weights=np.concatenate(weights)))

    whole, found = score(wide), []
    for name, place in list(parameters.items())[:MOST_PARAMETERS]:
        worth = whole - score([_collapsed(members, *place) for members in wide])
        if worth >= _LEAST_WORTH:
            found.append(Spread(name, _deviation(narrow, *place), _deviation(wide, *place), worth))
    return sorted(found, key=lambda spread: -spread.worth)[:_MOST_LEADS]


def _collapsed(members: Any, position: int, index: Any) -> Any:
    leaves, tree = jax.tree.flatten(members)
    leaves[position] = leaf = np.array(leaves[position])
    leaf[:, *index] = leaf[:, *index].mean(axis=0)
    return jax.tree.unflatten(tree, leaves)


def _deviation(folds: list[Any], position: int, index: Any) -> float:
    values = [np.asarray(jax.tree.leaves(members)[position])[:, *index] for members in folds]
    return float(np.sqrt(np.var(values, axis=1).mean()))


def symptom(predicted: Distribution, y: Array) -> str | None:
    """Name the plainest way in which outcomes depart from their predictive distributions."""
    below, through = pit_ranges(predicted, y)
    pit = below + (through - below) * np.random.default_rng(0).random(below.shape)
    z = ndtri(np.clip(pit, 1e-6, 1 - 1e-6)).ravel()
    if (deviation := z.std()) > 1.15:
        return "over-dispersion"
    z = (z - z.mean()) / max(deviation, 1e-12)
    skew, kurtosis = np.mean(z**3), np.mean(z**4)
    if kurtosis < 2.5:
        return "two modes or a flat top"
    # Lone outliers move the third moment too, but not the median.
    if abs(skew) > 0.5 and abs(np.median(z)) > 0.1:
        return "skew"
    return "heavy tails" if kurtosis > 3.5 else None
