"""Shapley values as weighted sums of a game's values at some coalitions of its players."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Array

MOST_EXACT = 6


@dataclass(frozen=True)
class Exact:
    """Every coalition. The first is empty."""

    players: int

    def __len__(self) -> int:
        return int(2**self.players)

    def members(self, game: Array, coalition: Array) -> Array:
        """Mark ``[players, coalitions]``, for coalitions that are given by game and by number."""
        return np.asarray(coalition >> np.arange(self.players)[:, None] & 1, bool)

    def shares(self, worth: Array) -> Array:
        """Turn ``[rows, games, coalitions]`` into ``[rows, games, players]``."""
        inside = self.members(np.arange(len(self)), np.arange(len(self)))
        others = inside.sum(axis=0) - inside
        weights = (2 * inside - 1) / (self.players * special.comb(self.players - 1, others))
        return np.asarray((worth - worth[..., :1]) @ weights.T)


@dataclass(frozen=True, eq=False)
class Antithetic:
    """For each game, the players join in one order, and again in its reverse.

    That is exact where no more than two players interact, and the values always add up.

    Attributes:
        turns: ``[games, players]``: when each player joins.
    """

    turns: Array

    def __len__(self) -> int:
        return int(2 * self.turns.shape[1])

    def members(self, game: Array, coalition: Array) -> Array:
        """From empty, coalitions grow to everyone, and then lose players in the same order."""
        players, turns = self.turns.shape[1], self.turns[game].T
        return np.asarray((turns < coalition) & (turns >= coalition - players))

    def shares(self, worth: Array) -> Array:
        joining, leaving = np.split(np.diff(worth, append=worth[..., :1]), 2, axis=-1)
        return np.asarray(np.take_along_axis(joining - leaving, self.turns[None], axis=-1) / 2)


def coalitions(players: int, games: int) -> Exact | Antithetic:
    if players <= MOST_EXACT:
        return Exact(players)
    return Antithetic(np.random.default_rng(0).random((games, players)).argsort(axis=1))
