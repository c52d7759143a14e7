"""Held-out scores for every row, from any way of fitting under an objective."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._analysis.diagnosis.folds import PARTS, Fold, Split
from pacsquared._arrays import Array
from pacsquared._core.distributions.classes import Predicted
from pacsquared.errors import InputError
from pacsquared.objectives import FirstOrder, Mixture, Objective

OBJECTIVES: tuple[Objective, Objective] = (FirstOrder(), Mixture())
STOPPING_POINTS = (1 / 16, 1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1.0)
LEVEL = 0.9
WORST = -1e6


@dataclass(frozen=True)
class Trial:
    """One fit of one fold. Its candidates are the states at which it could have stopped.

    Attributes:
        steps: The steps that each candidate has trained for.
        members: Gives a candidate's members, as parameters stacked on a first axis.
        score: Gives the mixture's log density of the held-out rows, for a candidate and members.
        covered: Gives the share of each held-out row that a candidate's region at LEVEL holds.
        predict: Gives a candidate's distribution of the held-out rows.
    """

    steps: Array
    members: Callable[[int], Any]
    score: Callable[[int, Any], Array]
    covered: Callable[[int], Array] | None = None
    predict: Callable[[int], Predicted] | None = None


Trainer = Callable[[Fold, Objective], Trial]


class Arm:
    """One objective's fits. Neither training nor stopping has seen the row that is scored."""

    def __init__(self, split: Split, trials: Sequence[Trial]) -> None:
        self.split, self.trials = split, trials
        self._scores = [
            _checked(np.array([t.score(c, t.members(c)) for c in range(len(t.steps))]), fold.held)
            for fold, t in zip(split.folds, trials, strict=True)
        ]
        self._order = np.argsort(np.concatenate([fold.held for fold in split.folds]))

    def log_prob(self, share: float = 1.0) -> Array:
        """Score ``split.scored``, as if only the given share of the steps had been taken."""
        pairs = zip(self._scores, self._picks(share), strict=True)
        return self._in_order([scores[pick, np.arange(len(pick))] for scores, pick in pairs])

    def covered(self) -> Array | None:
        parts = []
        for trial, pick in zip(self.trials, self._picks(), strict=True):
            if trial.covered is None:
                return None
            used, which = np.unique(pick, return_inverse=True)
            parts.append(np.array([trial.covered(c) for c in used])[which, np.arange(len(pick))])
        return self._in_order(parts)

    def predicted(self) -> Predicted | None:
        parts: list[Any] = []
        for trial, pick in zip(self.trials, self._picks(), strict=True):
            if trial.predict is None:
                return None
            used, which = np.unique(pick, return_inverse=True)
            rows = which * len(pick) + np.arange(len(pick))
            each: list[Any] = [trial.predict(c) for c in used]
            parts.append(each[0].concatenate(each)[rows])
        joined: Predicted = parts[0].concatenate(parts)[self._order].replace(index=None)
        return joined

    def favourites(self) -> list[int]:
        """Return the candidate that scores the most rows of each fold."""
        return [int(np.bincount(pick).argmax()) for pick in self._picks()]

    def curve(self) -> dict[str, list[float]]:
        """Return the held-out loss at each stopping point, averaged over the folds."""
        steps, losses = [], []
        for fold, trial, scores in zip(self.split.folds, self.trials, self._scores, strict=True):
            loss = -np.average(scores, axis=1, weights=self.split.weights[fold.held])
            steps.append(np.unique(trial.steps))
            losses.append([loss[trial.steps == step].min() for step in steps[-1]])
        held_out = [np.interp(steps[0], *curve) for curve in zip(steps, losses, strict=True)]
        return {"step": steps[0].tolist(), "held_out": np.mean(held_out, axis=0).tolist()}

    def _picks(self, share: float = 1.0) -> list[Array]:
        """For each fold, the candidate that scores each of its rows."""
        picks = []
        for fold, trial, scores in zip(self.split.folds, self.trials, self._scores, strict=True):
            others = fold.parts[:, None] != np.arange(PARTS)
            totals = scores @ (others * self.split.weights[fold.held, None])
            totals[trial.steps > np.ceil(share * trial.steps.max())] = -np.inf
            picks.append(totals.argmax(axis=0)[fold.parts])
        return picks

    def _in_order(self, parts: Sequence[Array]) -> Array:
        return np.asarray(np.concatenate(parts)[self._order])


def cross_fit(split: Split, train: Trainer) -> tuple[Arm, Arm]:
    """Return the first-order fits and the second-order ones."""
    first, second = (Arm(split, [train(fold, o) for fold in split.folds]) for o in OBJECTIVES)
    return first, second


def _checked(scores: Array, rows: Array) -> Array:
    if (bad := (np.isnan(scores) | (scores == np.inf)).any(axis=0)).any():
        raise InputError(
            f"row {rows[bad][0]} has no finite score; remove or fill its missing values"
        )
    return np.asarray(np.maximum(scores, WORST))
