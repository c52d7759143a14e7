"""The entity's column, whose every label is kept, and which takes new labels as they come."""

import zlib
from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._reading.schema import Schema, infer_column
from pacsquared._reading.table import Table
from pacsquared._reading.values.labels import MISSING, UNSEEN, label_key, match_levels
from pacsquared._tables.targets import refuse


def with_entities(schema: Schema, name: str, table: Table, first: bool = False) -> Schema:
    """Add a table's entities to those that the column has; or ``first``, to none."""
    place = [column.name for column in schema.columns].index(name)
    column = infer_column(table, name, "category") if first else schema.columns[place]
    codes = match_levels(table.cells(name), column.levels)
    if (codes == MISSING).any():
        refuse(table, name, codes == MISSING, "an entity")
    if (new := codes == UNSEEN).any():
        more = infer_column(table.take(new), name, "category").levels
        column = replace(column, levels=tuple(dict.fromkeys((*column.levels, *more))))
    return replace(schema, columns=(*schema.columns[:place], column, *schema.columns[place + 1 :]))


def told_apart(codes: Array, table: Table, name: str) -> Array:
    """Give each new entity a negative code of its own, which is the same in any table."""
    if not (new := codes == UNSEEN).any():
        return codes
    labels, rows = np.unique(np.array(table.take(new).text(name), "T"), return_inverse=True)
    own = np.array([zlib.crc32(label_key(x).encode(errors="replace")) % 2**30 for x in labels])
    codes = codes.copy()
    codes[new] = UNSEEN - own[rows]
    return codes
