"""The estimator for class labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from pacsquared._analysis.explaining.entry import class_statistic
from pacsquared._analysis.explaining.result import Explanation
from pacsquared._core.distributions.classes import ClassDistribution, relabelled
from pacsquared._reading.column import match_labels
from pacsquared._reading.messages import listing
from pacsquared._reading.schema import infer_column
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.model import TableModel
from pacsquared.errors import InputError
from pacsquared.sklearn._base import TableEstimator
from pacsquared.sklearn._tables import check_paired, target_names


@dataclass(kw_only=True, eq=False, repr=False)
class PAC2Classifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Predicts class probabilities for each row of a table.

    Its arguments are those of ``PAC2Regressor``, less ``likelihood``, ``bounds``, ``base`` and
    ``exposure``. Of two classes, ``monotonic_cst`` constrains the chance of the second in
    ``classes_``, or of the higher if they are ordered. Here ``conformal`` calibrates class sets,
    and ``conformal="per-class"`` guarantees their coverage for the rows of each class.

    Args:
        ordered: The labels from the lowest to the highest, for ratings and the like. An ordered
            Categorical ``y`` gives its own. The distribution then has this order, and sets no gaps.

    Attributes:
        classes_: The labels, sorted, as are the columns of ``predict_proba``.
        selection_: The learners and objectives that held-out rows chose, and what each gained.

    Example:
        >>> import numpy as np
        >>> from pacsquared.sklearn import PAC2Classifier
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> model = PAC2Classifier(learners="trees").fit(X, np.where(X[:, 0] > 0, "yes", "no"))
        >>> model.predict([[1.0, 0.0], [-1.0, 0.0]]).tolist()
        ['yes', 'no']
    """

    _task = "classification"
    ordered: Sequence[Any] | None = None

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable label."""
        return self._summarise(X, lambda numbered: self._labelled(numbered).mode())

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """Return probabilities of shape ``[rows, classes]``, in the order of ``classes_``."""
        return self._summarise(X, lambda numbered: numbered.probabilities()[:, self._order])

    def predict_distribution(self, X: Any) -> ClassDistribution:
        """Return each row's distribution over the labels, which also gives class sets."""
        return self._labelled(self._distribution(X))

    def explain(self, X: Any, of: Any = None, *, background: Any = None) -> Explanation:
        """Share each row's probability of a class out among the columns, as Shapley values.

        Args:
            X: The rows to explain.
            of: The class. Of two, it is by default the second in ``classes_``.
            background: Up to 200 rows to compare with. By default, made-up rows that are like the
                training rows.

        Returns:
            ``values [rows, columns]``, which add up to each row's probability less ``base``.
        """
        check_is_fitted(self)
        statistic = class_statistic(self.classes_.tolist(), self._order.tolist(), of)
        return self._explain(X, statistic, background)

    def recalibrate(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Update the classes' rates and the confidence from recent labels, without fitting again.

        The less clearly the rows show a change, the less is changed.

        Args:
            X, y: At least 10 rows that the model has not seen; or 40, if it is conformal.
            sample_weight: The rows' relative weights.

        Returns:
            This estimator, updated.
        """
        check_is_fitted(self)
        check_paired(X, y=y, sample_weight=sample_weight)
        return self._recalibrate(X, self._as_learned(y), weight=sample_weight)

    def update(self, X: Any, y: Any) -> Self:
        """Move the memory of a fit with ``time`` or ``entity`` on. Nothing is trained.

        Args:
            X, y: New rows, as for ``PAC2Regressor.update``.

        Returns:
            This estimator, updated.
        """
        check_is_fitted(self)
        check_paired(X, y=y)
        return self._update(X, self._as_learned(y))

    def _as_learned(self, y: Any) -> Table:
        texts = [self.model_.classes[k] for k in self._order]
        return _spelt(self._known(y), dict(zip(self.classes_.tolist(), texts, strict=True)), "y")

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy of ``predict``.

        Args:
            X, y: Features and labels.
            sample_weight: The rows' weights.
        """
        check_is_fitted(self)
        return float(super().score(X, self._known(y), sample_weight))

    def _known(self, y: Any) -> NDArray[Any]:
        """Spell labels as ``classes_`` does, if they differ only as a file's may, as by spaces."""
        labels, classes = _labels(y, warn=False), self.classes_
        if classes.dtype.kind != "U" or np.isin(labels.astype(str), classes).all():
            return (
                np.asarray(labels.tolist())
                if labels.dtype == object and not pd.isna(labels).any()
                else labels
            )
        codes = match_labels(labels, classes.tolist())
        return np.where(
            (codes < 0) | np.isin(labels.astype(str), classes),
            labels.astype(object),
            classes[codes],
        )

    def _labelled(self, numbered: ClassDistribution) -> ClassDistribution:
        return relabelled(numbered, self._order, self.classes_)

    def _target_encoding(self, y: Any) -> tuple[Callable[[Any], Table], dict[str, Any]]:
        given = _labels(y, warn=True)
        present = np.asarray(given[~pd.isna(given)].tolist() if given.dtype == object else given)
        present = present[~pd.isna(present)]
        check_classification_targets(present)
        classes, order = np.unique(present), self._given_order(y)
        if order is not None:
            if left_out := [repr(label) for label in classes.tolist() if label not in order]:
                raise InputError(
                    f"y has {listing(left_out)}, which ordered lacks; list every class"
                )
            classes = np.asarray(order)
        texts = [str(label) for label in classes]
        if len(infer_column(as_table({"y": texts}), "y", "category").levels) < len(texts):
            # A file reader would take some for missing values, or for spellings of one another.
            texts = [f"{text} ({i})" for i, text in enumerate(texts)]
        spelling = dict(zip(classes.tolist(), texts, strict=True))
        name = target_names(y, 1)[0]

        encode = partial(_spelt, spelling=spelling, name=name)
        return encode, {"classes": classes.tolist(), "texts": texts, "ordered": order and texts}

    def _given_order(self, y: Any) -> list[Any] | None:
        if self.ordered is None:
            kind = y.dtypes.iloc[0] if isinstance(y, pd.DataFrame) else getattr(y, "dtype", None)
            return list(kind.categories) if getattr(kind, "ordered", False) else None  # type: ignore[union-attr]
        order = list(self.ordered) if np.iterable(self.ordered) else []
        if isinstance(self.ordered, str | set) or len(set(order)) < max(len(order), 2):
            raise InputError(
                f"ordered must list each label once, from lowest to highest, not {self.ordered!r}"
            )
        return order

    def _adopt(self, model: TableModel, extra: dict[str, Any]) -> Self:
        texts = extra.get("texts", model.classes)
        target = model.targets[0]
        order = target.parse(as_table({target.name: list(texts)}))
        classes = np.asarray(extra.get("classes", texts))
        # A class that only rows of weight 0 had is not the model's.
        known = [k for k in np.argsort(classes, kind="stable") if order[k] >= 0]
        self.classes_, self._order = classes[known], order[known]
        if sorted(self._order) != list(range(len(model.classes))):
            raise InputError("the labels do not match the model's classes")
        return super()._adopt(model, extra)


def _spelt(y: Any, spelling: dict[Any, str], name: str) -> Table:
    labels = _labels(y, warn=False)
    known = zip(labels.tolist(), ~pd.isna(labels), strict=True)
    return as_table({name: [spelling.get(x, repr(x)) if ok else "" for x, ok in known]}, "y")


def _labels(y: Any, warn: bool) -> NDArray[Any]:
    labels = np.asarray(y, dtype=object if isinstance(y, list) else None)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=warn)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("y holds infinite values, which are not labels; remove those rows")
    return labels
