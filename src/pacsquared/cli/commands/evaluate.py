"""`pacsquared evaluate`: score a model on rows whose targets are known, and find its faults."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import column_names
from pacsquared.cli.output import check_report_path
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show_result


def evaluate(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    by: list[str] | None = None,
    level: float = 0.9,
    group: str | None = None,
    weight: str | None = None,
    event: str | None = None,
    upper: str | None = None,
    json: bool = False,
    report: PathOrDash | None = None,
    reading: Reading = DETECT,
) -> None:
    """Score a model on rows that it was not fitted to, and look for its faults.

    Parameters
    ----------
    model
        A file written by fit.
    data
        A table with the model's columns and its target. "-" is standard input.
    by
        Columns whose segments to score. By default the worst segments are searched for.
    level
        The probability of the intervals, or sets of classes, whose coverage is checked.
    group
        Rows that share a value of this column count as one in standard errors. By default as in
        the fit.
    weight
        The column of the rows' weights. By default they are equal, whatever the fit had.
    event
        The column that says whether each outcome was seen. By default as in the fit.
    upper
        The column of the outcomes' upper ends. By default as in the fit.
    json
        Print JSON.
    report
        Also write the verdict, the scores and their plots to this file, as one HTML page.
    """
    check_report_path(report, inputs=[model, data])

    from pacsquared._tables.evaluating import evaluate_table, only
    from pacsquared._tables.saving import load_model

    fitted, table = load_model(model), reading.table(data)
    found = evaluate_table(
        fitted,
        table,
        by=column_names(table, by or ()),
        level=level,
        groups=only(table, group),
        weights=only(table, weight),
        event=event,
        upper=upper,
    )
    show_result(found, json)
    if report is not None:
        found.report(report)
