"""PACLoss against sums written by hand.

The guide is a plain normal for one latent, ``mu``. Its draws are read back from a trace with
Trace_ELBO's keys, so each expected loss is exact rather than a Monte Carlo estimate.
"""

import warnings
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro import handlers, plate, sample
from numpyro.contrib.control_flow import scan
from numpyro.infer import SVI, Trace_ELBO
from scipy.special import logsumexp
from scipy.stats import norm

import pacsquared as p2
from pacsquared.numpyro import PACLoss
from pacsquared.numpyro._compiling import jit

pytestmark = pytest.mark.usefixtures("quick_compilation")

KEY = jax.random.key(1)
DRAWS = 4
PARAMS = {"loc": 0.3, "scale": 0.8}
Y = np.array([-2.0, 0.5, 3.0, 1.0, -0.7], np.float32)
GRID = np.random.default_rng(0).normal(0, 2, (3, 5)).astype(np.float32)
KEEP = np.array([True, False, True, True, False])


def guide(*args):
    sample("mu", dist.Normal(numpyro.param("loc", 0.0), numpyro.param("scale", 1.0)))


def prior():
    return sample("mu", dist.Normal(0.0, 2.0))


def plain(y=Y):
    mu = prior()
    with plate("rows", len(y)):
        sample("y", dist.Normal(mu), obs=y)


def loss_of(model, loss=None, guide=guide, **options):
    loss = loss or PACLoss(p2.Mixture(), DRAWS, **options)
    return lambda params: loss.loss(KEY, params, model, guide)


def value(*args, **options):
    return float(jit(loss_of(*args, **options))(PARAMS))


def trace_only(*args, **options):
    jax.eval_shape(loss_of(*args, **options), PARAMS)


@cache
def draws():
    def draw(key):
        seeded = handlers.seed(handlers.substitute(guide, PARAMS), jax.random.split(key)[1])
        return handlers.trace(seeded).get_trace()["mu"]["value"]

    return np.asarray(jit(lambda: jax.vmap(draw)(jax.random.split(KEY, DRAWS)))(), float)


def log_lik(y):
    return norm.logpdf(y, draws().reshape((-1,) + (1,) * np.ndim(y)))


def by_hand(rows, weights=1.0, first_order=0.0):
    penalty = norm.logpdf(draws(), 0.3, 0.8) - norm.logpdf(draws(), 0, 2) - first_order
    row_loss = np.log(DRAWS) - logsumexp(rows.reshape(DRAWS, -1), axis=0)
    return pytest.approx(np.sum(weights * row_loss) + penalty.mean(), rel=1e-5)


def test_the_objective_is_applied_to_each_row():
    assert value(plain) == by_hand(log_lik(Y))
    assert value(plain, vectorize_particles=False) == by_hand(log_lik(Y))
    reward = np.sum(p2.SecondOrder()(log_lik(Y)) - p2.Mixture()(log_lik(Y)))
    assert value(plain, PACLoss(p2.SecondOrder(), DRAWS)) - reward == by_hand(log_lik(Y))


def awkward():
    mu = prior()
    numpyro.factor("smooth", -(mu**2))
    with plate("rows", 5), handlers.mask(mask=KEEP):
        with handlers.scale(scale=Y**2):
            sample("a", dist.Normal(mu), obs=Y)
        sample("b", dist.Normal(mu, numpyro.param("scale", 1.0)), obs=-Y)


@pytest.mark.parametrize(
    ("objective", "particles"),
    # The faint mixture goes through the rows, which first order has no need of.
    [(p2.FirstOrder(), DRAWS), (p2.Mixture(strength=1e-9), DRAWS), (p2.Mixture(), 1)],
)
def test_first_order_has_the_value_and_gradient_of_trace_elbo(objective, particles):
    losses = [
        loss_of(awkward, loss) for loss in (PACLoss(objective, particles), Trace_ELBO(particles))
    ]
    ours, theirs = jit(lambda p: [jax.value_and_grad(loss)(p) for loss in losses])(PARAMS)
    np.testing.assert_allclose(jax.tree.leaves(ours), jax.tree.leaves(theirs), rtol=1e-5)


def test_the_model_is_traced_once_whatever_the_number_of_draws():
    calls = []
    trace_only(lambda: calls.append(plain()), PACLoss(p2.Mixture(), 64))
    assert len(calls) == 1


def test_draws_share_a_minibatch_and_unrelated_plates_do_not():
    y, seen = np.linspace(-3, 3, 40, dtype=np.float32), {}

    def keep(name, index):
        jax.debug.callback(lambda index: seen.setdefault(name, []).append(np.array(index)), index)

    def batched_guide():
        guide()
        keep("guide a", plate("a", 40, subsample_size=5)._indices)

    def model():
        mu = prior()
        for name in "ab":
            with plate(name, 40, subsample_size=5) as index:
                keep(name, index)
                sample(f"y_{name}", dist.Normal(mu), obs=jnp.asarray(y)[index])

    loss = value(model, guide=batched_guide)
    jax.effects_barrier()
    assert all(len(np.unique(indices, axis=0)) == 1 for indices in seen.values())
    assert list(seen["a"][0]) == list(seen["guide a"][0]) != list(seen["b"][0])
    assert loss == by_hand(log_lik(y[np.r_[seen["a"][0], seen["b"][0]]]), weights=8)


