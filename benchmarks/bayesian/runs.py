"""One case and fold: fit to two thirds of the rows, and score on the rest beside NUTS."""

import time
import warnings

import jax
import numpy as np
import pymc as pm
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer import MCMC, NUTS

import pacsquared as p2
import pacsquared.numpyro
import pacsquared.pymc
from benchmarks.bayesian.models import CASES
from pacsquared.numpyro._compiling import jit

CHAINS, WARM_UP, KEPT, ACCEPTANCE = 4, 500, 500, 0.9
FOLDS, DRAWS = 3, 1000
OBJECTIVES = {"auto": "auto", "mixture": p2.Mixture()}


def in_turn(chain):
    """Run the chains from one compilation, with the compiler options that our own fits have."""
    return jit(lambda starts: jax.lax.map(chain, starts))


def r_hat(chains):
    return float(max(np.max(split_gelman_rubin(np.asarray(each))) for each in chains))


class InNumPyro:
    def __init__(self, case, train, test):
        self.case = case
        self.train, self.test = ({c: x[c].to_numpy() for c in x} for x in (train, test))

    def fit(self, objective):
        return pacsquared.numpyro.fit(self.case.model, self.train, objective=objective)

    def nuts(self):
        model = self.case.marginal or self.case.model
        mcmc = MCMC(
            NUTS(model, target_accept_prob=ACCEPTANCE),
            num_warmup=WARM_UP,
            num_samples=KEPT,
            num_chains=CHAINS,
            chain_method=in_turn,
            progress_bar=False,
        )
        mcmc.run(jax.random.key(0), **self.train)
        self.r_hat = r_hat(mcmc.get_samples(group_by_chain=True).values())
        return pacsquared.numpyro.Predictor.from_samples(model, mcmc.get_samples())

    def predict(self, predictor):
        return predictor.score(**self.test), predictor.predict_distribution(**self.test)


class InPyMC:
    def __init__(self, case, train, test):
        self.model, self.test = case.model(train), test

    def fit(self, objective):
        return pacsquared.pymc.fit(self.model, objective=objective)

    def nuts(self):
        from pymc.sampling.jax import sample_numpyro_nuts

        options = {"draws": KEPT, "tune": WARM_UP, "chains": CHAINS, "target_accept": ACCEPTANCE}
        options |= {"random_seed": 0, "progressbar": False, "compute_convergence_checks": False}
        if isinstance(self.model, pm.Model):
            draws = sample_numpyro_nuts(model=self.model, chain_method=in_turn, **options)
        else:
            draws = self.model.fit(
                inference_method="numpyro",
                nuts_sampler_kwargs={"chain_method": in_turn},
                omit_offsets=False,
                **options,
            )
        self.r_hat = r_hat(each.values for each in draws.posterior.data_vars.values())
        return pacsquared.pymc.Predictor.from_samples(self.model, draws)

    def predict(self, predictor):
        return predictor.score(self.test), predictor.predict_distribution(self.test)


def measure(name, fold, fit):
    """Return one fit's losses on each row of the fold, and some facts. The first fold is timed."""
    case = CASES[name]
    frame = case.table()
    tested = np.random.default_rng(0).permutation(len(frame)) % FOLDS == fold
    train, test = (frame[rows].reset_index(drop=True) for rows in (~tested, tested))
    library = (InNumPyro if case.library == "NumPyro" else InPyMC)(case, train, test)
    y = (test["y"] if "y" in test else test.iloc[:, 0]).to_numpy(float)
    jax.clear_caches()
    with jax.enable_x64(case.library != "NumPyro"), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        predictor = library.nuts() if fit == "nuts" else library.fit(OBJECTIVES[fit])
        facts = {} if fold else {f"{fit}_cpu": time.process_time() - start}
        scores, predicted = library.predict(predictor)
    losses = {"nll": -scores.log_prob}
    if not case.censored:
        drawn = p2.Distribution.from_draws(predicted.sample(DRAWS, joint=False))
        losses |= {"crps": drawn.crps(y), "mse": (predicted.mean() - y) ** 2}
    if fit == "nuts":
        facts["r_hat"] = library.r_hat
    elif fit == "auto":
        first = scores.member_log_probs[0] if predictor.share else scores.log_prob
        facts |= {"share": predictor.share, "converged": predictor.converged}
        facts["first_order_nll"] = float(-first.mean())
    return losses, facts


def run(name, fold):
    """Each fit's mean losses on the fold, with the paired error of their excess over NUTS."""
    found = {fit: measure(name, fold, fit) for fit in ("nuts", *OBJECTIVES)}
    row = {"rows": len(found["nuts"][0]["nll"])}
    for fit, (losses, facts) in found.items():
        row |= facts
        for score, each in losses.items():
            excess = each - found["nuts"][0][score]
            row[f"{fit}_{score}"] = float(each.mean())
            row[f"{fit}_{score}_error"] = float(excess.std(ddof=1) / len(each) ** 0.5)
    return row
