"""`pacsquared explain`: each column's part in each row's prediction, as CSV."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.output import check_output, unique_names, write_csv
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.errors import InputError

if TYPE_CHECKING:
    from pacsquared._analysis.explaining.entry import Statistic
    from pacsquared._tables.model import TableModel

_CHUNK_ROWS = 1000


def explain(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    of: str | None = None,
    target: str | None = None,
    background: PathOrDash | None = None,
    out: PathOrDash = "-",
    carry: list[str] | None = None,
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
    background
        A table of rows to compare with. By default, made-up rows like the training rows.
    out
        The CSV file to write. "-" is standard output.
    carry
        Input columns to copy to the output, such as an identifier.
    """
    check_output(out, inputs=[model, data, *filter(None, [background])])

    import numpy as np

    from pacsquared._analysis.explaining import entry
    from pacsquared._reading.table import Table
    from pacsquared._tables.saving import load_model
    from pacsquared.cli.predictions import format_numbers

    fitted = load_model(model)
    statistic = _statistic(fitted, of, target)
    others = entry.background_rows(
        fitted, None if background is None else reading.table(background)
    )
    header = unique_names([column.name for column in fitted.schema.columns], ["base", "prediction"])

    def columns(chunk: Table) -> list[list[str]]:
        found = entry.explain(fitted, chunk, statistic, others)
        numbers = [*found.values.T, np.full(len(chunk), found.base), found.prediction]
        return [format_numbers(each, np.abs(found.values).sum(axis=1) + 1e-300) for each in numbers]

    write_csv(out, reading.chunks(data, _CHUNK_ROWS), carry or (), header, columns)


def _statistic(model: "TableModel", of: str | None, target: str | None) -> "Statistic":
    from pacsquared._analysis.explaining.entry import class_statistic, numeric_statistic

    if model.classes:
        if target is not None:
            raise InputError("--target is for several numeric targets: name a class with --of")
        return class_statistic(model.classes, range(len(model.classes)), of)
    with suppress(ValueError):
        of = float(of or "")  # type: ignore[assignment]
    return numeric_statistic(model, "mean" if of is None else of, target)
