"""Outcomes and arguments of every kind, under known members and against closed forms."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import plate, sample
from scipy import stats

import pacsquared as p2
from pacsquared.numpyro import Predictor, compare

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
Y, LIMIT = RNG.normal(2, 1, (2, 1000))


def known(likelihood):
    def model(y=None, **more):
        with plate("rows", 3 if y is None else len(y)):
            sample("y", likelihood(mean, **more), obs=y)

    def with_mean(*args, **kwargs):
        nonlocal mean
        mean = sample("mean", dist.Normal(0, 9))
        model(*args, **kwargs)

    mean = None
    return Predictor.from_samples(with_mean, {"mean": [2.0]})


WINDOWS = np.column_stack([np.minimum(np.floor(Y), 3), np.floor(Y) + 1])


@pytest.mark.parametrize(
    ("censored", "y"),
    [
        (lambda x: dist.RightCensoredDistribution(x, Y > LIMIT), np.minimum(Y, LIMIT)),
        (lambda x: dist.LeftCensoredDistribution(x, Y < LIMIT), np.maximum(Y, LIMIT)),
        (lambda x: dist.IntervalCensoredDistribution(x, np.isnan(Y), Y > 3), WINDOWS),
    ],
)
def test_a_true_censored_model_covers_its_level(censored, y):
    predictor = known(lambda mean: censored(dist.Normal(mean)))
    assert predictor.coverage(0.6, y) == pytest.approx(0.6, abs=0.035)
    np.testing.assert_allclose(predictor.predict_distribution(y)[:2].sf(3), stats.norm.sf(1))


@pytest.mark.parametrize(
    ("likelihood", "truth", "tolerance"),
    [
        (lambda m: dist.TruncatedNormal(m, 2, low=3), stats.truncnorm(0.5, np.inf, 2, 2), 1e-4),
        (lambda m: dist.NegativeBinomial2(m, 3), stats.nbinom(3, 0.6), 1e-6),
        (lambda m: dist.Pareto(m, 5), stats.pareto(5, scale=2), 0.04),
    ],
)
def test_a_known_family_is_exact_and_any_other_is_drawn(likelihood, truth, tolerance):
    found = known(likelihood).predict_distribution()
    np.testing.assert_allclose(found.mean(), truth.mean(), rtol=tolerance)
    np.testing.assert_allclose(found.quantile(0.8), truth.ppf(0.8), rtol=tolerance)


def test_classes_have_probabilities_under_the_labels_of_a_series():
    predictor = known(lambda mean: dist.Categorical(logits=mean * np.arange(3)))
    found = predictor.predict_distribution(pd.Series([0, 2], ["a", "b"])).to_frame()
    assert found.loc["b", "p_2"] == pytest.approx(np.exp(4) / np.exp([0, 2, 4]).sum())


def test_a_count_that_is_a_fraction_is_refused_and_one_that_is_missing_is_left_out():
    predictor = known(dist.Poisson)
    with pytest.raises(p2.InputError, match=r"whole numbers, not 3\.9"):
        predictor.score(np.array([1, 3.9]))
    with pytest.warns(p2.DataWarning, match="missing in 1 of its rows"):
        scores = predictor.score(np.array([1, np.nan, 4]))
    assert scores.nll == pytest.approx(-stats.poisson.logpmf([1, 4], 2).mean())


def test_a_code_of_minus_one_is_refused_only_where_it_would_read_the_last_group():
    def model(group, sign, y, guarded=False):
        level = sample("level", dist.Normal().expand([2]))[group]
        sample("y", dist.Normal(jnp.where(guarded & (group < 0), 0, level) + sign), obs=y)

    predictor, codes = Predictor.from_samples(model, {"level": [[1.0, 5]]}), np.array([1, -1])
    with pytest.raises(p2.InputError, match="holds the code -1"):
        predictor.score(codes, abs(codes), Y[:2])
    found = predictor.predict_distribution(codes, codes, Y[:2], guarded=True)
    np.testing.assert_allclose(found.mean(), [6, -1])


def test_a_covariate_is_imputed_as_in_numpyros_tutorial():
    def model(x, y):
        gaps, centre = np.flatnonzero(np.isnan(x)), sample("centre", dist.Normal())
        lost = sample("lost", dist.Normal(jnp.full(len(gaps), centre)).mask(False))
        filled = jnp.asarray(x).at[gaps].set(lost)
        sample("x", dist.Normal(centre), obs=filled)
        sample("y", dist.Normal(2 * filled), obs=y)

    x = np.where(np.arange(9) % 3, LIMIT[:9], np.nan)
    expected = stats.norm.logpdf(
        Y[:9], 2 * np.nan_to_num(x, nan=1), np.where(np.isnan(x), 5**0.5, 1)
    )
    scores = Predictor.from_samples(model, {"centre": [1.0]}).score(x, Y[:9])
    np.testing.assert_allclose(scores.log_prob, expected, atol=1e-3)


def test_a_rows_latent_with_a_hard_edge_is_refused():
    predictor = known(lambda m: dist.Uniform((t := sample("t", dist.Normal(m))) - 0.5, t + 0.5))
    for y in (Y[:12], np.array([0.1, 0.2])):  # The search finds no mass; it finds some.
        with pytest.raises(p2.InputError, match=r"'t' cannot be integrated out.* hard edge"):
            predictor.score(jnp.asarray(y))


def test_a_comparison_finds_no_bias_in_a_censored_outcome():
    def model(y, censored):
        normal = dist.Normal(sample("mean", dist.Normal(0, 9)))
        sample("y", dist.RightCensoredDistribution(normal, censored), obs=y)

    rows = np.minimum(Y, LIMIT), Y > LIMIT
    found = compare(model, rows, rows, objectives={}, num_particles=2, draws=32)
    assert found.candidates["first-order"].accuracy["y"].coverage_90 == pytest.approx(0.9, abs=0.03)
    assert not found.warnings
    assert "nan" not in str(found)
