"""An unfamiliar row's prediction, as a mixture of familiar rows' predictions.

There is a fixed number of equally likely scenarios. In each, an unknown cell has another plausible
value; and a number beyond the range is brought back to its edge, from where the prediction is
carried on by another plausible amount.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.distributions.members import average, log_average
from pacsquared._core.distributions.mixing import EVERY_MEMBER, Mixing
from pacsquared._core.likelihoods.base import Positive
from pacsquared._core.targets.heads import Heads
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.extrapolation import STEPS, carried_on
from pacsquared._tables.familiarity.marginals import Numbers
from pacsquared._tables.familiarity.profile import normal_nodes, unstacked
from pacsquared._tables.familiarity.screening import Screen, Screened
from pacsquared._tables.familiarity.thinning import thinned
from pacsquared._tables.mixture import Blend

SCENARIOS = 16
_NODES = normal_nodes(SCENARIOS)
_WHOLE_CYCLES = np.array([364.0, 7.0, 1.0])  # Days that leave a date's year, week or day in place.
_FARTHEST = 1e6
_LINKED = 0.8  # A correlation.


@dataclass(frozen=True, eq=False)
class Widened:
    """Heads of some rows. For numbers, one more member speaks for the unfamiliar rows alone."""

    each: list[Heads]
    deviations: Array
    rows: Screened

    def distribution(self, blend: Blend) -> Any:
        """Mix them by the blend's weights. Unfamiliar rows may leave the targets' range."""
        extra, scaling = len(self.each) - len(blend.members), blend.response.scaling
        free = np.where(self.rows.unfamiliar, np.inf, 0)[:, None]
        scaling = replace(scaling, most=scaling.most + free, ceiling=scaling.ceiling + free)
        longer = replace(
            blend,
            response=replace(blend.response, scaling=scaling),
            weights=np.r_[blend.weights, [1.0] * extra],
            log_factors=np.r_[blend.log_factors, [0.0] * extra],
        )
        predicted = longer.distribution(self.each, self.deviations, self.rows.log_exposure)
        if not extra:
            return predicted
        shares, owners = predicted.mixing.shares, predicted.mixing.owners
        owners = np.where(owners < len(blend.members), owners, EVERY_MEMBER)
        return predicted.replace(mixing=Mixing(blend.weights, shares, owners))


def widened(
    blend: Blend, encoder: Encoder, encode: Callable[..., Any], screen: Screen, rows: Screened
) -> Widened:
    each, deviations = blend.heads(rows)
    response, marked = blend.response, rows.unfamiliar

    def heads_of(values: Array) -> list[Heads]:
        parsed = unstacked(screen.columns, values)
        return blend.heads(encode(parsed, np.ones(values.shape[1])))[0]

    periods = np.zeros((len(screen.columns), 1))
    periods[~screen.categories] = (encoder.cycles * _WHOLE_CYCLES).max(axis=1, initial=0)
    width = len(screen.columns) + sum(heads.raw[:, :, 0].size for heads in each)
    parts = [
        _mixed(blend, *_scenarios(blend, screen, periods, rows.values[:, block], heads_of))
        for block in blocks(rows.values.shape[1], block_rows(SCENARIOS * width))
    ]
    found = [Heads.end_to_end(own) for own in zip(*parts, strict=True)]
    if response.classifies:
        each = [_replaced(own, marked, new) for own, new in zip(each, found, strict=True)]
    else:
        idle = np.repeat(each[0].raw[:, :1], len(found[0].shares), axis=1)
        each = [Heads(raw, shares * ~marked) for raw, shares in each] + [
            _replaced(Heads(idle, np.zeros(idle.shape[1:3])), marked, found[0])
        ]
    return Widened(each, deviations, rows)


def _replaced(heads: Heads, rows: Array, new: Heads) -> Heads:
    raw, shares = heads.raw.copy(), heads.shares.copy()
    raw[:, :, rows], shares[:, rows] = new
    return Heads(raw, shares)


def _scenarios(
    blend: Blend,
    screen: Screen,
    periods: Array,
    values: Array,
    heads_of: Callable[[Array], list[Heads]],
) -> tuple[list[Heads], Array, Array]:
    """Return members' heads, their centres and the moves to make, over ``[scenarios, rows]``."""
    outside, rows = screen.outside(values), values.shape[1]
    unseen, beyond = outside & screen.categories, outside & ~screen.categories
    unknown = screen.gaps(values) | unseen
    gappy, far = unknown.any(axis=0), beyond.any(axis=0)
    anchors, inward, steps = _anchored(screen, periods, values, beyond)
    filled = np.repeat(anchors[:, None], SCENARIOS, axis=1)
    if gappy.any():
        filled[:, :, gappy] = screen.profile.imputed(
            anchors[:, gappy], unknown[:, gappy], SCENARIOS
        )
    # An unseen level is like any one of the known levels, however rare and whatever the row.
    levels = screen.profile.edges[1, :, None] + 1
    for j in np.flatnonzero(unseen.any(axis=1)).tolist():
        filled[j][:, unseen[j]] = ((_dealt(j) + 0.5) / SCENARIOS * levels[j] // 1)[:, None]
    distinct = gappy | (np.arange(SCENARIOS) == 0)[:, None]
    place = np.where(distinct, np.cumsum(distinct).reshape(distinct.shape) - 1, np.arange(rows))
    wanted = inward[:, None, far] * STEPS[1:, None]
    taken = _whole(wanted, periods[:, None])
    themselves = np.where(unknown, filled[:, 0], values)[:, None, far]
    probes = np.hstack([filled[:, :1, far] + taken, themselves])
    each = heads_of(np.hstack([filled[:, distinct], probes.reshape(len(values), -1)]))
    pooled, doubt = Heads.mixed(each, blend.weights), np.array(1 / screen.profile.rows)
    centres = np.moveaxis(blend.response.centre(pooled), 0, -1)
    if blend.response.classifies:
        centres = centres - _mean(np.moveaxis(centres, -1, 0))[..., None]
        chances = softmax(centres[place[0, far]], axis=-1)
        doubt = doubt / (doubt + chances * (1 - chances))  # Rows say little of a rare class.
        steps = steps / (1 + steps)  # Far along any line, a logit would say that all is certain.
    elif blend.response.likelihood.has_scale:
        raw, shares = pooled.take(place[0, far])
        noise = average(shares, np.exp(2 * np.maximum(raw[1], blend.response.scaling.floor)))
        doubt = doubt * noise[..., None]
    own = centres[place]
    edge = own[:1, far]
    probed = centres[distinct.sum() :].reshape(len(STEPS), *edge.shape[1:])
    # Where a date went a whole cycle, and so further than wanted, the path is interpolated.
    part = np.divide(wanted, taken, np.ones(taken.shape), where=taken != 0).min(axis=0)
    path = np.concatenate([edge, edge + part[..., None, None] * (probed[:-1] - edge)])
    trend, variance = np.zeros((2, *own.shape[1:]))
    trend[far], variance[far] = carried_on(path, probed[-1], steps[far, None, None], doubt)
    if blend.response.classifies:  # With distance, the trend turns into doubt.
        lost = steps[:, None, None] * trend
        trend, variance = trend - lost, variance + lost**2
    # A few levels understate how levels vary: this is close to Student's interval for one more.
    few = np.max(unseen * 4 / np.maximum(levels - 1, 1), axis=0)
    variance += few[:, None, None] * _mean((own - _mean(own)) ** 2)
    nodes = _NODES[np.transpose([_dealt(len(values) + k) for k in range(own[0, 0].size)])]
    moves = trend + np.sqrt(variance) * nodes.reshape(SCENARIOS, 1, *own.shape[2:])
    positive = isinstance(blend.response.likelihood, Positive)
    if positive or blend.response.deviance in ("counts", "amounts"):
        moves = np.minimum(moves, np.log1p(np.abs(moves)))  # The mean goes straight, not its log.
    return [heads.take(place.ravel()) for heads in each], own + moves, moves


def _anchored(
    screen: Screen, periods: Array, values: Array, beyond: Array
) -> tuple[Array, Array, Array]:
    """Bring numbers back within reach.

    Returns:
        The rows brought back; a step from there, away from where they were, that takes some column
        to the middle of its values; and how many such steps they were brought back by.
    """
    # Quarters, so that the largest floats subtract.
    quarter, fences, edges = values / 4, screen.fences / 4, screen.profile.edges[..., None] / 4
    # From the fence, where the members' own word stands, the anchor slides in to the edge.
    fenced = np.clip(quarter, *fences)
    slid = np.where(
        quarter > edges[1],
        np.maximum(2 * fenced - quarter, edges[1]),
        np.minimum(2 * fenced - quarter, edges[0]),
    )
    middles, plain = np.zeros((len(values), 1)), ~screen.categories & (periods == 0)
    shares, loadings = np.zeros(values.shape), screen.profile.copula.loadings
    leaders = np.flatnonzero(beyond.any(axis=1))
    linked = (np.abs(loadings @ loadings[leaders].T) > _LINKED) & plain & plain[leaders].T
    for j in np.union1d(leaders, np.flatnonzero(linked.any(axis=1))):
        if isinstance(marginal := screen.profile.marginals[j], Numbers):
            middles[j] = np.median(marginal.corners[0] / 4)  # Ties count once, so it is inside.
    # Columns that rise and fall together come back together, or the row would be like no other.
    for j, followers in zip(leaders, linked.T, strict=True):
        rows = beyond[j]
        share = (slid - quarter)[j, rows] / (middles[j] - quarter[j, rows])
        shares[np.ix_(followers, rows)] = np.maximum(shares[np.ix_(followers, rows)], share)
    led = quarter + shares * (middles - quarter)
    follows = np.abs(led - quarter) > 1.001 * np.where(beyond, np.abs(slid - quarter), 0)
    slid, beyond = np.where(follows, led, slid), beyond | follows
    back = np.where(beyond, slid - quarter, 0)
    room = np.abs(slid - middles)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        each = np.where(beyond & (room > 0), np.minimum(np.abs(back) / room, _FARTHEST), 0)
    steps = each.max(axis=0)
    inward = np.where(each > 0, np.sign(back) * room * each / np.maximum(steps, 1e-300), 0)
    anchors = np.where(periods > 0, quarter + _whole(back, periods / 4), slid)
    return np.where(beyond, 4 * anchors, values), 4 * inward, steps


def _whole(moves: Array, periods: Array) -> Array:
    """Round moves of dates outward to whole cycles, so that a Monday noon stays one."""
    with np.errstate(invalid="ignore", divide="ignore"):
        whole = np.sign(moves) * np.ceil(np.abs(moves) / periods) * periods
    return np.where(periods > 0, whole, moves)


def _mean(values: Array) -> Array:
    return average(np.full(len(values), 1 / len(values)), values)


def _dealt(seed: int) -> Array:
    return np.random.default_rng(seed).permutation(SCENARIOS)


def _mixed(blend: Blend, each: list[Heads], centres: Array, moves: Array) -> list[Heads]:
    """Mix the scenarios: within each member for classes, and into one member for numbers."""
    response, rows = blend.response, moves.shape[1]
    shift = np.moveaxis(moves.reshape(-1, *moves.shape[2:]), -1, 0)
    for heads in each:
        response.likelihood.restrain(heads.raw, response.scaling)
    each = [response.moved(heads, shift) for heads in each]
    if response.classifies:
        even = np.full(SCENARIOS, 1 / SCENARIOS)
        split = (response.centre(heads).reshape(len(shift), SCENARIOS, rows, 1) for heads in each)
        return [Heads.of(log_average(even, own.swapaxes(0, 1))) for own in split]
    raw, shares = Heads.mixed(each, blend.weights / SCENARIOS)
    raw = raw.reshape(*raw.shape[:2], SCENARIOS, rows, -1)
    if response.likelihood.has_scale:
        factors = np.repeat(blend.log_factors, [len(heads.shares) for heads in each])
        blur = _blur(centres[..., 0])
        raw[1] = np.log(np.hypot(np.exp(raw[1] + factors[:, None, None, None]), blur) + 1e-300)
    pooled = Heads(raw.reshape(len(raw), -1, *raw.shape[3:]), shares.reshape(-1, rows))
    return [thinned(pooled, response.likelihood)]


def _blur(centres: Array) -> Array:
    """A width that closes the gaps between scenarios, but not between heaps of equal ones."""
    second = np.sort(np.abs(centres[:, None] - centres), axis=0)[2]
    sd = np.sqrt(_mean((centres - _mean(centres)) ** 2))
    return np.asarray(np.minimum(0.6 * second, 0.4 * sd))
