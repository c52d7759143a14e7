"""From a fit's rows to features and folds, with all that was learned in making them."""

from dataclasses import dataclass, field, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.folds import shuffled_units
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.schema import Schema
from pacsquared._tables import holding_out
from pacsquared._tables.based import base_place, without_base
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.profile import Profile
from pacsquared._tables.leaks import announce_leaks
from pacsquared._tables.learners.learner import Fold
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory.learning import Course, places
from pacsquared._tables.monotone import column_signs
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.subjects import find_subjects

_ENTITIES_TO_HOLD_OUT = 20


@dataclass(frozen=True, eq=False)
class Encoded:
    """The rows that train, followed by any of the user's validation rows.

    Attributes:
        course: The rows as series, if the model is to have a memory.
        held_out_by: "group" or "time", if rows depend on each other so.
        audit: The rows that tune nothing.
    """

    encoder: Encoder
    features: Features
    course: Course | None
    outcomes: Outcomes
    folds: list[Fold]
    profile: Profile
    held_out_by: str | None
    audit: Array


@dataclass(frozen=True, eq=False)
class Split:
    """The folds. Seen rows that share one of the ``units`` are held out together.

    Under a time, the ``audit``'s rows tune nothing, and the first fold does not learn from them.
    """

    folds: list[Fold]
    units: Array
    held_out_by: str | None
    audit: Array = field(default_factory=lambda: np.arange(0))


def split_rows(rows: Rows, roles: Roles, settings: Settings) -> Split:
    seen, units, weights = rows.seen, rows.order, rows.seen.outcomes.weights
    by = "time" if roles.time else "group" if roles.group or roles.entity else None
    if rows.validation is not None:
        held = len(weights) + np.arange(len(rows.validation.outcomes))
        folds = [Fold(np.r_[weights, 0 * held], held)]
        folds, audit = holding_out.with_audit(folds) if roles.time else (folds, held[:0])
        return Split(folds, units, by, audit)
    if roles.time:
        folds, audit = holding_out.with_audit(holding_out.rolling_folds(units, weights))
        return Split([*folds, Fold(weights, np.arange(0))], units, by, audit)
    if roles.entity and not roles.group:
        entities = seen.values[places(roles, rows.schema)[1]]
        units = entities if len(np.unique(entities)) >= _ENTITIES_TO_HOLD_OUT else units
    if by is None:
        units, by = _found_units(rows.schema, seen, rows.labelled.table.source)
    strata = None if rows.labelled.labels is None else seen.outcomes.y[:, 0]
    units = shuffled_units(units, settings.seed, strata)
    return Split(holding_out.dealt_folds(units, weights, _width(rows)), units, by)


def encode(rows: Rows, split: Split, roles: Roles, settings: Settings) -> Encoded:
    columns, seen, table = rows.schema.columns, rows.seen, rows.labelled.table
    time, entity = places(roles, rows.schema)
    # Members know a row's entity only by what the memory says of it.
    values = [np.full_like(x, -2) if j == entity else x for j, x in enumerate(seen.values)]
    encoder = Encoder.fit(columns, values, roles.time, column_signs(roles, columns))
    encoder = replace(encoder, base=base_place(rows.schema))
    settings.check_size(sum(encoder.sizes[:3]), _width(rows))
    own = [j for j in range(len(columns)) if j not in (time, entity, encoder.base)]
    others = [columns[j] for j in own], [values[j] for j in own]
    announce_leaks(*others, rows.labelled.targets, seen.outcomes.y, table.source)
    profile = Profile.fit(columns, seen.values, encoder.levels, roles.time)
    if rows.validation is not None:
        seen = seen.followed_by(rows.validation)
    features = encoder.encode(columns, seen.values, seen.exposure)
    course = Course.of(roles, rows.schema, seen, split.audit)
    return Encoded(
        encoder,
        features,
        course,
        seen.outcomes,
        split.folds,
        profile,
        split.held_out_by,
        split.audit,
    )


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
