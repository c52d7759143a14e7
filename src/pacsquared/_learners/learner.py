"""What a learner of tables is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pacsquared._arrays import Array
from pacsquared._learners.member import Features, Member
from pacsquared._learners.response import Response
from pacsquared._likelihoods.categorical import Categorical
from pacsquared._storage.codec import Stored

if TYPE_CHECKING:
    from pacsquared._engine.executor import Executor


class Fold(NamedTuple):
    """Every row's weight in training, and the rows that are held out, whose weight is 0."""

    weights: Array
    held: Array


@dataclass(frozen=True, eq=False)
class Candidate:
    """One way to predict that the blend may use.

    Attributes:
        name: What its weight is reported under.
        members: Each fold's. After Ctrl-C only the first folds may be there.
        held_out: For each fold, its members' raw parameters of its held-out rows.
        label, terms: The learning curve that it is a point on, and that point's values.
    """

    name: str
    members: Sequence[Sequence[Member]]
    held_out: Sequence[Array]
    label: str = ""
    terms: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Problem:
    """A table that is ready to learn from.

    Attributes:
        y: The targets ``[rows, outputs]``, in the units that members predict in.
        embedded: One more than the largest of ``features.codes``.
        plenty: Whether the rows tell enough to need less regularising.
    """

    features: Features
    y: Array
    response: Response
    folds: Sequence[Fold]
    embedded: int
    plenty: bool
    seed: int
    executor: "Executor"

    @property
    def classifies(self) -> bool:
        return isinstance(self.response.likelihood, Categorical)

    def candidate(self, name: str, members: Sequence[Sequence[Member]]) -> Candidate:
        """Return the candidate of each fold's members, with their out-of-fold predictions."""
        held = (self.features.take(fold.held) for fold in self.folds)
        raw = [
            np.stack([member.predict(features) for member in own], axis=1)
            for own, features in zip(members, held, strict=False)
        ]
        return Candidate(name, members, raw)


class TableLearner(Stored, ABC):
    """A way to learn members from a table. Pass one in an estimator's ``learners``."""

    @abstractmethod
    def train(self, problem: Problem) -> list[Candidate]:
        """Fit members to each of ``problem.folds``, and offer them by ``problem.candidate``."""
