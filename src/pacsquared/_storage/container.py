"""The model file: named arrays and a JSON header, in a safetensors file.

The file's metadata has one entry, "pacsquared", whose value is the JSON text of
`{"format": 3, "sha256": "...", "header": {...}}`. The checksum is that of the whole file with the
checksum's own 64 digits set to zero, so it covers every byte.
"""

import hashlib
import io
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from pacsquared._storage.atomic import FilePath, atomic_write
from pacsquared._storage.migrations import format_1, format_2
from pacsquared.errors import InputError

FORMAT_VERSION = 3
MAX_FILE_BYTES = 2**31
MAX_HEADER_BYTES = 2**25

Contents = tuple[dict[str, Any], dict[str, np.ndarray]]

# MIGRATIONS[n] turns the contents of a format-n file into those of the current format.
MIGRATIONS: dict[int, Callable[[Contents], Contents]] = {1: format_1.migrate, 2: format_2.migrate}

_KEY = "pacsquared"
_BLANK_CHECKSUM = b"0" * 64
_LENGTH_BYTES = 8
_SIGNATURE_BYTES = 128
_BLOCK_BYTES = 2**24
_DTYPES = ("BOOL", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F16", "F32", "F64")

_FOREIGN = "is not a pacsquared model file: pass one written by `pacsquared fit` or `save`"
_DAMAGED = "is damaged (cut short or changed after saving): copy it again, or fit again"
_OVERSIZED = (
    f"is beyond the limits of a model file ({MAX_FILE_BYTES >> 30} GiB, with a header of "
    f"{MAX_HEADER_BYTES >> 20} MiB): fit fewer members, smaller layers or fewer text columns"
)


class DamagedError(InputError):
    """A model file that is not as it was written."""


def write_model(
    path: FilePath, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a model file atomically. The same contents always give the same bytes."""
    data = to_bytes(header, arrays, path)
    with atomic_write(path) as file:
        file.write(data)


def to_bytes(header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], path: FilePath) -> bytes:
    if sum(array.nbytes for array in arrays.values()) > MAX_FILE_BYTES:
        raise _refusal(path, _OVERSIZED)
    envelope = {"format": FORMAT_VERSION, "sha256": _BLANK_CHECKSUM.decode(), "header": header}
    data = safetensors.numpy.save(
        # safetensors copies an array's memory as it lies, which would scramble a transposed one.
        {name: np.asarray(array, order="C") for name, array in arrays.items()},
        metadata={_KEY: json.dumps(envelope, separators=(",", ":"), default=_plain_number)},
    )
    if len(data) > MAX_FILE_BYTES or _index_length(data) > MAX_HEADER_BYTES:
        raise _refusal(path, _OVERSIZED)
    checksum = hashlib.sha256(data).hexdigest().encode()
    return data.replace(_BLANK_CHECKSUM, checksum, 1)


def read_model(path: FilePath) -> Contents:
    """Return a model file's header and arrays, in the current format. Runs none of its contents."""
    try:
        with Path(path).open("rb") as file:
            return read_contents(file, path)
    except OSError as error:
        reason = str(error.strerror).lower()
        raise _refusal(path, f"cannot be read ({reason}): check the model's path") from error


def read_contents(file: BinaryIO, path: FilePath) -> Contents:
    data, envelope = _read_verified(file, path)
    try:
        contents = envelope["header"], safetensors.numpy.load(data)
        if envelope["format"] < FORMAT_VERSION:
            contents = MIGRATIONS[envelope["format"]](contents)
    except (
        safetensors.SafetensorError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise _refusal(path, _DAMAGED) from error
    return contents


def starts_model(head: bytes) -> bool:
    """Whether a file that begins with these bytes claims to be a model file."""
    return b'"__metadata__":{"%s"' % _KEY.encode() in head[:_SIGNATURE_BYTES]


def _read_verified(file: BinaryIO, path: FilePath) -> tuple[bytes, dict[str, Any]]:
    """Read the whole file and its envelope, refusing at the first sign that it is not sound."""
    start = file.read(_SIGNATURE_BYTES)
    if not starts_model(start):
        raise _refusal(path, _FOREIGN)
    index_end = _LENGTH_BYTES + _index_length(start)
    if index_end > _LENGTH_BYTES + MAX_HEADER_BYTES:
        raise _refusal(path, _DAMAGED)
    start += file.read(max(0, index_end - len(start)))
    envelope, array_bytes = _parse_index(start[_LENGTH_BYTES:index_end], path)
    size = index_end + array_bytes
    if max(size, _size(file)) > MAX_FILE_BYTES:
        raise _refusal(path, _OVERSIZED)

    # Reading by blocks allocates what the file holds, not what it claims to hold.
    blocks, length = [start], len(start)
    digest = hashlib.sha256(start.replace(envelope["sha256"].encode(), _BLANK_CHECKSUM, 1))
    while length <= size and (block := file.read(min(_BLOCK_BYTES, size - length + 1))):
        blocks.append(block)
        digest.update(block)
        length += len(block)
    if length != size or digest.hexdigest() != envelope["sha256"]:
        raise _refusal(path, _DAMAGED)
    return b"".join(blocks), envelope


def _parse_index(text: bytes, path: FilePath) -> tuple[dict[str, Any], int]:
    """Return the envelope in a safetensors index, and the bytes of array data it declares."""
    try:
        index = json.loads(text)
        envelope = json.loads(index.pop("__metadata__")[_KEY])
        version = envelope["format"]
        newer = type(version) is int and version > FORMAT_VERSION
        ends = [entry["data_offsets"][1] for entry in index.values()]
        sound = newer or (
            type(version) is int
            and version >= 1
            and re.fullmatch("[0-9a-f]{64}", envelope["sha256"]) is not None
            and isinstance(envelope["header"], dict)
            and all(type(end) is int for end in ends)
            and all(entry["dtype"] in _DTYPES for entry in index.values())
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise _refusal(path, _DAMAGED) from error
    if newer:
        raise _refusal(
            path,
            f"has format {version}, and this version of pacsquared reads up to format "
            f"{FORMAT_VERSION}: upgrade pacsquared",
        )
    if not sound:
        raise _refusal(path, _DAMAGED)
    return envelope, max(ends, default=0)


def _size(file: BinaryIO) -> int:
    return 0 if isinstance(file, io.BytesIO) else os.fstat(file.fileno()).st_size


def _index_length(data: bytes) -> int:
    return int.from_bytes(data[:_LENGTH_BYTES], "little")


def _plain_number(value: object) -> object:
    if isinstance(value, np.integer | np.floating | np.bool_):
        return value.item()
    raise TypeError(f"A model file's header cannot hold a {type(value).__name__}.")


def _refusal(path: FilePath, problem: str) -> InputError:
    return (DamagedError if problem == _DAMAGED else InputError)(f"{os.fspath(path)} {problem}")
