"""The benchmarks' image readers, on small files written here."""

import gzip
import importlib
import struct
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def images(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return importlib.import_module("benchmarks.images")


def idx(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


def test_fashion_mnist_is_read_gzipped_or_not(images, tmp_path):
    pixels, labels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4), np.uint8([9, 4])
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(pixels)))
    (tmp_path / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(pixels[1:]))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(labels[1:]))
    train, test = images.fashion_mnist(tmp_path)
    assert (train.pixels.tolist(), train.labels.tolist()) == (pixels.tolist(), [9, 4])
    assert (test.pixels.tolist(), test.labels.tolist()) == (pixels[1:].tolist(), [4])


@pytest.mark.parametrize("data", [b"", b"a,b\n1,2\n", idx(np.zeros((2, 3), np.uint8))[:-1]])
def test_a_damaged_idx_file_is_refused(images, tmp_path, data):
    (tmp_path / "damaged").write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        images.read_idx(tmp_path / "damaged")


def test_cifar_10_is_read_plane_by_plane_and_turned_grey(images, tmp_path):
    planes = np.zeros((3, 32, 32), np.uint8)
    planes[0, 0, 1] = planes[1, 2, 0] = planes[2, 31, 30] = planes[:, 5, 7] = 255
    for label, name in enumerate([*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]):
        (tmp_path / f"{name}.bin").write_bytes(2 * (bytes([label]) + planes.tobytes()))
    train, test = images.cifar10(tmp_path)
    assert (train.labels.tolist(), test.labels.tolist()) == (sorted([*range(5)] * 2), [5, 5])
    expected = np.zeros((32, 32))
    expected[0, 1], expected[2, 0], expected[31, 30], expected[5, 7] = 76, 150, 29, 255
    assert train.pixels.shape == (10, 32, 32)
    assert (train.pixels == expected).all()
    (tmp_path / "test_batch.bin").write_bytes(bytes(3072))
    with pytest.raises(ValueError, match="test_batch"):
        images.cifar10(tmp_path)
