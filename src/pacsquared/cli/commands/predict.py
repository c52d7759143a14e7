"""`pacsquared predict`: one row of CSV for each row of a table of any length."""

import sys
from contextlib import nullcontext
from pathlib import Path

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import column_names, numbers
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.spreadsheet import text_cell, write_rows
from pacsquared.cli.terminal import tell
from pacsquared.errors import InputError

_NOT_CSV = (".xlsx", ".xls", ".parquet", ".json", ".tsv", ".gz", ".zip", ".p2")


def predict(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    out: PathOrDash = "-",
    level: float | None = None,
    quantiles: list[str] | None = None,
    carry: list[str] | None = None,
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
    carry
        Input columns to copy to the output, such as an identifier.
    """
    from pacsquared._storage import atomic_write

    levels = numbers("--quantiles", quantiles or (), float, "0.05,0.5,0.95")
    _check_probabilities("--quantiles", levels)
    _check_probabilities("--level", () if level is None else (level,))
    _check_output(out, inputs=(model, data))

    from pacsquared._arrays import block_rows
    from pacsquared._reading.messages import counted
    from pacsquared._tabular.saving import load_model
    from pacsquared.cli.predictions import Predictions

    fitted = load_model(model)
    predictions = Predictions(fitted, level, tuple(dict.fromkeys(levels)))
    chunks = reading.chunks(data, min(fitted.block_rows, block_rows(len(predictions.header))))
    written = 0
    with nullcontext(sys.stdout.buffer) if out == "-" else atomic_write(out) as file:
        for index, chunk in enumerate(chunks):
            carried = column_names(chunk, carry or ())
            columns = [list(map(text_cell, chunk.text(name))) for name in carried]
            columns += predictions.columns(chunk)
            if index == 0:
                write_rows(file, [list(map(text_cell, _header(carried, predictions.header)))])
            write_rows(file, zip(*columns, strict=True))
            written += len(chunk)
    if out != "-":
        tell(f"Wrote {counted(written, 'row')} to {out}")


def _check_probabilities(flag: str, values: tuple[float, ...]) -> None:
    for value in values:
        if not 0 < value < 1:
            raise InputError(f"{flag} {value:g} is not between 0 and 1: for 90%, pass 0.9")


def _check_output(out: str, inputs: tuple[str, ...]) -> None:
    from pacsquared._storage import check_not_input, check_writable

    if out == "-":
        check_not_input("/dev/stdout", inputs)
        return
    check_writable(out, inputs)
    if Path(out).suffix.lower() in _NOT_CSV:
        raise InputError(f"--out {out} names another format than predict writes: end it in .csv")


def _header(carried: tuple[str, ...], predicted: list[str]) -> list[str]:
    """All the output's names. A carried column gives way to a predicted one of the same name."""
    names: list[str] = []
    for name in carried:
        while name in predicted or name in names:
            name = f"input_{name}"
        names.append(name)
    return names + predicted
