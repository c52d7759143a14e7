"""`pacsquared evaluate`: score a model on rows whose targets are known."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.page import check_report_path
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show_columns, show_json

_MEANINGS = {
    "rows": "rows scored",
    "nll": "negative log-likelihood in nats a row; lower is better",
    "crps": "continuous ranked probability score, in the target's units; lower is better",
    "coverage_90": "share of targets inside their 90% interval; 0.9 is ideal",
    "rmse": "root mean squared error of the mean",
    "accuracy": "share of rows whose likeliest class is right",
    "calibration_error": "gap between confidence and accuracy; 0 is ideal",
}


def evaluate(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    json: bool = False,
    report: PathOrDash | None = None,
    reading: Reading = DETECT,
) -> None:
    """Score a model on rows that it was not fitted to.

    Parameters
    ----------
    model
        A file written by fit.
    data
        A table with the model's columns and its target. "-" is standard input.
    json
        Print JSON.
    report
        Also write the scores and their plots to this file, as one HTML page.
    """
    check_report_path(report, inputs=[model, data])

    from pacsquared._tabular import metrics
    from pacsquared._tabular.saving import load_model

    fitted, table = load_model(model), reading.table(data)
    scores = metrics.evaluate(fitted, table)
    lines = [(name, _figure(value), _MEANINGS.get(name, "")) for name, value in scores.items()]
    if json:
        show_json(scores)
    else:
        show_columns(lines)
    if report is not None:
        from pacsquared.cli.reports import evaluation_page

        evaluation_page(fitted, table, scores, lines).save(report)


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
