"""How often certificates fail and diagnoses raise false alarms, on hostile but valid data.

python -m benchmarks.guarantees [--blocks 5] [--cases ...]

A case draws one data set from a known distribution, and reports which promises were broken. Data
sets come in blocks, each a line of the results file, so a stopped run goes on where it left off.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import pacsquared as p2
from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared._analysis.diagnosis.evidence import FALSE_ALARMS, Sample, usual_least_gain
from pacsquared._tables.fingerprints import Sketch
from pacsquared._tables.overlap import check_unseen

FAILURES = 0.05
ALARMS = FALSE_ALARMS
REFUSALS = 1e-4


class Case(NamedTuple):
    """``stated`` is the most that each event's probability may be; None where it is a power."""

    trial: Callable[[np.random.Generator], dict[str, bool]]
    stated: float | None
    block: int


# Certificates. Features and outcomes are few, so a predictor's expected loss is a finite sum.


def draw(nu, rows, rng):
    """Rows and columns of a table of joint probabilities."""
    return np.divmod(rng.choice(nu.size, rows, p=nu.ravel()), nu.shape[1])


def broken(certificate, nu, features=None):
    q = certificate.predictor(np.arange(len(nu)) if features is None else features)
    found = {"log loss": -np.sum(nu * np.log(q)) > certificate.bound}
    if certificate.error_bound is not None:
        error = 1 - nu[np.arange(len(nu)), q.argmax(axis=1)].sum()
        found["error"] = error > certificate.error_bound
    return found


def held_out(nu, forecasts, rows, rng):
    nu, forecasts = np.array(nu), np.array(forecasts, float)
    return broken(p2.certify(forecasts.__getitem__, *draw(nu, rows, rng)), nu)


def counts_on_edges(rng):
    """Seven rows in ten are 0, and each edge is a count that occurs."""
    outcomes, nu = np.array([0, 1, 3, 40]), np.array([[0.7, 0.1, 0.1, 0.1]])

    def poisson(x):
        return p2.Poisson().predictive(np.full((1, 1, len(x)), np.log(0.2)))

    x, y = draw(nu, 100, rng)
    return broken(p2.certify(poisson, x, outcomes[y], bins=[0, 1, 3]), nu)


def pile_at_a_bound(rng):
    """Nearly half the outcomes are exactly 100, an edge, and a narrow normal misses the rest."""
    y = np.where(rng.random(100) < 0.47, 100.0, rng.uniform(0, 100, 100))

    def normal(x):
        return p2.Normal(0.1).predictive(np.full((1, 1, len(x)), 99.9))

    nu = np.array([[0.53 * 0.5, 0.53 * 0.49, 0.47 + 0.53 * 0.01, 0.0]])
    return broken(p2.certify(normal, y, y, bins=[50, 99, 100]), nu)


COINS = np.full((64, 2), 1 / 128)
GUESSES = np.random.default_rng(0).integers(0, 2, (20, len(COINS)))


def lucky_guessers(method, rng):
    """Labels are coin tosses, and the weights go to whichever guessers were lucky."""
    models = [np.eye(2)[guesses].__getitem__ for guesses in GUESSES]
    return broken(p2.certify(models, *draw(COINS, 40, rng), method=method), COINS)


CELLS = np.eye(len(COINS), dtype=np.float32)
LOGITS = p2.NetworkModel(p2.Linear(len(CELLS)), p2.Bernoulli(), prior=p2.Prior(3.0))


def memorising_gaussian(method, rng):
    """The posterior has memorised 40 coin tosses, and is just as sure of those it never saw."""
    x, y = draw(COINS, 40, rng)
    logits = np.float32(np.where(np.bincount(x, 2 * y - 1, len(CELLS)) > 0, 8, -8))
    state = {
        name: {"network": [{"weight": weight[None], "bias": np.zeros(1, np.float32)}]}
        for name, weight in (("mean", logits), ("log_scale", 0 * logits))
    }
    fitted = p2.Fitted(LOGITS, p2.MeanField(), state, draws=20)
    seed = int(rng.integers(2**32))
    return broken(p2.certify(fitted, CELLS[x], y, method=method, seed=seed), COINS, CELLS)


def learned_prior(rng):
    """One class in twenty is rare, and a prior and a posterior are learned from 200 rows."""
    nu, training = COINS * [1.9, 0.1], p2.Training(steps=60, learning_rate=0.2, checks=1)
    x, y = draw(nu, 200, rng)
    options = {"method": "second-order", "training": training, "seed": int(rng.integers(2**32))}
    return broken(p2.certify(LOGITS, CELLS[x], y, **options), nu, CELLS)


