"""From parsed columns to the features that members read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.likelihoods.scaling import robust_scale
from pacsquared._core.privacy import blurred
from pacsquared._kernels import interpolated, products, tamed
from pacsquared._reading.schema import Column
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features
from pacsquared._tables.monotone import RAMPS

_KNOTS = 65
_SAMPLE = 100_000
_ONE_HOT_LEVELS = 24
_EMBEDDED_LEVELS = 4096
_LEAST_VALUES_TO_RANK = 6
_MOST_TO_WHITEN = 256
_MOST_TO_RANK = 256  # More get no periodic features, so their ranks would only fill memory.
_PERIODS = np.array([365.2425, 7.0, 1.0])  # In days.


@dataclass(frozen=True)
class Encoder(Stored, kind="encoder"):
    """Statistics of the training rows. Numbers, booleans and dates all count as numeric.

    Attributes:
        centre, spread: For each numeric column, its median and robust scale.
        knots: Each numeric column's quantiles, of values that are averaged five at a time.
        ranked, gappy: Which numeric columns have many values, and which had missing ones.
        cycles: For each numeric column, which of the year, week and day it is encoded by.
        levels: For each category, how many of its most frequent levels are told apart.
        offset, whitening: Map scaled numbers to the directions in which they barely vary.
            Nearly collinear columns hide what they know there, where descent is slowest.
        phases: Whether the place within each cycle is also a number of its own, as the hour is.
        signs: For each numeric column, 1 or -1 if predictions may only rise or only fall with it.
            Such a column gives only inputs that rise with it.
        base: The column that holds a base's prediction for each unit of exposure, or -1.
    """

    centre: Array
    spread: Array
    knots: Array
    ranked: Array
    gappy: Array
    cycles: Array
    levels: Array
    offset: Array
    whitening: Array
    phases: bool = False
    signs: Array | None = None
    base: int = -1

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        values: Sequence[Array],
        time: str | None = None,
        signs: Array | None = None,
    ) -> "Encoder":
        """The ``time`` column counts only by its cycles: its spread is infinite."""
        numeric, categories = _by_kind(columns, values)
        stride = 1 + len(values[0]) // _SAMPLE
        known = [_known(column, stride) for column in numeric]
        scales = np.reshape([robust_scale(column) for column in known], (-1, 2))
        levels = np.linspace(0, 1, _KNOTS)
        knots = [np.quantile(blurred(column), levels, method="lower") for column in known]
        ranked = np.array([len(np.unique(c)) >= _LEAST_VALUES_TO_RANK for c in known], bool)
        ranked &= ranked.sum() <= _MOST_TO_RANK
        timed = np.array([c.name == time for c in columns if c.kind != "category"], bool)
        ranked, scales[timed, 1] = ranked & ~timed, np.inf
        dates = [column.kind == "date" for column in columns if column.kind != "category"]
        cycles = [_cycles(column) & date for column, date in zip(known, dates, strict=True)]
        scaled = [_scaled(c[::stride], *scale) for c, scale in zip(numeric, scales, strict=True)]
        free = np.ones((len(numeric), 1), bool) if signs is None else signs[:, None] == 0
        matrix = np.reshape(scaled, (-1, len(values[0][::stride])))
        offset, whitening = _faint_directions(free * matrix)
        return cls(
            centre=scales[:, 0],
            spread=scales[:, 1],
            knots=np.reshape(knots, (-1, _KNOTS)),
            ranked=ranked & free[:, 0],
            gappy=np.array([np.isnan(column).any() for column in numeric], bool),
            cycles=np.reshape(cycles, (-1, len(_PERIODS))).astype(bool) & free,
            levels=np.array([_count_levels(codes) for codes in categories], np.int64),
            offset=offset,
            whitening=whitening * free.T,
            phases=True,
            signs=signs,
        )

    @property
    def dense_signs(self) -> Array | None:
        """The sign of each of ``dense``, as ``Problem.signs`` has them."""
        if self.signs is None:
            return None
        ramps = np.repeat(self.signs[self._ramped], RAMPS)
        first = np.r_[self.signs, np.zeros(len(self.whitening), int), ramps]
        return np.pad(first, (0, self.sizes[0] - len(first)))

    @cached_property
    def _ramped(self) -> Array:
        return np.flatnonzero(0 if self.signs is None else self.signs)

    @cached_property
    def sizes(self) -> tuple[int, int, int, int]:
        """The widths of ``dense``, ``ranks`` and ``codes``, and the embedding table's rows."""
        large = self.levels[self.levels > _ONE_HOT_LEVELS]
        dense = len(self.centre) + self.gappy.sum() + 2 * self.cycles.sum() + len(self.whitening)
        dense += np.sum(np.minimum(self.levels, _ONE_HOT_LEVELS) + 1) + RAMPS * len(self._ramped)
        phases = self.phases * self.cycles.sum()
        return (
            int(dense + phases),
            int(self.ranked.sum() + phases),
            len(large),
            1 + int(large.sum()),
        )

    def check(self, columns: Sequence[Column]) -> None:
        """Raise ValueError unless the statistics could have come from these columns."""
        most = [len(column.levels) for column in columns if column.kind == "category"]
        numeric = len(columns) - len(most)
        vectors = (self.centre, self.spread, self.ranked, self.gappy, self.offset)
        if not (
            columns
            and {vector.shape for vector in vectors} == {(numeric,)}
            and self.knots.shape == (numeric, _KNOTS)
            and self.cycles.shape == (numeric, len(_PERIODS))
            and self.whitening.shape[1:] == (numeric,)
            and all(flags.dtype == bool for flags in (self.ranked, self.gappy, self.cycles))
            and (self.levels.shape, self.levels.dtype.kind) == ((len(most),), "i")
            and np.all((self.levels >= 0) & (self.levels <= most))
            and np.all(self.spread > 0)
        ):
            raise ValueError("the encoder does not match the columns")

    def encode(
        self, columns: Sequence[Column], values: Sequence[Array], exposure: Array
    ) -> Features:
        rows, kinds = len(exposure), (np.float32, np.float32, np.int32)
        out = [np.empty((rows, n), kind) for n, kind in zip(self.sizes, kinds, strict=False)]
        for block in blocks(rows, block_rows(len(columns))):
            parts = self._encode(*_by_kind(columns, [column[block] for column in values]))
            for array, part in zip(out, parts, strict=True):
                if array.shape[1]:
                    array[block] = np.concatenate(part, dtype=array.dtype).T
        base = None if self.base < 0 else values[self.base] * exposure
        return Features(out[0], out[1], out[2], np.log(exposure).astype(np.float32), base=base)

    def _encode(
        self, numeric: list[Array], categories: list[Array]
    ) -> tuple[list[Array], list[Array], list[Array]]:
        """Return the parts of ``dense``, ``ranks`` and ``codes``, each as ``[inputs, rows]``."""
        x = np.array(numeric, float).reshape(len(numeric), len((numeric or categories)[0]))
        dense, missing = [_scaled(x, self.centre[:, None], self.spread[:, None])], np.isnan(x)
        if len(self.whitening):
            dense.append(tamed(products(self.whitening, dense[0] - self.offset[:, None])))
        places = interpolated(x, self.knots, self._middles)
        places[missing] = 0
        for i in self._ramped:
            place = RAMPS * (1 + places[i]) / 2
            dense.append(np.clip(place - np.arange(RAMPS)[:, None], 0, 1) - 0.5)
        ranks, codes, done = [], [], 0
        for i in self._with_more:
            ranks.append(places[done : i + 1][self.ranked[done : i + 1]])
            dense += [missing[i : i + 1]] * int(self.gappy[i])
            done = i + 1
            for period in _PERIODS[self.cycles[i]].tolist():
                angle = 2 * np.pi / period * x[i]
                # Weeks start on a Monday, and count in whole days.
                days = np.floor(x[i] + 3) + 0.5 if period == 7 else x[i]
                phase = 2 * (days % period) / period - 1
                cycle = np.array([np.sin(angle), np.cos(angle), 1.7 * phase, phase])
                cycle[np.isnan(cycle)] = 0
                dense.append(cycle[: 2 + self.phases])
                ranks += [cycle[3:]] * self.phases
        ranks.append(places[done:][self.ranked[done:]])
        first_row = 1
        for column, levels in zip(categories, self.levels.tolist(), strict=True):
            dense.append(column == np.arange(-1, min(levels, _ONE_HOT_LEVELS))[:, None])
            if levels > _ONE_HOT_LEVELS:
                known = (column >= 0) & (column < levels)
                codes.append(np.where(known, first_row + column, 0)[None])
                first_row += levels
        return dense, ranks, codes

    @cached_property
    def _with_more(self) -> list[int]:
        """The numeric columns that have a flag or cycles."""
        return list(map(int, np.flatnonzero(self.gappy | self.cycles.any(axis=1))))

    @cached_property
    def _middles(self) -> Array:
        """The knots' ranks. Tied knots share the middle of theirs."""
        ends = [own.searchsorted(own) + own.searchsorted(own, "right") - 1 for own in self.knots]
        return np.reshape(ends, self.knots.shape) / (_KNOTS - 1) - 1


