"""How often conformal intervals and sets cover, on valid data that is hostile to them.

    python -m benchmarks.conformal

The model is a poor one on purpose: it ignores the features, and is too sure.
The guarantee must hold for any model.
"""

import warnings
from dataclasses import dataclass

import numpy as np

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


@dataclass(frozen=True, eq=False)
class Fixed(p2.Member):
    raw: np.ndarray

    def predict(self, features: p2.Features) -> np.ndarray:
        return np.repeat(self.raw[:, None], features.rows, axis=1)


@dataclass(frozen=True)
class Overconfident(p2.TableLearner):
    def train(self, problem: p2.Problem) -> list[p2.Candidate]:
        raw = problem.response.baseline
        raw = 3 * raw if problem.classifies else raw - np.arange(len(raw))[:, None]
        return [problem.candidate("fixed", [[Fixed(raw)]] * len(problem.folds))]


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
    rows = ([row["case"], f"{row['coverage']:.3f} ± {row['error']:.3f}"] for row in ledger.rows())
    print(markdown(["Case", f"Coverage at {LEVEL}"], rows))


if __name__ == "__main__":
    main()
