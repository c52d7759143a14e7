"""The predictive distribution of a class label: for each row, a mixture over members."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.members import average, log_average, member_weights
from pacsquared.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 5


class ClassDistribution:
    """Class probabilities for each row, from members' logits ``[members, rows, classes]``.

    ``d[3]``, ``d[:10]`` and ``d[mask]`` are the distributions of those rows.

    Args:
        logits: The members' logits.
        weights: The members' weights; equal by default.
        classes: The labels; by default 0, 1, 2 and so on.

    Attributes:
        ordered: Whether the classes have an order, as ratings do.
        classes: The labels, in the order of the probability columns.
        weights: The members' weights, which sum to 1.
    """

    ordered = False
    _index: Any = None

    def __init__(
        self, logits: Array, weights: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> None:
        weights = member_weights(weights, len(logits))
        self._log_probs = special.log_softmax(np.asarray(logits, float)[weights > 0], axis=-1)
        self.weights: Array = weights[weights > 0]
        self.classes: NDArray[Any] = np.asarray(
            range(logits.shape[-1]) if classes is None else classes
        )

    def __len__(self) -> int:
        return int(self._log_probs.shape[1])

    def __getitem__(self, rows: Any) -> Self:
        rows = m.as_rows(rows, len(self))
        index = rows if self._index is None else self._index[rows]
        return self._with(_log_probs=self._log_probs[:, rows], _index=index)

    def __repr__(self) -> str:
        title = (
            f"<ClassDistribution of {len(self)} rows: "
            f"{len(self.weights)} members, {len(self.classes)} classes>"
        )
        table = self[:_ROWS_SHOWN].to_frame().to_string(float_format="{:.3f}".format, max_cols=10)
        return f"{title}\n{table}" + "\n..." * (len(self) > _ROWS_SHOWN)

    def probabilities(self) -> Array:
        """Return the mixture's probabilities, of shape ``[rows, classes]``."""
        return np.minimum(average(self.weights, np.exp(self._log_probs)), 1.0)

    def mode(self) -> NDArray[Any]:
        """Return each row's most probable label."""
        return self.classes[self.probabilities().argmax(axis=-1)]

    def log_prob(self, y: ArrayLike) -> Array:
        """Return the log probability of each row's label."""
        return log_average(self.weights, self.member_log_probs(y))

    def member_log_probs(self, y: ArrayLike) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""
        return self._log_probs[:, np.arange(len(self)), self._columns(y)]

    def rps(self, y: ArrayLike) -> Array:
        """Return the ranked probability score of ordered classes: the CRPS of their ranks."""
        if not self.ordered:
            raise InputError("these classes have no order; fit with ordered=[lowest, ..., highest]")
        reached = np.arange(len(self.classes)) >= self._columns(y)[:, None]
        return np.sum((np.cumsum(self.probabilities(), axis=1) - reached) ** 2, axis=1)

    def sets(self, level: ArrayLike = 0.9) -> NDArray[np.bool_]:
        """Mark, as ``[rows, classes]``, the fewest classes whose probabilities reach ``level``.

        Ordered classes are neighbours. A list of levels adds a first axis.
        """
        levels = m.as_levels(level)
        marked = [self._set(each) for each in levels.flat]
        return np.reshape(marked, (*levels.shape, len(self), len(self.classes)))

    def sample(
        self, draws: int = 1, seed: int | np.random.Generator = 0, *, joint: bool = False
    ) -> NDArray[Any]:
        """Draw labels.

        Args:
            draws: How many for each row.
            seed: Fixes the draws.
            joint: Whether each draw takes one member for all rows. Otherwise they are independent.

        Returns:
            ``[draws, rows]``.
        """
        rng, rows = m.generator(draws, seed), len(self)
        picked = m.pick(self.weights, rng.random((draws, 1 if joint else rows)))
        log_probs = self._log_probs[picked, np.arange(rows)]
        return self.classes[(log_probs + rng.gumbel(size=log_probs.shape)).argmax(axis=-1)]

    def to_frame(self) -> "pd.DataFrame":
        """Return each row's likeliest class and probabilities, under the index of the input."""
        import pandas as pd

        shares = zip(self.classes, self.probabilities().T, strict=True)
        columns = {"predicted": self.mode()} | {f"p_{label}": p for label, p in shares}
        return pd.DataFrame(columns, index=self._index)

    def _with(self, **attributes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def _set(self, level: float) -> NDArray[np.bool_]:
        probabilities = self.probabilities()
        if self.ordered:
            return _shortest_run(probabilities, level)
        order = np.argsort(-probabilities, axis=-1, kind="stable")
        ranked = np.take_along_axis(probabilities, order, axis=-1)
        needed = np.cumsum(ranked, axis=-1) - ranked < level
        return np.take_along_axis(needed, np.argsort(order, axis=-1), axis=-1)

    def _columns(self, y: ArrayLike) -> NDArray[np.intp]:
        labels = np.asarray(y)
        if labels.shape not in ((), (len(self),), (len(self), 1)):
            raise InputError(f"expected one label for each of {len(self)} rows, not {labels.shape}")
        columns = {label: column for column, label in enumerate(self.classes.tolist())}
        try:
            return np.array([columns[label] for label in labels.ravel().tolist()], dtype=np.intp)
        except KeyError as error:
            raise InputError(
                f"the label {error.args[0]!r} is not a class that the model was fitted on"
            ) from None


def relabelled(base: ClassDistribution, order: Array, classes: Array) -> ClassDistribution:
    """Return the same distribution with its columns in the given order, under other labels."""
    return base._with(_log_probs=base._log_probs[..., order], classes=classes)


def _shortest_run(probabilities: Array, level: float) -> NDArray[np.bool_]:
    """Mark the fewest neighbouring classes that reach the level, and of those the likeliest."""
    places, marked = np.arange(probabilities.shape[1]), np.ones(probabilities.shape, bool)
    before = np.pad(np.cumsum(probabilities, axis=1), ((0, 0), (1, 0)))
    for length in places[:0:-1]:
        held = before[:, length:] - before[:, :-length]
        start, enough = held.argmax(axis=1)[:, None], held.max(axis=1) >= level
        marked[enough] = ((places >= start) & (places < start + length))[enough]
    return marked
