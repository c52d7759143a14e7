"""The member that ignores the features. It takes the rows that no other member explains."""

from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._tables.learners.learner import Candidate, Problem, TableLearner
from pacsquared._tables.learners.member import Features, Member

BASELINE = "background"
"""The name that its weight is reported under."""


@dataclass(frozen=True, eq=False)
class Constant(Member, kind="constant"):
    raw: Array

    def predict(self, features: Features) -> Array:
        return np.repeat(self.raw[:, None], features.rows, axis=1)


class Baseline(TableLearner):
    def train(self, problem: Problem) -> list[Candidate]:
        members = [[Constant(problem.response.baseline)]] * len(problem.folds)
        return [problem.candidate(BASELINE, members, BASELINE)]
