"""A mixture for each row, before it is put in the target's units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pacsquared._arrays import Array


class Heads(NamedTuple):
    """A mixture for each row, in the units that members predict in.

    Attributes:
        raw: The likelihood's parameters ``[size, heads, rows, outputs]``.
        shares: The heads' weights ``[heads, rows]``, which sum to 1 in each row.
    """

    raw: Array
    shares: Array

    @classmethod
    def of(cls, predicted: "Array | Heads") -> "Heads":
        """Take what a member predicts, which may be the parameters of a single head."""
        if isinstance(predicted, Heads):
            return predicted
        return cls(predicted[:, None], np.ones((1, predicted.shape[1])))

    @classmethod
    def mixed(cls, parts: "Sequence[Heads]", weights: Any = None) -> "Heads":
        """Pool several mixtures of the same rows."""
        weights = np.full(len(parts), 1 / len(parts)) if weights is None else weights
        shares = [weight * part.shares for weight, part in zip(weights, parts, strict=True)]
        return cls(np.concatenate([part.raw for part in parts], axis=1), np.concatenate(shares))

    @classmethod
    def end_to_end(cls, parts: "Sequence[Heads]") -> "Heads":
        """Join the mixtures of different rows."""
        raw, shares = zip(*parts, strict=True)
        return cls(np.concatenate(raw, axis=2), np.concatenate(shares, axis=1))

    def take(self, rows: Any) -> "Heads":
        """Pick rows."""
        return Heads(self.raw[:, :, rows], self.shares[:, rows])