def test_a_weight_of_two_is_a_repeated_row():
    weighted = handlers.scale(
        lambda mu: sample("y", dist.Normal(mu), obs=Y[:2]), np.array([2.0, 1])
    )
    assert value(lambda: weighted(prior())) == by_hand(log_lik(Y[[0, 0, 1]]))


def masked(x, y):
    def model():
        mu = prior()
        with plate("rows", 5), handlers.mask(mask=KEEP):
            sample("y", dist.Normal(mu * x), obs=y)

    return jit(jax.value_and_grad(loss_of(model)))(PARAMS)


def test_a_masked_row_adds_nothing_whatever_its_outcome():
    with warnings.catch_warnings(action="error"):
        loss, gradient = masked(np.ones(5), np.where(KEEP, Y, np.nan))
        assert float(loss) == by_hand(log_lik(Y[KEEP]))
    assert np.isfinite(list(gradient.values())).all()


def test_nan_in_a_masked_covariate_is_pointed_out():
    with pytest.warns(p2.DataWarning, match="masked row holds a NaN covariate"):
        _, gradient = jax.block_until_ready(masked(np.where(KEEP, 1.0, np.nan), Y))
    assert np.isnan(gradient["loc"])


def test_sites_on_one_plate_are_one_row_and_on_another_plate_other_rows():
    def model():
        mu = prior()
        with plate("rows", 5):
            sample("a", dist.Normal(mu), obs=GRID[0])
        with plate("others", 5):
            sample("c", dist.Normal(mu), obs=GRID[2])
        with plate("rows", 5, dim=-2):
            sample("b", dist.Normal(mu), obs=GRID[1][:, None])

    assert value(model) == by_hand(np.c_[log_lik(GRID[:2]).sum(axis=1), log_lik(GRID[2])])


def nested(subsample=None):
    mu = prior()
    with plate("people", 5), plate("visits", 3, subsample_size=subsample):
        sample("y", dist.Normal(mu), obs=numpyro.subsample(GRID, 0))


@pytest.mark.parametrize(("row_plate", "summed"), [(None, ()), ("people", 1), ("visits", 2)])
def test_the_named_plate_is_the_row(row_plate, summed):
    assert value(nested, row_plate=row_plate) == by_hand(log_lik(GRID).sum(axis=summed))


def test_nested_plates_are_matched_by_name_not_by_dimension():
    def model():
        mu = prior()
        with plate("people", 5), plate("visits", 3):
            sample("a", dist.Normal(mu), obs=GRID)
        with plate("visits", 3), plate("people", 5):
            sample("b", dist.Normal(mu), obs=2 * GRID.T)

    assert value(model) == by_hand(log_lik(GRID) + log_lik(2 * GRID))


def test_outputs_in_an_event_are_summed():
    def model():
        outputs = dist.Normal(prior()).expand([5]).to_event(1)
        sample("y", outputs, obs=GRID)

    assert value(model) == by_hand(log_lik(GRID).sum(axis=2))


def test_the_steps_of_a_scan_are_rows():
    def model():
        mu = prior()

        def step(last, now):
            return sample("y", dist.Normal(mu + 0.5 * last).mask(now[1]), obs=now[0]), None

        scan(step, 0.0, (jnp.asarray(Y), jnp.asarray(KEEP)))

    assert value(model) == by_hand(log_lik((Y - 0.5 * np.r_[0, Y[:-1]])[KEEP]))


def constrained():
    mu = prior()
    sample("constraint", dist.Normal(mu), obs=0.0)
    with plate("rows", 5):
        sample("y", dist.Normal(mu), obs=Y)
        numpyro.factor("extra", dist.Normal(mu).log_prob(GRID[0]))


def test_factors_and_constraints_are_first_order_unless_named_as_data():
    y, extra, constraint = log_lik(Y), log_lik(GRID[0]), log_lik(0.0)
    assert value(constrained) == by_hand(y, first_order=extra.sum(axis=1) + constraint)
    named = value(constrained, data_sites=["y", "extra", "constraint"])
    assert named == by_hand(np.c_[y + extra, constraint])


def test_mutable_state_is_averaged_over_draws_and_parameters_reach_the_model():
    def model():
        mu = prior()
        state = numpyro.primitives.mutable("state", {"inner": {"mu": 0.0, "steps": 0}})
        state["inner"].update(mu=mu, steps=state["inner"]["steps"] + 1)
        sample("y", dist.Normal(mu + numpyro.param("shift", 0.0)), obs=Y)

    loss = PACLoss(p2.Mixture(), DRAWS)
    params = PARAMS | {"shift": 1.5, "state": {"inner": {"mu": 0.0, "steps": 6}}}
    result = jit(lambda p: loss.loss_with_mutable_state(KEY, p, model, guide))(params)
    assert float(result["loss"]) == by_hand(log_lik(Y - 1.5))
    state = result["mutable_state"]["state"]["inner"]
    assert (int(state["steps"]), float(state["mu"])) == (7, pytest.approx(draws().mean(), abs=1e-6))

    svi = SVI(model, guide, numpyro.optim.Adam(0.1), loss)
    state = jit(lambda: svi.run(KEY, 3, progress_bar=False).state.mutable_state)()
    assert state["state"]["inner"]["steps"] == 1 + 3  # Once at initialisation.


