"""Sharing out, on functions whose right shares are known."""

import numpy as np
import pytest

from pacsquared._analysis.explaining.background import Background
from pacsquared._analysis.explaining.game import Game

RNG = np.random.default_rng(0)


def played(function, columns, **options):
    """Three rows against 16. Also return how many cells were read."""
    cells, others, read = RNG.normal(size=(columns, 3)), RNG.normal(size=(columns, 16)), []

    def predict(mixed, rows):
        read.append(mixed.size)
        return function(mixed)

    background = Background(others, RNG.dirichlet(np.full(16, 9)))
    return Game(predict, cells, background, 1000).parts(**options), cells, background, sum(read)


@pytest.mark.parametrize("columns", [4, 9, 300])
def test_factors_are_the_relativities_of_a_tariff(columns):
    slopes = np.r_[0.5, -0.3, 0.2, np.zeros(columns - 3)]
    found, cells, (others, weights), _ = played(lambda x: np.exp(slopes @ x), columns)
    assert found.base == pytest.approx(np.exp(slopes @ others) @ weights)
    assert found.base * found.factors.prod(axis=1) == pytest.approx(np.exp(slopes @ cells))
    assert found.factors[0] / found.factors[1] == pytest.approx(
        np.exp(slopes * (cells[:, 0] - cells[:, 1]))
    )
    assert found.factors[:, 3:] == pytest.approx(1)


def test_ten_times_the_columns_cost_about_ten_times_the_work_and_lose_no_large_value():
    work = []
    for columns in (200, 2000):
        slopes = RNG.permutation(np.r_[np.ones(10), np.full(columns - 20, 0.01), np.zeros(10)])
        found, cells, (others, weights), read = played(slopes.__matmul__, columns)
        right = slopes * (cells.T - others @ weights)
        assert found.values.sum(axis=1) == pytest.approx(right.sum(axis=1))
        assert found.values == pytest.approx(right, abs=0.012)
        assert found.values[:, slopes == 0] == pytest.approx(0, abs=1e-12)
        work.append(read)
    assert work[1] < 20 * work[0]


def test_progress_is_shown_if_asked_for(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for progress in (False, True):
        played(lambda x: x[0], 2, progress=progress)
        assert ("Explaining" in capsys.readouterr().err) == progress


@pytest.mark.parametrize("mean", [0.5, 7.0, 60.0])
def test_a_background_has_the_mean_that_it_is_given(mean):
    pool = RNG.normal(size=(2, 1024))
    cells, weights = Background.standing_for(pool, np.exp(2 * pool[0]), mean, 16)
    assert np.exp(2 * cells[0]) @ weights == pytest.approx(mean)
