"""`pacsquared combine`: weight models by their held-out log-likelihoods or votes."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show_result
from pacsquared.errors import InputError


def combine(
    data: PathOrDash,
    /,
    *,
    votes: str | None = None,
    folds: int = 5,
    confidence: float = 0.95,
    seed: int = 0,
    json: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Weight models that you already have, from their held-out scores.

    Parameters
    ----------
    data
        Log-likelihoods of held-out rows: a table with a column for each model, or a .npy array
        of shape [models, rows]. "-" is standard input.
    votes
        The column of true labels. The others then hold each model's predicted labels, and are
        weighted for a majority vote.
    folds
        How many parts the rows are split into, to score the methods.
    confidence
        The probability with which the bound on a vote's error holds.
    seed
        Fixes the folds.
    json
        Print JSON.
    """
    from pacsquared._analysis.combining import sources, weigh

    array, voting = sources.read_array(data), votes is not None
    if array is not None and voting:
        raise InputError("--votes names a column, and an array has none: pass a table")
    models = reading.table(data) if array is None else array
    result = weigh.combine(
        models, y=votes, votes=voting, folds=folds, confidence=confidence, seed=seed
    )
    show_result(result, json)
