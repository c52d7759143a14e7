import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, plate, sample
from scipy.special import logsumexp
from scipy.stats import norm

import pacsquared as p2
from pacsquared.numpyro import Predictor, compare

pytestmark = pytest.mark.usefixtures("quick_compilation")

PARAMS = {"loc": 1.0, "scale": 3.0, "slope": 2.0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=7)
Y = RNG.normal(1 + 2 * X, 3)


def guide(*args, **kwargs):
    loc = numpyro.param("loc", 0.0)
    sample(
        "mu", dist.Normal(loc, numpyro.param("scale", 0.1, constraint=dist.constraints.positive))
    )


def model(x, y=None, keep=True, weight=1.0, batch=None):
    mu = sample("mu", dist.Normal(0.0, 5.0))
    mean = numpyro.deterministic("mean", mu + numpyro.param("slope", 0.0) * x)
    with plate("rows", len(x), batch), handlers.mask(mask=keep), handlers.scale(scale=weight):
        y = None if y is None else numpyro.subsample(y, 0)
        sample("y", dist.Normal(numpyro.subsample(mean, 0)), obs=y)


@pytest.fixture(scope="module")
def predictor():
    return Predictor(model, guide, PARAMS, draws=1000)


@pytest.fixture(scope="module")
def log_lik(predictor):
    members = predictor.members(X)
    assert members.keys() == {"mu", "mean"}
    np.testing.assert_allclose(members["mean"], members["mu"][:, None] + 2 * X, atol=1e-5)
    assert members["mu"].std() == pytest.approx(3, rel=0.1)
    return norm.logpdf(Y, members["mean"])


@pytest.mark.parametrize("rows", [1, 7])
def test_any_number_of_rows_is_scored_in_order_though_the_model_subsamples(
    predictor, log_lik, rows
):
    scores = predictor.score(X[:rows], y=Y[:rows], batch=3)
    np.testing.assert_allclose(scores.member_log_probs, log_lik[:, :rows], rtol=1e-4)
    expected = logsumexp(log_lik[:, :rows], axis=0) - np.log(1000)
    np.testing.assert_allclose(scores.log_prob, expected, rtol=1e-5)


def test_weights_and_masks_shape_the_mean_but_not_a_rows_score(predictor, log_lik):
    keep, weight = np.arange(7) % 3 > 0, np.arange(1.0, 8)
    scores = predictor.score(X, np.where(keep, Y, np.nan), keep, weight)
    expected = logsumexp(log_lik, axis=0) - np.log(1000)
    np.testing.assert_allclose(scores.log_prob, expected * keep, rtol=1e-5)
    assert scores.nll == pytest.approx(-np.average(expected[keep], weights=weight[keep]), rel=1e-5)


def sized(x, y, batch):
    mean = sample("mu", dist.Normal()) + 2 * jnp.asarray(x)
    with plate("rows", 100, subsample_size=batch or len(x)) as index:
        index = index if batch else slice(None)
        sample("y", dist.Normal(mean[index]), obs=jnp.asarray(y)[index])


def test_a_plate_of_fixed_size_may_scale_the_rows_but_not_index_them(log_lik):
    predictor = Predictor(sized, guide, PARAMS, draws=1000)
    np.testing.assert_allclose(predictor.score(X, Y, None).member_log_probs, log_lik, rtol=1e-4)
    with pytest.raises(p2.InputError, match="take the plate's size from the data"):
        predictor.score(X, Y, 3)


def test_each_row_picks_its_own_member(predictor):
    y = predictor.sample(1500, np.zeros(200), joint=False)["y"]
    assert y.shape == (1500, 200)
    assert y[:, 0].std() == pytest.approx(np.sqrt(10), rel=0.1)
    # With one member for all rows this would be 600.
    assert y.sum(axis=1).std() == pytest.approx(np.sqrt(200 * 10), rel=0.1)


def test_the_parts_of_a_row_share_its_member():
    def panel(y):
        mu = sample("mu", dist.Normal())
        with plate("people", 3, dim=-2):
            sample("age", dist.Normal(mu, 1e-3), obs=y[:, :1])
            with plate("visits", 2):
                sample("y", dist.Normal(mu, 1e-3), obs=y)

    drawn = Predictor(panel, guide, PARAMS, row_plate="people").sample(
        50, np.zeros((3, 2)), joint=False
    )
    assert drawn["y"].shape == (50, 3, 2)
    assert np.abs(drawn["y"] - drawn["age"]).max() < 0.01
    assert drawn["y"][:, :, 0].std(axis=1).mean() > 1


