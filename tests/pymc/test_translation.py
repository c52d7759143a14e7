"""PyMC models against PyMC's own densities, closed forms, and the same model in NumPyro."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import logsumexp

import pacsquared as p2
import pacsquared.numpyro
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.scorer import Scorer
from pacsquared.pymc import Predictor, compare, fit
from pacsquared.pymc._graphs import precision
from pacsquared.pymc._source import Source
from pacsquared.pymc._translation import Translation

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
SHOPS = ["north", "east", "west"]
SHOP, X = RNG.integers(3, size=260), RNG.normal(size=260)
Y = 500 + 30 * SHOP + 20 * X + 30 * RNG.normal(size=260)
TRAIN, NEW = ({"of": SHOP[r], "x": X[r], "y": Y[r]} for r in (slice(200), slice(200, None)))


@pytest.fixture(scope="module")
def model():
    """Its noise is a third of the data's."""
    with pm.Model(coords={"shop": SHOPS}) as model:
        of, x, y = (pm.Data(name, values, dims="row") for name, values in TRAIN.items())
        level = pm.Normal("level", 500, pm.HalfNormal("spread", 100), dims="shop")
        mean = pm.Deterministic("mean", level[of] + pm.Normal("slope", 0, 100) * x, dims="row")
        pm.Normal("sales", mean, 10, observed=y, dims="row")
    return model


def twin(of, x, y):
    spread = numpyro.sample("spread", dist.HalfNormal(100))
    level = numpyro.sample("level", dist.Normal(500, spread).expand([3]))
    slope = numpyro.sample("slope", dist.Normal(0, 100))
    numpyro.sample("sales", dist.Normal(level[of] + slope * x, 10), obs=y)


@pytest.fixture(scope="module")
def comparison(model):
    return compare(model, NEW, objectives={"pacm": p2.Mixture()}, n_jobs=2)


@pytest.fixture(scope="module")
def posterior(comparison):
    return comparison.candidates["first-order"].predictor


def test_a_comparison_repairs_the_noise_and_scores_as_numpyro_does(comparison):
    truth = -stats.norm.logpdf(NEW["y"], 500 + 30 * NEW["of"] + 20 * NEW["x"], 30).mean()
    assert comparison.best == "pacm"
    best = comparison.candidates["pacm"]
    assert best.scores.nll == pytest.approx(truth, abs=0.15)
    same = pacsquared.numpyro.Predictor.from_samples(twin, best.predictor.members())
    np.testing.assert_allclose(same.score(**NEW).log_prob, best.scores.log_prob, rtol=1e-4)


def test_the_density_is_pymcs_own_under_every_kind_of_transform():
    with pm.Model() as model:
        top = pm.Gamma("top", 2, 1)
        within = pm.Uniform("within", -1, top)
        shares = pm.Dirichlet("shares", [1.0, 2, 3])
        order = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", [0, 1.0], transform=order)
        balanced = pm.ZeroSumNormal("balanced", shape=4)
        root = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1))[0]
        cut = pm.TruncatedNormal("cut", top, lower=0)
        pm.Censored("capped", pm.Normal.dist(cut), lower=None, upper=3, observed=[1.0, 3])
        pm.ZeroInflatedPoisson("count", psi=shares[0], mu=top, observed=[0, 3, 1, 0, 0, 2])
        pm.Potential("pull", -(within**2))
        pm.OrderedLogistic("rating", balanced, cuts, observed=[0, 2, 1, 1], compute_p=False)
        pm.Categorical("kind", shares, observed=[2, 0, 1, 1, 2])
        pm.MvNormal("pair", [0, 0], chol=root, observed=RNG.normal(size=(3, 2)))
    shapes = {"top": (), "within": (), "cut": (), "shares": 2, "cuts": 2, "balanced": 3, "root": 3}
    free = {name: np.asarray(RNG.normal(size=shape)) for name, shape in shapes.items()}
    expected = model.compile_logp()({model.rvs_to_values[model[n]].name: free[n] for n in free})
    with precision():
        scorer = Scorer.for_training(Translation.run, (Source(model).translated(),), RowSites())
        found = jit(lambda free: scorer.density(None, {}, jax.random.key(0), free))(free)
        assert len(found.log_lik) == 2 + 6 + 4 + 5 + 3
        assert float(found.log_prior + found.log_lik.sum()) == pytest.approx(expected, rel=1e-6)


def test_new_rows_need_no_outcomes_and_leave_the_model_alone(model, posterior):
    members = posterior.members()
    drawn = posterior.sample(1000, {"of": [2], "x": [1.5]})["sales"]
    assert drawn.shape == (1000, 1)
    assert drawn.mean() == pytest.approx(
        np.mean(members["level"][:, 2] + 1.5 * members["slope"]), abs=1.5
    )
    assert drawn.std() == pytest.approx(10, rel=0.1)
    np.testing.assert_array_equal(model["x"].get_value(), TRAIN["x"])


