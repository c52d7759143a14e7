"""From a fit's rows to features and folds, with all that was learned in making them."""

from dataclasses import dataclass, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.folds import shuffled_units
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.schema import Schema
from pacsquared._tables import holding_out
from pacsquared._tables.basing.column import base_place, without_base
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.profile import Profile
from pacsquared._tables.leaks import announce_leaks
from pacsquared._tables.learners.learner import Fold
from pacsquared._tables.learners.member import Features
from pacsquared._tables.monotone import column_signs
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.subjects import find_subjects


@dataclass(frozen=True, eq=False)
class Encoded:
    """The rows that train, followed by any of the user's validation rows.

    Attributes:
        encodings: The ways to encode them that held-out rows are to choose among.
        held_out_by: "group" or "time", if rows depend on each other so.
    """

    encodings: list[tuple[Encoder, Features]]
    outcomes: Outcomes
    folds: list[Fold]
    profile: Profile
    held_out_by: str | None


@dataclass(frozen=True, eq=False)
class Split:
    """The folds. Seen rows that share one of the ``units`` are held out together."""

    folds: list[Fold]
    units: Array
    held_out_by: str | None


def split_rows(rows: Rows, roles: Roles, settings: Settings) -> Split:
    seen, units, weights = rows.seen, rows.order, rows.seen.outcomes.weights
    by = "time" if roles.time is not None else None if roles.group is None else "group"
    if rows.validation is not None:
        held = len(weights) + np.arange(len(rows.validation.outcomes))
        return Split([Fold(np.r_[weights, 0 * held], held)], units, by)
    if by == "time":
        return Split(holding_out.rolling_folds(units, weights), units, by)
    if by is None:
        units, by = _found_units(rows.schema, seen, rows.labelled.table.source)
    strata = None if rows.labelled.labels is None else seen.outcomes.y[:, 0]
    units = shuffled_units(units, settings.seed, strata)
    return Split(holding_out.dealt_folds(units, weights, _width(rows)), units, by)


def encode(rows: Rows, split: Split, roles: Roles, settings: Settings) -> Encoded:
    columns, seen, table = rows.schema.columns, rows.seen, rows.labelled.table
    time = roles.time and table.find(roles.time)
    encoder = Encoder.fit(columns, seen.values, time, column_signs(roles, columns))
    encoder = replace(encoder, base=base_place(rows.schema))
    settings.check_size(sum(encoder.sizes[:3]), _width(rows))
    if roles.base is None or len(columns) > 1:
        own = without_base(rows.schema, columns), without_base(rows.schema, seen.values)
        announce_leaks(*own, rows.labelled.targets, seen.outcomes.y, table.source)
    profile, encoders = Profile.fit(columns, seen.values, encoder.levels, time), [encoder]
    numeric = [column.name for column in columns if column.kind != "category"]
    if rows.validation is not None:
        seen = seen.followed_by(rows.validation)
    elif time in numeric:  # Time itself is a feature only if it helps. Its cycles always are.
        encoders.insert(0, replace(encoder, muted=numeric.index(time)))
    encodings = [(each, each.encode(columns, seen.values, seen.exposure)) for each in encoders]
    return Encoded(encodings, seen.outcomes, split.folds, profile, split.held_out_by)


def _width(rows: Rows) -> int:
    """How many numbers a member predicts for a row."""
    return len(rows.labelled.targets[0].levels) or 2 * len(rows.labelled.targets)


def _found_units(schema: Schema, seen: Parsed, source: str) -> tuple[Array, str | None]:
    """Number the rows so that those of one subject, or else copies of a row, share a number."""
    values = without_base(schema, seen.values)
    if (found := find_subjects(without_base(schema, schema.columns), values)) is None:
        return holding_out.copies(values, seen.outcomes.y), None
    names, units = found
    warn(
        f"{source}: {listing(list(map(quote, names)))} repeat together, as if of "
        f"{units.max() + 1:,} subjects, so their rows are held out together; name the groups "
        "yourself if that is wrong"
    )
    return units, "group"
