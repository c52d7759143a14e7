"""How often the 90% intervals of `summary` hold the truth, in simulation.

python -m benchmarks.bayesian.intervals [--fits 20]

Each fit is of ten independent copies of a model, as compiling costs more than fitting.
"""

import argparse

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample

import pacsquared as p2
from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.numpyro import fit

COPIES, ROWS, GROUPS = 10, 400, 40
GROUP = np.arange(ROWS) % GROUPS
TRUTH = np.array([1.0, 0.5])


def line(x):
    b = sample("b", dist.Normal(0, 10).expand([COPIES, 2]))
    return b[:, :1] + b[:, 1:] * x


def poisson(x, y):
    sample("y", dist.Poisson(jnp.exp(line(x))), obs=y)


def normal(x, y):
    sample(
        "y", dist.Normal(line(x), sample("sd", dist.HalfNormal(np.full((COPIES, 1), 9.0)))), obs=y
    )


def mean(x):
    return TRUTH[0] + TRUTH[1] * x


def by_group(rng):
    return rng.normal(size=(COPIES, GROUPS))[:, GROUP]


def over_dispersed(x, rng):
    return x, rng.poisson(np.exp(mean(x)) * rng.gamma(0.6, 1 / 0.6, x.shape))


def clustered(x, rng):
    x = 0.9 * by_group(rng) + 0.4 * x
    return x, rng.normal(mean(x) + by_group(rng))


# The model, whether rows are in groups, and the data from standard normal x.
SETTINGS = {
    "right Poisson": (poisson, False, lambda x, rng: (x, rng.poisson(np.exp(mean(x))))),
    "right normal": (normal, False, lambda x, rng: (x, rng.normal(mean(x)))),
    "over-dispersion": (poisson, False, over_dispersed),
    "unequal variances": (normal, False, lambda x, rng: (x, rng.normal(mean(x), x**2 + 0.1))),
    "clustering": (normal, True, clustered),
}


def run(name, seed):
    model, grouped, draw = SETTINGS[name]
    rng = np.random.default_rng([seed, list(SETTINGS).index(name)])
    data = draw(rng.normal(size=(COPIES, ROWS)), rng)
    groups = (GROUP + GROUPS * np.arange(COPIES)[:, None]).ravel() if grouped else None
    # The table is that of the first-order stage, whatever the objective.
    predictor = fit(model, data, objective=p2.FirstOrder(), groups=groups, key=seed)
    table = predictor.summary(0.9).filter(like="b[", axis=0)
    ends = {
        "summary": table[["lower", "upper"]].to_numpy().T.reshape(2, COPIES, 2),
        "posterior": np.quantile(predictor.members(*data)["b"], [0.05, 0.95], axis=0),
    }
    return {n: ((x[0] <= TRUTH) & (x[1] >= TRUTH)).mean(axis=0).tolist() for n, x in ends.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fits", type=int, default=20)
    fits, ledger = parser.parse_args().fits, Ledger(RESULTS / "bayesian-intervals.jsonl")
    for seed in range(fits):
        for name in SETTINGS:
            if not ledger.rows(setting=name, seed=seed):
                ledger.add(setting=name, seed=seed, **run(name, seed))
        jax.clear_caches()

    def cells(name):
        rows = ledger.rows(setting=name)
        shares = (np.mean([row[kind] for row in rows], axis=0) for kind in ("posterior", "summary"))
        return [name, COPIES * len(rows), *(f"{a:.2f}, {b:.2f}" for a, b in shares)]

    print(markdown(("Data", "Data sets", "Posterior", "`summary`"), map(cells, SETTINGS)))


if __name__ == "__main__":
    main()
