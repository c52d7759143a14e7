"""The fitted table model, which the estimators and the command line share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pacsquared._arrays import Array, block_rows, blocks
from pacsquared._core.adjustments.base import Adjustment, adjusted
from pacsquared._core.adjustments.conformal import Conformal
from pacsquared._reading.schema import Column, Schema
from pacsquared._reading.table import Table, as_table
from pacsquared._tables.based import announce_impossible, around, without_base
from pacsquared._tables.blockwise import blockwise
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.entities import told_apart
from pacsquared._tables.familiarity.drift import Drift, drifted
from pacsquared._tables.familiarity.monotone import steadily_widened
from pacsquared._tables.familiarity.profile import Profile, stacked
from pacsquared._tables.familiarity.scenarios import widened
from pacsquared._tables.familiarity.screening import Screen, Screened
from pacsquared._tables.fingerprints import Sketch, row_digests
from pacsquared._tables.grouping import Grouping
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory.anchoring import Anchored
from pacsquared._tables.memory.memory import Memory
from pacsquared._tables.mixture import Blend
from pacsquared._tables.selection import Selection
from pacsquared._tables.settings import Roles, Settings, Task
from pacsquared._tables.targets import read_exposure, read_targets
from pacsquared.errors import InputError

_AVERAGED_ROWS = 2000
_CACHED, _LEAST_ROWS = 32, 1024  # A block is this much smaller than one that only bounds memory.


@dataclass(frozen=True, eq=False, repr=False)
class TableModel:
    """A table in, a predictive distribution out.

    Attributes:
        task_reason: A phrase that says why the task was chosen.
        selection: What was chosen on held-out rows, and what it gained.
        sketches: Of the rows that the fit saw, and of those of each recalibration.
        held_out_by: "group" or "time" if the user said that rows depend on each other so.
        adjustments: Applied in turn to what the blend predicts.
        roles: The part that each column played. Files of format 1 do not say.
        profile: What the training rows' features were like. Files of format 1 do not say.
        marginal: Evenly spaced quantiles of the training targets, as ``[quantiles, targets]``.
        mean_prediction: Each target's or class's, over the training rows, at an exposure of 1.
        grouping: The groups within which a conformal adjustment calibrates.
        memory: Of each series or entity. The ``blend`` then predicts what that leaves open.
    """

    schema: Schema
    targets: tuple[Column, ...]
    exposure: Column | None
    encoder: Encoder
    settings: Settings
    blend: Blend
    selection: Selection
    task_reason: str
    sketches: tuple[Sketch, ...]
    held_out_by: str | None
    adjustments: tuple[Adjustment, ...] = ()
    roles: Roles | None = None
    profile: Profile | None = None
    marginal: Array | None = None
    mean_prediction: Array | None = None
    grouping: Grouping | None = None
    memory: Memory | None = None

    @cached_property
    def anchored(self) -> Blend:
        """The blend that predicts in the target's units."""
        return self.blend if self.memory is None else Anchored.of(self.blend, self.memory.target)

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.targets[0].levels

    @property
    def weights(self) -> Array:
        return self.blend.weights

    @property
    def conformal(self) -> bool:
        return len(self.unguaranteed) < len(self.adjustments)

    @property
    def unguaranteed(self) -> tuple[Adjustment, ...]:
        """The adjustments but for a conformal one, whose guarantee any change voids."""
        return tuple(each for each in self.adjustments if not isinstance(each, Conformal))

    @property
    def block_rows(self) -> int:
        """How many rows to predict at once."""
        outputs = 4 * len(self.weights) * self.blend.response.baseline.size
        return block_rows(len(self.schema.columns) + outputs)

    def features(self, table: Table) -> Features:
        """Encode rows, with a notice if some are unlike the training rows."""
        parsed = self.schema.parse(table)
        if self.memory is not None and (j := self.memory.entity) >= 0:
            parsed[j] = told_apart(parsed[j], table, self.schema.columns[j].name)
        features = self.encode(parsed, read_exposure(table, self.exposure))
        if isinstance(features, Screened):
            self.screen.announce(features.values, table.source)
        if features.base is not None:
            announce_impossible(features.base, self.anchored.response.ends, table.source)
        return features

    def digests(self, parsed: Sequence[Array], y: Array) -> Array:
        """What the ``sketches`` know rows by."""
        return row_digests(without_base(self.schema, parsed), y)

    def encode(self, parsed: Sequence[Array], exposure: Array) -> Features:
        features = self.unscreened(parsed, exposure)
        if self.grouping is not None:
            features = features._replace(groups=self.grouping.numbers(parsed))
        return features if self.profile is None else self.screen.screened(features, parsed)

    def unscreened(self, parsed: Sequence[Array], exposure: Array) -> Features:
        features = self.encoder.encode(self.schema.columns, parsed, exposure)
        return features if self.memory is None else self.memory.recall(features, parsed)

    @cached_property
    def screen(self) -> Screen:
        if self.profile is None:
            raise InputError(
                "this model's file is too old to describe its training rows; fit it again"
            )
        return Screen(self.profile, self.schema.columns)

    def novelty(self, table: Table) -> Array:
        """Return, for each row, the share of training rows that were less unusual."""
        screen, parsed = self.screen, self.schema.parse(table)
        found = np.empty(len(table))
        for rows in blocks(len(table), block_rows(len(parsed))):
            values = stacked(screen.columns, [column[rows] for column in parsed])
            unseen = screen.outside(values) & screen.categories
            unlike_any = (unseen | screen.far(values) | screen.first_gaps(values)).any(axis=0)
            found[rows] = np.maximum(screen.profile.novelty(values), unlike_any)
        return found

    def predict_distribution(self, x: Any) -> Any:
        """Return each row's distribution. Classes are numbered in the order of ``classes``."""
        return self.predict(self.features(as_table(x)))

    def drift(self, table: Table) -> list[Drift]:
        """List the columns that have clearly drifted from training, the largest drift first.

        A model from a file of format 1 cannot tell, and lists none.
        """
        if self.profile is None:
            return []
        return drifted(self.profile, self.schema.columns, self.schema.parse(table))

    def member_log_probs(self, data: tuple[Any, Any]) -> Array:
        columns = as_table(data[1], "y").columns.values()
        named = as_table({t.name: cells for t, cells in zip(self.targets, columns, strict=True)})
        labelled, y = read_targets(named, self.targets)
        return np.asarray(
            self.predict_distribution(as_table(data[0]).take(labelled)).member_log_probs(y)
        )

    def with_mean_prediction(self, features: Features, weights: Array) -> "TableModel":
        """Record the mean prediction of these rows; of many, of an even sample."""
        some = slice(None, None, 1 + features.rows // _AVERAGED_ROWS)
        predicted, weights = self.predict(features.take(some)), weights[some]
        means = predicted.probabilities() if self.classes else predicted.mean()
        exposure = weights @ np.exp(features.log_exposure[some], dtype=float)
        return replace(self, mean_prediction=np.atleast_1d(weights @ means / exposure))

    def predict_blocks(self, features: Features) -> Iterator[tuple[slice, Any]]:
        """Yield the distributions of encoded rows a block at a time, each with its rows."""
        for rows in blocks(features.rows, self.block_rows):
            yield rows, self.predict(features.take(rows))

    def predict(self, features: Features) -> Any:
        outputs = len(self.weights) * self.blend.response.baseline.size
        return blockwise(self._predict, features, max(block_rows(_CACHED * outputs), _LEAST_ROWS))

    def _predict(self, features: Features) -> Any:
        blend = self.anchored
        if not isinstance(features, Screened):
            predicted = blend.predict(features)
        elif self.encoder.signs is None:
            heads = widened(blend, self.encoder, self.unscreened, self.screen, features)
            predicted = heads.distribution(blend)
        else:
            predicted = steadily_widened(
                blend, self.encoder, self.unscreened, self.screen, features
            )
        if self.memory is not None and features.recalled is not None:
            predicted = self.memory.coupled(predicted, features.recalled)
        if not self.classes:
            predicted = predicted.replace(names=[target.name for target in self.targets])
        if features.base is None:
            predicted = adjusted(predicted, self.adjustments)
        else:
            predicted = around(predicted, self.adjustments, features.base, blend.response.ends)
        if features.groups is not None and predicted.conformity is not None:
            predicted = predicted.replace(conformity=predicted.conformity.within(features.groups))
        return predicted
