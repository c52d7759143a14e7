"""From a fit's rows to features and folds, with all that was learned in making them."""

from dataclasses import dataclass, replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.validation.folds import shuffled_units
from pacsquared._reading.messages import listing, quote, warn
from pacsquared._reading.schema import Schema
from pacsquared._tables import holding_out
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.familiarity.profile import Profile
from pacsquared._tables.leaks import announce_leaks
from pacsquared._tables.learners.learner import Fold
from pacsquared._tables.learners.member import Features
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


def encode(rows: Rows, roles: Roles, settings: Settings) -> Encoded:
    columns, seen, table = rows.schema.columns, rows.seen, rows.labelled.table
    time, classes = roles.time and table.find(roles.time), rows.labelled.targets[0].levels
    encoder, width = (
        Encoder.fit(columns, seen.values, time),
        len(classes) or 2 * seen.outcomes.y.shape[1],
    )
    settings.check_size(sum(encoder.sizes[:3]), width)
    announce_leaks(columns, seen.values, rows.labelled.targets, seen.outcomes.y, table.source)
    profile, encoders = Profile.fit(columns, seen.values, encoder.levels, time), [encoder]
    held_out_by = "time" if time is not None else None if roles.group is None else "group"
    if rows.validation is not None:
        held = len(seen.outcomes) + np.arange(len(rows.validation.outcomes))
        folds = [Fold(np.r_[seen.outcomes.weights, 0 * held], held)]
        seen = seen.followed_by(rows.validation)
    elif time is not None:
        folds = holding_out.rolling_folds(rows.order, seen.outcomes.weights)
        numeric = [column.name for column in columns if column.kind != "category"]
        if time in numeric:  # Time itself is a feature only if it helps. Its cycles always are.
            encoders.insert(0, replace(encoder, muted=numeric.index(time)))
    else:
        units = rows.order
        if roles.group is None:
            units, held_out_by = _found_units(rows.schema, seen, table.source)
        units = shuffled_units(units, settings.seed, seen.outcomes.y[:, 0] if classes else None)
        folds = holding_out.dealt_folds(units, seen.outcomes.weights, width)
    encodings = [(each, each.encode(columns, seen.values, seen.exposure)) for each in encoders]
    return Encoded(encodings, seen.outcomes, folds, profile, held_out_by)


def _found_units(schema: Schema, seen: Parsed, source: str) -> tuple[Array, str | None]:
    """Number the rows so that those of one subject, or else copies of a row, share a number."""
    if (found := find_subjects(schema.columns, seen.values)) is None:
        return holding_out.copies(seen.values, seen.outcomes.y), None
    names, units = found
    warn(
        f"{source}: {listing(list(map(quote, names)))} repeat together, as if of "
        f"{units.max() + 1:,} subjects, so their rows are held out together; name the groups "
        "yourself if that is wrong"
    )
    return units, "group"
