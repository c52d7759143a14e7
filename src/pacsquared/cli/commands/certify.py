"""`pacsquared certify`: bound a model's loss on future rows."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import numbers
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show_result


def certify(
    model: PathOrDash,
    unseen: PathOrDash,
    /,
    *,
    confidence: float = 0.95,
    smoothing: float = 0.01,
    bins: list[str] | None = None,
    json: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Bound a model's loss on future rows, with a stated confidence.

    Parameters
    ----------
    model
        A file written by fit.
    unseen
        Rows with the target that played no part in fitting or choosing the model. "-" is
        standard input.
    confidence
        The probability with which the bound holds.
    smoothing
        The share of probability that the certified predictor spreads over all outcomes.
    bins
        For a numeric target, the edges between its bins, such as 10,20,50. By default ten bins
        are set from the training rows.
    json
        Print JSON.
    """
    from pacsquared._entry import certifying
    from pacsquared._tables.saving import load_model

    certificate = certifying.certify(
        load_model(model),
        reading.table(unseen),
        confidence=confidence,
        smoothing=smoothing,
        bins=None if bins is None else numbers("--bins", bins, float, "10,20,50"),
    )
    show_result(certificate, json)
