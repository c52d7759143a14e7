"""A hierarchical regression, on simulated data that it fits and on data that it does not.

Each group has its own intercept. The held-out rows are new rows of the same groups.

    pip install 'pacsquared[numpyro]'
    python examples/numpyro_hierarchical.py
"""

import argparse

import numpy as np
import numpyro
import numpyro.distributions as dist

from pacsquared.numpyro import compare

GROUPS = 30


def model(group, x, y=None):
    spread = numpyro.sample("spread", dist.HalfNormal(2.0))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    noise = numpyro.sample("noise", dist.HalfNormal(2.0))
    with numpyro.plate("groups", GROUPS):
        intercept = numpyro.sample("intercept", dist.Normal(0, spread))
    with numpyro.plate("rows", len(x)):
        numpyro.sample("y", dist.Normal(intercept[group] + slope * x, noise), obs=y)


def simulate(rng, draw_noise, rows_a_group):
    """Return training rows, and 200 held-out rows of each group."""
    intercept = rng.normal(size=GROUPS)

    def rows(count):
        group = np.repeat(np.arange(GROUPS), count)
        x = rng.normal(size=len(group))
        return group, x, intercept[group] + x + 0.5 * draw_noise(len(group))

    return rows(rows_a_group), rows(200)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    for title, draw_noise, rows_a_group in [
        ("Right model: normal noise", rng.standard_normal, 10),
        ("Wrong model: Student-t noise of 3 degrees", lambda n: rng.standard_t(3, n), 50),
    ]:
        train, held_out = simulate(rng, draw_noise, rows_a_group)
        print(f"{title}, {rows_a_group} rows a group")
        print(compare(model, train, held_out, steps=options.steps, key=options.seed), "\n")


if __name__ == "__main__":
    main()
