"""Networks whose heads share a trunk, and have shares that depend on the row."""

import importlib
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pacsquared._core.registry import SCORES, named
from pacsquared._tables.learners.executor import Task
from pacsquared._tables.learners.learner import Candidate, Problem, SplitLearner
from pacsquared._tables.learners.network.recipe import Recipe, Style
from pacsquared._tables.learners.network.stopping import Run, best_stops, warn_if_rushed
from pacsquared.errors import InputError
from pacsquared.objectives import CRPS, Mixture, Score

# Noisy or smooth tables need slow periodic features and more decay, and detailed ones the opposite.
_STYLES = {
    "": Style(0.35),
    ", detailed": Style(1.5, amplitude=0.3),
    ", smooth": Style(0.15, decay=0.15, gain_decay=0.1),
}
# Fewer rows overfit sooner, and cannot support periodic features, which then start fainter.
_ROWS_FOR_DETAIL, _FAINTEST = 1200, 0.2
_LOG_LOSS_BESIDE_CRPS = 0.1  # The CRPS alone sees little of a far tail.


@dataclass(frozen=True)
class Gated(SplitLearner):
    """A network of each style on each fold. Most attributes are the estimators' arguments.

    Attributes:
        strength: Scales the reward for diversity, under the objective "auto".
    """

    objective: Any = "auto"
    heads: int = 4
    hidden: tuple[int, ...] | None = None
    steps: int | None = None
    learning_rate: float = 0.01
    batch_size: int | None = None
    strength: float = 1.0

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Whether a time budget leaves room to load JAX and compile."""
        left = problem.executor.seconds_left
        return left is None or left > (1.0 if "jax" in sys.modules else 4.0)

    def tasks(self, problem: Problem) -> list[Task]:
        # Before any thread starts: SciPy, in another task, would fail on a half-loaded JAX.
        importlib.import_module("jax")
        return [
            Task(
                partial(_run, problem, fold, label, recipe), recipe.steps * recipe.batch_size * 3e-6
            )
            for fold in range(len(problem.folds))
            for label, recipe in self.recipes(problem).items()
        ]

    def gather(self, problem: Problem, results: list[Run]) -> list[Candidate]:
        recipes = self.recipes(problem)
        warn_if_rushed(problem, results, min(recipe.steps for recipe in recipes.values()))
        return best_stops(
            problem, {label: results[i :: len(recipes)] for i, label in enumerate(recipes)}
        )

    def recipes(self, problem: Problem) -> dict[str, Recipe]:
        """Return each style's, under a label that starts with its objective."""
        rows = problem.spilled.rows if problem.spilled else len(problem.y)
        recipes: dict[str, Recipe] = {}
        steps = np.interp(
            np.log(rows), np.log([100, 400, 3e3, 2e4, 1e6]), [300, 450, 550, 3e3, 1.2e4]
        )
        batch = 64 if rows < 1000 else 128 if rows < 15_000 else 256 if rows < 15e6 else 512
        share = -(-rows // len(_STYLES))  # Between them, the networks read every row.
        batch, steps = self.batch_size or batch, max(steps, np.ceil(share / batch))
        usual = (96, 96) if rows < 15_000 else (128, 128, 128)
        detail = float(np.clip(rows / _ROWS_FOR_DETAIL, _FAINTEST, 1))
        for suffix, style in _STYLES.items():
            name, scores, weights = self._scores(problem, smooth=suffix == ", smooth")
            recipes[name + suffix] = Recipe(
                scores,
                weights,
                style._replace(amplitude=style.amplitude * detail),
                self.heads,
                usual if self.hidden is None else self.hidden,
                self.steps or int(steps),
                batch,
                self.learning_rate,
                open_ended=self.steps is None,
                first_stops=(1 / 32, 1 / 16) * (detail < 0.5),
                first_row=share * len(recipes),
            )
        return recipes

    def _scores(
        self, problem: Problem, smooth: bool
    ) -> tuple[str, tuple[Score, ...], tuple[float, ...]]:
        given, has_crps = self.objective, problem.response.has_crps
        pacm: Any = SCORES["pacm"]
        both = Mixture(pacm.strength * self.strength), CRPS(self.strength)
        if given == "auto" and not has_crps:
            return "pacm", both[:1], (1.0,)
        if given == "auto":
            return (
                ("pacm", both, (1.0, 0.0))
                if smooth
                else ("crps", both, (_LOG_LOSS_BESIDE_CRPS, 1.0))
            )
        name, score = (
            given if isinstance(given, str) else type(given).__name__,
            named("objective", given, SCORES, Score),
        )
        if not score.in_target_units:
            return name, (score,), (1.0,)
        if not has_crps:
            raise InputError(
                f'the objective "{name}" needs uncensored numbers and a normal or lognormal '
                'likelihood; use "auto" or "pacm"'
            )
        return name, (pacm, score), (_LOG_LOSS_BESIDE_CRPS, 1.0)


def _run(problem: Problem, fold: int, label: str, recipe: Recipe, seconds: float | None) -> Run:
    from pacsquared._tables.learners.network.training import train  # Only networks need JAX.

    rng = np.random.default_rng([problem.seed, fold, *label.partition(",")[2].encode()])
    return train(recipe, problem, problem.y[:, None], fold, rng, seconds)
