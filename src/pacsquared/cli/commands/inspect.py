"""`pacsquared inspect`: how a file and each of its columns are read."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_columns, show_json


def inspect(data: PathOrDash, /, *, json: bool = False, reading: Reading = DETECT) -> None:
    """Show how a file and each of its columns are read.

    Parameters
    ----------
    data
        The table: CSV or other delimited text, Parquet or xlsx. "-" is standard input.
    json
        Print JSON.
    """
    from pacsquared.cli.summaries import HEADINGS, as_row, summarise_columns

    table = reading.table(data)
    columns = summarise_columns(table)
    if json:
        show_json({"rows": len(table), "read_as": table.description, "columns": columns})
        return
    size = {"rows": f"{len(table):,}", "columns": f"{len(columns):,}"}
    show_columns((table.description | size).items())
    show()
    show_columns([HEADINGS, *map(as_row, columns)])
