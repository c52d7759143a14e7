"""How often a diagnosis's first repair is the fault that was planted.

python -m benchmarks.bayesian.faults [--sets 4] [--first-seed 100]

Right models get twice as many data sets.
"""

import argparse
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample
from scipy.special import expit

from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared.numpyro import diagnose

ROWS, SITES = 600, 30


def line(a, b, c):
    slopes = sample("slopes", dist.Normal(0, 10).expand([4]))
    return slopes[0] + slopes[1] * a + slopes[2] * b + slopes[3] * c


def normal(a, b, c, site, y):
    sample("y", dist.Normal(line(a, b, c), sample("sd", dist.HalfNormal(20))), obs=y)


def hierarchical(a, b, c, site, y):
    levels = sample("spread", dist.HalfNormal(5)) * sample("levels", dist.Normal().expand([SITES]))
    sample("y", dist.Normal(line(a, b, c) + levels[site], sample("sd", dist.HalfNormal(20))), obs=y)


def poisson(a, b, c, site, y):
    sample("y", dist.Poisson(jnp.exp(line(a, b, c))), obs=y)


def logistic(a, b, c, site, y):
    sample("y", dist.Bernoulli(logits=line(a, b, c)), obs=y)


class Rows:
    """Three normal features, a site, and a random plane of unit variance."""

    def __init__(self, rng):
        self.rng, self.site = rng, rng.integers(SITES, size=ROWS)
        self.a, self.b, self.c, self.noise = rng.normal(size=(4, ROWS))
        slopes = rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3)
        self.plane = slopes @ [self.a, self.b, self.c] / np.linalg.norm(slopes)
        self.rate = np.exp(1.2 + 0.5 * self.plane)

    def by_site(self):
        return self.rng.normal(size=SITES)[self.site]

    def counts(self, factor=1):
        return self.rng.poisson(self.rate * factor)

    def coins(self, more=0):
        return self.rng.binomial(1, expit(self.plane + more))


# The model, the kind and columns of the right repair, and the outcomes.
FAULTS = {
    "over-dispersion": (
        poisson,
        "over-dispersion",
        "",
        lambda r: r.counts(r.rng.gamma(3, 1 / 3, ROWS)),
    ),
    "extra zeros": (poisson, "extra zeros", "", lambda r: r.counts(r.rng.random(ROWS) > 0.2)),
    "heavy tails": (normal, "heavy tails", "", lambda r: r.plane + r.rng.standard_t(3, ROWS)),
    "a spread that grows": (
        normal,
        "spread",
        "",
        lambda r: r.plane + np.exp(0.4 * r.plane) * r.noise,
    ),
    "a log scale": (normal, "log scale", "", lambda r: np.exp(1 + 0.5 * r.plane + 0.4 * r.noise)),
    "a curve": (normal, "curve", "b", lambda r: r.plane + 0.4 * r.b**2 + r.noise),
    "a curve, logistic": (logistic, "curve", "a", lambda r: r.coins(0.8 * r.a**2 - 0.8)),
    "an interaction": (normal, "interaction", "a c", lambda r: r.plane + 0.5 * r.a * r.c + r.noise),
    "an interaction, Poisson": (
        poisson,
        "interaction",
        "a b",
        lambda r: r.counts(np.exp(0.25 * r.a * r.b)),
    ),
    "a varying slope": (
        hierarchical,
        "varying slope",
        "a site",
        lambda r: r.plane + r.by_site() + 0.6 * r.a * r.by_site() + r.noise,
    ),
    "right: normal": (normal, None, "", lambda r: r.plane + r.noise),
    "right: hierarchical": (hierarchical, None, "", lambda r: r.plane + r.by_site() + r.noise),
    "right: Poisson": (poisson, None, "", Rows.counts),
    "right: logistic": (logistic, None, "", Rows.coins),
}


def run(name, seed):
    model, kind, columns, draw = FAULTS[name]
    rows = Rows(np.random.default_rng([seed, list(FAULTS).index(name)]))
    with warnings.catch_warnings(action="ignore"):
        found = diagnose(model, (rows.a, rows.b, rows.c, rows.site, draw(rows)), seed=seed)
    first = next(iter(found.repairs), None)
    named = first and (first.kind, " ".join(first.columns))
    return {
        "finding": found.finding,
        "first": first and first.description,
        "gain": first and first.gain,
        "right": named == (kind and (kind, columns)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=100)
    options, ledger = parser.parse_args(), Ledger(RESULTS / "bayesian-faults.jsonl")
    for count in range(2 * options.sets):
        for name, (_, kind, *_) in FAULTS.items():
            seed = options.first_seed + count
            if (kind is None or count < options.sets) and not ledger.rows(fault=name, seed=seed):
                ledger.add(fault=name, seed=seed, **run(name, seed))
        jax.clear_caches()

    def cells(name):
        rows = ledger.rows(fault=name)
        right, alarms = ([r["right"] for r in rows], [r["finding"] == "misspecified" for r in rows])
        return [name, len(rows), sum(right), sum(r["first"] is not None for r in rows), sum(alarms)]

    header = "Fault", "Data sets", "Right answer", "Any repair", "`misspecified`"
    print(markdown(header, map(cells, FAULTS)))


if __name__ == "__main__":
    main()
