"""`pacsquared predict`: one row for each row of a table of any length."""

import math
from contextlib import ExitStack
from typing import Annotated

from cyclopts import Parameter

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import numbers
from pacsquared.cli.output import check_output, check_rejects
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import note
from pacsquared.errors import InputError


def predict(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    out: PathOrDash = "-",
    level: float | None = None,
    quantiles: list[str] | None = None,
    exceed: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    novelty: bool = False,
    carry: list[str] | None = None,
    total: bool = False,
    by: str | None = None,
    rejects: str | None = None,
    reading: Reading = DETECT,
) -> None:
    """Write a predictive distribution for each row, as CSV or Parquet.

    For a number: the mean, the sd, and an interval or quantiles.
    For a class: the likeliest class, and the probability of each.

    Parameters
    ----------
    model
        A file written by fit.
    data
        A table with the model's columns, in any order. "-" is standard input.
    out
        The file to write: CSV, or Parquet if it ends in .parquet. "-" is standard output.
    level
        The interval's probability, 0.9 unless given. For a class, adds the set of that probability.
    quantiles
        Quantiles to write in place of the interval, such as 0.05,0.5,0.95.
    exceed
        Values, such as 5,10. Adds the probability of an outcome above each.
    novelty
        Add the share of training rows that were less unusual than each row, from 0 to 1.
    carry
        Input columns to copy to the output, such as an identifier.
    total
        Write the distribution of the rows' sum instead. For classes, that of each one's count.
    by
        With --total, a column for each of whose values to write a total.
    rejects
        A CSV file in which to set aside bad rows, each with its reason, and go on with the others.
    """
    levels = numbers("--quantiles", quantiles or (), float, "0.05,0.5,0.95")
    _check_probabilities("--quantiles", levels)
    _check_probabilities("--level", () if level is None else (level,))
    limits = numbers("--exceed", exceed or (), float, "5,10")
    if not all(map(math.isfinite, limits)):
        raise InputError("--exceed takes finite numbers: pass a list like 5,10")
    if by is not None and not total:
        raise InputError("--by parts a total: add --total")
    if total and (carry or novelty):
        raise InputError("a total has no --carry or --novelty: to label totals, pass --by")
    check_output(out, inputs=(model, data))
    if rejects is not None:
        check_rejects(rejects, out, inputs=(model, data))

    from pacsquared._arrays import block_rows
    from pacsquared._reading.messages import counted
    from pacsquared._reading.table import Table
    from pacsquared._reading.tallies import BadRowsError
    from pacsquared._storage import atomic_write
    from pacsquared._tables.saving import load_model
    from pacsquared.cli.predictions import Predictions
    from pacsquared.cli.rejects import Rejects
    from pacsquared.cli.totals import numbered, write_totals
    from pacsquared.cli.writers import Numbers, Output, write_table

    fitted = load_model(model)
    asked = tuple(dict.fromkeys(levels)), tuple(dict.fromkeys(limits))
    predictions = Predictions(fitted, level, *asked, novelty, total)
    rows = min(fitted.block_rows, block_rows(len(predictions.header)))
    # Once rows can be missing, the others must say where they stood.
    place = ["input_line"] * (rejects is not None)

    def check(chunk: Table) -> object:
        return fitted.features(chunk), by is None or numbered(chunk, by, {})

    def columns(chunk: Table) -> list[Output]:
        return predictions.columns(chunk) + [Numbers(chunk.positions)] * len(place)

    with ExitStack() as stack:
        aside = rejects and Rejects(stack.enter_context(atomic_write(rejects)), check)
        chunks = aside.others(reading, data, rows) if aside else reading.chunks(data, rows)
        try:
            if total:
                write_totals(out, fitted, chunks, by, predictions)
            else:
                write_table(out, chunks, carry or (), predictions.header + place, columns)
        except BadRowsError as error:
            raise InputError(f"{error} (--rejects FILE sets such rows aside)") from None
    if aside and aside.count:
        note(
            f"set aside {counted(aside.count, 'row')} in {rejects}" + ", and out of totals" * total
        )


def _check_probabilities(flag: str, values: tuple[float, ...]) -> None:
    for value in values:
        if not 0 < value < 1:
            raise InputError(f"{flag} {value:g} is not between 0 and 1: for 90%, pass 0.9")
