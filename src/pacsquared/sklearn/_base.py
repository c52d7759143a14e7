"""What the regressor and the classifier share: from ``X, y`` to a table model, and its file."""

import copy
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from pacsquared._analysis.evaluation.result import Evaluation
from pacsquared._analysis.explaining.entry import Statistic
from pacsquared._analysis.explaining.result import Explanation
from pacsquared._arrays import using_jobs
from pacsquared._core.adjustments.base import Adjustment
from pacsquared._entry.evaluating import evaluate
from pacsquared._reading.table import Table, as_table
from pacsquared._storage import read_model
from pacsquared._storage.container import read_contents, to_bytes
from pacsquared._storage.migrations import format_1, format_2
from pacsquared._tables.dependence import sweep
from pacsquared._tables.estimators import is_estimator
from pacsquared._tables.explaining import Explainer, Rebase, unchanged
from pacsquared._tables.learners.borrowed import Borrowed
from pacsquared._tables.learners.learner import TableLearner
from pacsquared._tables.model import TableModel
from pacsquared._tables.predictor import TablePredictor
from pacsquared._tables.saving import assemble, contents_of, save_model
from pacsquared._tables.settings import (
    Execution,
    ObjectiveName,
    Roles,
    Settings,
    Task,
)
from pacsquared._tables.targets import natural
from pacsquared.errors import InputError
from pacsquared.objectives import Score
from pacsquared.sklearn._basing import Basing, Rebasing, check_same, with_predictions
from pacsquared.sklearn._dask import Paired, is_dask, sampled
from pacsquared.sklearn._tables import (
    check_paired,
    column_name,
    constraints,
    feature_table,
    has_names,
    is_wide,
    joined,
    stored_as,
    unused_name,
)

_COLUMN_PARAMETERS = (
    "time",
    "entity",
    "exposure",
    "categorical",
    "keep",
    "ordered",
    "conformal_by",
    "text",
)
_ARGUMENTS = {"weight": "sample_weight", "group": "groups", "event": "event", "upper": "y_upper"}

format_1.register_old_classes()
format_2.register_old_modules()


