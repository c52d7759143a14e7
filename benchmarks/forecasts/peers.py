"""The peers' quantiles, as ``[levels, rows]``. Both are fitted afresh at each origin."""

import numpy as np
import pandas as pd

from benchmarks.forecasts.panels import LEVELS, Panel


def _wide(panel: Panel, past: pd.DataFrame, future: pd.DataFrame) -> pd.DataFrame:
    """The past on a regular grid that ends at the origin."""
    steps = pd.date_range(past.time.min(), future.time.max(), freq=panel.frequency)
    wide = past.pivot_table("y", "time", "series")
    return wide.reindex(steps[: -future.ahead.max()])


def _picked(quantiles: np.ndarray, wide: pd.DataFrame, future: pd.DataFrame) -> np.ndarray:
    """From ``[levels, steps ahead, series]``. What was never negative stays so."""
    found = np.sort(quantiles[:, future.ahead - 1, wide.columns.get_indexer(future.series)], axis=0)
    return found.clip(0) if wide.min().min() >= 0 else found


def ets(panel: Panel, past: pd.DataFrame, future: pd.DataFrame) -> np.ndarray:
    """statsforecast's AutoETS, told the season's length, with gaps filled by straight lines."""
    from statsforecast.models import AutoETS

    wide, widths, each = _wide(panel, past, future), range(10, 100, 10), []
    names = [*(f"lo-{w}" for w in reversed(widths)), "mean", *(f"hi-{w}" for w in widths)]
    for name in wide:
        history = wide[name].interpolate().dropna().to_numpy()
        found = AutoETS(panel.season).forecast(history, panel.horizon, level=list(widths))
        each.append([found[name] for name in names])
    return _picked(np.transpose(each, (1, 2, 0)), wide, future)


def lightgbm(panel: Panel, past: pd.DataFrame, future: pd.DataFrame) -> np.ndarray:
    """One model of all series and horizons, from lags, rolling means and the calendar.

    It predicts the change from the last season's mean, over the series' usual seasonal change.
    Quantiles add its errors on the latest fifth of the past, horizon by horizon.
    """
    from lightgbm import LGBMRegressor

    wide, season = _wide(panel, past, future), panel.season
    filled = wide.interpolate(limit_area="inside").ffill()
    level, unit = filled.rolling(season, 1).mean(), filled.diff(season).abs().mean() + 1e-9
    known = [filled.shift(lag) for lag in range(min(season, 12) + 1)]
    known += [filled.rolling(n, 1).mean() for n in (3, 2 * season, 4 * season)]
    known.append(level.shift(season))
    steps = pd.date_range(wide.index[0], periods=len(wide) + panel.horizon, freq=panel.frequency)
    origin, series = np.indices(wide.shape)
    x, y = [], []
    for h in range(1, panel.horizon + 1):
        seasonal = [filled.shift(-h % season + k * season) for k in range(3)]
        when = steps[h : h + len(wide)]
        calendar = [np.c_[each] for each in (when.dayofyear, when.dayofweek, when.hour)]
        columns = [(each - level) / unit for each in known + seasonal] + [*calendar, h, series]
        x.append(np.stack(np.broadcast_arrays(*columns), axis=-1))
        y.append((wide.shift(-h) - level) / unit)
    x, y, ahead = np.array(x), np.array(y), np.arange(1, panel.horizon + 1)[:, None, None]
    usable = np.isfinite(y) & (np.random.default_rng(0).random(y.shape) < 40_000 / y.size)
    cut = len(wide) - max(len(wide) // 5, panel.horizon + 2)
    early, late = usable & (origin + ahead < cut), np.isfinite(y) & (origin >= cut - 1)
    model = LGBMRegressor(
        objective="l1", n_estimators=200, learning_rate=0.07, n_jobs=1, verbose=-1
    )
    errors = y[late] - model.fit(x[early], y[early]).booster_.predict(x[late])
    spread = np.array(
        [np.quantile(errors[late.nonzero()[0] == h], LEVELS) for h in range(len(y))]
    ).T
    centre = model.fit(x[usable], y[usable]).booster_.predict(x[:, -1].reshape(-1, x.shape[-1]))
    changes = centre.reshape(len(y), -1) + (spread - spread[len(LEVELS) // 2])[..., None]
    return _picked(level.to_numpy()[-1] + unit.to_numpy() * changes, wide, future)


PEERS = {"AutoETS": ets, "LightGBM": lightgbm}
