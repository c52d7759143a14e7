"""Networks whose heads share a trunk, and have shares that depend on the row."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from pacsquared._arrays import Tree
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Problem, SplitLearner
from pacsquared._tables.learners.network.forward import EMBEDDING, periods
from pacsquared._tables.learners.network.stopping import (
    Run,
    best_stops,
    finished_folds,
    warn_if_rushed,
)


class Variant(NamedTuple):
    """A way to train. These are numbers to the compiled step, so all variants share it.

    Attributes:
        crps, log_loss: The weights of the two scores; the CRPS counts by its logarithm.
        strength: How much of the heads' diversity is rewarded.
        frequency, amplitude: Of the periodic features at the start.
        decay, gain_decay: Weight decay, and that of the learned scale of each input.
    """

    crps: float = 1.0
    log_loss: float = 0.1
    strength: float = 1.0
    frequency: float = 0.25
    amplitude: float = 1.0
    decay: float = 0.05
    gain_decay: float = 0.0


_VARIANTS = {
    "crps": Variant(frequency=0.35),
    "crps, detailed": Variant(frequency=1.5, amplitude=0.3),
    "pacm, smooth": Variant(0.0, 1.0, 0.995, frequency=0.15, decay=0.15, gain_decay=0.1),
}


@dataclass(frozen=True)
class Gated(SplitLearner):
    """Most attributes are the estimators' arguments.

    Attributes:
        strength: Scales the reward for diversity.
        open_ended: Whether a run that is still learning may go on beyond ``steps``.
    """

    objective: str = "auto"
    heads: int = 4
    hidden: tuple[int, ...] | None = None
    steps: int | None = None
    learning_rate: float = 0.01
    batch_size: int | None = None
    strength: float = 1.0
    open_ended: bool = False

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Whether a time budget leaves room to load JAX and compile."""
        left = problem.executor.seconds_left
        return left is None or left > (1.0 if "jax" in sys.modules else 4.0)

    @staticmethod
    def has_crps(problem: Problem) -> bool:
        """The CRPS has a closed form only for normal heads, and is not proper under censoring."""
        return problem.response.likelihood == Normal() and not problem.censored

    def tasks(self, problem: Problem) -> list[Task]:
        own, variants = self.sized(len(problem.y)), self._variants(problem).items()
        cost = (own.steps or 0) * (own.batch_size or 0) * 3e-6
        return [
            Task(partial(own._run, problem, fold, label, variant), cost)
            for fold in range(len(problem.folds))
            for label, variant in variants
        ]

    def gather(self, problem: Problem, results: list[Run]) -> list[Candidate]:
        variants = self._variants(problem)
        warn_if_rushed(problem, results, self.sized(len(problem.y)).steps or 0)
        dealt = finished_folds(results, len(variants))
        return best_stops(problem, dict(zip(variants, dealt, strict=True)))

    def sized(self, rows: int) -> "Gated":
        """Fill in, from the number of rows, whatever was not given."""
        steps = np.interp(
            np.log(rows), np.log([100, 400, 3e3, 2e4, 1e6]), [300, 450, 550, 3e3, 1.2e4]
        )
        return replace(
            self,
            hidden=((96, 96) if rows < 15_000 else (128, 128, 128))
            if self.hidden is None
            else self.hidden,
            steps=self.steps or int(steps),
            open_ended=self.steps is None,
            batch_size=self.batch_size or (64 if rows < 1000 else 128 if rows < 15_000 else 256),
        )

    def initial(self, problem: Problem, variant: Variant, rng: np.random.Generator) -> Tree:
        """Start as the baseline, with heads at different levels so that each takes its own mode."""
        dense, ranks, codes = (array.shape[1] for array in problem.features[:3])
        baseline, waves = problem.response.baseline, periods(ranks) if self.hidden else 0
        start = np.repeat(baseline[:, None], self.heads, axis=1)
        if not problem.classifies:
            start[0] += 0.5 * special.ndtri((np.arange(self.heads) + 0.5) / self.heads)[:, None]
            start[1:2] -= 0.3 * problem.response.likelihood.has_scale
        inputs = dense + waves * ranks + EMBEDDING * codes
        widths = (inputs, *(self.hidden or ()), start.size + self.heads)
        layers = [
            {
                "weight": rng.normal(size=(out, into)) / np.sqrt(into),
                "bias": 0.1 * rng.normal(size=out),
            }
            for into, out in zip(widths[:-1], widths[1:], strict=True)  # noqa: RUF007
        ]
        layers[-1] = {
            "weight": 0.1 * layers[-1]["weight"],
            "bias": np.append(start, [0] * self.heads),
        }
        params = {"layers": layers, "gain": np.ones((dense, 1))}
        if waves:
            frequency, phase = rng.normal(size=(2, waves, ranks, 1))
            amplitude = np.full((ranks, 1), variant.amplitude)
            params |= {
                "frequency": variant.frequency * frequency,
                "phase": phase,
                "amplitude": amplitude,
            }
        if codes:
            params["embedding"] = np.zeros((problem.embedded, EMBEDDING))
        return params

    def _variants(self, problem: Problem) -> dict[str, Variant]:
        variants = {}
        for label, variant in _VARIANTS.items():
            if self.objective == "crps":
                label, variant = (
                    label.replace("pacm", "crps"),
                    variant._replace(crps=1.0, log_loss=0.1),
                )
            elif not self.has_crps(problem):
                label = label.replace("crps", "pacm")
                variant = variant._replace(crps=0.0, log_loss=1.0, strength=0.995)
            variants[label] = variant._replace(strength=variant.strength * self.strength)
        return variants

    def _run(
        self, problem: Problem, fold: int, label: str, variant: Variant, seconds: float | None
    ) -> Run:
        from pacsquared._tables.learners.network.training import (
            train,  # JAX loads beside other tasks.
        )

        rng = np.random.default_rng([problem.seed, fold, *label.partition(",")[2].encode()])
        start = self.initial(problem, variant, rng)
        return train(self, variant, problem, problem.y[:, None], fold, start, rng, seconds)
