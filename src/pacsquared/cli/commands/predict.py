"""`pacsquared predict`: one row of CSV for each row of a table of any length."""

import math
from typing import Annotated

from cyclopts import Parameter

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import numbers
from pacsquared.cli.output import check_output, write_csv
from pacsquared.cli.reading import DETECT, Reading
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
    reading: Reading = DETECT,
) -> None:
    """Write a predictive distribution for each row, as CSV.

    For a number: the mean, the sd, and an interval or quantiles.
    For a class: the likeliest class, and the probability of each.

    Parameters
    ----------
    model
        A file written by fit.
    data
        A table with the model's columns, in any order. "-" is standard input.
    out
        The CSV file to write. "-" is standard output.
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

    from pacsquared._arrays import block_rows
    from pacsquared._tables.saving import load_model
    from pacsquared.cli.predictions import Predictions

    fitted = load_model(model)
    asked = tuple(dict.fromkeys(levels)), tuple(dict.fromkeys(limits))
    predictions = Predictions(fitted, level, *asked, novelty, total)
    if total:
        from pacsquared.cli.totals import write_totals

        write_totals(out, fitted, reading.chunks(data, fitted.block_rows), by, predictions)
        return
    chunks = reading.chunks(data, min(fitted.block_rows, block_rows(len(predictions.header))))
    write_csv(out, chunks, carry or (), predictions.header, predictions.columns)


def _check_probabilities(flag: str, values: tuple[float, ...]) -> None:
    for value in values:
        if not 0 < value < 1:
            raise InputError(f"{flag} {value:g} is not between 0 and 1: for 90%, pass 0.9")
