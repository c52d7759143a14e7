"""Moving a model's memory on with new outcomes. Nothing is trained."""

from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._reading.table import Table
from pacsquared._tables.entities import with_entities
from pacsquared._tables.fingerprints import Sketch
from pacsquared._tables.learners.member import Features
from pacsquared._tables.memory.memory import Memory, placed
from pacsquared._tables.model import TableModel
from pacsquared._tables.outcomes import read_outcomes
from pacsquared._tables.overlap import overlap
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.settings import Roles
from pacsquared._tables.targets import read_exposure, refuse
from pacsquared.errors import InputError

_MOST_SKETCHES = 50  # The fit's, and the latest others.
_LONGEST_LEAP = 12  # In the fit's farthest horizons, which make twice its span.


def update(model: TableModel, table: Table, roles: Roles | None) -> tuple[TableModel, int]:
    """Return the model that knows a table's outcomes too, and how many of them were new."""
    if model.memory is None:
        raise InputError(
            "this model has no memory to update; fit it with a time or an entity, or recalibrate it"
        )
    labelled, outcomes = read_outcomes(table, model.targets, roles)
    model, rows = newer(model, table.take(labelled), outcomes)
    if not len(rows.outcomes):
        return model, 0
    digests = model.digests(rows.values, rows.outcomes.y)
    if _may_repeat(model.memory) and overlap(model.sketches, digests).copied:
        raise InputError(
            f"{table.source} holds rows that the model already knows, which would count twice; "
            "pass only new rows"
        )
    first, *later = *model.sketches, Sketch.of(digests)
    model = replace(model, sketches=(first, *later[1 - _MOST_SKETCHES :]))
    return followed(model, rows)[0], len(rows.outcomes)


def newer(model: TableModel, table: Table, outcomes: Outcomes) -> tuple[TableModel, Parsed]:
    """Return a model that has the table's entities, and the rows that its memory has not passed."""
    memory = model.memory
    assert memory is not None
    if memory.entity >= 0:
        known = model.schema.columns[memory.entity]
        model = replace(model, schema=with_entities(model.schema, known.name, table))
        if new := model.schema.columns[memory.entity].levels[len(known.levels) :]:
            labels = listing(list(map(quote, new[:3])), len(new))
            warn(f"{table.source}: {quote(known.name)} has new labels, now remembered: {labels}")
    values, exposure = model.schema.parse(table), read_exposure(table, model.exposure)
    rows = Parsed(values, exposure, outcomes, table.positions)
    if memory.clock is None:
        return model, rows
    if (missing := np.isnan(values[memory.time])).any():
        refuse(table, model.schema.columns[memory.time].name, missing, "a time")
    series, steps = placed(values, memory.time, memory.entity, memory.clock)
    # A mistyped year would put every later row in its series' past.
    times = np.unique(np.r_[memory.latest, steps[steps > memory.latest]])
    if (leaps := np.diff(times) > _LONGEST_LEAP * memory.clock.horizon + _LONGEST_LEAP).any():
        name, far = model.schema.columns[memory.time].name, steps > times[leaps.argmax()]
        refuse(table, name, far, "a time nearer to the others, or a new fit,")
    latest = memory.steps[np.minimum(series, len(memory.steps) - 1)]
    old: Array = steps < latest if _may_repeat(memory) else steps <= latest
    if old.any():
        places = listing([table.position(row) for row in np.flatnonzero(old)[:3]], old.sum())
        warn(
            f"{table.source}: left out {counted(old.sum(), 'row')} from times that the memory of "
            f"their series has passed: {places}. To correct the past, fit again"
        )
    return model, rows.take(~old)


def followed(model: TableModel, rows: Parsed) -> tuple[TableModel, Features]:
    """Take rows into the memory. Return their features too, each from outcomes before its own."""
    assert model.memory is not None
    plain = model.encoder.encode(model.schema.columns, rows.values, rows.exposure)
    memory, features = model.memory.followed(plain, rows.values, rows.outcomes, model.settings.seed)
    if model.grouping is not None:
        features = features._replace(groups=model.grouping.numbers(rows.values))
    return replace(model, memory=memory), features


def _may_repeat(memory: Memory | None) -> bool:
    return memory is not None and (memory.clock is None or memory.sharing.repeated)