def test_coverage_counts_the_unmasked_rows_in_the_central_interval(predictor):
    # The mixture is N(1, 10) at x = 0; the last two rows are masked.
    y = 1 + np.sqrt(10) * np.array([-2.0, -1.0, 0.0, 1.0, 2.0, 0.0, np.nan])
    assert predictor.coverage(0.85, np.zeros(7), y, np.arange(7) < 5) == pytest.approx(3 / 5)


def local_guide(x, y):
    with plate("rows", 7):
        sample("z", dist.Normal())


def local(x, y):
    with plate("rows", len(x)):
        sample("y", dist.Normal(sample("z", dist.Normal())), obs=y)


def classes(y):
    sample("y", dist.Categorical(logits=sample("mu", dist.Normal()) * np.arange(3)), obs=y)


def factored(y):
    numpyro.factor("y", -((y - sample("mu", dist.Normal())) ** 2))


def stateful(x, y):
    numpyro.primitives.mutable("state", {"mean": 0.0})


REFUSED = {
    "pass its observations": lambda p: p.score(X),
    "row 2 scores NaN": lambda p: p.score(np.where(np.arange(7) == 2, np.nan, X), Y),
    "every row is masked": lambda p: p.score(X, Y, False),
    "between 0 and 1": lambda p: p.coverage(90, X, Y),
    "params lacks 'slope'": lambda p: Predictor(model, guide, {"loc": 0, "scale": 1}).score(X, Y),
    "params lacks 'state'": lambda p: Predictor(stateful, guide, PARAMS).score(X, Y),
    "its own latent 'z'": lambda p: Predictor(local, local_guide, {}).score(X, Y),
    "fitted with shape": lambda p: Predictor(local, local_guide, {}).score(X[:3], Y[:3]),
    "no intervals": lambda p: Predictor(classes, guide, PARAMS).coverage(0.9, np.arange(3)),
    "cannot be drawn": lambda p: Predictor(factored, guide, PARAMS, data_sites="y").sample(1, Y),
    "'mu' is neither observed nor": lambda p: Predictor.from_samples(classes, {"m": [1.0]}).sample(
        1, np.arange(3)
    ),
    "row 0 has no group": lambda p: compare(classes, (np.arange(3),), groups=[None, "a", "b"]),
    "n_jobs": lambda p: compare(model, (X, Y), n_jobs=0),
    "a tuple or a dict": lambda p: compare(model, Y, Y),
    "must map names": lambda p: compare(model, (X, Y), (X, Y), objectives=[p2.Mixture()]),
    "a function that makes one": lambda p: compare(model, (X, Y), guide="normal"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_scored_is_refused(predictor, message):
    with pytest.raises(p2.InputError, match=message):
        REFUSED[message](predictor)


def test_a_comparison_finds_the_mixture_that_repairs_a_wrong_model():
    x = np.random.default_rng(1).normal(size=700)
    y = np.random.default_rng(2).normal(1 + 2 * x, 3)  # The model's noise is 1.
    train, held_out = (x[:400], y[:400]), {"x": x[400:], "y": y[400:]}
    objectives = {"pacm": p2.Mixture()}
    comparison = compare(model, train, held_out, guide=guide, objectives=objectives, steps=400)
    elbo, mixture = comparison.candidates.values()
    assert comparison.best == "pacm"
    truth = -norm.logpdf(y[400:], 1 + 2 * x[400:], 3).mean()
    assert elbo.scores.nll > truth + 2
    assert mixture.scores.nll == pytest.approx(truth, abs=0.1)
    gains = mixture.scores.log_prob - elbo.scores.log_prob
    assert mixture.gain == pytest.approx(gains.mean())
    assert mixture.standard_error == pytest.approx(gains.std(ddof=1) / np.sqrt(300))
    table = [line for line in str(comparison).splitlines() if not line.startswith("Warning")]
    assert [line.endswith("best") for line in table] == [False, False, True]


def test_a_diverged_candidate_is_an_error_not_a_score():
    with pytest.raises(p2.DivergenceError, match="'first-order' fit diverged"):
        compare(
            model,
            (X, Y),
            (X, Y),
            guide=guide,
            objectives={},
            optimiser=numpyro.optim.SGD(1e30),
            steps=3,
        )
