"""From a file's bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

from charset_normalizer import from_bytes

from pacsquared._reading.files.origin import Origin
from pacsquared._reading.limits import MAX_LINE
from pacsquared.errors import InputError

BLOCK = 1 << 18
_ENCODINGS = ["utf-8", "utf-16", "utf-32", "cp1252"]
_BYTE_ORDERS = ["utf-16", "utf-16-le", "utf-16-be"]
_WIDE = re.compile(rb"(?:[^\0]\0){3}")  # digits and separators, two bytes each
_detect = partial(from_bytes, steps=1, threshold=99, preemptive_behaviour=False)


def text_lines(head: bytes, rest: IO[bytes], origin: Origin) -> Iterator[str]:
    """The lines of a stream whose first block has been read, each with its line end."""
    encoding, decoder, block, tail, count = origin.options.encoding, None, head, "", 0
    while True:
        # ASCII needs no encoding, and an accent may first come far into a file.
        if not encoding and (_WIDE.search(block, 0, 4096) or not block.isascii()):
            while len(block) < BLOCK + 4096 and not block[-2:].isascii() and (more := rest.read(4)):
                block += more  # to end on a whole character
            encoding = _encoding(block, origin)
        origin.description["encoding"] = encoding or "utf-8"
        decoder = decoder or (codecs.getincrementaldecoder(encoding)() if encoding else None)
        try:
            text = decoder.decode(block, final=not block) if decoder else block.decode()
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
        block = rest.read(BLOCK)


def _encoding(block: bytes, origin: Origin) -> str:
    # One line, so that a file of mixed encodings is refused later rather than garbled.
    sample = block if b"\0" in block else next(x for x in block.splitlines(True) if not x.isascii())
    # How natural the text looks may choose a byte order, but must not overrule valid UTF-8.
    names, size = (_BYTE_ORDERS, 512) if _WIDE.search(sample, 0, 4096) else (_ENCODINGS, 1)
    match = _detect(sample, cp_isolation=names, chunk_size=size).best()
    if match is None:
        raise InputError(
            f"{origin.source} is not a text file: pass CSV, Parquet or xlsx, or its --encoding"
        )
    if match.encoding == "cp1252":
        guess = f"{origin.source} is not UTF-8 and is read as Windows-1252"
        origin.notices.append(f"{guess}; if letters look wrong, pass --encoding")
    return match.encoding.replace("_", "-").replace("cp", "windows-")
