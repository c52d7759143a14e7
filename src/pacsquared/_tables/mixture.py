"""The weighted members that a table model predicts with."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from pacsquared._arrays import Array, blocks, map_blocks
from pacsquared._core.distributions.copula import Copula
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.targets.base import Target
from pacsquared._core.targets.heads import Heads
from pacsquared._kernels import products
from pacsquared._storage.codec import Stored
from pacsquared._tables.learners.member import Features, Member
from pacsquared.errors import InputError

_BLOCK_ROWS = 8192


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

    def __call__(self, centres: Array, target: Target) -> tuple[Array, Array]:
        """From the centres ``[size, members, rows, outputs]``, return the moves and the doubt."""
        if self.groups.tolist() == list(range(len(self.moves))):
            of_groups = centres.swapaxes(0, 1)
        else:
            grouped = (centres[:, self.groups == k] for k in range(len(self.moves)))
            of_groups = np.array(
                [target.centre(Heads(x, np.full(x.shape[1:3], 1 / x.shape[1]))) for x in grouped]
            )
        moves = products(self.moves[self.groups], of_groups)
        return moves.swapaxes(0, 1), products(self.doubt, of_groups)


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
        if features.rows <= _BLOCK_ROWS:
            return self._heads(features)
        parts = map_blocks(
            lambda rows: self._heads(features.take(rows)), blocks(features.rows, _BLOCK_ROWS)
        )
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
        """Members of as many heads are laid end to end, as if they were more rows of one."""
        response, alignment, rows = self.response, self.alignment, features.rows
        predicted = (Heads.of(member.predict(features)) for member in self.members)
        alike = [list(run) for _, run in groupby(predicted, lambda heads: len(heads.shares))]
        runs = [
            response.settled(own[0] if len(own) == 1 else Heads.end_to_end(own)) for own in alike
        ]
        doubt = np.zeros((0, 1, rows, runs[0].raw.shape[3]))
        if alignment is not None:
            centres = np.concatenate([response.centre(run) for run in runs], axis=1)
            centres = centres.reshape(len(centres), len(self.members), rows, -1)
            moves, doubt = alignment(centres, response)
            moves, start = moves.reshape(len(moves), -1, moves.shape[3]), 0
            for k, run in enumerate(runs):
                own = moves[:, start : (start := start + run.shares.shape[1])]
                runs[k] = response.moved(run, own, within_reach=True)
        each = [
            run.take(slice(i * rows, (i + 1) * rows))
            for run, own in zip(runs, alike, strict=True)
            for i in range(len(own))
        ]
        return each, doubt[..., 0].swapaxes(1, 2) if response.classifies else doubt[:, 0]
