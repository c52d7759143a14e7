"""The filter against the Gaussian process that it stands for, and the clock against calendars."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pacsquared._tables.memory.clock import Clock
from pacsquared._tables.memory.filtering import Filter, Variances, cells, centre, questions


def test_it_conditions_as_a_gaussian_process_does_at_irregular_and_repeated_times():
    v = Variances(3.0, 0.7, 0.2, 0.05, 0.1, 0.8, 0.4, 0.02, 1e12, 0.01)
    found = Filter(np.array(v), np.array([[1 / 7, 0.3], [1.0, 0.5]]), 1.0, 0.0, np.inf)
    rng = np.random.default_rng(0)
    times, ahead = np.r_[0, rng.uniform(0, 30, 20).round(), 30], np.array([30, 31.5, 37, 90])
    y, states = rng.normal(size=22), found.fresh(1)
    found.run(states, cells(np.zeros(22), times, y))
    forecast = found.run(states, questions(np.zeros(4), ahead))

    def kernel(s, t):
        s, k = s[:, None], v.slope_decay
        apart, both = np.abs(s - t), np.minimum(s, t)
        summed = 2 * k * both - 1 + np.exp(-k * s) + np.exp(-k * t) - np.exp(-k * apart)
        waves = np.cos(2 * np.pi * apart / 7) + 0.5 * np.cos(0.6 * np.pi * apart)
        level = v.start + v.walk * both + v.slope * summed / k**2
        swing = v.swing * np.exp(-v.swing_decay * apart)
        return level + swing + v.season * (1 + v.season_walk * both) * waves

    gains = np.linalg.solve(kernel(times, times) + np.eye(22), kernel(times, ahead)).T
    assert_allclose(centre(forecast), gains @ y, rtol=1e-8)
    doubt = np.diag(kernel(ahead, ahead) - gains @ kernel(times, ahead))
    assert_allclose(forecast["doubt"], doubt, rtol=1e-8)


def days(frequency):
    stamps = pd.date_range("2019", periods=60, freq=frequency)
    return ((stamps - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


@pytest.mark.parametrize(
    ("times", "dates", "step"),
    [
        (days("ME"), True, "1 month"),
        (days("QS"), True, "3 months"),
        (days("28D"), True, "28 days"),
        (days("30min"), True, "30 minutes"),
        (201901.0 + np.arange(60) // 12 * 100 + np.arange(60) % 12, False, "1 month"),
        (2019 + np.arange(60) / 4, False, "0.25"),
    ],
)
def test_regular_times_are_whole_steps_despite_gaps(times, dates, step):
    kept = np.delete(np.arange(60), [7, 30, 31])
    clock = Clock.fit(0 * kept, times[kept], dates)
    assert str(clock) == step
    assert clock.steps(times).tolist() == list(range(60))


def test_no_row_is_forecast_from_its_own_time_or_later():
    rng = np.random.default_rng(0)
    series, steps = rng.integers(3, size=900), rng.uniform(0, 300, 900).round(1)
    ahead = steps - Clock("", 0, 1, 50).origins(series, steps, rng)
    assert 0 < ahead.min() < np.median(ahead) < 20 < ahead.max() <= 51
