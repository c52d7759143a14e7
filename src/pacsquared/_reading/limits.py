"""The largest input that is accepted. Beyond these, reading stops before memory runs out."""

from collections.abc import Callable

from pacsquared.errors import InputError

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000  # in one table; a streamed file may be of any length
CHUNK_CELLS = 10_000_000  # about the most in one chunk of a streamed file
MAX_LINE = 16_000_000  # characters
MAX_EXPANSION = 250  # unpacked size over packed size, once past FREE_EXPANSION bytes
FREE_EXPANSION = 32_000_000


def check_shape(source: str, rows: int, columns: int) -> None:
    """Refuse a table that is too wide, or too large to hold at once."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has over {MAX_COLUMNS:,} columns: keep fewer, or transpose it")
    if rows * columns > MAX_CELLS:
        raise InputError(f"{source} has over {MAX_CELLS:,} cells: use a sample of its rows")


def check_expansion(source: str, packed: int, unpack: Callable[[int], int]) -> None:
    """Refuse a file that swells far more than tables do. `unpack` counts bytes up to a limit."""
    most = max(FREE_EXPANSION, MAX_EXPANSION * packed)
    if unpack(most + 1) > most:
        raise InputError(
            f"{source} unpacks to over {MAX_EXPANSION} times its size: "
            "if it really is a table, save it as plain CSV"
        )
