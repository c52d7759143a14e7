"""Diagnoses of a Model and of a NumPyro model."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.stats import norm

import pacsquared as p2

ROWS = 600
X, NOISE, COIN = np.random.default_rng(0).normal(size=(3, ROWS))


def init(key):
    return dict(
        zip(("intercept", "slope", "log_sd"), 0.3 * jax.random.normal(key, (3,)), strict=True)
    )


def log_likelihood(params, batch):
    mean = params["intercept"] + params["slope"] * batch["x"]
    return norm.logpdf(batch["y"], mean, jnp.exp(params["log_sd"]))


LINE = p2.Model(init, log_likelihood, p2.Prior(10.0))


def diagnose_line(y, steps=400, **options):
    training = p2.Training(steps=steps, learning_rate=0.05)
    return p2.diagnose(LINE, {"x": X, "y": y}, training=training, **options)


def test_a_right_model_scores_the_entropy_and_raises_no_alarm():
    found = diagnose_line(1 + 2 * X + NOISE)
    assert found.finding == "no gain"
    assert found.first_order.nll == pytest.approx(-float(norm.logpdf(NOISE).mean()), abs=0.02)
    assert found.first_order.coverage_90 is None
    assert found.leads == []


def test_two_slopes_are_traced_to_the_slope():
    found = diagnose_line(1 + 2 * np.sign(COIN) * X + 0.5 * NOISE, features={"size": abs(X)})
    assert found.misspecified
    assert found.spreads[0].parameter == "slope"
    assert found.spreads[0].second_order == pytest.approx(2, abs=0.3)
    assert found.spreads[0].first_order < 0.2
    assert found.regions[0].feature == "size"


def test_a_fit_that_has_not_converged_is_not_blamed_on_the_model():
    assert diagnose_line(20 + 2 * X + NOISE, steps=32).finding == "unconverged"


def test_rows_of_weight_zero_count_for_nothing():
    y, weights = 1 + 2 * X + NOISE, np.arange(ROWS) % 7 > 0
    clean = diagnose_line(y, weights=weights)
    assert diagnose_line(np.where(weights, y, np.nan), weights=weights).gain == clean.gain
    assert clean.rows.tolist() == np.flatnonzero(weights).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"posterior": p2.Point()}, "at least 2"),
        ({"training": p2.Training(time_budget=1)}, "leave out time_budget"),
        ({"groups": np.arange(ROWS) % 5}, "at least 30 groups, not 5"),
        ({"groups": [1, 2]}, "one group for each of 600 rows"),
        ({"features": {"age": [1, 2]}}, "'age' needs 600 rows"),
        ({"least_gain": -1}, "least_gain"),
    ],
)
def test_what_would_make_the_comparison_meaningless_is_refused(options, message):
    with pytest.raises(p2.InputError, match=message):
        p2.diagnose(LINE, {"x": X, "y": X}, **options)


def test_a_bare_function_is_sent_to_the_numpyro_integration():
    with pytest.raises(p2.InputError, match=r"pacsquared\.numpyro\.diagnose"):
        p2.diagnose(log_likelihood, (X,))


def test_a_numpyro_model_is_wrong_only_where_its_noise_is_too_small():
    numpyro = pytest.importorskip("numpyro")
    from pacsquared.numpyro import diagnose

    def sales(shop, y):
        shops = len(np.unique(shop))  # Arguments stay NumPy arrays.
        level = numpyro.sample("level", numpyro.distributions.Normal(np.zeros(shops), 3))
        with numpyro.plate("rows", len(y), subsample_size=50) as rows:
            noise = numpyro.distributions.Normal(level[shop][rows], 1)
            numpyro.sample("y", noise, obs=jnp.asarray(y)[rows])

    shop = np.arange(ROWS) % 2
    y, names = NOISE * np.where(shop, 3, 1), np.array(["a", "b"])[shop]
    found = diagnose(sales, (shop, y), steps=300, features={"shop": names})
    assert found.misspecified
    assert [spread.parameter for spread in found.spreads] == ["level[1]"]
    assert found.spreads[0].second_order == pytest.approx(8**0.5, abs=0.6)
    assert found.regions[0].condition == "is 'b'"
    assert abs(found.row_gains[shop == 0].mean()) < 0.03
    # At first order, intervals of ±1.645 hold 90% in one shop and 42% in the other.
    assert found.first_order.coverage_90 == pytest.approx(0.66, abs=0.04)
    assert found.second_order.coverage_90 == pytest.approx(0.9, abs=0.04)