@dataclass(kw_only=True, eq=False, repr=False)
class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass names its task and its parameters, and says how ``y`` becomes a table."""

    _task: ClassVar[Task]
    learners: str | Sequence[str | TableLearner | BaseEstimator] = Settings.learners
    objective: ObjectiveName | str | Score = Settings.objective
    members: int = Settings.members
    hidden: Sequence[int] | None = Settings.hidden
    steps: int | None = Settings.steps
    learning_rate: float = Settings.learning_rate
    batch_size: int | None = Settings.batch_size
    time_budget: float | None = Settings.time_budget
    conformal: bool | Literal["per-class"] = Settings.conformal
    conformal_by: Sequence[str | int] = ()
    monotonic_cst: Mapping[str | int, int] | Sequence[int] | None = None
    adjustments: Sequence[str | Adjustment] = Settings.adjustments
    time: str | int | None = None
    entity: str | int | None = None
    categorical: Sequence[str | int] = ()
    keep: Sequence[str | int] = ()
    text: str | Sequence[str | int] = "auto"
    random_state: Any = Settings.seed
    progress: bool | None = None
    checkpoint: str | Path | None = None
    devices: int | Literal["all"] | None = None
    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train members, and blend them on held-out rows.

        Args:
            X: An array, a sparse matrix, or a pandas, polars or Dask frame. Text, dates, missing
                values and a column of embeddings are fine.
            y: The targets. Rows without one are left out, with a warning.
            sample_weight: The rows' relative weights.
            groups: Rows that share a value are held out together.
            X_val, y_val: Rows to hold out instead, so that all of ``X`` trains.
        """
        return self._fit(X, y, X_val, y_val, weight=sample_weight, group=groups)

    def _fit(self, X: Any, y: Any, X_val: Any, y_val: Any, **given: Any) -> Self:
        """``given`` holds a value for each row under each of the roles in ``_ARGUMENTS``."""
        from pacsquared._tables.fitting import fit_table  # Predicting needs none of it.

        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if (X_val is None) != (y_val is None):
            raise InputError("pass both X_val and y_val, or neither")
        late, settings, rest = given.pop("validation", {}), self._settings(), None
        if is_dask(X) and is_dask(y):
            whole = self.time is not None or self.entity is not None
            arguments = {"X": X, "y": y, **given}
            sample, rest = sampled(arguments, settings.seed, whole, self._task == "classification")
            given = dict(sample.arguments)
            X, y = given.pop("X"), given.pop("y")
        check_paired(X, y=y, **{_ARGUMENTS[role]: given.get(role) for role in _ARGUMENTS})
        check_paired(X_val, y_val=y_val)
        features, named = feature_table(X), has_names(X)
        features = features if rest is None else replace(features, positions=sample.positions)
        encode, labels = self._target_encoding(y)
        targets = encode(y)
        names = [unused_name(name, features.names) for name in targets.names]
        roles = self._roles(features, tuple(names))
        if roles.conformal_by and not settings.conformal:
            settings = replace(settings, conformal=True)
        if isinstance(encoded := labels.pop("ordered", None), list):
            settings = replace(settings, ordered=tuple(encoded))
        elif _reversed(labels.get("texts", ())):
            roles = replace(roles, increasing=roles.decreasing, decreasing=roles.increasing)
        base = Basing(getattr(self, "base", None), list(features.names), roles.targets)
        roles = replace(roles, base=base.column(features))
        own = dict(zip(names, targets.columns.values(), strict=True))
        columns, roles = _with_roles(features, own, roles, given)
        validation = None
        if X_val is not None:
            held_out = dict(zip(names, encode(y_val).columns.values(), strict=False))
            X_val = stored_as(X_val, is_wide(X) and X.shape[1])
            matched = self._matched(X_val, features.names, named, "X_val")
            held_out |= {
                getattr(roles, role): as_table(v, "y_val").cells("x0") for role, v in late.items()
            }
            validation = joined(base.added(matched, X_val), {"y_val": held_out})

        def further(part: Paired) -> Table:
            others = dict(part.arguments)
            table = replace(feature_table(X := others.pop("X")), positions=part.positions)
            own = dict(zip(names, encode(others.pop("y")).columns.values(), strict=True))
            return joined(base.added(table, X), _with_roles(table, own, roles, others)[0])

        model = fit_table(
            joined(base.added(features, X), columns),
            roles,
            settings,
            validation=validation,
            refit=base.refit(X, given.get("weight"), X_val),
            rest=None if rest is None else map(further, rest),
            execution=Execution(self.progress, self.checkpoint, self.devices, self.n_jobs),
        )
        extra = {"columns": list(features.names), "named": named, **labels, **base.stored}
        self._keep_base(base.fitted)
        return self._adopt(model, extra | ({"sparse": X.shape[1]} if is_wide(X) else {}))

    def distill(self, X: Any, *, hidden: Sequence[int] = (128, 128), steps: int = 4000) -> Self:
        """Return an estimator of one compact network that reproduces this one, for fast serving.

        Its ``selection_.distilled`` says how much score it lost.

        Args:
            X: Rows like those that it will predict, such as the training rows. It learns from
                rows made up between them, and needs no targets.
            hidden: Widths of its hidden layers.
            steps: Optimiser steps.
        """
        from pacsquared._tables.distilling import distill

        table, layers = self._table(X), tuple(hidden) if np.iterable(hidden) else (hidden,)
        return copy.copy(self)._adopt(distill(self.model_, table, layers, steps), self._extra)

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        by: Any = None,
        level: float = 0.9,
        groups: ArrayLike | None = None,
        event: ArrayLike | None = None,
        y_upper: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Evaluation:
        """Score the model on rows that it was not fitted to, and look for its faults.

        Args:
            X: Features.
            y: The outcomes, or scikit-survival's structured array of events and times.
            by, level, groups, event, y_upper: As for ``pacsquared.evaluate``.
            sample_weight: The rows' relative weights.

        Returns:
            The scores, the segments and a verdict.
        """
        check_is_fitted(self)
        given = {"by": by, "groups": groups, "event": event, "y_upper": y_upper}
        check_paired(X, y=y, sample_weight=sample_weight, **given)
        with using_jobs(self.n_jobs):
            return evaluate(self, y, X, level=level, weights=sample_weight, **given)

    def save(self, path: str | Path) -> None:
        """Write the fitted model as one file, which the command line reads too.

        It holds no code, and so neither ``base_`` nor ``estimators_``. Keep those yourself.
        """
        check_is_fitted(self)
        given = self.get_params()
        parameters = {
            name: np.array(given.get(name), object).tolist() for name in _COLUMN_PARAMETERS
        }
        if self.monotonic_cst is not None:
            parameters["monotonic_cst"] = constraints(self.monotonic_cst, self._columns())
        save_model(self.model_, path, {**self._extra, "parameters": parameters})

    @classmethod
    def load(cls, path: str | Path, base: Any = None, *, estimators: Iterable[Any] = ()) -> Self:
        """Read a file that ``save``, or the command line, wrote.

        Args:
            path: The file.
            base: The model's ``base_``, if its base was an estimator.
            estimators: Its ``estimators_``, if any were among its members.
        """
        model, extra = assemble(read_model(path), path, estimators)
        check_same(base, extra.get("base"), path)
        if model.task != cls._task:
            other = "PAC2Regressor" if model.task == "regression" else "PAC2Classifier"
            raise InputError(f"{path} holds a {model.task} model; load it with {other}")
        exposure = [model.exposure] if model.exposure else []
        columns = [column.name for column in (*model.schema.given, *exposure)]
        extra = {"columns": columns, "named": True, **extra}
        try:
            stored: Any = vars(model.settings) | {"random_state": model.settings.seed}
            stored |= {"exposure": exposure[0].name} if exposure else {}
            if roles := model.roles:
                stored |= {"conformal_by": roles.conformal_by, "monotonic_cst": roles.signs or None}
                stored |= {"time": roles.time, "entity": roles.entity}
                stored["base"] = roles.base if base is None else base
            for name, value in extra.pop("parameters", {}).items():
                stored[name] = tuple(value) if isinstance(value, list) else value
            estimator = cls(**{name: stored[name] for name in cls().get_params() if name in stored})
            estimator._keep_base(base)
            return estimator._adopt(model, extra)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged; restore it or fit the model again") from error

    @property
    def weights(self) -> NDArray[Any]:
        """The members' weights in the mixture."""
        check_is_fitted(self)
        return self.model_.weights

    @property
    def estimators_(self) -> list[Any]:
        """Other libraries' fitted estimators among the members, which ``load`` needs again."""
        check_is_fitted(self)
        return contents_of(self.model_, {})[1].estimators

    def member_log_probs(self, data: tuple[Any, Any]) -> NDArray[Any]:
        """Return each member's log score of each row of ``(X, y)``, as ``[members, rows]``."""
        return np.asarray(self.predict_distribution(data[0]).member_log_probs(data[1]))

    def novelty(self, X: Any) -> NDArray[Any]:
        """Score how unlike the training rows each row is.

        Args:
            X: Rows with the training columns.

        Returns:
            For each row, from 0 to 1, the share of training rows that were less unusual. An unseen
            level, a value missing for the first time, or one far outside the range scores 1.
        """
        table = self._table(X)
        return self.model_.novelty(table)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's bytes, so that it names no private class."""
        state = dict(super().__getstate__())
        if state.pop("selection_", None):
            header, arrays = contents_of(self.model_, self._extra)
            state |= {"model_": to_bytes(header, arrays, "the model"), "lent": arrays.estimators}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: state[name] for name in state.keys() - {"posterior", "lent"}})
        if (model := state.get("model_")) is None:
            return
        if isinstance(model, bytes):
            contents = read_contents(io.BytesIO(model), "the pickle")
        else:
            contents = format_1.unpickled(model, self._extra)
        self._adopt(*assemble(contents, "the pickle", state.get("lent", ())))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _target_encoding(self, y: Any) -> tuple[Callable[[Any], Table], dict[str, Any]]:
        """Return what turns targets like ``y`` into a table, and what to store about them."""
        raise NotImplementedError

    def _adopt(self, model: TableModel, extra: dict[str, Any]) -> Self:
        self.model_, self.selection_, self._extra = model, model.selection, extra
        self.n_features_in_ = extra.get("sparse", len(extra["columns"]))
        if extra["named"]:
            self.feature_names_in_ = np.array(extra["columns"], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _keep_base(self, base: Any) -> None:
        self.base_ = base
        if base is None:
            del self.base_

    def _settings(self) -> Settings:
        given = self.get_params()
        seed = given["random_state"]
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        given["seed"] = seed
        if (hidden := given["hidden"]) is not None:
            given["hidden"] = tuple(hidden) if np.iterable(hidden) else (hidden,)
        for name in ("learners", "adjustments"):
            if (parts := given[name]) != "auto":
                several = np.iterable(parts) and not (isinstance(parts, str) or is_estimator(parts))
                parts = parts if several else [parts]
                given[name] = tuple(Borrowed.of(x) if is_estimator(x) else x for x in parts)
        if isinstance(bounds := given.get("bounds", "auto"), Mapping):
            given["bounds"] = {name: _pair(own) for name, own in bounds.items()}
        else:
            given["bounds"] = _pair(bounds)
        given.pop("ordered", None)  # The classifier spells its labels first.
        return Settings(**{f.name: given[f.name] for f in fields(Settings) if f.name in given})

    def _roles(self, features: Table, targets: tuple[str, ...]) -> Roles:
        def one(column: Any) -> str | None:
            return None if column is None else column_name(features, column)

        def several(columns: Any) -> tuple[str, ...]:
            listed = [columns] if isinstance(columns, str | Integral) else columns
            return tuple(column_name(features, x) for x in (() if listed is None else listed))

        signs = constraints(self.monotonic_cst, features)
        return Roles(
            targets,
            self._task,
            exposure=one(getattr(self, "exposure", None)),
            time=one(self.time),
            entity=one(self.entity),
            categorical=several(self.categorical),
            keep=several(self.keep),
            conformal_by=several(self.conformal_by),
            increasing=tuple(name for name in signs if signs[name] > 0),
            decreasing=tuple(name for name in signs if signs[name] < 0),
            text=None if np.array_equal(self.text, "auto") else several(self.text),
        )

    def _matched(self, X: Any, columns: Iterable[str], named: bool, source: str = "X") -> Table:
        """Match columns by name if both tables have names, and otherwise by position."""
        table, columns = feature_table(X, source), tuple(columns)
        if named and has_names(X):
            return table
        if len(table.names) != len(columns):
            raise InputError(
                f"{source} has {len(table.names)} features, but {type(self).__name__} is "
                f"expecting {len(columns)} features as input"
            )
        return replace(table, columns=dict(zip(columns, table.columns.values(), strict=True)))

    def _table(self, X: Any, source: str = "X") -> Table:
        check_is_fitted(self)
        columns, rows = self._extra["columns"], stored_as(X, self._extra.get("sparse", 0))
        table = self._matched(rows, columns, self._extra["named"], source)
        if "base" not in self._extra:
            return table
        return with_predictions(table, self.model_.schema.given[-1].name, self.base_, X, columns)

    def _columns(self) -> Table:
        return as_table({name: [] for name in self._extra["columns"]})

    def _column_name(self, column: str | int) -> str:
        return column_name(self._columns(), column)

    def _rebase(self, *given: tuple[Any, Table]) -> Rebase:
        """``given`` holds the rows to explain, and then any others: as passed, and as read."""
        if "base" not in self._extra:
            return unchanged
        return Rebasing(self.model_, self.base_, self._extra["columns"], given)

    def _predictor(self) -> TablePredictor:
        check_is_fitted(self)
        own = TablePredictor.of(self.model_, self._table)
        return (
            replace(own, classes=self.classes_, order=self._order) if self.model_.classes else own
        )

    def _explain(self, X: Any, statistic: Statistic, background: Any) -> Explanation:
        table, columns = self._table(X), self._extra["columns"]
        given = [(X, table)]
        if background is not None:
            given.append((background, background := self._table(background, "background")))
        with using_jobs(self.n_jobs):
            explainer = Explainer(self.model_, statistic, background, self._rebase(*given))
            return explainer(table, columns, X.index if hasattr(X, "iloc") else None, self.progress)

    def _sweep(self, X: Any, column: str | int, levels: Sequence[Any], target: Any) -> Any:
        """What ``plots.dependence`` draws."""
        table, name = self._table(X), self._column_name(column)
        return sweep(self._predictor(), table, name, levels, target, self._rebase((X, table)))

    def _recalibrate(self, X: Any, y: Table, **given: Any) -> Self:
        """``given`` is as for ``_fit``."""
        from pacsquared._tables.recalibration import recalibrate

        updated = recalibrate(self.model_, *self._with_outcomes(X, y, given))
        return self._adopt(updated.model, self._extra)

    def _update(self, X: Any, y: Table, **given: Any) -> Self:
        from pacsquared._tables.updating import update

        return self._adopt(update(self.model_, *self._with_outcomes(X, y, given))[0], self._extra)

    def _with_outcomes(self, X: Any, y: Table, given: dict[str, Any]) -> tuple[Table, Roles]:
        names = [target.name for target in self.model_.targets]
        if len(y.names) != len(names):
            raise InputError(f"y has {len(y.names)} targets, but the model has {len(names)}")
        cells = map(y.cells, names) if set(y.names) == set(names) else y.columns.values()
        table, targets = self._table(X), dict(zip(names, cells, strict=True))
        columns, roles = _with_roles(table, targets, Roles(tuple(names)), given)
        return joined(table, columns), roles

    def _distribution(self, X: Any) -> Any:
        table = self._table(X)
        index = X.index if hasattr(X, "iloc") else None
        with using_jobs(self.n_jobs):
            return self.model_.predict_distribution(table).replace(index=index)

    def _summarise(self, X: Any, summary: Callable[[Any], NDArray[Any]]) -> NDArray[Any]:
        """Summarise the rows' distributions a block at a time, to bound memory."""
        table = self._table(X)
        x = self.model_.features(table)
        with using_jobs(self.n_jobs):
            return np.concatenate([summary(block) for _, block in self.model_.predict_blocks(x)])


def _reversed(texts: Sequence[str]) -> bool:
    """Whether the model has two classes in the other order than ``classes_``, as "10" and "9"."""
    return len(texts) == 2 and natural(texts[0]) > natural(texts[1])


def _pair(bounds: Any) -> Any:
    return tuple(bounds) if np.iterable(bounds) and not isinstance(bounds, str) else bounds


def _with_roles(
    features: Table, targets: dict[str, Any], roles: Roles, given: dict[str, Any]
) -> tuple[dict[str, dict[str, Any]], Roles]:
    """Return the columns to add to the features, by their argument, and their roles."""
    columns = {"y": targets}
    for role, values in given.items():
        if values is not None:
            source = _ARGUMENTS[role]
            if np.ndim(np.asarray(values, dtype=object)) != 1:
                raise InputError(f"{source} must have one value for each row")
            name = unused_name(source, (*features.names, *targets))
            columns[source] = {name: next(iter(as_table(values, source).columns.values()))}
            roles = replace(roles, **{role: name})  # type: ignore[arg-type]
    return columns, roles