def tied_votes(rng):
    """The tandem bound at its tightest: on a tenth of the rows, two voters of four err and tie."""
    wrong = np.array([[0, 1, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]])
    nu = np.array([0.9, 0.04, 0.03, 0.03])
    votes = 1 - wrong[:, rng.choice(4, 2000, p=nu)]
    found = p2.combine(votes, y=np.ones(2000, int), votes=True, folds=2)
    return {"error": nu @ (found.weights["tandem"] @ wrong >= 0.5) > found.bound}


# The check for training rows.


def refused(sketch, digests):
    try:
        with warnings.catch_warnings(action="ignore"):
            check_unseen((sketch,), digests, "the table")
    except p2.InputError:
        return {"refusal": True}
    return {"refusal": False}


def new_rows_with_ties(rng):
    """Old and new rows come from one heavy-tailed distribution, in amounts that vary widely."""
    kinds, old, new = (int(np.exp(rng.uniform(1, top))) for top in (12, 8, 7))
    values = rng.integers(0, 2**32, kinds, dtype=np.uint32)
    values = values[(kinds * rng.random(old + new) ** rng.choice([1, 4])).astype(int)]
    return refused(Sketch.of(values[:old]), values[old:])


@cache
def distinct_rows(rows):
    digests = np.random.default_rng(rows).integers(0, 2**32, rows, dtype=np.uint32)
    return digests, Sketch.of(digests)


def copied_rows(trained, copied, fresh, rng):
    digests, sketch = distinct_rows(trained)
    copies = digests[rng.choice(trained, copied, replace=False)]
    return refused(sketch, np.append(copies, rng.integers(0, 2**32, fresh, dtype=np.uint32)))


# Diagnoses of models that are right.

