"""What --out and --report may name."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from pacsquared.errors import InputError

_NOT_CSV = (".xlsx", ".xls", ".json", ".tsv", ".gz", ".zip", ".p2")


def refuse_standard_output(out: str, example: str) -> None:
    """For commands that write a model, and print a summary."""
    if out in ("-", "/dev/stdout"):
        raise InputError(
            f"standard output is for the summary: give --out a file, such as {example}"
        )


def check_report_path(path: str | None, inputs: Iterable[str]) -> None:
    """Refuse a path for --report before any work is done."""
    from pacsquared._storage import check_writable

    if path in ("-", "/dev/stdout"):
        raise InputError("standard output is for the scores: give --report a file, like page.html")
    if path is not None:
        check_writable(path, inputs)


def check_output(out: str, inputs: Sequence[str]) -> None:
    from pacsquared._storage import check_not_input, check_writable

    if out == "-":
        check_not_input("/dev/stdout", inputs)
        return
    check_writable(out, inputs)
    if Path(out).suffix.lower() in _NOT_CSV:
        raise InputError(
            f"--out {out} names another format than this command writes: end it in .csv or .parquet"
        )
    if is_parquet(out) and not find_spec("pyarrow"):
        raise InputError(f"{out} is Parquet, which needs pyarrow: pip install pyarrow")


def check_rejects(path: str, out: str, inputs: Sequence[str]) -> None:
    from pacsquared._storage import check_writable

    if path == "-" or Path(path).suffix.lower() in _NOT_CSV or is_parquet(path):
        raise InputError("rows are set aside as CSV: give --rejects a file, like rejects.csv")
    if Path(path).resolve() == Path("/dev/stdout" if out == "-" else out).resolve():
        raise InputError("--rejects and --out name the same file: give each its own")
    check_writable(path, inputs)


def is_parquet(out: str) -> bool:
    return Path(out).suffix.lower() in (".parquet", ".pq")


def unique_names(inputs: Sequence[str], own: list[str]) -> list[str]:
    """All the output's names. An input's column gives way to one of ours of the same name."""
    names: list[str] = []
    for name in inputs:
        while name in own or name in names:
            name = f"input_{name}"
        names.append(name)
    return names + own
