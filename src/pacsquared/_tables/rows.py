"""The part that each labelled row plays in a fit."""

from dataclasses import dataclass

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.base import Adjustment
from pacsquared._core.adjustments.rare import Rare
from pacsquared._core.likelihoods.base import Numeric
from pacsquared._core.registry import ADJUSTMENTS, SCORES, TARGETS, named
from pacsquared._core.validation.folds import last_rows, shuffled_units
from pacsquared._reading.schema import Column, Schema
from pacsquared._reading.table import Table
from pacsquared._tables import targets as read
from pacsquared._tables.based import without_base
from pacsquared._tables.entities import with_entities
from pacsquared._tables.fingerprints import Sketch, row_digests
from pacsquared._tables.grouping import Grouping
from pacsquared._tables.labelled import Labelled, labelled_rows
from pacsquared._tables.monotone import check_monotone
from pacsquared._tables.odd_rows import odd_rows
from pacsquared._tables.parsed import Parsed, typed_columns
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.summarising import summarised
from pacsquared.errors import InputError
from pacsquared.objectives import Score

_CALIBRATION_SHARE, _ROWS_FOR_ONE_GUARANTEE, MOST_CALIBRATION_ROWS = 0.2, 5000, 50_000


@dataclass(frozen=True, eq=False)
class Rows:
    """All labelled rows, and their parts.

    Attributes:
        seen: Those that train, or choose among members.
        order: Each seen row's time, group or own number.
        calibration: Those that are set aside for conformal intervals.
        validation: The user's own held-out rows.
        rare: What allows for the real outcomes that are too odd to be among those seen.
        sketch: Of all of them.
        grouping: The groups within which coverage is to be guaranteed.
    """

    labelled: Labelled
    schema: Schema
    exposure: Column | None
    seen: Parsed
    order: Array
    calibration: Parsed
    validation: Parsed | None
    rare: Rare
    sketch: Sketch
    grouping: Grouping | None


def read_rows(table: Table, roles: Roles, settings: Settings, validation: Table | None) -> Rows:
    _check_names(settings)
    rows = labelled_rows(table, roles, settings)
    _check_censoring(rows, settings)
    check_monotone(roles, settings, rows.targets)
    if settings.conformal == "per-class" and rows.labels is None:
        raise InputError("a numeric target has no classes to cover; name a feature's groups")
    order, (schema, exposure) = _order(rows.table, roles), typed_columns(rows, roles, settings)
    every, calibration = (
        Parsed.of(rows, schema, exposure),
        _calibration_rows(order, roles, settings),
    )

    def part(picked: Array) -> Parsed:
        return every if len(picked) == len(order) else every.take(picked)  # It may be large.

    picked, rare = np.delete(np.arange(len(order)), calibration), Rare()
    if rows.labels is None:
        odd, rare = odd_rows(rows, part(picked), picked, settings)
        picked = picked[~odd]
    for column, outcomes in zip(rows.targets, every.outcomes.y[picked].T, strict=True):
        read.check_spread(rows.table, column, outcomes)
    schema, every, values = summarised(rows, schema, every, picked, order, roles)
    given, digests = None, row_digests(without_base(schema, values), every.outcomes.y)
    if validation is not None:
        later = labelled_rows(validation, roles, settings, like=rows)
        if roles.entity is not None:
            schema = with_entities(schema, roles.entity, later.table)
        if roles.time is not None and validation.matches(roles.time):
            read.read_order(later.table, roles.time, times=True)  # Each needs one.
        given = Parsed.of(later, schema, exposure)
        if (given.outcomes.ends is None) != (every.outcomes.ends is None):
            raise InputError(
                "only the training or only the validation rows are censored; join them"
            )
        more = row_digests(without_base(schema, given.values), given.outcomes.y)
        digests = np.concatenate([digests, more])
    parts = part(picked), order[picked], every.take(calibration), given
    by = list(map(table.find, roles.conformal_by))
    grouping = Grouping.fit(by, schema.columns, parts[0].values) if by else None
    return Rows(rows, schema, exposure, *parts, rare, Sketch.of(digests), grouping)


def _check_names(settings: Settings) -> None:
    """A slip is reported before any work is done."""
    named("objective", settings.objective, {"auto": None, **SCORES}, Score)
    named("likelihood", settings.likelihood, {"auto": None, **TARGETS}, Numeric)
    for each in settings.adjustments:
        named("each of adjustments", each, ADJUSTMENTS, Adjustment)


def _check_censoring(rows: Labelled, settings: Settings) -> None:
    if (ends := rows.outcomes.ends) is None:
        return
    if not np.isfinite(ends[:, 1]).any() or not np.isfinite(ends[:, 0]).any():
        raise InputError(
            f"{rows.table.source} has no observed event: every outcome is censored on the "
            "same side; add rows whose event was seen"
        )
    if settings.conformal:
        raise InputError(
            "conformal intervals need outcomes that were seen; leave it out for a censored target"
        )


def _order(table: Table, roles: Roles) -> Array:
    """Each row's time, group or own number."""
    if roles.time is not None:
        return read.read_order(table, roles.time, times=True)
    return (
        np.arange(len(table))
        if roles.group is None
        else read.read_order(table, roles.group, times=False)
    )


def _calibration_rows(order: Array, roles: Roles, settings: Settings) -> Array:
    """The latest rows, or units drawn uniformly: the guarantee allows no look at the outcomes."""
    if not settings.conformal:
        return np.arange(0)
    units = order if roles.time is not None else shuffled_units(order, settings.seed)
    several = roles.conformal_by or settings.conformal == "per-class"
    most = MOST_CALIBRATION_ROWS if several else _ROWS_FOR_ONE_GUARANTEE
    return last_rows(units, min(round(_CALIBRATION_SHARE * len(order)), most))
