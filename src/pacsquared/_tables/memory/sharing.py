"""How forecasts' errors move together, along a series and across series.

The filter says how much of each error comes from each stretch of the time that is still to pass.
Past forecasts' errors then say how much a series' rows really share, and how much of that, and of
each time's noise, is common to all series.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.copula import Part
from pacsquared._storage.codec import Stored
from pacsquared._tables.memory.filtering import Filter, questions

_EDGES = np.r_[0:4, np.round(4 * 1.3 ** np.arange(30)), np.inf]  # Of those stretches, in steps.
_MOST = 0.99  # Of a row's variance.
_MOST_ROWS, _SERIES_TOGETHER, _FARTHEST = 50_000, 20, 5.0  # The last is in sds.
_ALONG_SD = 0.5  # About how far ``along`` may be from 1, before any error is seen.
_PRIOR_ACROSS = 5.0  # What a guess of ``lasting`` counts for, in units of one row's variance.
_USUALLY_COMMON = 0.25  # Of what lasts. A short history seldom shows a turn that hits all series.
_WANDERING = 0.1  # If less of an error lasts, it is mostly that of a steady series' mean.


@dataclass(frozen=True)
class Sharing(Stored, kind="sharing"):
    """Its methods take the ``recalled`` records of some rows.

    Attributes:
        repeated: Whether a series has several rows for a time.
        along: A factor on the share of their variance that a series' rows have in common.
        lasting, passing: The shares of that, and of the rest, that all series have in common.
    """

    repeated: bool
    along: float = 1.0
    lasting: float = 0.0
    passing: float = 0.0

    def parts(self, found: Filter, rows: Array, count: int) -> tuple[Part, ...]:
        """Of ``count`` known series. New ones share only the error of the mean of those."""
        paths, cell = self._loadings(found, rows)
        series, period = rows["series"] % 2**32, np.round(rows["step"]).astype(np.int64) % 2**31
        common = np.where(rows["gap"] == 0, 1 / max(count, 2), self.lasting)
        shock = self.passing * (1 - np.sum(paths**2, axis=0))
        parts = [
            Part(series, paths * np.sqrt(1 - common)),
            Part(0 * series, paths * np.sqrt(common)),
        ]
        parts += [Part(period, np.sqrt(shock)[None])] * bool(self.passing)
        cells = Part(series * 2**31 + period, np.sqrt(np.maximum(cell - shock, 0))[None])
        return (*parts, *[cells] * self.repeated)

    def fit(self, found: Filter, rows: Any, scores: Array, across: bool) -> Self:
        """Match the products of forecasts' errors ``scores`` with those that the parts imply."""
        turn = np.random.default_rng(0).permutation(rows["series"].max() + 1)[rows["series"]]
        some = np.lexsort((-rows["step"], turn // _SERIES_TOGETHER))[:_MOST_ROWS]
        rows, scores = rows[some], scores[None, some].clip(-_FARTHEST, _FARTHEST)
        scores = scores / np.sqrt(np.mean(scores**2) + 1e-300)
        origin, period = _numbered(rows["origin"]), _numbered(np.round(rows["step"]))
        run, cell = _numbered(origin + 1j * rows["series"]), _numbered(period + 1j * rows["series"])
        paths, shared = self._loadings(found, rows)
        alone, weights = np.arange(len(rows)), 1 / np.bincount(run)[run]
        implied = _pairs(paths, run, alone, weights) + _pairs(
            shared[None] ** 0.5, cell, alone, weights
        )
        count = max(int(np.sum(np.bincount(run) > 1)), 1)
        chance = 2 * count * (1 + implied / count) ** 2 / _ALONG_SD**2
        along = 1 + (_pairs(scores, run, alone, weights) - implied) * implied / (
            implied**2 + chance
        )
        fitted = replace(self, along=float(np.clip(along, 0.1, 4)))
        if not across:
            return fitted
        paths = fitted._loadings(found, rows)[0]
        rest = np.sqrt(1 - np.sum(paths**2, axis=0))[None]
        weights = 1 / np.bincount(period)[period] ** 2
        seen, path, noise = (_pairs(x, period, cell, weights) for x in (scores, paths, rest))
        weights = np.sqrt(np.bincount(run)[run]) / np.bincount(origin)[origin] ** 2
        later, implied = (
            _pairs(x, origin, run, weights) - _pairs(x, period, cell, weights)
            for x in (scores, paths)
        )
        usual = _USUALLY_COMMON * min(float(np.median(1 - rest**2)) / _WANDERING, 1)
        overall = max(seen / (path + noise + 1e-9), usual)
        lasting = np.clip((later + _PRIOR_ACROSS * overall) / (implied + _PRIOR_ACROSS), 0, _MOST)
        passing = np.clip((seen - lasting * path) / (noise + 1e-9), 0, _MOST)
        return replace(fitted, lasting=float(lasting), passing=float(passing))

    def times(self, factor: float) -> Self:
        """Return what holds if the same shared variance is so many times as large a share."""
        return replace(self, along=self.along * factor, passing=min(self.passing * factor, _MOST))

    def _loadings(self, found: Filter, rows: Array) -> tuple[Array, Array]:
        """Return those on a series' path ``[stretches, rows]``, and the share of a time's own."""
        v, gaps = found.variances, rows["gap"].clip(0)
        ahead, at = np.unique(np.clip(rows["step"] - rows["origin"], 0, gaps), return_inverse=True)
        since = np.maximum(ahead - _EDGES[:, None], 0)
        drifted, swung = _drift(found, since), v.swing * -np.expm1(-2 * v.swing_decay * since)
        # A swing that passes within a stretch is shared by only so many of the stretch's rows.
        lasts = np.minimum(2 / np.expm1(v.swing_decay) / np.diff(_EDGES), 1)[:, None]
        added = -np.diff(drifted, axis=0) - np.diff(swung, axis=0) * lasts
        before = rows["carried"] + _drift(found, gaps) - drifted[0, at]
        shares = np.vstack([before, added[: len(added) if v.walk else 0, at]]).clip(0)
        doubt = np.maximum(rows["doubt"], shares.sum(axis=0))
        factor = np.minimum(self.along / (1 + doubt), _MOST / (doubt + 1e-300))
        cell = (doubt - shares.sum(axis=0)) * factor * self.repeated
        return np.sqrt(shares * factor).astype(np.float32), cell


def _drift(found: Filter, gaps: Array) -> Array:
    """The variance that these gaps add to a level."""
    level = replace(found, seasons=np.zeros((2, 0)))
    asked = questions(np.zeros(gaps.size), gaps.ravel())
    return level.run(np.nan_to_num(level.fresh(1)), asked)["drift"].reshape(gaps.shape)


def _numbered(labels: Array) -> Array:
    return np.unique(labels, return_inverse=True)[1]


def _pairs(values: Array, within: Array, apart: Array, weights: Array) -> float:
    """Add up the products of pairs of rows that share a label ``within``, and none ``apart``."""
    weighted = values * np.sqrt(weights)
    together, inner = (
        sum(np.sum(np.bincount(labels, own) ** 2) for own in weighted) for labels in (within, apart)
    )
    return float(together - inner)