def _by_kind(columns: Sequence[Column], values: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    pairs = list(zip(columns, values, strict=True))
    return (
        [array for column, array in pairs if column.kind != "category"],
        [array for column, array in pairs if column.kind == "category"],
    )


def _known(column: Array, stride: int) -> Array:
    known = column[~np.isnan(column)]
    known = known[::stride] if len(known) > _SAMPLE else known
    return known.astype(float) if len(known) else np.zeros(1)


def _scaled(column: Array, centre: Array | float, spread: Array | float) -> Array:
    with np.errstate(over="ignore"):
        return tamed((np.asarray(column, float) - centre) / spread)


def _cycles(days: Array) -> Array:
    """The periods that the dates span more than once, and vary within."""
    with np.errstate(over="ignore"):
        return (np.ptp(days) > 1.5 * _PERIODS) & (np.ptp(days[:, None] % _PERIODS, axis=0) > 0)


def _count_levels(codes: Array) -> int:
    """Levels are numbered by falling frequency. Of very many, those seen once are pooled."""
    counts = np.bincount(codes[codes >= 0])
    repeated = int(np.sum(counts > 1))
    return len(counts) if len(counts) <= _ONE_HOT_LEVELS else min(repeated, _EMBEDDED_LEVELS)


def _faint_directions(scaled: Array) -> tuple[Array, Array]:
    columns, rows = scaled.shape
    offset = scaled.mean(axis=1)
    if not 1 < columns <= min(_MOST_TO_WHITEN, rows // 20):
        return offset, np.zeros((0, columns))
    variances, directions = np.linalg.eigh(np.cov(scaled))
    faint = (variances > 1e-9) & (variances < 0.01)
    return offset, (directions[:, faint] / np.sqrt(variances[faint])).T
