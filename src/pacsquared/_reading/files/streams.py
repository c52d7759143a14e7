"""From a file's bytes to lines of text: decompression, encodings and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from typing import Any

from pacsquared._reading.limits import MAX_LINE, check_expansion
from pacsquared.errors import InputError

BLOCK = 1 << 18
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1e]")


class Peeked:
    """A stream whose first block can be looked at before reading, even if it is a pipe."""

    def __init__(self, stream: Any) -> None:
        self.head: bytes = stream.read(BLOCK)
        self.consumed = 0
        self._stream = stream

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, and none at the end."""
        data = self.head[self.consumed : self.consumed + size] or self._stream.read(size)
        self.consumed += len(data)
        return data


class TextLines:
    """The lines of a possibly compressed file, each with its line end."""

    def __init__(self, raw: Peeked, source: str, encoding: str | None) -> None:
        self._raw = self._unpacked = raw
        self._source = source
        self.compression = ""
        for name, (magic, unpack) in _COMPRESSIONS.items():
            if re.match(magic, raw.head):
                self.compression, self._unpacked = name, Peeked(unpack(raw))
        marked = encoding or _marked_encoding(self._unpacked.head)
        self.encoding = marked or "utf-8"
        self.guessed = False  # whether Windows-1252 was assumed, the text not being UTF-8
        self._may_guess = marked is None
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._lines_read = 0

    def __iter__(self) -> Iterator[str]:
        rest, first = "", True
        while True:
            block = self._unpacked.read(BLOCK)
            check_expansion(self._source, self._raw.consumed, self._unpacked.consumed)
            text = self._decode(block)
            if first:
                self._check_is_text(text)
                text, first = text.lstrip("\ufeff"), False
            # NULs pad fixed-width exports, and Ctrl-Z ends old DOS files.
            text = rest + text.replace("\x00", "").replace("\x1a", "")
            broken = "\n" in text or "\r" in text
            lines = io.StringIO(text, newline="").readlines() if broken else [text] * bool(text)
            rest = lines.pop() if block and lines else ""
            self._lines_read += len(lines)
            if len(rest) > MAX_LINE:
                raise InputError(
                    f"{self._source}, line {self._lines_read + 1} has over {MAX_LINE:,} "
                    "characters: pass a table with one row on each line"
                )
            yield from lines
            if not block:
                return

    def _decode(self, block: bytes) -> str:
        pending = self._decoder.getstate()[0]
        try:
            text = self._decoder.decode(block, final=not block)
        except UnicodeError as error:
            before = (pending + block)[: getattr(error, "start", 0)]
            if self._may_guess and before.isascii():
                self.encoding, self.guessed, self._may_guess = "windows-1252", True, False
                self._decoder = codecs.getincrementaldecoder(self.encoding)()
                self._check_is_text(block.decode("latin-1"))
                return self._decode(pending + block)
            line = self._lines_read + before.count(b"\n") + 1
            raise InputError(
                f"{self._source} is not {self.encoding} text near line {line}: "
                "pass its --encoding, or save it as UTF-8"
            ) from None
        self._may_guess &= text.isascii()
        return text

    def _check_is_text(self, text: str) -> None:
        start = re.sub("\x00+", "\x00", text[:4096])
        if len(_CONTROL.findall(start)) > max(2, len(start) // 20):
            raise InputError(
                f"{self._source} is not a text file: pass CSV, Parquet or xlsx, or its --encoding"
            )


def _marked_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each digit and separator.
    even, odd = head[0:4096:2].count(0), head[1:4096:2].count(0)
    if max(even, odd) > max(len(head[:4096]) / 8, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