HALF_IN_ONE = np.maximum(np.arange(1160) // 20 - 28, 0)
UNEVEN = np.repeat(np.arange(30), 300 // np.arange(1, 31))
EVEN = np.arange(1200) // 40


def clustered(groups, rng):
    """Standard normal values, half of whose variance is their group's."""
    return (rng.normal(size=groups.max() + 1)[groups] + rng.normal(size=len(groups))) / np.sqrt(2)


def gains_of_mean_zero(groups, rng):
    """The test alone, at the very edge of its hypothesis."""
    sample = Sample(np.ones(len(groups)), groups)
    return {"alarm": sample.clear_gain(clustered(groups, rng), usual_least_gain(len(groups))) > 0}


def clear_gains(rng):
    """The price of that caution: gains of one standard deviation must still be found."""
    gains = 1 + clustered(HALF_IN_ONE, rng)
    return {"alarm": Sample(np.ones(len(gains)), HALF_IN_ONE).clear_gain(gains, 0.03) > 0}


@dataclass
class Normals:
    """A fitted mixture of unit normals, of which one is the truth."""

    means = np.array([0.0, -0.3, 0.3, 0.6])
    weights = np.full(4, 0.25)

    def member_log_probs(self, y):
        return -0.5 * (y - self.means[:, None]) ** 2


def true_member(groups, rng):
    return {"alarm": p2.diagnose(Normals(), clustered(groups, rng), groups=groups).misspecified}


NORMAL = p2.Model(jax.random.normal, lambda mean, y: -0.5 * (y - mean) ** 2)
POISSON = p2.Model(jax.random.normal, lambda log_rate, y: y * log_rate - jnp.exp(log_rate))
CLASSES = p2.Model(
    lambda key: jax.random.normal(key, (4,)), lambda logits, y: jax.nn.log_softmax(logits)[y]
)


def right_model(model, outcomes, rng, groups=None, weights=None):
    training = p2.Training(steps=160, batch_size=32, learning_rate=0.1)
    options = {"groups": groups, "weights": weights and weights(rng), "training": training}
    return {"alarm": p2.diagnose(model, outcomes(rng), **options).misspecified}


SURE = [[0.36, 0.03, 0.01], [0.02, 0.48, 0.10]], np.eye(3)[:2]
CASES = {
    "held-out: sure and sometimes wrong": Case(partial(held_out, *SURE, 120), FAILURES, 400),
    "held-out: 8 rows": Case(partial(held_out, [[0.68, 0.32]], [[1, 0]], 8), FAILURES, 400),
    "held-out: a rare class given probability 0": Case(
        partial(held_out, [[0.97, 0.03]], [[1, 0]], 100), FAILURES, 400
    ),
    "held-out: tied probabilities": Case(
        partial(held_out, [[0.3, 0.6, 0.1]], [[0.5, 0.5, 0]], 60), FAILURES, 400
    ),
    "held-out: counts on the edges": Case(counts_on_edges, FAILURES, 200),
    "held-out: a pile at a bound": Case(pile_at_a_bound, FAILURES, 200),
    "first-order: lucky guessers": Case(partial(lucky_guessers, "first-order"), FAILURES, 40),
    "second-order: lucky guessers": Case(partial(lucky_guessers, "second-order"), FAILURES, 40),
    "first-order: a memorising Gaussian": Case(
        partial(memorising_gaussian, "first-order"), FAILURES, 40
    ),
    "second-order: a memorising Gaussian": Case(
        partial(memorising_gaussian, "second-order"), FAILURES, 40
    ),
    "second-order: a learned prior": Case(learned_prior, FAILURES, 20),
    "tandem: tied votes": Case(tied_votes, FAILURES, 20),
    "overlap: new rows with ties": Case(new_rows_with_ties, REFUSALS, 1000),
    "overlap: 5,000 of 100,000": Case(partial(copied_rows, 10**5, 5000, 0), None, 20),
    "overlap: 200 of a million": Case(partial(copied_rows, 10**6, 200, 0), None, 20),
    "overlap: 50 of a million": Case(partial(copied_rows, 10**6, 50, 0), None, 20),
    "overlap: 500 among 5,000 new": Case(partial(copied_rows, 10**5, 500, 5000), None, 20),
    "overlap: 50 of 100,000 among 5,000 new": Case(partial(copied_rows, 10**5, 50, 5000), None, 20),
    "gains: 30 equal groups": Case(partial(gains_of_mean_zero, EVEN), ALARMS, 1000),
    "gains: 30 uneven groups": Case(partial(gains_of_mean_zero, UNEVEN), ALARMS, 1000),
    "gains: one of 30 groups holds half": Case(
        partial(gains_of_mean_zero, HALF_IN_ONE), ALARMS, 1000
    ),
    "gains: the same groups, and a true gain": Case(clear_gains, None, 100),
    "mixture: 30 rows": Case(partial(true_member, np.arange(30)), ALARMS, 100),
    "mixture: one of 30 groups holds half": Case(partial(true_member, HALF_IN_ONE), ALARMS, 100),
    "model: one of 30 groups holds half": Case(
        partial(right_model, NORMAL, partial(clustered, HALF_IN_ONE), groups=HALF_IN_ONE),
        ALARMS,
        20,
    ),
    "model: skewed weights": Case(
        partial(
            right_model,
            NORMAL,
            lambda rng: rng.normal(size=300),
            weights=lambda rng: rng.lognormal(0, 2, 300),
        ),
        ALARMS,
        20,
    ),
    "model: counts that are mostly 0": Case(
        partial(right_model, POISSON, lambda rng: rng.poisson(0.1, 250)), ALARMS, 20
    ),
    "model: rare classes": Case(
        partial(right_model, CLASSES, lambda rng: rng.choice(4, 250, p=[0.9, 0.08, 0.01, 0.01])),
        ALARMS,
        20,
    ),
}


def count(name, trials, seed):
    """How often each of a case's events happens in so many data sets."""
    rng, events = np.random.default_rng([seed, *name.encode()]), Counter()
    for _ in range(trials):
        events.update({event: int(happened) for event, happened in CASES[name].trial(rng).items()})
    return dict(events)


def summary(ledger, names):
    lines = []
    for name in names:
        rows, stated = ledger.rows(case=name), CASES[name].stated
        trials = sum(row["trials"] for row in rows)
        for event in rows[0]["events"]:
            times = sum(row["events"][event] for row in rows)
            most = "" if stated is None else f"{stated:.2%}"
            lines.append([name, event, f"{times:,} of {trials:,}", f"{times / trials:.2%}", most])
    return markdown(["Case", "Event", "Times", "Rate", "Stated"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=5, help="blocks of data sets for each case")
    parser.add_argument("--cases", nargs="+", default=[""], help="the beginnings of cases' names")
    arguments = parser.parse_args()
    names = [name for name in CASES if name.startswith(tuple(arguments.cases))]
    ledger = Ledger(RESULTS / "guarantees.jsonl")
    for name in names:
        for block in range(1, arguments.blocks + 1):  # The tests use seed 0.
            if not ledger.rows(case=name, block=block):
                started, trials = time.process_time(), CASES[name].block
                events = count(name, trials, block)
                seconds = time.process_time() - started
                ledger.add(
                    case=name, block=block, trials=trials, events=events, cpu_seconds=seconds
                )
    print(summary(ledger, names))


if __name__ == "__main__":
    main()
