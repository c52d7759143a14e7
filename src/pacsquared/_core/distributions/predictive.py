"""What predictive distributions of numbers and of classes share: rows, members and draws."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._arrays import Array
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.conformal import Conformity, joined
from pacsquared._core.distributions.dependence import Dependence, Drawing, SharedMember
from pacsquared._core.distributions.mixing import Mixing
from pacsquared._core.distributions.totals import total
from pacsquared.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from pacsquared._core.distributions.distribution import Distribution

_ROWS_SHOWN = 5


class Predictive(ABC):
    """A mixture for each row. It never changes; ``replace`` makes another.

    Attributes:
        mixing: The weights of the members and of their components.
        index: The rows' labels, or None for their positions.
        dependence: How rows move together.
        conformity: The scores of calibration rows, if intervals and sets are conformal.
    """

    def __init__(
        self, mixing: Mixing, index: Any, dependence: Dependence | None, conformity: Array | None
    ) -> None:
        if index is not None and len(index) != len(self):
            raise InputError(f"the index has {len(index)} labels for {len(self)} rows")
        self.mixing = mixing
        self.conformity = None if conformity is None else Conformity.of(conformity)
        self.index = np.asarray(index) if isinstance(index, list | tuple | range) else index
        self.dependence = dependence or SharedMember()

    @property
    def weights(self) -> Array:
        """The members' weights, which sum to 1: ``[members]``, or ``[members, rows]``."""
        return self.mixing.weights

    @abstractmethod
    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any) -> Self:
        rows = m.as_rows(rows, len(self))
        return self._combined([self], lambda arrays: arrays[0][:, rows]).replace(
            mixing=self.mixing.take(rows),
            conformity=None if self.conformity is None else self.conformity.take(rows),
            dependence=self.dependence.take(rows),
            index=rows if self.index is None else self.index[rows],
        )

    def __repr__(self) -> str:
        title = f"<{type(self).__name__} of {len(self)} rows: {self._summary()}>"
        if not len(self):
            return title
        table = self[:_ROWS_SHOWN].to_frame().to_string(float_format="{:.5g}".format, max_cols=10)
        return f"{title}\n{table}" + "\n..." * (len(self) > _ROWS_SHOWN)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Lay the rows of several distributions end to end.

        Args:
            parts: Distributions of one family, with the same number of members.
        """
        if len({(part._kind(), part.mixing.owners.tobytes()) for part in parts}) != 1:
            raise InputError("only distributions of one family and as many members can be joined")
        first = parts[0]
        indices: list[Any] = [part.index for part in parts]
        index = None
        if all(each is not None for each in indices):
            framed = all(hasattr(each, "append") for each in indices)
            index = indices[0].append(indices[1:]) if framed else np.concatenate(indices)
        return first._combined(parts, lambda arrays: np.concatenate(arrays, axis=1)).replace(
            conformity=joined([part.conformity for part in parts]),
            mixing=Mixing.joined([part.mixing for part in parts], list(map(len, parts))),
            dependence=first.dependence.joined([part.dependence for part in parts[1:]]),
            index=index,
        )

    def replace(self, **parts: Any) -> Self:
        """Return a copy in which the named attributes are others."""
        if unknown := parts.keys() - vars(self).keys():
            raise InputError(f"a {type(self).__name__} has no {min(unknown)} to replace")
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **parts)
        return changed

    def sample(
        self, draws: int = 1, seed: int | np.random.Generator = 0, *, joint: bool = True
    ) -> Array:
        """Draw outcomes.

        Args:
            draws: How many for each row.
            seed: Fixes the draws.
            joint: Whether rows move together, as they do in life. Each row's own distribution
                is the same either way.

        Returns:
            ``[draws, rows]``, or ``[draws, rows, outputs]``.
        """
        dependence = self.dependence if joint else self.dependence.apart()
        return self._named(dependence.sample(self, Drawing.of(draws, m.generator(draws, seed))))

    def total(
        self, by: ArrayLike | None = None, *, seed: int | np.random.Generator = 0
    ) -> "Distribution":
        """Return the distribution of the rows' sum. Of classes, it is that of each one's count.

        It is made of 4,096 joint draws, or of as few as 512 for many rows or labels.

        Args:
            by: A label for each row, such as its month.
            seed: Fixes the draws.

        Returns:
            One row, or one for each label in sorted order. These rows move together too.

        Example:
            >>> import pacsquared as p2
            >>> from scipy import stats
            >>> d = p2.Distribution(stats.poisson([[1.0, 2.0, 4.0]]))
            >>> d.total(by=["a", "a", "b"]).median()
            array([3., 4.])
        """
        found: Distribution = total(self, by, seed)
        return found

    @abstractmethod
    def log_prob(self, y: ArrayLike) -> Array:
        """Score each row's outcome."""

    @abstractmethod
    def member_log_probs(self, y: ArrayLike) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""

    @abstractmethod
    def shifted(self, by: ArrayLike) -> Self:
        """Move every member on its link's scale."""

    @abstractmethod
    def widened(self, log_factor: ArrayLike) -> Self:
        """Make every member less sure, by the logarithm of a factor."""

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """Summarise each row."""

    @abstractmethod
    def drawn(self, picks: Array, rng: np.random.Generator) -> Array:
        """Draw from the components that uniform numbers ``[draws, rows]`` pick."""

    @abstractmethod
    def _combined(self, parts: Sequence[Self], combine: Any) -> Self:
        """Return a copy whose members' arrays ``[components, rows, ...]`` combine the parts'."""

    @abstractmethod
    def _kind(self) -> object:
        """What distributions must share to be joined."""

    @abstractmethod
    def _of_sums(self, draws: Array, index: Any) -> "Distribution":
        """Return the distribution of drawn totals."""

    def _named(self, drawn: Array) -> Array:
        """Turn what was drawn into outcomes."""
        return drawn

    def _summary(self) -> str:
        return f"{len(self.weights)} members"


def mixing_of(weights: ArrayLike | Mixing | None, shape: tuple[int, ...]) -> tuple[Mixing, Any]:
    """Check the weights of members ``[members, rows, ...]``, and index those that have any."""
    if isinstance(weights, Mixing):
        return weights, slice(None)
    given = m.member_weights(weights, *shape[:2])
    present = given.reshape(len(given), -1).any(axis=1)
    return Mixing.of(given[present]), slice(None) if present.all() else present