def test_a_new_group_is_drawn_from_its_prior(model):
    draws = {"spread": np.full(2000, 40.0), "level": np.zeros((2000, 3)), "slope": np.zeros(2000)}
    data = {"shop": [*SHOPS, "south"], "of": [3, 0], "x": [0, 0], "y": [530, 5]}
    with pytest.warns(p2.DataWarning, match="the last 1 of 'shop' are new"):
        scores = Predictor.from_samples(model, draws).score(data)
    expected = stats.norm.logpdf([530, 5], [500, 0], [np.hypot(40, 10), 10])
    np.testing.assert_allclose(scores.log_prob, expected, atol=0.15)


def test_arviz_gets_the_models_coords_and_gives_the_same_mixture_back(model, posterior, tmp_path):
    exported = posterior.to_arviz(NEW)
    assert exported.posterior["level"].coords["shop"].values.tolist() == SHOPS
    assert exported.log_likelihood["sales"].dims == ("chain", "draw", "row")
    np.testing.assert_array_equal(exported.observed_data["sales"], NEW["y"])
    expected = stats.norm.logpdf(NEW["y"], exported.posterior["mean"][0], 10)
    np.testing.assert_allclose(exported.log_likelihood["sales"][0], expected, rtol=1e-6)
    Predictor.from_samples(model, exported).save(tmp_path / "fit.p2")
    loaded = Predictor.load(tmp_path / "fit.p2", model)
    np.testing.assert_allclose(loaded.member_log_probs(NEW), expected, rtol=1e-6)
    other = model.copy()
    other.set_dim("shop", 3, SHOPS[::-1])
    with pytest.raises(p2.InputError, match="does not have the group labels"):
        Predictor.load(tmp_path / "fit.p2", other)


def test_a_rows_own_latents_are_summed_and_integrated_out():
    y = np.array([-3.0, 0.5, 9.0])
    with pm.Model(coords={"row": range(3)}) as model:
        far = pm.Bernoulli("far", 0.2, dims="row")
        own = pm.Normal("own", pm.Normal("mean"), 2, dims="row")
        pm.Normal("y", own + 7 * far, 1, observed=y, dims="row")
    scores = Predictor.from_samples(model, {"mean": [1.0]}).score()
    parts = stats.norm.logpdf(y, [[1], [8]], 5**0.5) + np.log([[0.8], [0.2]])
    np.testing.assert_allclose(scores.log_prob, logsumexp(parts, axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"price": X}, "'price' is neither a pm.Data nor a dimension"),
        ({"of": SHOP, "x": X}, "lack the outcomes of 'sales'"),
        ({"x": TRAIN["x"]}, "lack the outcomes of 'sales'"),
        (NEW | {"x": X}, "'x' has 260 along 'row', where other data have 60"),
        (NEW | {"of": NEW["x"]}, "code the new data as the training data were"),
        (NEW | {"shop": SHOPS[::-1]}, "labels of 'shop' do not begin with those of training"),
        (NEW | {"of": NEW["of"] + 1}, "reads past the end of an array"),
        ({"x": NEW["x"], "y": NEW["y"]}, "give every pm.Data that has rows"),
        (X, "must map names"),
    ],
)
def test_data_that_do_not_fit_are_refused(posterior, data, message):
    with pytest.raises(p2.InputError, match=message):
        posterior.score(data)


class Doubled(pytensor.graph.Op):
    itypes, otypes = [pt.dscalar], [pt.dscalar]

    def perform(self, node, inputs, outputs):
        outputs[0][0] = np.asarray(2 * inputs[0])


UNCONVERTIBLE = {
    "'y' .* JAX lacks": lambda mean: pm.Normal("y", Doubled()(mean), observed=X),
    "'y' .* minibatches": lambda mean: pm.Normal("y", mean, observed=X, total_size=999),
    "'n' .* cannot be listed": lambda mean: pm.Normal("y", pm.Poisson("n", 3) * mean, observed=X),
}


@pytest.mark.parametrize("message", UNCONVERTIBLE)
def test_what_cannot_be_converted_is_refused_by_name(message):
    with pm.Model() as model:
        UNCONVERTIBLE[message](pm.Normal("mean"))
    with pytest.raises(p2.InputError, match=message):
        fit(model)


def test_each_integration_points_to_the_other(model):
    with pytest.raises(p2.InputError, match=r"use pacsquared\.numpyro"):
        fit(twin)
    with pytest.raises(p2.InputError, match=r"use pacsquared\.pymc"):
        pacsquared.numpyro.fit(model, ())
