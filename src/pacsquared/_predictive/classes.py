"""The predictive distribution of a class label: for each row, a mixture over members."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from pacsquared._arrays import Array
from pacsquared._predictive.members import average, check_level, log_average, member_weights, pick
from pacsquared.errors import InputError


class ClassDistribution:
    """Class probabilities for each row, from members' logits ``[members, rows, classes]``.

    Attributes:
        classes: The labels, in the order of the probability columns.
        weights: The members' weights, which sum to 1.
    """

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

    def __repr__(self) -> str:
        return (
            f"<ClassDistribution of {len(self)} rows: "
            f"{len(self.weights)} members, {len(self.classes)} classes>"
        )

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

    def sets(self, level: float = 0.9) -> NDArray[np.bool_]:
        """Mark, as ``[rows, classes]``, the fewest classes whose probabilities reach ``level``."""
        check_level(level)
        probabilities = self.probabilities()
        order = np.argsort(-probabilities, axis=-1, kind="stable")
        ranked = np.take_along_axis(probabilities, order, axis=-1)
        needed = np.cumsum(ranked, axis=-1) - ranked < level
        return np.take_along_axis(needed, np.argsort(order, axis=-1), axis=-1)

    def sample(self, draws: int = 1, seed: int | np.random.Generator = 0) -> NDArray[Any]:
        """Return labels of shape ``[draws, rows]``. Rows are drawn independently."""
        rng = np.random.default_rng(seed)
        picked = pick(self.weights, draws, len(self), rng)
        log_probs = self._log_probs[picked, np.arange(len(self))]
        return self.classes[(log_probs + rng.gumbel(size=log_probs.shape)).argmax(axis=-1)]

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
    changed = copy.copy(base)
    changed._log_probs, changed.classes = base._log_probs[..., order], classes
    return changed
