"""The paper's data, models and training settings."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import pacsquared as p2
from benchmarks import images

MISSPECIFIED = ("linear", "sinusoid", "multimodal")
WELL_SPECIFIED = tuple(f"{name}-well" for name in MISSPECIFIED)
TOYS = (*MISSPECIFIED, *WELL_SPECIFIED)
IMAGES = tuple(
    f"{source}-{target}"
    for source in ("fashion", "cifar")
    for target in ("label", "bernoulli", "normal")
)

TEST_ROWS = 10_000
TOY_STEPS, IMAGE_EPOCHS = 5000, 100

Rows = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Task:
    """One row of the tables.

    Attributes:
        draws: How many members a Gaussian posterior predicts with.
    """

    name: str
    train: Rows
    test: Rows
    likelihood: Any
    training: p2.Training
    draws: int

    def model(self, *, variational: bool, learned_noise: bool) -> p2.NetworkModel:
        x, y = self.train
        if self.name.startswith("linear"):
            network = p2.Linear(1)
        elif self.name in TOYS:
            network = p2.MLP(1, (20,), "tanh")
        else:
            network = p2.MLP(x.shape[1], (20,), "relu" if variational else "tanh", 0.1)
        likelihood = p2.Normal("shared") if learned_noise else self.likelihood
        return p2.NetworkModel(network, likelihood, outputs=y[0].size)

    def gaussian(self, draws: int) -> Any:
        family = p2.FullRank if self.name.startswith("linear") else p2.MeanField
        return family(draws=draws, initial_scale=float(np.logaddexp(0, -3)))


def toy(name: str, seed: int, length: float, batch_size: int | None) -> Task:
    rng = np.random.default_rng(seed)
    train = _toy_rows(name, 100 if name.startswith("linear") else 10_000, rng)
    training = p2.Training(
        steps=max(round(TOY_STEPS * length), 1),
        batch_size=batch_size,
        learning_rate=0.01,
        schedule="constant",
        checks=1,
    )
    return Task(name, train, _toy_rows(name, TEST_ROWS, rng), p2.Normal(1.0), training, 100)


def image_task(name: str, folder: Path, length: float) -> Task:
    source, target = name.split("-")
    train, test = (_image_rows(target, part) for part in _read(source, folder))
    likelihoods = {
        "label": p2.Categorical(10),
        "bernoulli": p2.Bernoulli(),
        "normal": p2.Normal(1 / 255),
    }
    training = p2.Training(
        epochs=IMAGE_EPOCHS * length,
        batch_size=100,
        learning_rate=0.001,
        schedule="constant",
        checks=1,
    )
    return Task(name, train, test, likelihoods[target], training, 20)


def _toy_rows(name: str, rows: int, rng: np.random.Generator) -> Rows:
    """A well-specified toy has noise of sd 1, and one branch."""
    x = np.linspace(-10.5, 10.5, rows)
    wave = 7 * np.sin(0.75 * x) + x / 2
    mean, sd = {
        "linear": (1 + x, 5),
        "sinusoid": (1 + wave, 10),
        "multimodal": (rng.choice([-1, 1], rows) * wave, 1),
        "linear-well": (1 + x, 1),
        "sinusoid-well": (1 + wave, 1),
        "multimodal-well": (wave, 1),
    }[name]
    return np.float32(x[:, None]), np.float32(rng.normal(mean, sd))


@functools.cache
def _read(source: str, folder: Path) -> tuple[images.Images, images.Images]:
    return images.fashion_mnist(folder) if source == "fashion" else images.cifar10(folder)


def _image_rows(target: str, part: images.Images) -> Rows:
    """Predict the label from the image, or the lower half from the upper half."""
    flat = part.pixels.reshape(len(part.pixels), -1)
    flat = np.float32(flat < 128) if target == "bernoulli" else flat / np.float32(255)
    if target == "label":
        return flat, part.labels
    upper, lower = map(np.ascontiguousarray, np.hsplit(flat, 2))
    return upper, lower
