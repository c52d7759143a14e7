"""Long files, pipes, and the limits that stop a file from exhausting memory."""

import gzip
import io
import subprocess
import sys
import types
import zipfile

import numpy as np
import pandas as pd
import pytest

from pacsquared._reading.files import read_chunks, read_table, rows, streams
from pacsquared._reading.schema import Schema
from pacsquared.errors import InputError


class Pipe(io.RawIOBase):
    """Standard input that cannot seek, fed by an iterable of byte strings."""

    def __init__(self, pieces):
        self.pieces, self.rest = iter(pieces), b""

    def readable(self):
        return True

    def readinto(self, buffer):
        self.rest = self.rest or next(self.pieces, b"")
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


@pytest.fixture
def pipe(monkeypatch):
    def pipe(pieces):
        stdin = types.SimpleNamespace(buffer=io.BufferedReader(Pipe(pieces)))
        monkeypatch.setattr(sys, "stdin", stdin)
        return "-"

    return pipe


@pytest.fixture
def small_batches(monkeypatch):
    """Put the ends of blocks and batches inside characters, line ends and quoted cells."""
    monkeypatch.setattr(streams, "BLOCK", 61)
    monkeypatch.setattr(rows, "_BATCH_CELLS", 50)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("size", [1, 7, 60, 1000])
def test_chunks_hold_every_row_once_with_its_line(pipe, size):
    body = "".join(f'"é\r\n{i}";{i},5\r\n' for i in range(203))
    content = gzip.compress(f"Title\r\nname;y\r\n{body}Total;7\r\n".encode())
    chunks = list(read_chunks(pipe([content]), rows=size))
    assert all(0 < len(chunk) <= size for chunk in chunks)
    assert [x for chunk in chunks for x in chunk.text("name")] == [f"é\r\n{i}" for i in range(203)]
    places = [chunk.where(i) for chunk in chunks for i in range(len(chunk))]
    assert places == [f"standard input, line {3 + 2 * i}" for i in range(203)]
    assert sum(len(chunk.notices) for chunk in chunks) == 2


def test_an_endless_stream_gives_its_first_chunk(pipe, monkeypatch):
    monkeypatch.setattr(streams, "SAMPLE", streams.BLOCK)

    def endless():
        yield b"a,b\n"
        for _ in range(1000):
            yield b"1,2\n" * 1000
        pytest.fail("the whole stream was read")

    assert len(next(read_chunks(pipe(endless()), rows=1000))) == 1000


@pytest.mark.usefixtures("small_batches")
def test_later_chunks_are_read_as_the_start_of_the_file_showed(save):
    path = save("d\tx\n13/01/2024\t0,5\n" + "01/02/1970\t1.234\n" * 99)
    chunks = list(read_chunks(path, rows=10))
    days, x = Schema.infer(chunks[-1]).parse(chunks[-1])
    assert (days[0], x[0]) == (31, 1234)


@pytest.mark.usefixtures("small_batches")
def test_a_late_accent_switches_the_encoding(read):
    table = read(("a,b\n" + "x,1\n" * 500 + "Köln,2\n").encode("cp1252"))
    assert table.text("a")[-1] == "Köln"
    assert table.description["encoding"] == "windows-1252"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_may_lie_across_the_end_of_the_first_block(read, monkeypatch, encoding, shift):
    monkeypatch.setattr(streams, "SAMPLE", 0)
    width = 2 if encoding == "utf-16" else 1
    start = "a,b\n" + ("x" * 1021 + ",1\n") * (streams.BLOCK // width // 1024 - 1)
    label = "y" * (1016 + shift) + "😀"
    assert read(f"{start}{label},2\n".encode(encoding)).text("a")[-1] == label


def test_a_header_alone_is_one_empty_chunk(save):
    assert [(chunk.names, len(chunk)) for chunk in read_chunks(save("a,b\n"))] == [(("a", "b"), 0)]


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_excel])
def test_binary_formats_can_be_piped(pipe, write):
    file = io.BytesIO()
    write(pd.DataFrame({"a": [1.5, 2.5], "b": ["x", "y"]}), file, index=False)
    assert read_table(pipe([file.getvalue()])).text("a") == ["1.5", "2.5"]


def test_more_columns_than_rows(read):
    values = np.arange(2 * 3000).reshape(2, 3000) + 0.5
    table = read(pd.DataFrame(values).add_prefix("g").to_csv(index=False))
    np.testing.assert_array_equal(np.transpose(Schema.infer(table).parse(table)), values)


def test_a_long_cell_is_read_and_a_longer_one_refused(read):
    assert len(read(f"a,b\n{'x' * 131_072},1\n").text("a")[0]) == 131_072
    with pytest.raises(InputError, match="line 3: a cell has over 131,072 characters"):
        read(f"a,b\ny,2\n{'x' * 131_073},1\n")


CAPPED = """
import resource, sys
from pacsquared.errors import InputError
from pacsquared._reading.files import read_table
import openpyxl, pyarrow.parquet
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        print("read", read_table(path))
    except InputError as error:
        print(error)
assert "jax" not in sys.modules
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
def test_oversized_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    def swelling(start, unit):  # a gigabyte, as gzip members end to end
        return gzip.compress(start) + gzip.compress(unit * (1_000_000 // len(unit))) * 1000

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(40_000_000))
    names = ",".join(f"c{i}" for i in range(5000))
    files = {
        "over 16,000,000 characters": gzip.compress(b"x" * 20_000_000),
        "unpacks to over 250 times": swelling(b"a,b\n", b"x" * 995 + b",1.5\n"),
        "250 times its size: if": swelling(b"a,b\n", b"1,2\n"),
        "over 250 times its size": archive.getvalue(),
        "over 100,000 columns": (b"1," * 5_000_000 + b"1\n") * 2,
        "far fewer cells": f"{names}\n{names.replace('c', '')}\n".encode() + b"1,2\n" * 100_000,
    }
    paths = [tmp_path / str(i) for i in range(len(files))]
    for path, content in zip(paths, files.values(), strict=True):
        path.write_bytes(content)
    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for message, line in zip(files, result.stdout.splitlines(), strict=True):
        assert message in line
