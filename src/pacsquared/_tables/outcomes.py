"""Reading the rows' outcomes from a table, with any censoring."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.survival import outcome_ends
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.schema import Column, infer_column
from pacsquared._reading.table import Table
from pacsquared._tables.settings import Roles
from pacsquared._tables.targets import read_targets, refuse
from pacsquared.errors import InputError

_INFINITE = ("inf", "infinity", "∞")


def read_outcomes(
    table: Table, targets: Sequence[Column], roles: Roles | None
) -> tuple[Array, Outcomes]:
    """Return which rows have an outcome, and those rows' outcomes."""
    if roles is not None and roles.upper is not None:
        return _read_intervals(table, targets[0], table.find(roles.upper))
    if roles is not None and roles.event is not None:
        return _read_times(table, targets[0], roles.event)
    if targets[0].levels or all(
        table.cells(table.find(each.name)).dtype.kind != "T" for each in targets
    ):
        labelled, y = read_targets(table, targets)
        return labelled, Outcomes(y, None, np.ones(len(y)))
    low, high = np.transpose([each.parse_ends(table) for each in targets], (1, 2, 0)).astype(float)
    points = {
        each.name: np.where(np.isinf(a), b, a)
        for each, a, b in zip(targets, low.T, high.T, strict=True)
    }
    labelled, y = read_targets(
        replace(table, columns=points), [Column(name, "number") for name in points]
    )
    if not (low < high)[labelled].any():
        return labelled, Outcomes(y, None, np.ones(len(y)))
    if len(targets) > 1:
        raise InputError(
            f"{table.source} has outcomes such as <1 or >9, which need one target; fit each alone"
        )
    return labelled, Outcomes(y, np.hstack([low, high])[labelled], np.ones(len(y)))


def _read_times(table: Table, target: Column, event: str) -> tuple[Array, Outcomes]:
    """A censored row without a time cannot be left out: only rows that ended early would remain."""
    if (empty := np.isnan(times := target.parse(table))).any() and not empty.all():
        events = infer_column(table, event)
        if events.kind != "category" and (lost := empty & (events.parse(table) == 0)).any():
            refuse(table, target.name, lost, "the time up to which this censored row was followed")
    labelled, y = read_targets(
        replace(table, columns={target.name: times}), [Column(target.name, "number")]
    )
    seen = _read_events(table.take(labelled), event)
    return labelled, Outcomes(y, np.array(outcome_ends(y[:, 0], seen)).T, np.ones(len(y)))


def _read_events(table: Table, name: str) -> Array:
    column = infer_column(table, name)
    values = column.parse(table) if column.kind in ("boolean", "number") else np.full(len(table), 2)
    if (unclear := ~np.isin(values, (0, 1))).any():
        refuse(table, column.name, unclear, "yes or no (1 if the event was seen, 0 if censored)")
    return np.asarray(values == 1)


def _read_intervals(table: Table, target: Column, upper: str) -> tuple[Array, Outcomes]:
    """An end that is empty or infinite is open. A row with no end at all has no outcome."""
    table = _opened(_opened(table, table.find(target.name), "-"), upper, "")
    low, high = target.parse(table), infer_column(table, upper, "number").parse(table)
    if (reversed_ := high < low).any():
        refuse(table, upper, reversed_, "an upper end of at least the lower one")
    middle = np.fmin(low, high) / 2 + np.fmax(low, high) / 2
    known = replace(table, columns={target.name: middle})
    labelled, y = read_targets(known, [Column(target.name, "number")])
    ends = np.column_stack([np.fmax(low, -np.inf), np.fmin(high, np.inf)]).astype(float)[labelled]
    return labelled, Outcomes(np.clip(y, ends[:, :1], ends[:, 1:]), ends, np.ones(len(y)))


def _opened(table: Table, name: str, sign: str) -> Table:
    """Empty the cells that are infinite, which only one sign can be."""
    cells = table.cells(name)
    if cells.dtype.kind == "T":
        words = np.strings.lower(np.strings.lstrip(cells, " +"))
        infinite = np.isin(np.strings.lstrip(words, "-"), _INFINITE)
        negative = np.strings.startswith(words, "-")
    elif cells.dtype.kind == "f":
        infinite, negative = np.isinf(cells), cells < 0
    else:
        return table
    if (wrong := infinite & (negative != bool(sign))).any():
        refuse(table, name, wrong, f"a number, or {sign}inf for an open end,")
    cells = cells.copy()
    cells[infinite] = "" if cells.dtype.kind == "T" else np.nan
    return replace(table, columns={**table.columns, name: cells})


def without_open_ends(table: Table, roles: Roles) -> Table:
    """The table from which a censored target's type can be told."""
    return table if roles.upper is None else _opened(table, table.find(roles.targets[0]), "-")
