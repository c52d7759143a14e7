"""Read delimited text: CSV and its relatives."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from pacsquared._reading.files.dialect import detect_dialect
from pacsquared._reading.files.options import SEPARATORS, ReadOptions
from pacsquared._reading.files.rows import Origin, gather
from pacsquared._reading.files.streams import Peeked, TextLines
from pacsquared._reading.limits import check_shape
from pacsquared._reading.table import Table
from pacsquared.errors import InputError

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 200_000
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_OTHER_FORMAT = re.compile(
    r'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*<(?:\?xml|!doctype|html|table)|%PDF', re.I
)


def read_delimited(raw: Peeked, source: str, options: ReadOptions) -> Iterator[Table]:
    """The file's rows, in tables of a bounded size."""
    text = TextLines(raw, source, options.encoding)
    first_line = options.header_line or 1
    lines: Iterator[str] = islice(text, first_line - 1, None)
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(line) > _SAMPLE_CHARACTERS and '"' not in line:  # spare a hopeless file the search
            check_shape(source, 0, max(map(line.count, ",;\t|")))
        if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
            break
    if _OTHER_FORMAT.match("".join(sample[:5])):
        raise InputError(f"{source} is JSON, HTML, XML or PDF, not a table: save it as CSV")
    separator = options.separator_mark
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        separator, sample, first_line = separator or hint[1], sample[1:], first_line + 1
    dialect = detect_dialect(sample, separator)
    names = {mark: name for name, mark in SEPARATORS.items()} | {None: "none (one column)"}
    records = dialect.records(chain(sample, lines), source, first_line)
    told = False
    for table in gather(
        records, Origin(source, "line", dialect.separator, dialect.spaced), options
    ):
        notices = table.notices
        if text.guessed and not told:
            told = True
            notices += (
                f"{source} is not UTF-8 and is read as Windows-1252; "
                "if letters look wrong, pass --encoding",
            )
        description = {
            "format": f"text, {text.compression}" if text.compression else "text",
            "encoding": text.encoding,
            "separator": names.get(dialect.separator, repr(dialect.separator)),
        }
        yield replace(table, notices=notices, description=description | table.description)
