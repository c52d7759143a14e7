"""Read a Parquet file, a batch of rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

from pacsquared._reading.files.origin import Origin
from pacsquared._reading.limits import CHUNK_CELLS, check_shape
from pacsquared._reading.messages import listing, quote
from pacsquared._reading.table import Table, as_table, check_names
from pacsquared.errors import InputError


def _column(batch: Any, start: int, name: str, positions: Any) -> Any:
    return batch.column(name).take(positions - start)


def read_parquet(file: IO[bytes], origin: Origin, rows: int | None) -> Iterator[Table]:
    """Tables of at most `rows` rows, or one with all of them. Rows are counted from 1."""
    source, conventions = origin.source, origin.options.conventions()
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError(f"{source} is Parquet, which needs pyarrow: pip install pyarrow") from None

    try:
        parquet = pq.ParquetFile(file, pre_buffer=False)  # Or memory grows with the file.
        fields, length = parquet.schema_arrow, parquet.metadata.num_rows
        rows = rows and min(rows, max(1, CHUNK_CELLS // max(1, len(fields))))
        check_shape(source, min(rows or length, length), len(fields))
        check_names(fields.names, source)
        flat = [x.name for x in fields if not pa.types.is_nested(x.type) or _is_embedding(x.type)]
        if nested := [quote(name) for name in fields.names if name not in set(flat)]:
            origin.note(f"left out the nested {listing(nested)}")
        batches = parquet.iter_batches(rows, columns=flat) if rows and length else None
        start = 1
        for batch in batches or [parquet.read(flat)]:
            table = as_table(pa.table(batch), source)
            positions, stored = table.positions + start, rows and partial(_column, batch, start)
            yield replace(
                table, positions=positions, conventions=conventions, stored=stored or None
            )
            start += len(table)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{source} is not a sound Parquet file: write it again") from error


def _is_embedding(kind: Any) -> bool:
    """Whether Arrow's type is a list of floats."""
    return "list<" in str(kind) and str(getattr(kind, "value_type", "")) in ("float", "double")
