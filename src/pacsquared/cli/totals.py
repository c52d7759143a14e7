"""What `predict --total` writes: one row for a table of any length, or one for each label."""

import warnings
from collections.abc import Iterable

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.distributions.totals import Totals
from pacsquared._reading.schema import infer_column
from pacsquared._reading.table import Table, as_table
from pacsquared._reading.tallies import Tally, withheld
from pacsquared._reading.values.labels import label_key
from pacsquared._tables.model import TableModel
from pacsquared._tables.targets import refuse
from pacsquared.cli.predictions import Predictions
from pacsquared.cli.writers import write_table
from pacsquared.errors import DataWarning, InputError


def write_totals(
    out: str, model: TableModel, chunks: Iterable[Table], by: str | None, columns: Predictions
) -> None:
    totals, labels = Totals(), dict[str, tuple[int, str]]()
    notices = dict[str, Tally]()
    for chunk in chunks:
        groups = np.zeros(len(chunk), int) if by is None else numbered(chunk, by, labels)
        if len(chunk):
            with withheld(notices):
                totals.add(model.predict_distribution(chunk), groups)
    for tally in notices.values():
        tally.announce()
    if not totals.rows:
        raise InputError(f"{chunk.source} has no rows to add up; pass at least one")
    name = "" if by is None else chunk.find(by)
    named = as_table({name: [text for _, text in labels.values()] or [""]})
    order = _sorted(named, name)
    fields = columns.number_columns(totals.distribution(order=order))
    write_table(
        out, [named.take(order)], [name] * (by is not None), columns.header, lambda _: fields
    )


def numbered(chunk: Table, by: str, labels: dict[str, tuple[int, str]]) -> Array:
    """Spellings of one label count as one, and the first is kept."""
    texts, rows = np.unique(np.strings.strip(np.array(chunk.text(by), "T")), return_inverse=True)
    if len(texts) and not texts[0]:
        refuse(chunk, chunk.find(by), rows == 0, "a label")
    numbers = [labels.setdefault(label_key(text), (len(labels), text))[0] for text in texts]
    return np.array(numbers, int)[rows]


def _sorted(labels: Table, name: str) -> Array:
    """Numbers and dates go by their values."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            column = infer_column(labels, name)
            if column.kind != "category":
                return np.argsort(column.parse(labels), kind="stable")
        except InputError:  # Dates that could be read in two ways are still good labels.
            pass
    return np.argsort(np.array(labels.text(name), "T"), kind="stable")
