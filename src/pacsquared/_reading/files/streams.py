"""From a file's bytes to lines of text."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from pacsquared._reading.files.origin import Origin
from pacsquared._reading.limits import MAX_LINE
from pacsquared.errors import InputError

BLOCK = 1 << 18
SAMPLE = 1 << 23  # the bytes that decide the encoding; an accent may first come far into a file
_ENCODINGS = ["utf-8", "utf-16", "utf-32", "cp1252"]


def text_lines(head: bytes, rest: IO[bytes], origin: Origin) -> Iterator[str]:
    """The lines of a stream whose first block has been read, each with its line end."""
    head += rest.read(SAMPLE) + rest.readline(BLOCK)
    encoding = origin.description["encoding"] = origin.options.encoding or _encoding(head, origin)
    decoder, start, tail, count = codecs.getincrementaldecoder(encoding)(), io.BytesIO(head), "", 0
    while True:
        block = start.read(BLOCK) or rest.read(BLOCK)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line = count + block.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{origin.source} is not {encoding} text near line {line}: "
                "pass its --encoding, or save it as UTF-8"
            ) from None
        # NULs pad fixed-width exports, and Ctrl-Z ends old DOS files.
        text = tail + text.replace("\x00", "").replace("\x1a", "")
        lines = io.StringIO(text if count else text.lstrip("\ufeff"), newline="").readlines()
        tail = lines.pop() if block and lines else ""
        count += len(lines)
        if len(tail) > MAX_LINE:
            raise InputError(
                f"{origin.source}, line {count + 1} has over {MAX_LINE:,} characters: "
                "pass a table with one row on each line"
            )
        yield from lines
        if not block:
            return


def _encoding(sample: bytes, origin: Origin) -> str:
    # Tables do not look like prose, so how natural the text looks is given no say.
    whole = sample + bytes(-len(sample) % 4)
    match = from_bytes(
        whole,
        steps=1,
        chunk_size=1,
        threshold=99,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(
            f"{origin.source} is not a text file: pass CSV, Parquet or xlsx, or its --encoding"
        )
    if match.encoding == "cp1252":
        guess = f"{origin.source} is not UTF-8 and is read as Windows-1252"
        origin.notices.append(f"{guess}; if letters look wrong, pass --encoding")
    return match.encoding.replace("_", "-").replace("cp", "windows-")
