"""`pacsquared fit`: learn a model from a table, and save it."""

import sys
import time as clock
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from pacsquared._tables.settings import (
    Execution,
    LikelihoodName,
    ObjectiveName,
    Outliers,
    Roles,
    Settings,
)
from pacsquared.cli.columns import Columns
from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.hosts import device_count, join
from pacsquared.cli.lists import bounds_of, column_names, widths, words
from pacsquared.cli.output import refuse_standard_output
from pacsquared.cli.reading import DETECT, Reading, files_of
from pacsquared.cli.terminal import show_columns, show_json

if TYPE_CHECKING:
    from pacsquared._reading.table import Table
    from pacsquared._tables.model import TableModel

_TARGET = Parameter(group=Group("Target", sort_key=1.5))
_HELD_OUT = Parameter(group=Group("Held-out rows", sort_key=2))
_MODEL = Parameter(group=Group("Model", sort_key=3))
_TRAINING = Parameter(group=Group("Training", sort_key=4))
_LONG = Parameter(group=Group("Long fits", sort_key=5))


def fit(
    data: PathOrDash,
    /,
    *more: str,
    columns: Columns,
    out: PathOrDash,
    json: bool = False,
    quiet: bool = False,
    bounds: Annotated[str, _TARGET, Parameter(allow_leading_hyphen=True)] = "auto",
    outliers: Annotated[Outliers, _TARGET] = Settings.outliers,
    event: Annotated[str | None, _TARGET] = None,
    upper: Annotated[str | None, _TARGET] = None,
    ordered: Annotated[list[str] | None, _TARGET] = None,
    validation: Annotated[PathOrDash | None, _HELD_OUT] = None,
    time: Annotated[str | None, _MODEL] = None,
    entity: Annotated[str | None, _MODEL] = None,
    conformal: Annotated[bool, _HELD_OUT] = False,
    conformal_by: Annotated[list[str] | None, _HELD_OUT] = None,
    base: Annotated[str | None, _MODEL] = None,
    increasing: Annotated[list[str] | None, _MODEL] = None,
    decreasing: Annotated[list[str] | None, _MODEL] = None,
    learners: Annotated[list[str] | None, _MODEL] = None,
    objective: Annotated[ObjectiveName, _MODEL] = Settings.objective,
    likelihood: Annotated[LikelihoodName, _MODEL] = Settings.likelihood,
    members: Annotated[int, _MODEL] = Settings.members,
    hidden: Annotated[str | None, _MODEL] = None,
    steps: Annotated[int | None, _TRAINING] = Settings.steps,
    learning_rate: Annotated[float, _TRAINING] = Settings.learning_rate,
    batch_size: Annotated[int | None, _TRAINING] = Settings.batch_size,
    time_budget: Annotated[float | None, _TRAINING] = Settings.time_budget,
    seed: Annotated[int, _TRAINING] = Settings.seed,
    jobs: Annotated[int | None, _TRAINING] = None,
    checkpoint: Annotated[str | None, _LONG] = None,
    devices: Annotated[str | None, _LONG] = None,
    coordinator: Annotated[str | None, _LONG] = None,
    hosts: Annotated[int | None, _LONG] = None,
    host: Annotated[int | None, _LONG] = None,
    reading: Reading = DETECT,
) -> None:
    """Learn to predict a column of a table from the others.

    Parameters
    ----------
    data
        The table: CSV or other delimited text, Parquet or xlsx. "-" is standard input. It
        may be larger than memory.
    more
        Further files of the same columns. A folder stands for the files in it.
    out
        The model file to write, such as price.p2.
    json
        Print the summary as JSON.
    quiet
        Show no progress bar in a terminal.
    bounds
        The least and greatest outcome, such as 0:100 or 0: for no upper bound. auto looks for
        them in the target, and none allows any outcome. Of several targets: claim=0:,share=0:100.
    outliers
        What becomes of outcomes far beyond all others. auto keeps all but plain slips.
    event
        The column that says whether the target was seen (yes), or is only known to be larger (no).
    upper
        The column with the upper end of an interval, whose lower end is the target. An empty
        end is open.
    ordered
        The classes from the lowest to the highest, such as low,mid,high.
    validation
        A table to use as the held-out rows, so that all of DATA trains.
    time
        The column that orders rows in time. Level, trend and season then carry on.
    entity
        The column of each row's store, patient or the like. The model remembers each one.
    conformal
        Set rows aside to guarantee the coverage of intervals and class sets.
    conformal_by
        Guarantee it within each group of these columns. Name the target for each class.
    base
        A column of another model's predictions, to keep as the mean. Needed at prediction too.
    increasing
        Columns with which every quantile, or the chance of the second class, may only rise.
    decreasing
        Columns with which they may only fall.
    learners
        Some of network,trees,gaussian-process,linear. Those that suit the table unless given.
    objective
        What the networks minimise. auto blends the CRPS and the mixture's log loss.
    likelihood
        One member's distribution for a numeric target. auto lets held-out rows choose.
    members
        How many heads each network mixes.
    hidden
        Widths of the networks' hidden layers, or "none" for linear ones. Set from the row count
        unless given.
    steps
        Optimiser steps for each network. Set from the row count unless given.
    learning_rate
        The peak learning rate.
    batch_size
        Rows a step. Set from the row count unless given.
    time_budget
        Seconds within which training should end.
    seed
        Fixes every random choice.
    jobs
        How many folds and learners train at once. One for each core unless given.
    checkpoint
        A folder in which training is saved as it goes. The same command resumes from it.
    devices
        How many devices split each batch, or "all".
    coordinator
        ADDRESS:PORT of host 0, to train on all the devices of several hosts.
    hosts
        How many hosts run this command.
    host
        This host's number, from 0. Only host 0 saves the model.
    """
    from pacsquared._storage import check_writable

    started = clock.monotonic()
    settings = Settings(
        objective=objective,
        likelihood=likelihood,
        members=members,
        hidden=None if hidden is None else widths(hidden),
        steps=steps,
        learning_rate=learning_rate,
        batch_size=batch_size,
        time_budget=time_budget,
        conformal=conformal,
        seed=seed,
        learners="auto" if learners in (None, ["auto"]) else words([",".join(learners or ())]),
        bounds=bounds_of(bounds),
        outliers=outliers,
        ordered=words(ordered) if ordered else None,
    )
    refuse_standard_output(out, "model.p2")
    progress = not quiet and sys.stderr.isatty()
    execution = Execution(progress, checkpoint, device_count(devices, coordinator), jobs)
    with join(coordinator, hosts, host):
        files = files_of([data, *more])
        if not host:
            check_writable(out, inputs=files if validation is None else [*files, validation])
        table = next(parts := reading.parts(files))
        held_out = None if validation is None else reading.table(validation)
        roles = replace(columns.roles(table, time), entity=entity and table.find(entity))
        roles = replace(roles, event=event and table.find(event), upper=upper and table.find(upper))
        rising, falling = (column_names(table, each or ()) for each in (increasing, decreasing))
        roles = replace(
            roles, base=base and table.find(base), increasing=rising, decreasing=falling
        )
        if by := column_names(table, conformal_by or ()):
            roles = replace(roles, conformal_by=tuple(x for x in by if x not in roles.targets))
            settings = replace(settings, conformal=by == roles.conformal_by or "per-class")
        table, rest = _sampled(table, parts, roles, seed)

    # JAX loads only now, so that a slip in a flag or a name is reported at once.
    from pacsquared._tables.fitting import fit_table
    from pacsquared._tables.saving import save_model

    model = fit_table(table, roles, settings, validation=held_out, rest=rest, execution=execution)
    if not host:
        save_model(model, out)
        (_summarise_as_json if json else _summarise)(model, out, clock.monotonic() - started)


