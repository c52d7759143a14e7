"""The responses that could suit a numeric target, and its values in the units of each."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.support import Support
from pacsquared._core.families.linked import Link
from pacsquared._core.families.normal import OPEN, expected_between
from pacsquared._core.likelihoods import BY_NAME
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling, least_scale, skewness
from pacsquared._core.outcomes import Outcomes
from pacsquared._tables.findings import Findings
from pacsquared._tables.learners.response import Response
from pacsquared._tables.settings import Settings
from pacsquared.errors import InputError

_BEYOND = 0.1  # Where a pile stands for learners that need a point, beyond its bound.
_KNEE = 1.5
_MOSTLY_ZERO = 0.7
_FEW_ROWS = 200


def responses(
    outcomes: Outcomes, log_exposure: Array, found: Findings, settings: Settings, exposed: bool
) -> dict[str, Response]:
    """Return, by name, the response that was asked for, or those that held-out rows must judge."""
    y, (low, high) = outcomes.y, settings.declared
    if settings.likelihood == "auto":
        options = _exposed_options(y, found) if exposed else _options(outcomes, found, settings)
        support = Support(low, high, y.mean(axis=0).squeeze(), y.std(axis=0).squeeze())
    else:
        options, support = _named(outcomes, settings), Support(low, high)
    linked = all(isinstance(option, Link) for option in options.values())
    if not linked and (
        low not in (0, -math.inf) or high < math.inf or (low == 0 and not _starts_at_zero(options))
    ):
        raise InputError(
            'these bounds need the likelihood "auto", "normal" or "lognormal", and no exposure'
        )
    return {
        name: replace(_response(option, outcomes, log_exposure), support=support)
        for name, option in options.items()
    }


def training_targets(response: Response, outcomes: Outcomes) -> tuple[Array, Array | None]:
    """Return ``Problem.y`` and ``Problem.ends``."""
    if response.likelihood != Normal():
        return response.scaled(outcomes.y), None
    link, scaling, y = response.link or Link(), response.scaling, outcomes.y
    least, most = (y, y) if outcomes.ends is None else outcomes.ends.T[..., None]
    latent = link.latent(y), link.below(least), link.above(most)
    z, low, high = (
        np.clip((each - scaling.centre) / scaling.spread, -OPEN, OPEN) for each in latent
    )
    if not link.step:
        margin = np.maximum(_BEYOND, 3 * np.exp(scaling.floor))
        z = np.where(
            y <= link.low, np.maximum(high - margin, -8), np.where(y >= link.high, low + margin, z)
        )
    if outcomes.ends is not None:
        z = np.where(least < most, expected_between(low, high), z)
    ends = np.stack([low, high], axis=-1).astype(np.float32)
    return z.astype(np.float32), ends if (ends[..., 0] < ends[..., 1]).any() else None


def _starts_at_zero(options: dict[str, Any]) -> bool:
    return all(
        isinstance(each, Link) or not each.in_support(np.array(-1.0)) for each in options.values()
    )


def _named(outcomes: Outcomes, settings: Settings) -> dict[str, Any]:
    given, (low, high) = settings.likelihood, settings.declared
    if given == "normal":
        return {given: Link(low, high)}
    if given == "lognormal":
        return {given: Link(max(low, 0.0), high, offset=0.0, knee=_KNEE * float(outcomes.y.max()))}
    return {given: BY_NAME[given]} if isinstance(given, str) else {type(given).__name__: given}


def _options(outcomes: Outcomes, found: Findings, settings: Settings) -> dict[str, Any]:
    """The plainest comes first."""
    y, link = outcomes.y, Link(found.low, found.high)
    if step := found.step:  # Beyond an open end there is room for half as many values again.
        room = step * max(3, math.ceil(np.ptp(y) / step / 2))
        below = min(room, (y.min() - found.low) // step * step if found.low > -math.inf else room)
        above = min(room, (found.high - y.max()) // step * step if found.high < math.inf else room)
        link = Link(float(y.min() - below), float(y.max() + above), step)
    rounded = "rounded " * bool(step)
    options: dict[str, Any] = {f"{rounded}normal": link}
    if (
        not found.skewed
        or settings.bounds is None
        or _reaches_below_zero(settings)
        or settings.hidden == ()
    ):
        return options
    zeros = bool((y[outcomes.exact] == 0).any())
    offset = step or (float(np.quantile(y[y > 0], 0.1)) if zeros else 0.0)
    knee = _KNEE * (float(y.max()) + offset)
    options[f"{rounded}lognormal"] = replace(link, low=max(link.low, 0.0), offset=offset, knee=knee)
    if len(y) < _FEW_ROWS and not (zeros or step) and outcomes.ends is None and _even_in_logs(y):
        options = dict(reversed(options.items()))  # Held-out rows are too few to show it.
    if settings.objective == "crps":
        return options
    if outcomes.ends is None and found.high == math.inf and found.low <= 0:
        by_mean = _exposed_options(y, found)
        # For small counts, or where few rows make up the total, a model of the mean is safer.
        sparse = (step == 1 and zeros) or (not step and np.mean(y == 0) > _MOSTLY_ZERO)
        options = by_mean | options if sparse else options | by_mean
    return options


def _even_in_logs(y: Array) -> bool:
    return bool(abs(skewness(np.log(y))) < skewness(y) / 2)


def _exposed_options(y: Array, found: Findings) -> dict[str, Any]:
    """Likelihoods whose first parameter is the logarithm of the mean."""
    if y.min() < 0:
        raise InputError("an exposure needs counts or amounts, but the target has values below 0")
    names = ["negative-binomial"] * found.whole
    if not found.whole or np.median(y[y > 0]) > 30:
        names = [*names[: int(y.max() < 1e4)], "gamma" if y.min() > 0 else "hurdle-gamma"]
    return {name: BY_NAME[name] for name in names}


def _response(option: Any, outcomes: Outcomes, log_exposure: Array) -> Response:
    if isinstance(option, Link):
        return _latent(option, outcomes, log_exposure)
    response = Response.fit(
        option, outcomes.y, outcomes.weights, np.exp(log_exposure.astype(float))
    )
    levels = response.scaled(outcomes.y).astype(float)
    if option.takes_exposure:
        levels = np.log(np.maximum(levels, 1e-30)) - response.scaling.offset - log_exposure[:, None]
    return response.limited(levels)


def _latent(link: Link, outcomes: Outcomes, log_exposure: Array) -> Response:
    """The target is scaled by its plain mean and sd, since every part of it counts in a mean."""
    y = outcomes.y
    z = link.latent(y)
    usable = np.isfinite(z).all(axis=1)
    centre = np.average(z[usable], axis=0, weights=outcomes.weights[usable])
    spread = np.maximum(z[usable].std(axis=0), 1e-12 * np.abs(centre))
    least = np.array([0.1 * link.step or least_scale(column) for column in y.T])
    if link.offset is not None:
        least /= np.quantile(y[y > 0], 0.9) + link.offset
    inside = z[usable & ((y > link.low) & (y < link.high)).all(axis=1)]
    widest = np.maximum(inside.std(axis=0) / spread, 1) if len(inside) else np.ones(len(spread))
    # A pile needs a member that is narrow enough to lie beyond its bound.
    coarsest = 0.3 if ((y <= link.low) | (y >= link.high)).any() else np.inf
    offset, floor = (
        -log_exposure.mean(dtype=float) / spread,
        np.log(np.clip(least / spread, 1e-6, coarsest)),
    )
    scaling = Scaling(centre, spread, offset, floor, np.log(widest))
    scaling = Scaling(*np.broadcast_arrays(*vars(scaling).values()))
    response = Response(
        Normal(), scaling, np.zeros((2, len(spread))), None if link == Link() else link
    )
    levels = (z[usable] - centre - log_exposure[usable, None]) / spread - offset
    return response.limited(levels, censored=outcomes.ends is not None)


def _reaches_below_zero(settings: Settings) -> bool:
    return settings.bounds != "auto" and settings.declared[0] < 0
