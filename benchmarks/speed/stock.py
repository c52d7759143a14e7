"""What the engine's own stand-ins for library functions save: a step's time without each."""

import argparse
import functools
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import optax

import pacsquared as p2
from benchmarks.speed import ours, workload
from benchmarks.speed.__main__ import race
from pacsquared._engine import compiled

STOCK = {
    "ours": {},
    "optax's Adam": {"_engine.learning.scale_by_adam": optax.scale_by_adam},
    "JAX's erfinv": {"_engine.noise.normal_quantile": lambda x: 2**0.5 * jax.lax.erf_inv(x)},
    "JAX's log_sigmoid": {"_elementary.log_sigmoid": jax.nn.log_sigmoid},
    "no transposing": {"_engine.learning.lengthwise": lambda model, *_: (model, lambda s: s)},
}


def patched(train: workload.Contender, stock: dict) -> workload.Contender:
    """Train with the library's functions in place of ours, in a compilation of its own."""
    chunk = jax.jit(functools.partial(compiled.run_chunk.__wrapped__), static_argnums=1)

    def run(seed: int):
        with ExitStack() as stack:
            for name, value in (stock | {"_engine.loop.run_chunk": chunk}).items():
                stack.enter_context(mock.patch(f"pacsquared.{name}", value))
            train(seed)
        return lambda: None

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fashion", type=Path, help="Fashion-MNIST's folder")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    work = workload.load(args.fashion, 1)
    pixels = work.train[0]
    halves = workload.Workload((pixels[:, :392], np.round(pixels[:, 392:])), work.test, 1)
    binary = p2.NetworkModel(p2.MLP(392, (workload.HIDDEN,)), p2.Bernoulli(), outputs=392)
    jobs = {
        "2 draws, own Model": (work, ours.OWN, ours.mean_field(2), [1, 2, 4]),
        "3 members": (work, ours.BUILT_IN, p2.Ensemble(3), [1]),
        "3 members, 392 binary outputs": (halves, binary, p2.Ensemble(3), [3]),
    }
    for job, (rows, model, posterior, others) in jobs.items():
        train = ours.fit(rows, model, posterior, p2.FirstOrder())
        names = [list(STOCK)[i] for i in (0, *others)]
        runs = race({name: patched(train, STOCK[name]) for name in names}, rows.steps, args.rounds)
        times = np.reshape([run["microseconds"] for run in runs], (args.rounds, -1))
        for name, ratios in zip(names[1:], (times[:, 1:] / times[:, :1]).T, strict=True):
            low, median, high = np.quantile(ratios, [0.25, 0.5, 0.75])
            print(f"{job}, with {name}: {median:.2f} times as long ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
