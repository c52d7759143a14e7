"""Allowing for unfamiliar cells in a model that must stay monotone.

Scenarios depend on all of a row's cells, so they would turn it. A row instead gets the shift and
the widening that they give the same row with typical values in its constrained columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import average
from pacsquared._core.targets.heads import Heads
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.profile import unstacked
from pacsquared._tables.familiarity.scenarios import widened
from pacsquared._tables.familiarity.screening import Screen, Screened
from pacsquared._tables.mixture import Blend


def steadily_widened(
    blend: Blend, encoder: Encoder, encode: Callable[..., Any], screen: Screen, rows: Screened
) -> Any:
    predicted, values, response = blend.predict(rows), rows.values.copy(), blend.response
    for j in np.flatnonzero(~screen.categories)[encoder.signs != 0]:
        values[j, ~np.isnan(values[j])] = screen.profile.marginals[j].quantile(np.array(0.5))
    parsed = unstacked(screen.columns, values)
    typical: Any = screen.screened(encode(parsed, np.ones(values.shape[1])), parsed)
    if not hasattr(typical, "unfamiliar"):
        return predicted
    places = np.flatnonzero(rows.unfamiliar)[typical.unfamiliar]
    typical = typical.take(typical.unfamiliar)
    each, own = widened(blend, encoder, encode, screen, typical).each, blend.heads(typical)[0]
    wide = Heads.mixed(each, np.r_[blend.weights, 1.0][: len(each)])
    plain = Heads.mixed(own, blend.weights)
    moves = np.zeros((len(response.centre(plain)), rows.rows, plain.raw.shape[-1]))
    moves[:, places] = response.centre(wide) - response.centre(plain)
    if response.classifies:
        return predicted.shifted(moves[..., 0].T)
    logs = np.zeros(moves.shape[1:])
    if response.likelihood.has_scale:
        factors = np.repeat(blend.log_factors, [len(heads.shares) for heads in own])
        plain.raw[1] = np.maximum(plain.raw[1] + factors[:, None, None], response.scaling.floor)
        within, between = _variances(plain)
        logs[places] = np.log(np.maximum((sum(_variances(wide)) - between) / within, 1)) / 2
    moves = moves[0] * response.scaling.spread
    return predicted.shifted(moves.reshape(predicted.shape)).widened(logs.reshape(predicted.shape))


def _variances(heads: Heads) -> tuple[Array, Array]:
    """Within and between the heads, on the link's scale."""
    raw, shares = heads
    gaps = raw[0] - average(shares, raw[0])
    return average(shares, np.exp(2 * np.minimum(raw[1], 40))), average(shares, gaps**2)