def observe(make, y=Y, rows=None):
    """A model that observes ``y`` under ``make(mu)``, in a plate if ``rows`` gives its size."""

    def model():
        mu = prior()
        with plate("rows", rows) if rows else handlers.scale(scale=1.0):
            sample("y", make(mu), obs=y)

    return model


def as_one_event(mu):
    return dist.Normal(mu).expand([5]).to_event(1)


def only_factor(shape=(5,)):
    mu = prior()
    with plate("rows", 5):
        numpyro.factor("y", jnp.full(shape, mu))


def two_levels():
    nested()
    with plate("people", 5):
        sample("age", dist.Normal(), obs=Y)


def discrete():
    sample("y", dist.Normal(prior() + sample("z", dist.Bernoulli(0.5))), obs=Y)


REFUSED = {
    "to_event over the rows": (observe(as_one_event), {}, "all of its data would be one row"),
    "the same in a plate": (observe(as_one_event, rows=5), {}, "must not cover the rows"),
    "a column of outcomes": (observe(dist.Normal, Y[:, None], rows=5), {}, r"\(n, 1\) array"),
    "a column of means": (observe(lambda mu: dist.Normal(jnp.full((5, 1), mu))), {}, r"\(n, 1\)"),
    "a square factor": (lambda: only_factor((5, 5)), {"data_sites": "y"}, r"\(n, 1\)"),
    "only a factor": (only_factor, {}, "name in data_sites"),
    "a summed factor": (lambda: numpyro.factor("y", prior()), {"data_sites": "y"}, "be one row"),
    "no rows": (observe(dist.Normal, Y[:0]), {}, "observes no rows"),
    "only a scalar": (observe(dist.Normal, 0.0), {}, "name in data_sites"),
    "no observations": (observe(dist.Normal, None), {}, "neither observed nor in the guide"),
    "a discrete latent": (discrete, {}, "sum it out"),
    "an unknown site": (plain, {"data_sites": ["why"]}, r"observed sites are \['y'\]"),
    "an unknown plate": (plain, {"row_plate": "row"}, "in a plate named 'row'"),
    "data off the plate": (
        constrained,
        {"row_plate": "rows", "data_sites": "constraint"},
        "outside",
    ),
    "rows at two levels": (two_levels, {}, "row_plate='people'"),
    "subsampling in a row": (lambda: nested(2), {"row_plate": "people"}, "within a row"),
}


@pytest.mark.parametrize(("model", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_what_would_silently_go_wrong_is_refused(model, options, message):
    with pytest.raises(p2.InputError, match=message):
        trace_only(model, **options)


def test_first_order_refuses_a_broadcast_but_needs_no_rows():
    first = PACLoss(p2.FirstOrder(), DRAWS)
    with pytest.raises(p2.InputError, match=r"\(n, 1\)"):
        trace_only(REFUSED["a column of outcomes"][0], first)
    expected = by_hand(np.zeros((DRAWS, 0)), first_order=log_lik(Y).sum(axis=1))
    assert value(observe(as_one_event), first) == expected


def test_latents_for_each_row_are_refused_or_without_a_plate_warned_of():
    def local(name="z"):
        mu = sample("mu", dist.Normal())
        with plate("rows", 5):
            return sample(name, dist.Normal(mu))

    def plated():
        z = local()
        with plate("rows", 5):
            sample("y", dist.Normal(z), obs=Y)

    def imputing():
        mu = prior()
        with plate("rows", 5):
            sample("y", dist.Normal(mu), obs=Y, obs_mask=KEEP)

    def bare():
        return sample("z", dist.Normal().expand([5]))

    with pytest.raises(p2.InputError, match="each row has its own latent 'z'"):
        trace_only(plated, guide=local)
    with pytest.raises(p2.InputError, match=r"obs_mask.*handlers\.mask"):
        trace_only(imputing, guide=lambda: local("y_unobserved"))
    with pytest.warns(p2.DataWarning, match="shape of the rows"):
        trace_only(lambda: sample("y", dist.Normal(bare()), obs=Y), guide=bare)


def test_a_hand_written_point_guide_is_refused():
    with pytest.raises(p2.InputError, match="AutoEnsemble"):
        trace_only(plain, guide=lambda: sample("mu", dist.Delta(numpyro.param("loc", 0.0))))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": p2.SecondOrder(), "num_particles": 1}, "at least 2 particles"),
        ({"objective": p2.Mixture}, "expected an objective"),
        ({"num_particles": 0}, "whole number"),
        ({"row_plate": ["a", "b"]}, "one plate"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(p2.InputError, match=message):
        PACLoss(**settings)
