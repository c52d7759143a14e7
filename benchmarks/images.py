"""Readers of Fashion-MNIST's and CIFAR-10's official files."""

import gzip
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

_CIFAR_SIDE = 32
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601


class Images(NamedTuple):
    """Grey pixels from 0 to 255, as ``[images, height, width]``, and labels from 0 to 9."""

    pixels: np.ndarray
    labels: np.ndarray


def read_idx(path: Path) -> np.ndarray:
    """Read an IDX file of unsigned bytes, gzipped or not."""
    data = path.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    if data[:3] != b"\0\0\x08" or len(data) < 4 or len(data) < (start := 4 + 4 * data[3]):
        raise ValueError(f"{path} is not an IDX file of bytes")
    shape = np.frombuffer(data[4:start], ">u4").tolist()
    if len(data) - start != math.prod(shape):
        raise ValueError(f"{path} does not hold the {shape} values that it announces")
    return np.frombuffer(data, np.uint8, offset=start).reshape(shape)


def fashion_mnist(folder: Path) -> tuple[Images, Images]:
    """Return the training and test images, from the four IDX files."""

    def read(name: str) -> np.ndarray:
        return read_idx(folder / name if (folder / name).is_file() else folder / f"{name}.gz")

    train, test = (
        Images(read(f"{part}-images-idx3-ubyte"), read(f"{part}-labels-idx1-ubyte"))
        for part in ("train", "t10k")
    )
    return train, test


def cifar10(folder: Path) -> tuple[Images, Images]:
    """Return the training and test images in grey, from the folder cifar-10-batches-bin."""
    train = [folder / f"data_batch_{i}.bin" for i in range(1, 6)]
    return _read_cifar(train), _read_cifar([folder / "test_batch.bin"])


def _read_cifar(paths: list[Path]) -> Images:
    """A record is a label, then the red, green and blue planes, each row by row."""
    size, parts = 1 + 3 * _CIFAR_SIDE**2, []
    for path in paths:
        data = np.fromfile(path, np.uint8)
        if not len(data) or len(data) % size or data[::size].max() > 9:
            raise ValueError(f"{path} is not a whole batch of CIFAR-10's binary version")
        parts.append(data.reshape(-1, size))
    records = np.concatenate(parts)
    planes = records[:, 1:].reshape(-1, 3, _CIFAR_SIDE, _CIFAR_SIDE)
    grey = sum(share * planes[:, i] for i, share in enumerate(_LUMA))
    return Images(np.rint(grey).astype(np.uint8), records[:, 0].copy())
