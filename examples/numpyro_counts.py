"""Over-dispersed counts: visits to the doctor in the RAND health insurance experiment.

A Poisson regression is wrong for these data. This fits it under the ELBO and under the
second-order losses, lets validation rows choose, and sets the test scores beside those of a
negative binomial regression, the usual repair.

    pip install 'pacsquared[numpyro]' statsmodels
    python examples/numpyro_counts.py
"""

import argparse

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from statsmodels.datasets import randhie

from pacsquared.numpyro import compare


def mean_visits(x):
    intercept = numpyro.sample("intercept", dist.Normal(0, 2))
    slopes = numpyro.sample("slopes", dist.Normal().expand([x.shape[1]]).to_event(1))
    return jnp.exp(intercept + x @ slopes)


def poisson(x, visits=None):
    mean = mean_visits(x)
    with numpyro.plate("rows", len(x)):
        numpyro.sample("visits", dist.Poisson(mean), obs=visits)


def negative_binomial(x, visits=None):
    mean = mean_visits(x)
    concentration = numpyro.sample("concentration", dist.LogNormal())
    with numpyro.plate("rows", len(x)):
        numpyro.sample("visits", dist.NegativeBinomial2(mean, concentration), obs=visits)


def load(seed):
    """Return training, validation and test rows: 60%, 20% and 20% of the table."""
    data = randhie.load_pandas()
    x, visits = data.exog.to_numpy(float), data.endog.to_numpy(int)
    order = np.random.default_rng(seed).permutation(len(x))
    parts = np.split(order, [int(0.6 * len(x)), int(0.8 * len(x))])
    x = (x - x[parts[0]].mean(axis=0)) / x[parts[0]].std(axis=0)
    return [(x[rows], visits[rows]) for rows in parts]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    train, validation, test = load(options.seed)
    settings = {"steps": options.steps, "key": options.seed}

    comparison = compare(poisson, train, validation, **settings)
    print(f"Poisson regression, on the validation rows:\n{comparison}\n")
    yardstick = compare(
        negative_binomial, train, validation, objectives={}, num_particles=2, **settings
    )

    fits = {f"Poisson, {name}": c.predictor for name, c in comparison.candidates.items()}
    fits["negative binomial"] = yardstick.candidates["first-order"].predictor
    nll = {name: fit.score(*test).nll for name, fit in fits.items()}
    worst, best = nll["Poisson, first-order"], nll["negative binomial"]
    print(f"{'On the test rows':22}    NLL  90% coverage  gap closed")
    for name, fit in fits.items():
        closed = (worst - nll[name]) / (worst - best)
        print(f"{name:22} {nll[name]:6.3f}  {fit.coverage(0.9, *test):12.3f}  {closed:10.1%}")


if __name__ == "__main__":
    main()
