"""The predictive distribution of a class label: for each row, a mixture over members."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions import members as m
from pacsquared._core.distributions.copula import Copula
from pacsquared._core.distributions.dependence import Dependence
from pacsquared._core.distributions.distribution import Distribution
from pacsquared._core.distributions.members import average, log_average
from pacsquared._core.distributions.predictive import Predictive, mixing_of
from pacsquared.errors import DataWarning, InputError

if TYPE_CHECKING:
    import pandas as pd


class ClassDistribution(Predictive):
    """Class probabilities for each row, from members' logits ``[members, rows, classes]``.

    ``d[3]``, ``d[:10]`` and ``d[mask]`` are the distributions of those rows.

    Args:
        logits: The members' logits.
        weights: The members' weights, as ``[members]`` or ``[members, rows]``; equal by default.
        classes: The labels; by default 0, 1, 2 and so on.
        ordered: Whether the classes have that order, as ratings do.
        index: The rows' labels, for ``to_frame``.
        dependence: How rows move together. By default each joint draw takes one member.
        conformity: The scores of calibration rows, which make sets conformal.

    Attributes:
        ordered: Whether the classes have an order.
        classes: The labels, in the order of the probability columns.
    """

    def __init__(
        self,
        logits: ArrayLike,
        weights: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        *,
        ordered: bool = False,
        index: Any = None,
        dependence: Dependence | None = None,
        conformity: Array | None = None,
    ) -> None:
        given = m.as_numbers("logits", logits)
        if given.ndim != 3 or not len(given):
            raise InputError(
                f"expected logits of shape [members, rows, classes], not {given.shape}"
            )
        mixing, present = mixing_of(weights, given.shape)
        self.logits: Array = special.log_softmax(given[present], axis=-1)
        self.classes: NDArray[Any] = np.asarray(
            range(given.shape[-1]) if classes is None else classes
        )
        if self.classes.shape != given.shape[-1:]:
            raise InputError(f"expected a label for each of {given.shape[-1]} classes")
        self.ordered = ordered
        super().__init__(mixing, index, dependence, conformity)

    def __len__(self) -> int:
        return int(self.logits.shape[1])

    def probabilities(self) -> Array:
        """Return the mixture's probabilities, of shape ``[rows, classes]``."""
        return np.minimum(average(self.weights, np.exp(self.logits)), 1.0)

    def mode(self) -> NDArray[Any]:
        """Return each row's most probable label."""
        return self.classes[self.probabilities().argmax(axis=-1)]

    def log_prob(self, y: ArrayLike) -> Array:
        """Return the log probability of each row's label."""
        return log_average(self.weights, self.member_log_probs(y))

    def member_log_probs(self, y: ArrayLike) -> Array:
        """Return the ``[members, rows]`` matrix that the objectives take."""
        return self.logits[:, np.arange(len(self)), self._columns(y)]

    def rps(self, y: ArrayLike) -> Array:
        """Return the ranked probability score of ordered classes: the CRPS of their ranks."""
        if not self.ordered:
            raise InputError("these classes have no order; fit with ordered=[lowest, ..., highest]")
        reached = np.arange(len(self.classes)) >= self._columns(y)[:, None]
        return np.sum((np.cumsum(self.probabilities(), axis=1) - reached) ** 2, axis=1)

    def sets(self, level: ArrayLike = 0.9) -> NDArray[np.bool_]:
        """Mark, as ``[rows, classes]``, the fewest classes whose probabilities reach ``level``.

        Ordered classes are neighbours. A conformal set has its coverage guaranteed, and is
        never empty. Where the guarantee needs classes that training lacked, every
        class is marked, which means that it could be anything. A list of levels adds a first axis.
        """
        levels = m.as_levels(level)
        marked = [self._set(each) for each in levels.flat]
        return np.reshape(marked, (*levels.shape, len(self), len(self.classes)))

    def shifted(self, by: ArrayLike) -> Self:
        """Add ``by``, which has a number for each class, to every member's logits."""
        return self.replace(
            logits=special.log_softmax(self.logits + m.as_numbers("a shift", by), -1)
        )

    def widened(self, log_factor: ArrayLike) -> Self:
        """Give every member the temperature ``exp(log_factor)``."""
        sharpness = np.exp(-m.as_numbers("a factor", log_factor))[..., None]
        return self.replace(logits=special.log_softmax(self.logits * sharpness, axis=-1))

    def drawn(self, picks: Array, rng: np.random.Generator) -> NDArray[Any]:
        log_probs = self.logits[m.pick(self.mixing.shares, picks), np.arange(len(self))]
        return np.asarray((log_probs + rng.gumbel(size=log_probs.shape)).argmax(axis=-1))

    def to_frame(self) -> "pd.DataFrame":
        """Return each row's likeliest class and probabilities, under the index of the input."""
        import pandas as pd

        return pd.DataFrame(self._summaries(), index=self.index)

    def to_json(self) -> list[dict[str, Any]]:
        """Return ``to_frame``'s rows as plain JSON values."""
        return m.as_records(self._summaries())

    def _summaries(self) -> dict[str, Array]:
        shares = zip(self.classes, self.probabilities().T, strict=True)
        return {"predicted": self.mode()} | {f"p_{label}": p for label, p in shares}

    def _combined(self, parts: Sequence[Self], combine: Any) -> Self:
        return self.replace(logits=combine([part.logits for part in parts]))

    def _kind(self) -> object:
        return tuple(self.classes.tolist())

    def _of_sums(self, draws: Array, index: Any) -> Distribution:
        return Distribution.from_draws(draws, index=index)

    def _named(self, drawn: Array) -> Array:
        return np.asarray(self.classes[drawn])

    def _summary(self) -> str:
        return f"{super()._summary()}, {len(self.classes)} classes"

    def _set(self, level: float) -> NDArray[np.bool_]:
        probabilities = self.probabilities()
        if self.conformity is not None:
            least = self.conformity.thresholds(level)
            if self.conformity.own is None and not least.any():
                warnings.warn(
                    f"the calibration rows rule out no class at level {level:g}, not even a new "
                    "one, so these sets mean anything; ask for a lower level, or add rows",
                    DataWarning,
                    stacklevel=4,
                )
            marked, top = probabilities >= least, probabilities.max(axis=-1, keepdims=True)
            marked |= (probabilities == top) & ~marked.any(axis=-1, keepdims=True)
            return _without_gaps(marked) if self.ordered else marked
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
        given = labels.ravel().tolist()
        if self.classes.dtype.kind == "U":  # As a file's labels were read: without stray spaces.
            given = [x if x in columns else " ".join(str(x).split()) for x in given]
        try:
            return np.array([columns[label] for label in given], dtype=np.intp)
        except KeyError as error:
            raise InputError(
                f"the label {error.args[0]!r} is not a class that the model was fitted on"
            ) from None


