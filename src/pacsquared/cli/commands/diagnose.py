"""`pacsquared diagnose`: ask whether a model of a column is wrong, and what that costs."""

import sys
from typing import Annotated

from cyclopts import Group, Parameter

from pacsquared._analysis.diagnosis.defaults import HIDDEN
from pacsquared._tables.settings import LikelihoodName, Settings
from pacsquared.cli.columns import Columns
from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import widths
from pacsquared.cli.output import check_report_path
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_json

_MODEL = Parameter(group=Group("Model", sort_key=2))

_HIDDEN = ",".join(map(str, HIDDEN))


def diagnose(
    data: PathOrDash,
    /,
    *,
    columns: Columns,
    least_gain: float | None = None,
    json: bool = False,
    report: PathOrDash | None = None,
    quiet: bool = False,
    likelihood: Annotated[LikelihoodName, _MODEL] = "normal",
    hidden: Annotated[str, _MODEL] = _HIDDEN,
    steps: Annotated[int | None, _MODEL] = None,
    seed: Annotated[int, _MODEL] = Settings.seed,
    jobs: Annotated[int | None, _MODEL] = None,
    reading: Reading = DETECT,
) -> None:
    """Ask whether a model of a column is wrong, and what that costs.

    The model is fitted under first and second order on the same folds. A clear gain on held-out
    rows shows that it is wrong.

    Parameters
    ----------
    data
        The table: CSV or other delimited text, Parquet or xlsx. "-" is standard input.
    least_gain
        The nats a row below which no alarm is raised. Unless given 0.03, and more below 1,000 rows.
    json
        Print JSON.
    report
        Also write the verdict and its plots to this file, as one HTML page.
    quiet
        Show no progress bar in a terminal.
    likelihood
        The distribution of a numeric target that is put to the test.
    hidden
        Widths of the hidden layers, or "none" for a linear model.
    steps
        Optimiser steps for each fit. Set from the row count unless given.
    seed
        Fixes every random choice.
    jobs
        How many fits run at once; -1 for all cores.
    """
    settings = Settings(likelihood=likelihood, hidden=widths(hidden), steps=steps, seed=seed)
    check_report_path(report, inputs=[data])
    table = reading.table(data)
    roles = columns.roles(table)

    # JAX loads only now, so that a slip in a flag or a name is reported at once.
    from pacsquared._tables.diagnosing.trials import diagnose_table

    progress = not quiet and sys.stderr.isatty()
    found = diagnose_table(table, roles, settings, least_gain, progress, jobs)
    if json:
        show_json(found.to_json())
    else:
        for line in found.lines():
            show(line)
    if report is not None:
        from pacsquared.cli.reports import diagnosis_page

        diagnosis_page(found, roles.targets, table.source).save(report)
