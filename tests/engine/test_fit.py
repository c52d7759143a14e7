from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacsquared as p2

RNG = np.random.default_rng(0)
TWO_MODES = RNG.choice([-3.0, 3.0], 600) + RNG.normal(size=600)
DENSITY = p2.Model(
    lambda key: jax.random.normal(key), lambda mean, x: jax.scipy.stats.norm.logpdf(x, mean)
)
SHORT = p2.Training(steps=400, batch_size=50, learning_rate=0.1, checks=8)


def fit(data=TWO_MODES, training=SHORT, model=DENSITY, **options):
    """Most tests share this one compilation."""
    options = {"posterior": p2.Ensemble(2), "objective": p2.Mixture()} | options
    return p2.fit(model, data, training=training, **options)


def test_first_order_full_rank_recovers_the_conjugate_posterior():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(40, 1)) + 0.33 * rng.normal(size=(40, 2)) + 0.5
    y = x @ [1, -2] + 0.5 + 0.7 * rng.normal(size=40)
    design = np.column_stack([np.ones(40), x])
    covariance = np.linalg.inv(design.T @ design / 0.7**2 + np.eye(3) / 2**2)
    sd = np.diag(covariance) ** 0.5
    assert covariance[1, 2] / sd[1] / sd[2] < -0.85

    fitted = p2.fit(
        p2.NetworkModel(p2.Linear(2), p2.Normal(0.7), prior=p2.Prior(2.0)),
        (x, y),
        posterior=p2.FullRank(draws=64),
        objective=p2.FirstOrder(),
        training=p2.Training(steps=6000, batch_size=None, learning_rate=0.03),
    )
    mean = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(fitted.state["mean"])])
    assert_allclose((mean - covariance @ design.T @ y / 0.7**2) / sd, 0, atol=0.03)
    found = jax.jit(fitted.posterior.covariance)(fitted.state)
    assert_allclose((found - covariance) / np.outer(sd, sd), 0, atol=0.03)
    d = replace(fitted, draws=5000).predict(x)
    assert_allclose(d.variance_between(), np.sum(design @ covariance * design, axis=1), rtol=0.12)
    assert_allclose(fitted.predict(x).log_prob(y), fitted.log_prob((x, y)), atol=1e-5)
    assert_array_equal(fitted.predict(x[7:8]).mean(), fitted.predict(x).mean()[7:8])


def test_a_point_fit_is_the_map_estimate_under_row_weights():
    data, weights = np.array([1.0, 4.0, np.nan]), [2, 1, 0]
    fitted = fit(data, posterior=p2.Point(), objective=p2.SecondOrder(), weights=weights)
    assert_allclose(fitted.members, (2 * 1 + 4) / (3 + 1), atol=1e-3)


def test_second_order_mixtures_predict_better_than_first_order_on_a_wrong_model():
    objectives = p2.FirstOrder(), p2.SecondOrder(tight=False), p2.SecondOrder(), p2.Mixture()
    losses = [-fit(objective=o).log_prob(TWO_MODES).mean() for o in objectives]
    assert np.all(np.diff(losses) < -0.2)
    assert losses[-1] == pytest.approx(np.log(2) + 1.419, abs=0.08)


@pytest.mark.parametrize("posterior", [p2.MeanField(), p2.LowRank(1)], ids=repr)
def test_a_second_order_gaussian_stays_spread(posterior):
    fitted = fit(posterior=posterior)
    assert np.std(fitted.members) > 2  # The Bayesian posterior has sd 0.04.
    assert fitted.history.penalty[-1] == pytest.approx(fitted.penalty() / 600, rel=1e-4)


def test_several_outputs_a_row():
    x = RNG.normal(size=(300, 2))
    y = (x @ RNG.normal(size=(2, 3)) > 0).astype(int)
    model = p2.NetworkModel(p2.MLP(2, (8,), "relu"), p2.Bernoulli(), outputs=3)
    fitted = p2.fit(model, (x, y), posterior=p2.MeanField(draws=2), training=SHORT)
    assert ((fitted.predict(x).mean() > 0.5) == y).mean() > 0.95
    assert_allclose(fitted.predict(x).log_prob(y), fitted.log_prob((x, y)), atol=1e-5)


def test_the_key_alone_decides_the_fit():
    first = fit(key=3)
    np.random.seed(1)  # noqa: NPY002
    assert_array_equal(fit(key=jax.random.key(3)).members, first.members)
    assert_array_equal(fit(key=3, training=replace(SHORT, checks=3)).members, first.members)
    assert not np.array_equal(fit(key=4).members, first.members)


def test_history_holds_the_terms_of_the_loss():
    fitted = fit(validation=TWO_MODES)
    history, log_lik = fitted.history, fitted.member_log_probs(TWO_MODES)
    assert history.step.tolist() == list(range(50, 401, 50))
    assert history.fit[-1] == pytest.approx(-log_lik.mean(), rel=0.03)
    assert history.diversity[-1] == pytest.approx(p2.Mixture().diversity(log_lik).mean(), rel=0.03)
    assert history.held_out.min() == pytest.approx(-fitted.log_prob(TWO_MODES).mean())


