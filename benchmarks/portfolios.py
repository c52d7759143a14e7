"""Is the predicted total right where a few total losses make up most of it?

    python -m benchmarks.portfolios

Each simulated portfolio has 2,000 policies. One in five has an ordinary claim, and about one in
700 a total loss, hundreds of times as large. Trees alone are fitted, to be quick.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from benchmarks.ledger import RESULTS, Ledger, markdown, mean_and_error
from pacsquared.sklearn import PAC2Regressor

POLICIES, CLAIM_RATE, CLAIM, LOSS_RATE, LOSS = 2000, 0.2, 1000.0, 0.0015, 1e6


def portfolio(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """Return features, claims and their expected total."""
    x = rng.normal(size=(POLICIES, 3))
    risk = np.exp(0.4 * x[:, 0] - 0.08).clip(max=4)
    ordinary = (rng.random(POLICIES) < CLAIM_RATE * risk) * rng.gamma(2, CLAIM / 2, POLICIES)
    total = (rng.random(POLICIES) < LOSS_RATE * risk) * rng.uniform(0.5, 1.5, POLICIES) * LOSS
    return x, ordinary + total, float(risk.sum() * (CLAIM_RATE * CLAIM + LOSS_RATE * LOSS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--portfolios", type=int, default=200)
    parser.add_argument("--results", type=Path, default=RESULTS / "portfolios.jsonl")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    ledger = Ledger(args.results)
    for seed in (seed for seed in range(args.portfolios) if not ledger.rows(seed=seed)):
        rng = np.random.default_rng(seed)
        (x, y, own), (new, outcomes, expected) = portfolio(rng), portfolio(rng)
        d = PAC2Regressor(learners="trees").fit(x, y).predict_distribution(new)
        high = d.quantile(0.95)
        ledger.add(
            seed=seed,
            predicted=float(d.mean().sum() / expected),
            observed=float(y.sum() / own),
            below=float(np.mean(outcomes <= high)),
        )
    headings = {
        "predicted": "Predicted total, over the expected one",
        "observed": "Training total, over the expected one",
        "below": "Outcomes within the 95% quantile",
    }
    print(
        markdown(
            headings.values(),
            [[mean_and_error((r[k] for r in ledger.rows()), 3) for k in headings]],
        )
    )


if __name__ == "__main__":
    main()
