"""`pacsquared inspect`: how a file and each of its columns are read, or what a model holds."""

from pathlib import Path

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_columns, show_json


def inspect(data: PathOrDash, /, *, json: bool = False, reading: Reading = DETECT) -> None:
    """Show how a table is read, or a model's columns, settings, date and version.

    Parameters
    ----------
    data
        A model file, or a table: delimited text, Parquet or xlsx. "-" is standard input.
    json
        Print JSON.
    """
    from pacsquared.cli.summaries import HEADINGS, as_row, summarise_columns

    if _is_model(Path(data)):
        from pacsquared.cli.model_summary import show_model

        show_model(data, json)
        return
    table = reading.table(data)
    columns = summarise_columns(table)
    if json:
        show_json({"rows": len(table), "read_as": table.description, "columns": columns})
        return
    size = {"rows": f"{len(table):,}", "columns": f"{len(columns):,}"}
    show_columns((table.description | size).items())
    show()
    show_columns([HEADINGS, *map(as_row, columns)])


def _is_model(path: Path) -> bool:
    """A pipe is not looked into, as that would take its first bytes."""
    from pacsquared._storage import starts_model

    if str(path) == "-" or not path.is_file():
        return False
    with path.open("rb") as file:
        return starts_model(file.read(2**10))
