"""What every contender trains: the paper's 784-20-10 network on Fashion-MNIST."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from benchmarks import images

PIXELS, HIDDEN, CLASSES = 784, 20, 10
SHAPES = {"w1": (PIXELS, HIDDEN), "b1": (HIDDEN,), "w2": (HIDDEN, CLASSES), "b2": (CLASSES,)}
BATCH, LEARNING_RATE = 100, 0.001
INITIAL_MEANS, INITIAL_SCALE = 0.1, math.log1p(math.exp(-3))
TEST_DRAWS = 20

Rows = tuple[np.ndarray, np.ndarray]

Contender = Callable[[int], Callable[[], float | None]]
"""Trains from scratch with a seed, and returns a function that gives the test log loss."""


@dataclass(frozen=True)
class Workload:
    train: Rows
    test: Rows
    epochs: int

    @property
    def rows(self) -> int:
        return len(self.train[1])

    @property
    def steps(self) -> int:
        return self.epochs * self.rows // BATCH


def load(folder: Path, epochs: int) -> Workload:
    train, test = (
        (part.pixels.reshape(-1, PIXELS) / np.float32(255), part.labels.astype(np.int32))
        for part in images.fashion_mnist(folder)
    )
    return Workload(train, test, epochs)


def init(key: jax.Array) -> dict[str, jax.Array]:
    keys = jax.random.split(key, len(SHAPES))
    return {
        name: INITIAL_MEANS * jax.random.normal(key, shape)
        for key, (name, shape) in zip(keys, SHAPES.items(), strict=True)
    }


def logits(params: dict[str, jax.Array], x: jax.Array) -> jax.Array:
    """The network as a JAX user would write it."""
    return jax.nn.relu(x @ params["w1"] + params["b1"]) @ params["w2"] + params["b2"]