def test_early_stopping_returns_the_best_state():
    held_out = np.zeros(20)  # Between the modes, where training makes the mixture ever worse.
    slow = replace(SHORT, learning_rate=0.01, checks=40, patience=3)
    fitted = fit(training=slow, validation=held_out)
    scores = fitted.history.held_out
    assert len(scores) == scores.argmin() + 4 < 40
    assert -fitted.log_prob(held_out).mean() == pytest.approx(scores.min())


def test_a_time_budget_ends_a_long_fit():
    steps = fit(training=replace(SHORT, steps=10**9, time_budget=0.2)).history.step
    assert 0 < steps[-1] < 10**9


def test_a_fit_can_start_from_another(tmp_path):
    first, still = fit(), replace(SHORT, learning_rate=1e-9, checkpoint=tmp_path)
    assert_allclose(fit(training=still, start=first, key=5).members, first.members, atol=1e-5)
    moved = replace(first, state=first.state + 1)
    assert_allclose(fit(training=still, start=moved, key=5).members, moved.members, atol=1e-5)
    with pytest.raises(p2.InputError, match="number of particles"):
        fit(start=replace(first, state=first.state[:1]))
    with pytest.raises(p2.InputError, match="an earlier fit"):
        fit(start=first.state)


def test_other_numbers_and_nearby_sizes_compile_nothing():
    traces = []

    def log_likelihood(mean, x):
        traces.append(x.shape)
        return -0.5 * (x - mean) ** 2

    model = p2.Model(DENSITY.init, log_likelihood)
    fit(model=model).log_prob(TWO_MODES)
    before = len(traces)
    other = replace(SHORT, steps=77, learning_rate=0.3, schedule="constant")
    fit(TWO_MODES[:555], other, replace(model, prior=p2.Prior(3.0)), key=9).log_prob(TWO_MODES[:3])
    assert len(traces) == before > 0


def test_the_pure_step_weights_rows_and_descends():
    learner = p2.Learner(DENSITY, p2.Ensemble(2), p2.SecondOrder(), optax.sgd(0.1), rows=3)
    state, step, key = (
        jax.jit(learner.init)(jax.random.key(0)),
        jax.jit(learner.step),
        jax.random.key(1),
    )
    weighted, terms = step(state, np.array([1.0, 4, np.nan]), key, np.array([2.0, 1, 0]))
    repeated, expected = step(state, np.array([1.0, 1, 4]), key, np.ones(3))
    assert_allclose(terms, expected, rtol=1e-6)
    assert_allclose(weighted.posterior, repeated.posterior, rtol=1e-6)
    assert_allclose(terms.loss, terms.fit - terms.diversity + terms.penalty, rtol=1e-6)
    assert step(repeated, np.array([1.0, 1, 4]), key, np.ones(3))[1].loss < terms.loss


def test_progress_goes_to_standard_error(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fit(progress=True)
    out, err = capsys.readouterr()
    assert "Training" in err
    assert not out


def test_divergence_says_what_to_change():
    with pytest.raises(p2.DivergenceError, match="lower the learning rate"):
        fit(training=replace(SHORT, learning_rate=1e30))
    with pytest.raises(p2.DivergenceError, match="NaN or infinite values in the data"):
        fit(np.append(TWO_MODES, np.nan))


COUNTS = p2.NetworkModel(p2.Linear(1), p2.Poisson())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit((np.ones(3), np.ones(4))), "same rows"),
        (lambda: fit(np.array(["a"])), "must be numeric"),
        (lambda: fit(np.ones(0)), "no rows"),
        (lambda: fit(weights=[1]), "one weight for each of 600"),
        (lambda: fit(weights=-np.ones(600)), "row 0 has -1"),
        (lambda: fit(training=p2.Training(patience=2)), "pass validation="),
        (lambda: fit(objective=p2.Mixture), "something like"),
        (lambda: fit(key=-1), "key must be"),
        (lambda: fit(validation=np.array([np.nan])), "validation row 0"),
        (lambda: fit(model=replace(DENSITY, prior=p2.Prior(0.0))), "prior's scale"),
        (lambda: fit(model=replace(DENSITY, init=lambda key: 0)), "floating-point"),
        (lambda: fit(model=p2.Model(DENSITY.init, lambda m, x: x - x[:, None])), "one value a row"),
        (lambda: fit(model=p2.Model(DENSITY.init, lambda m, x: jnp.sum(x))), "one value a row"),
        (lambda: fit((np.ones(2), [1, 0.5]), model=COUNTS), "row 1 is 0.5"),
        (lambda: fit((np.ones(2), np.ones((2, 2))), model=COUNTS), "set outputs="),
        (lambda: fit(np.ones(2), model=COUNTS), r"pair \(x, y\)"),
        (lambda: fit().predict(np.ones(2)), "use log_prob"),
        (lambda: p2.Training(epochs=1, steps=1), "not both"),
        (lambda: p2.Ensemble(0), "at least 1"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(p2.InputError, match=message):
        call()
