"""How often conformal intervals and sets cover, on valid data that is hostile to them.

    python -m benchmarks.conformal

The model is a poor one on purpose: it ignores or misreads the features, and is too sure.
The guarantee must hold for any model.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

import pacsquared as p2
from benchmarks.ledger import RESULTS, Ledger, markdown
from pacsquared._core.distributions.calibration import covered
from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

LEVEL, RUNS, NEW_ROWS = 0.9, 100, 300

# Each has its rows, the likelihood (None for classes), and a way to draw outcomes.
CASES = {
    "40 classes": (200, None, lambda rng, n: rng.integers(40, size=n)),
    "rare classes": (150, None, lambda rng, n: np.minimum(rng.geometric(0.3, n), 12)),
    "ties in a wrong Poisson": (200, "poisson", lambda rng, n: rng.choice([1, 7], n)),
    "heavy counts": (200, "poisson", lambda rng, n: rng.negative_binomial(1, 0.1, n)),
    "a pile at zero": (200, "auto", lambda rng, n: np.maximum(rng.normal(-1, 1, n), 0)),
    "10 calibration rows": (50, "normal", lambda rng, n: rng.standard_t(2, n)),
}
# Each has the estimator, what it is asked for, and the columns whose cells are then judged.
GROUPED = {
    "regions of unequal spread": (PAC2Regressor, {"conformal_by": ["region"]}, ["region"]),
    "bands of a number": (PAC2Regressor, {"conformal_by": ["age"]}, ["band"]),
    "classes": (PAC2Classifier, {"conformal": "per-class"}, ["label"]),
    "classes within regions": (
        PAC2Classifier,
        {"conformal": "per-class", "conformal_by": ["region"]},
        ["label", "region"],
    ),
}
GROUPED_ROWS, GROUPED_RUNS = 10_000, 40


@dataclass(frozen=True, eq=False)
class Fixed(p2.Member):
    raw: np.ndarray
    slopes: np.ndarray

    def predict(self, features: p2.Features) -> np.ndarray:
        return self.raw[:, None] + self.slopes[:, None, None] * features.dense[:, :1]


@dataclass(frozen=True)
class Overconfident(p2.TableLearner):
    slope: float = 0.0

    def train(self, problem: p2.Problem) -> list[p2.Candidate]:
        raw = problem.response.baseline
        raw = 3 * raw if problem.classifies else raw - np.arange(len(raw))[:, None]
        member = Fixed(raw, self.slope * np.arange(len(raw)) * problem.classifies)
        return [problem.candidate("fixed", [[member]] * len(problem.folds))]


def people(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    """The smaller regions and the young have wider outcomes, and more of the rarer classes."""
    region, age = rng.choice(3, rows, p=[0.7, 0.2, 0.1]), rng.uniform(20, 70, rows)
    amount = rng.standard_t(4, rows) * (1 + 2 * region) * (75 - age)
    risk = (45 - age) / 15 + region / 2 + rng.normal(size=rows)
    columns = {"age": age, "region": np.array(["city", "town", "island"])[region]}
    outcomes = {"amount": amount, "label": np.digitize(risk, [1, 2])}
    return pd.DataFrame(columns | outcomes | {"band": age // 10})


def coverage_within(case: str, seed: int, asked: bool = True) -> pd.Series:
    """Return each cell's coverage, with the guarantee within cells or with the plain one."""
    kind, options, cells = GROUPED[case]
    options, rng = options if asked else {"conformal": True}, np.random.default_rng(seed)
    old, new = people(rng, GROUPED_ROWS), people(rng, GROUPED_ROWS // 2)
    target, features = "label" if kind is PAC2Classifier else "amount", ["age", "region"]
    options = options | ({"likelihood": "normal"} if kind is PAC2Regressor else {})
    model = kind(learners=[Overconfident(-2.0)], random_state=seed, **options)
    with warnings.catch_warnings(action="ignore", category=p2.DataWarning):
        predicted = model.fit(old[features], old[target]).predict_distribution(new[features])
        held = covered(predicted, new[target].to_numpy(), LEVEL)
    return new.assign(held=held).groupby(cells)["held"].mean()


def coverage(case: str, seed: int) -> float:
    rows, likelihood, draw = CASES[case]
    rng, options = np.random.default_rng(seed), {"conformal": True, "random_state": seed}
    x, y = rng.normal(size=(rows + NEW_ROWS, 1)), draw(rng, rows + NEW_ROWS)
    if likelihood is None:
        model = PAC2Classifier(learners=[Overconfident()], **options)
    else:
        model = PAC2Regressor(
            learners=[Overconfident()], likelihood=likelihood, hidden=(), **options
        )
    with warnings.catch_warnings(action="ignore", category=p2.DataWarning):
        predicted = model.fit(x[:rows], y[:rows]).predict_distribution(x[rows:])
    return float(covered(predicted, y[rows:], LEVEL).mean())


def main() -> None:
    ledger = Ledger(RESULTS / "conformal.jsonl")
    for case in (case for case in CASES if not ledger.rows(case=case)):
        rates = [coverage(case, seed) for seed in range(RUNS)]
        ledger.add(case=case, runs=RUNS, coverage=np.mean(rates), error=np.std(rates) / RUNS**0.5)
    for case in (case for case in GROUPED if not ledger.rows(case=case)):
        rates, plain = (
            pd.DataFrame([coverage_within(case, seed, asked) for seed in range(runs)])
            for asked, runs in ((True, GROUPED_RUNS), (False, GROUPED_RUNS // 4))
        )
        means = rates.mean()
        ledger.add(
            case=case,
            runs=GROUPED_RUNS,
            coverage=means.min(),
            error=rates.sem()[means.idxmin()],
            highest=means.max(),
            plain=plain.mean().min(),
        )
    rows = (
        [row["case"], f"{row['coverage']:.3f} ± {row['error']:.3f}"]
        + [f"{row[name]:.3f}" if name in row else "" for name in ("highest", "plain")]
        for row in ledger.rows()
    )
    header = ["Case", f"Coverage at {LEVEL}; of groups, the lowest", "Highest", "Lowest, unasked"]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
