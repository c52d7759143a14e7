"""`pacsquared explain`: each column's part in each row's prediction, as CSV."""

import sys
from contextlib import suppress
from typing import Any

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.output import check_output, unique_names
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.errors import InputError

_CHUNK_ROWS = 1000


def explain(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    of: str | None = None,
    target: str | None = None,
    factors: bool = False,
    background: PathOrDash | None = None,
    out: PathOrDash = "-",
    carry: list[str] | None = None,
    quiet: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Write each column's part in each row's prediction, as CSV.

    The parts are Shapley values. With the base, they add up to the prediction.

    Parameters
    ----------
    model
        A file written by fit.
    data
        The rows to explain. Each takes hundreds of predictions. "-" is standard input.
    of
        What to explain: mean (the default), sd, a quantile such as 0.95, or a class.
    target
        Which of several targets.
    factors
        Write relativities instead, which multiply the base to the prediction.
    background
        A table of rows to compare with. By default, made-up rows like the training rows.
    out
        The file to write: CSV, or Parquet if it ends in .parquet. "-" is standard output.
    carry
        Input columns to copy to the output, such as an identifier.
    quiet
        Show no progress bar in a terminal.
    """
    check_output(out, inputs=[model, data, *filter(None, [background])])

    import numpy as np

    from pacsquared._analysis.explaining.entry import class_statistic, numeric_statistic
    from pacsquared._reading.table import Table
    from pacsquared._tables.explaining import Explainer
    from pacsquared._tables.saving import load_model
    from pacsquared.cli.writers import Numbers, write_table

    fitted = load_model(model)
    if not fitted.classes:
        asked: Any = of
        with suppress(ValueError):
            asked = "mean" if of is None else float(of)
        statistic = numeric_statistic(fitted, asked, target)
    elif target is None:
        statistic = class_statistic(fitted.classes, range(len(fitted.classes)), of)
    else:
        raise InputError("--target is for several numeric targets: name a class with --of")
    others = None if background is None else reading.table(background)
    explainer = Explainer(fitted, statistic, others)
    header = unique_names([column.name for column in fitted.schema.given], ["base", "prediction"])

    def columns(chunk: Table) -> list[Numbers]:
        found = explainer(chunk, progress=not quiet and sys.stderr.isatty())
        size, ends = (
            np.abs(found.values).sum(axis=1) + 1e-300,
            (np.full(len(chunk), found.base), found.prediction),
        )
        parts = found.factors if factors else found.values
        written = [Numbers(each, each if factors else size) for each in parts.T]
        return written + [Numbers(each, size) for each in ends]

    write_table(out, reading.chunks(data, _CHUNK_ROWS), carry or (), header, columns)
