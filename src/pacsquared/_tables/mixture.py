"""The weighted members that a table model predicts with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, blocks, map_blocks
from pacsquared._core.distributions.copula import Copula
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.heads import Heads
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features, Member
from pacsquared.errors import InputError

_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Alignment(Stored, kind="alignment"):
    """Moves groups of members toward their common centre, since pooling alone over-covers.

    A group is the members that one learner fitted to one fold.

    Attributes:
        groups: Each member's group.
        moves: ``[groups, groups]``: each group's move, as a sum of all groups' centres.
        doubt: ``[folds, groups]``: likewise, each fold's jackknife deviation of the common centre.
    """

    groups: Array
    moves: Array
    doubt: Array


@dataclass(frozen=True, eq=False)
class Blend(Stored, kind="blend"):
    """Members from any learner, fold or stopping point.

    Attributes:
        log_factors: The logarithm of the factor on each one's scale, or of its temperature.
        offset: Added to every member's centre, in models that older releases fitted.
        trained_on: The effective number of training rows; 0 if that was not recorded.
    """

    response: Target
    members: list[Member]
    weights: Array
    log_factors: Array
    alignment: Alignment | None = None
    offset: Array | None = None
    trained_on: float = 0.0

    attributes = {"target": "response"}  # noqa: RUF012

    def predict(self, features: Features) -> Any:
        return self.distribution(*self.heads(features), features.log_exposure)

    def heads(self, features: Features) -> tuple[list[Heads], Array]:
        """Return each member's heads, and the folds' deviations ``[folds, rows, outputs]``."""
        parts = map_blocks(
            lambda rows: self._heads(features.take(rows)), blocks(features.rows, _BLOCK_ROWS)
        )
        if len(parts) == 1:
            return parts[0]
        heads, deviations = zip(*parts, strict=True)
        return [Heads.end_to_end(each) for each in zip(*heads, strict=True)], np.concatenate(
            deviations, axis=1
        )

    def distribution(self, each: list[Heads], deviations: Array, log_exposure: Array) -> Any:
        response, sizes = self.response, [len(heads.shares) for heads in each]
        heads, factors = Heads.mixed(each, self.weights), np.repeat(self.log_factors, sizes)
        if not np.isfinite(heads.raw).all():  # Features are bounded, so members are to blame.
            raise InputError("the model's members overflow, so it is damaged; fit it again")
        if self.offset is not None:
            heads = response.moved(heads, self.offset)
        mixing = Mixing(self.weights, heads.shares, np.repeat(np.arange(len(sizes)), sizes))
        predicted = response.distribution(heads.raw, mixing, log_exposure, factors)
        if not response.classifies:
            deviations = deviations * response.scaling.spread
        moves = deviations if len(deviations) else None
        copula = Copula(self.trained_on or np.inf, moves, response.logarithmic)
        return predicted.replace(dependence=copula)

    def _heads(self, features: Features) -> tuple[list[Heads], Array]:
        response, alignment = self.response, self.alignment
        each = [response.settled(member.predict(features)) for member in self.members]
        if alignment is None:
            return each, np.zeros((0, *each[0].raw.shape[2:]))
        grouped: list[list[Heads]] = [[] for _ in alignment.moves]
        for heads, group in zip(each, alignment.groups, strict=True):
            grouped[group].append(heads)
        centres = np.array(
            [response.centre(own[0] if len(own) == 1 else Heads.mixed(own)) for own in grouped]
        )
        sums = np.vstack([alignment.moves, alignment.doubt])
        # One term at a time, so that a row's arithmetic owes nothing to the other rows.
        moves: Any = sum(
            np.multiply.outer(column, centre)
            for column, centre in zip(sums.T, centres, strict=True)
        )
        each = [
            response.moved(heads, moves[g], within_reach=True)
            for heads, g in zip(each, alignment.groups, strict=True)
        ]
        doubt = moves[len(centres) :]
        return each, doubt[..., 0].swapaxes(1, 2) if response.classifies else doubt[:, 0]