Predicted = Distribution | ClassDistribution


def relabelled(base: ClassDistribution, order: Array, classes: Array) -> ClassDistribution:
    """Give the columns ``order`` these labels, and unless they are ordered, that order too."""
    if base.ordered:
        return base.replace(classes=classes[np.argsort(order)])
    found = base.conformity
    if found is not None and found.own is not None and found.own.shape[1] > 1:
        found = replace(found, own=found.own[:, order])
    if isinstance(copula := base.dependence, Copula) and copula.moves is not None:
        base = base.replace(dependence=replace(copula, moves=copula.moves[..., order]))
    return base.replace(logits=base.logits[..., order], classes=classes, conformity=found)


def _without_gaps(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.maximum.accumulate(marked, 1) & np.maximum.accumulate(marked[:, ::-1], 1)[:, ::-1]


def _shortest_run(probabilities: Array, level: float) -> NDArray[np.bool_]:
    """Mark the fewest neighbouring classes that reach the level, and of those the likeliest."""
    places, marked = np.arange(probabilities.shape[1]), np.ones(probabilities.shape, bool)
    before = np.pad(np.cumsum(probabilities, axis=1), ((0, 0), (1, 0)))
    for length in places[:0:-1]:
        held = before[:, length:] - before[:, :-length]
        start, enough = held.argmax(axis=1)[:, None], held.max(axis=1) >= level
        marked[enough] = ((places >= start) & (places < start + length))[enough]
    return marked
