"""One way to train a network: its size, its scores, and where it starts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pacsquared._arrays import Tree
from pacsquared._kernels import EMBEDDING
from pacsquared._tables.learners.learner import Problem
from pacsquared._tables.learners.network.forward import periods
from pacsquared.objectives import Score


class Style(NamedTuple):
    """How fine a function a network is inclined to learn.

    Attributes:
        frequency, amplitude: Of the periodic features at the start.
        decay, gain_decay: Weight decay, and that of the learned scale of each input.
    """

    frequency: float
    amplitude: float = 1.0
    decay: float = 0.05
    gain_decay: float = 0.0


@dataclass(frozen=True)
class Recipe:
    """Recipes that differ only in ``style`` and ``score_weights`` share one compiled step.

    Attributes:
        open_ended: Whether a run that is still learning may go on beyond ``steps``.
        first_stops: Shares of the run at which it may stop, before the usual ones.
        first_row: Where it starts among any spilled rows.
    """

    scores: tuple[Score, ...]
    score_weights: tuple[float, ...]
    style: Style
    heads: int
    hidden: tuple[int, ...]
    steps: int
    batch_size: int
    learning_rate: float
    open_ended: bool = False
    first_stops: tuple[float, ...] = ()
    first_row: int = 0

    def initial(self, problem: Problem, rng: np.random.Generator) -> Tree:
        """Start near the baseline. Without hidden layers nothing is periodic, so all is linear."""
        dense, ranks, codes = (array.shape[1] for array in problem.features[:3])
        start, waves = problem.response.initial(self.heads), periods(ranks) if self.hidden else 0
        widths = (dense + waves * ranks + EMBEDDING * codes, *self.hidden, start.size + self.heads)
        layers = [
            {
                "weight": rng.normal(size=(out, into)) / np.sqrt(into),
                "bias": 0.1 * rng.normal(size=out),
            }
            for into, out in pairwise(widths)
        ]
        layers[-1] = {
            "weight": 0.1 * layers[-1]["weight"],
            "bias": np.append(start, [0] * self.heads),
        }
        params = {"layers": layers, "gain": np.ones((dense, 1))}
        if waves:
            frequency, phase = rng.normal(size=(2, waves, ranks, 1))
            amplitude = np.full((ranks, 1), self.style.amplitude)
            params |= {
                "frequency": self.style.frequency * frequency,
                "phase": phase,
                "amplitude": amplitude,
            }
        if codes:
            params["embedding"] = np.zeros((problem.embedded, EMBEDDING))
        return params
