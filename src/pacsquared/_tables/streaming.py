"""The rows beyond a fit's sample, which are encoded once and then train the networks from disk."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import joblib
import numpy as np

from pacsquared._arrays import Array, blocks
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted, warn
from pacsquared._reading.schema import infer_column
from pacsquared._reading.spool import PART_ROWS
from pacsquared._reading.table import Table
from pacsquared._reading.values.labels import match_levels
from pacsquared._tables import lineup
from pacsquared._tables.based import without_base
from pacsquared._tables.encoding import Encoder
from pacsquared._tables.fingerprints import Sketch, row_digests
from pacsquared._tables.labelled import Labelled, announce, labelled_rows
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.learners.network.stopping import NETWORK
from pacsquared._tables.learners.spilled import Spilled
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.posing import Posed
from pacsquared._tables.rows import Rows
from pacsquared._tables.settings import MAX_CLASSES, Roles, Settings
from pacsquared._tables.targets import NoRowsError
from pacsquared.errors import DataWarning

_MOST_DIGESTS, _MOST_NOTICES = 1_000_000, 3
_FEW_NUMBERS = 20  # Numbers are classes only if they are fewer, in however many spellings.


def most_classes(first: Table, roles: Roles) -> int:
    """How many classes the target may prove to have, by a table's ``first`` rows."""
    if roles.task == "regression":
        return 0
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        labels = roles.task or infer_column(first, roles.targets[0]).kind == "category"
    return MAX_CLASSES if labels else _FEW_NUMBERS


@dataclass(frozen=True, eq=False)
class Trained:
    """The candidates. Of a sample, also its size and the networks', and a sketch of the rest."""

    candidates: list[Candidate]
    sampled: tuple[int, int] | None = None
    sketches: Sequence[Sketch] = ()


def train(
    rows: Rows, posed: Posed, rest: Iterable[Table] | None, roles: Roles, settings: Settings
) -> Trained:
    """Train every learner on the sample, and the networks on the ``rest`` as well."""
    if rest is None:
        return Trained(lineup.train(posed.problem, settings))
    spilled, sketches = None, list[Sketch]()
    if has_networks(settings):
        spilled, sketches = spill(rest, rows, posed.problem, posed.coded.encoder, roles, settings)
    # No other process can read the spilled rows.
    with joblib.parallel_config("threading") if spilled else nullcontext():
        candidates = lineup.train(replace(posed.problem, spilled=spilled), settings)
    sampled = len(rows.labelled.table), spilled.rows if spilled else 0
    return Trained(candidates, sampled, sketches)


def has_networks(settings: Settings) -> bool:
    return settings.learners == "auto" or NETWORK in settings.learners


def spill(
    rest: Iterable[Table],
    rows: Rows,
    problem: Problem,
    encoder: Encoder,
    roles: Roles,
    settings: Settings,
) -> tuple[Spilled | None, list[Sketch]]:
    """Return the rows that no fold holds out, and a sketch of those that were not in the sample."""
    columns = rows.schema.columns
    trains = np.flatnonzero(np.min([fold.weights for fold in problem.folds], axis=0))
    spilled = Spilled(problem.seed, problem.ends is not None)
    for block in blocks(len(trains), PART_ROWS):
        own = problem.take(trains[block], ())
        spilled.add(own.features, own.y, own.ends, own.weights)
    digests, upto = np.zeros(0, np.uint32), 2**32 - 1
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as notices:
        for part, within in _parsed(rest, rows, trains, roles, settings):
            features = encoder.encode(columns, part.values, part.exposure)
            spilled.add(features, *problem.response.encoded(within), within.weights)
            new = row_digests(without_base(rows.schema, part.values), part.outcomes.y)
            digests = np.r_[digests, new[new <= upto]]
            if len(digests) > _MOST_DIGESTS:
                digests = digests[digests <= (upto := upto // 2)]
    messages = list(dict.fromkeys(str(notice.message) for notice in notices))
    for message in messages[:_MOST_NOTICES]:
        warn(message)
    if more := len(messages[_MOST_NOTICES:]):
        warn(f"further rows gave {counted(more, 'more notice')}")
    return (spilled, [replace(Sketch.of(digests), upto=upto)]) if len(digests) else (None, [])


def _parsed(
    rest: Iterable[Table], rows: Rows, trains: Array, roles: Roles, settings: Settings
) -> Iterator[tuple[Parsed, Outcomes]]:
    """Yield rows, and their outcomes brought within the sample's range, which posed the target."""
    sample, seen = rows.labelled, rows.seen.outcomes
    low, high = seen.y.min(axis=0), seen.y.max(axis=0)
    barred, unit = _held_groups(rows, trains, roles), _weights(sample, roles).mean()
    for table in rest:
        try:
            own = labelled_rows(table, roles, settings, like=sample)
        except NoRowsError:
            warn(f"{table.source}: left out {counted(len(table), 'row')} without target or weight")
            continue
        outcomes = replace(own.outcomes, weights=_weights(own, roles) / unit)
        y, ends = outcomes.y, outcomes.ends
        far = np.maximum(y - high, low - y) > high - low
        usable = ~far.any(axis=1) & (outcomes.exact | (seen.ends is not None))
        if not usable.all():
            what = "left out {} with a target unlike any in the sample"
            announce(own.table, what, np.flatnonzero(~usable), y[:, far.any(axis=0).argmax()])
        if roles.group is not None:
            usable &= match_levels(own.table.cells(roles.group), barred) < 0
        if usable.any():
            part = Parsed.of(replace(own, outcomes=outcomes), rows.schema, rows.exposure)
            y = y if own.labels is not None else np.clip(y, low, high)
            if ends is not None:
                ends = np.where(outcomes.exact[:, None], y, ends)
            yield part.take(usable), Outcomes(y, ends, outcomes.weights).take(usable)


def _weights(rows: Labelled, roles: Roles) -> Array:
    if roles.weight is None:
        return np.ones(len(rows.table))
    return infer_column(rows.table, roles.weight).parse(rows.table).astype(float)


def _held_groups(rows: Rows, trains: Array, roles: Roles) -> list[str]:
    """The groups that judge or calibrate the model, none of whose rows may train it."""
    if roles.group is None:
        return []
    levels = infer_column(rows.labelled.table, roles.group, "category").levels
    return [levels[code] for code in np.setdiff1d(np.arange(len(levels)), rows.order[trains])]
