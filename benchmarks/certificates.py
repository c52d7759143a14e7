"""Certificates on Fashion-MNIST, beside the test loss of the very predictor that each covers."""

import argparse
import time
from pathlib import Path

import numpy as np

import pacsquared as p2
from benchmarks.images import Images, fashion_mnist
from benchmarks.ledger import RESULTS, Ledger, markdown

METHODS = ("held-out", "first-order", "second-order")
HELD_OUT = 10_000
MODEL = p2.NetworkModel(p2.MLP(784, (32,), "relu"), p2.Categorical(10))
TRAINING = p2.Training(epochs=15, learning_rate=0.003, checks=1)


def as_rows(images: Images) -> tuple[np.ndarray, np.ndarray]:
    return images.pixels.reshape(-1, 784) / np.float32(255), images.labels


def certificate(method: str, x: np.ndarray, y: np.ndarray, seed: int) -> p2.Certificate:
    if method != "held-out":
        return p2.certify(MODEL, x, y, method=method, training=TRAINING, seed=seed)
    held, kept = np.split(np.random.default_rng(seed).permutation(len(y)), [HELD_OUT])
    fitted = p2.fit(MODEL, (x[kept], y[kept]), training=TRAINING, key=seed)
    return p2.certify(fitted, x[held], y[held])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds Fashion-MNIST's four IDX files")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--results", type=Path, default=RESULTS / "certificates.jsonl")
    args = parser.parse_args()
    ledger = Ledger(args.results)
    train, (x, y) = map(as_rows, fashion_mnist(args.folder))
    for method in args.methods:
        if ledger.rows(method=method, seed=args.seed):
            continue
        start = time.process_time()
        found = certificate(method, *train, args.seed)
        seconds = time.process_time() - start
        probabilities = found.predictor(x)
        ledger.add(
            method=method,
            seed=args.seed,
            rows=found.rows,
            kl=found.kl,
            bound=found.bound,
            test_loss=float(-np.log(probabilities[np.arange(len(y)), y]).mean()),
            error_bound=found.error_bound,
            test_error=float(np.mean(probabilities.argmax(axis=1) != y)),
            cpu_seconds=seconds,
        )
    figures = ("kl", "bound", "test_loss", "error_bound", "test_error")
    lines = (
        [row["method"], row["rows"], *("" if row[k] is None else f"{row[k]:.3f}" for k in figures)]
        for row in ledger.rows(seed=args.seed)
    )
    print(markdown(["method", "rows", *figures], lines))


if __name__ == "__main__":
    main()
