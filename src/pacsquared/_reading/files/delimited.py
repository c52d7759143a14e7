"""Read delimited text: CSV and its relatives."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from pacsquared._reading.files.dialect import detect_dialect
from pacsquared._reading.files.options import SEPARATORS
from pacsquared._reading.files.origin import Origin
from pacsquared._reading.files.rows import gather
from pacsquared._reading.limits import check_shape
from pacsquared._reading.table import Table
from pacsquared.errors import InputError

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 200_000
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_OTHER_FORMATS = {  # by how they start
    "JSON": r'(?:\[\s*)?\{\s*"[^"]*"\s*:',
    "HTML, XML or PDF": r"<(?:\?xml|!doctype|html|table)|%PDF",
    "ARFF": r"(?:%.*+\s*+)*+@relation\s|(?:%.*+\s*+){100}",
    "LIBSVM": r"[+-]?[\d.]+(?: \d+:[-+\d.e]+){2,} *\r?\n[+-]?[\d.]+ \d+:",
    "binary": r"(?:[^\x01-\x08\x0e-\x19]{0,99}+[\x01-\x08\x0e-\x19]){20}",
}


def read_delimited(text: Iterator[str], origin: Origin) -> Iterator[Table]:
    """The file's rows, in tables of a bounded size."""
    first_line, separator = origin.options.header_line or 1, origin.options.separator_mark
    lines = islice(text, first_line - 1, None)
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(line) > _SAMPLE_CHARACTERS and '"' not in line:  # spare a hopeless file the search
            check_shape(origin.source, 0, max(map(line.count, ",;\t|")))
        if len(sample) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 4):
            break
    for name, start in _OTHER_FORMATS.items():
        if re.match(start, "".join(sample).lstrip(), re.IGNORECASE):
            raise InputError(f"{origin.source} is {name}, not a table in text: save it as CSV")
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        separator, sample, first_line = separator or hint[1], sample[1:], first_line + 1
    dialect = detect_dialect(sample, separator)
    names = {mark: name for name, mark in SEPARATORS.items()} | {None: "none (one column)"}
    origin.description["separator"] = names.get(dialect.separator, repr(dialect.separator))
    origin.separator, origin.spaced = dialect.separator, dialect.spaced
    records = dialect.records(
        chain(sample, lines), origin.source, first_line, origin.options.set_aside
    )
    return gather(records, origin)
