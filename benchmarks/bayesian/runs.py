"""One case: fit and compare on two thirds of the rows, and score on the rest beside NUTS."""

import time
import warnings

import jax
import numpy as np
import pymc as pm
from numpyro.infer import MCMC, NUTS

import pacsquared.numpyro
import pacsquared.pymc
from pacsquared.numpyro._compiling import jit

CHAINS, WARM_UP, KEPT, ACCEPTANCE = 4, 500, 500, 0.9
DRAWS = 1000


def in_turn(chain):
    """Run the chains from one compilation, with the compiler options that our own fits have."""
    return jit(lambda starts: jax.lax.map(chain, starts))


class InNumPyro:
    def __init__(self, case, train, test):
        self.case = case
        self.train, self.test = ({c: x[c].to_numpy() for c in x} for x in (train, test))

    def fit(self):
        return pacsquared.numpyro.fit(self.case.model, self.train)

    def compare(self):
        return pacsquared.numpyro.compare(self.case.model, self.train)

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
        return pacsquared.numpyro.Predictor.from_samples(model, mcmc.get_samples())

    def predict(self, predictor):
        return predictor.score(**self.test).log_prob, predictor.sample(DRAWS, **self.test)


class InPyMC:
    def __init__(self, case, train, test):
        self.model, self.test = case.model(train), test

    def fit(self):
        return pacsquared.pymc.fit(self.model)

    def compare(self):
        return pacsquared.pymc.compare(self.model)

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
        return pacsquared.pymc.Predictor.from_samples(self.model, draws)

    def predict(self, predictor):
        return predictor.score(self.test).log_prob, predictor.sample(DRAWS, self.test)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def run(case):
    frame = case.table()
    tested = np.random.default_rng(0).permutation(len(frame)) < len(frame) // 3
    train, test = (frame[rows].reset_index(drop=True) for rows in (~tested, tested))
    library = (InNumPyro if case.library == "NumPyro" else InPyMC)(case, train, test)
    with jax.enable_x64(case.library != "NumPyro"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # The comparison's own are recorded.
        reference, nuts_seconds = timed(library.nuts)
        default, fit_seconds = timed(library.fit)
        comparison, compare_seconds = timed(library.compare)
        chosen = comparison.best or "first-order"
        fits = {name: comparison.candidates[name].predictor for name in ("first-order", chosen)}
        results = {name: library.predict(each) for name, each in fits.items()}
        results["default"] = library.predict(default)
        results["reference"] = library.predict(reference)
    print(comparison, flush=True)
    y = (test["y"] if "y" in test else test.iloc[:, 0]).to_numpy()
    row = {"library": case.library, "wrong": case.wrong, "rows": len(frame)}
    row |= {
        "default_converged": default.converged,
        "chosen": comparison.best,
        "warnings": comparison.warnings,
    }
    row |= {"fit_cpu": fit_seconds, "compare_cpu": compare_seconds, "nuts_cpu": nuts_seconds}
    row["mean"] = float(y.mean())
    labels = {"first": "first-order", "default": "default", "chosen": chosen, "nuts": "reference"}
    for label, name in labels.items():
        log_prob, drawn = results[name]
        gains = log_prob - results["reference"][0]
        (draws,) = (each.astype(float) for each in drawn.values())
        low, high = np.quantile(draws, [0.05, 0.95], axis=0)
        spread = np.abs(draws[::2] - draws[1::2]).mean()
        row |= {
            f"{label}_nll": float(-log_prob.mean()),
            f"{label}_error": float(gains.std(ddof=1) / len(gains) ** 0.5),
            f"{label}_crps": float(np.abs(draws - y).mean() - spread / 2),
            f"{label}_mean": float(draws.mean()),
            f"{label}_coverage": float(np.mean((low <= y) & (y <= high))),
        }
    return row
