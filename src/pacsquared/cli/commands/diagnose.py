"""`pacsquared diagnose`: ask whether a model of a column is wrong, and what that costs."""

import sys
from typing import Annotated

from cyclopts import Group, Parameter

from pacsquared._analysis.diagnosis.defaults import HIDDEN
from pacsquared._tabular.settings import LikelihoodName, Roles, Settings, Task
from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import column_names, widths
from pacsquared.cli.page import check_report_path
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_json

_COLUMNS = Parameter(group=Group("Columns", sort_key=1))
_MODEL = Parameter(group=Group("Model", sort_key=2))

_HIDDEN = ",".join(map(str, HIDDEN))


def diagnose(
    data: PathOrDash,
    /,
    *,
    target: list[str],
    task: Task | None = None,
    least_gain: float | None = None,
    json: bool = False,
    report: PathOrDash | None = None,
    quiet: bool = False,
    drop: Annotated[list[str] | None, _COLUMNS] = None,
    categorical: Annotated[list[str] | None, _COLUMNS] = None,
    keep: Annotated[list[str] | None, _COLUMNS] = None,
    weight: Annotated[str | None, _COLUMNS] = None,
    exposure: Annotated[str | None, _COLUMNS] = None,
    group: Annotated[str | None, _COLUMNS] = None,
    likelihood: Annotated[LikelihoodName, _MODEL] = Settings.likelihood,
    hidden: Annotated[str, _MODEL] = _HIDDEN,
    steps: Annotated[int | None, _MODEL] = None,
    seed: Annotated[int, _MODEL] = Settings.seed,
    reading: Reading = DETECT,
) -> None:
    """Ask whether a model of a column is wrong, and what that costs.

    The model is fitted under first and second order on the same folds. A clear gain on held-out
    rows shows that it is wrong.

    Parameters
    ----------
    data
        The table: CSV or other delimited text, Parquet or xlsx. "-" is standard input.
    target
        The column to predict, or several numeric ones separated by commas.
    task
        The kind of prediction. Told from the target unless given.
    least_gain
        The nats a row below which no alarm is raised. Unless given 0.03, and more below 1,000 rows.
    json
        Print JSON.
    report
        Also write the verdict and its plots to this file, as one HTML page.
    quiet
        Show no progress bar in a terminal.
    drop
        Columns to ignore.
    categorical
        Columns to read as categories, whatever they look like.
    keep
        Columns to use although they look like row identifiers.
    weight
        The column that says how many rows each row counts as.
    exposure
        The column with the time or size over which a count was taken.
    group
        Hold out together the rows that share a value in this column.
    likelihood
        The distribution of a numeric target that is put to the test.
    hidden
        Widths of the hidden layers, or "none" for a linear model.
    steps
        Optimiser steps for each fit. Set from the row count unless given.
    seed
        Fixes every random choice.
    """
    settings = Settings(likelihood=likelihood, hidden=widths(hidden), steps=steps, seed=seed)
    check_report_path(report, inputs=[data])
    table = reading.table(data)
    roles = Roles(
        targets=column_names(table, target),
        task=task,
        weight=None if weight is None else table.find(weight),
        exposure=None if exposure is None else table.find(exposure),
        group=None if group is None else table.find(group),
        drop=column_names(table, drop or ()),
        categorical=column_names(table, categorical or ()),
        keep=column_names(table, keep or ()),
    )

    # JAX loads only now, so that a slip in a flag or a name is reported at once.
    from pacsquared._analysis.diagnosis.tables import diagnose_table

    found = diagnose_table(table, roles, settings, least_gain, not quiet and sys.stderr.isatty())
    if json:
        show_json(found.to_json())
    else:
        for line in found.lines():
            show(line)
    if report is not None:
        from pacsquared.cli.reports import diagnosis_page

        diagnosis_page(found, roles.targets, table.source).save(report)