def _sampled(
    first: "Table", parts: Iterator["Table"], roles: Roles, seed: int
) -> tuple["Table", Iterator["Table"] | None]:
    """Return all rows if they are few, or make a memory; otherwise a sample and the others."""
    from pacsquared._reading.files import join_tables
    from pacsquared._reading.spool import Spool
    from pacsquared._tables.streaming import most_classes

    if roles.time is not None or roles.entity is not None:
        return join_tables(chain([first], parts)), None
    name, classes = roles.targets[0], most_classes(first, roles)
    spool = Spool(chain([first], parts), len(first.names), lambda x: x.cells(name), classes, seed)
    return join_tables(spool.sampled()), spool.rest() if spool.others else None


def _summarise(model: "TableModel", out: str, seconds: float) -> None:
    from pacsquared._reading.messages import listing

    features = [x.name + f" ({x.kind})" * x.is_wide for x in model.schema.given]
    lines = {
        "task": f"{model.task}: {model.task_reason}",
        "target": ", ".join(column.name for column in model.targets),
        "classes": listing(model.classes, most=8),
        "features": listing(features, most=8) or "none",
        **model.selection.lines(),
        "saved": f"{out}, after {seconds:.1f} s",
    }
    show_columns(line for line in lines.items() if line[1])


def _summarise_as_json(model: "TableModel", out: str, seconds: float) -> None:
    show_json(
        {
            "task": model.task,
            "task_reason": model.task_reason,
            "targets": [column.name for column in model.targets],
            "classes": model.classes,
            "features": [column.name for column in model.schema.given],
            "left_out": model.schema.skipped,
            "selection": model.selection.to_json(),
            "model": out,
            "seconds": round(seconds, 2),
        }
    )
