"""Totals and horizons where the truth is known. Each figure is a 90% range's coverage or width."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

from pacsquared.sklearn import PAC2Regressor

# Many fits are needed, and these learners make them quick.
quick = partial(PAC2Regressor, learners=["linear", "trees"], n_jobs=1)


def held(d: Any, y: Any) -> np.ndarray:
    """Whether each outcome is in its central 90%. A pile counts by its share there."""
    y = np.asarray(y, float)
    upto, mass = d.cdf(y), d.mass(y)
    inside = (np.minimum(upto, 0.95) - np.maximum(upto - mass, 0.05)).clip(0)
    return np.where(mass > 1e-9, inside / mass.clip(1e-9), np.abs(upto - 0.5) <= 0.45)


def means(found: dict[str, list[Any]]) -> dict[str, float]:
    return {name: float(np.mean(np.hstack(each))) for name, each in found.items()}


def panel(shock: float, swing: float, level: float) -> dict[str, float]:
    """Ten series of 120 periods, then 20 windows of 8. The arguments are sds, beside noise of 1."""
    found = defaultdict(list)
    for seed in range(8):
        rng, (period, series) = np.random.default_rng(seed), np.indices((280, 10)).reshape(2, -1)
        x = pd.DataFrame({"period": period, "series": series, "price": rng.normal(size=2800)})
        lasting = signal.lfilter([0.6 * swing], [1, -0.8], rng.normal(size=(280, 10)), axis=0)
        shared = level * rng.normal(size=10)[series] + shock * rng.normal(size=280)[period]
        y = x.price + shared + lasting.ravel() + rng.normal(size=2800)
        model = quick(time="period", entity="series").fit(x[:1200], y[:1200])
        for start in range(1200, 2800, 80):
            new, outcomes = x[start : start + 80], y[start : start + 80]
            d = model.predict_distribution(new)
            for name, by in (
                ("over time", new.series),
                ("over series", new.period),
                ("all", 0 * new.period),
            ):
                total = d.total(by)
                found[name].append(held(total, outcomes.groupby(by).sum()))
                if (
                    not shock and not swing
                ):  # Against the exact range, given that one mean serves all.
                    rows = 80 / len(total)
                    found[f"width {name}"].append(total.std() / np.sqrt(rows + rows**2 / start))
            model.update(new, outcomes)
    return means(found)


def patients() -> dict[str, float]:
    """The total of eight visits by each of 150 known patients, and by as many new ones."""
    found = defaultdict(list)
    for seed in range(6):
        rng, patient = (
            np.random.default_rng(seed),
            np.r_[np.arange(600) % 150, np.arange(2400) % 300],
        )
        x = pd.DataFrame({"patient": patient, "dose": rng.normal(size=3000)})
        y = x.dose + 1.5 * rng.normal(size=300)[patient] + rng.normal(size=3000)
        d = quick(entity="patient").fit(x[:600], y[:600]).predict_distribution(x[600:])
        inside = held(d.total(patient[600:]), y[600:].groupby(patient[600:]).sum())
        found["known"].append(inside[:150])
        found["new"].append(inside[150:])
    return means(found)


def plain() -> dict[str, float]:
    """The total of 1,000 independent rows after a fit to 300, beside its exact range."""
    found = defaultdict(list)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(1300, 3))
        y = x.sum(axis=1) + rng.normal(size=1300)
        total = quick().fit(x[:300], y[:300]).predict_distribution(x[300:]).total()
        fresh = x[300:].sum() + np.sqrt(1000) * rng.normal(size=20)
        found["all"] += [held(total, [each]) for each in fresh]
        found["width all"].append(total.std() / np.sqrt(1000 + 1000**2 / 300))
    return means(found)


def trend() -> dict[str, float]:
    """100 + 0.1 a day, with noise of sd 2, after a fit to 500 days."""
    found, x = defaultdict(list), pd.DataFrame({"day": np.arange(680)})
    for seed in range(12):
        y = 100 + 0.1 * x.day + np.random.default_rng(seed).normal(0, 2, 680)
        d = quick(time="day").fit(x[:500], y[:500]).predict_distribution(x[500:])
        for start, stop in ((0, 30), (30, 90), (90, 180)):
            found[f"{start} to {stop} days"].append(held(d, y[500:])[start:stop])
    return means(found)


SIMULATIONS: dict[str, Callable[[], dict[str, float]]] = {
    "shocks and swings": partial(panel, 0.7, 1.0, 2.0),
    "independent panel": partial(panel, 0.0, 0.0, 0.0),
    "patients": patients,
    "plain": plain,
    "trend": trend,
}
