"""A plain ensemble of small convolutional networks beside second-order ones, on Fashion-MNIST.

All start from the same weights and see the same batches; only the objective differs.

    pip install 'pacsquared[torch]'
    python examples/torch_fashion_mnist.py FOLDER

FOLDER holds the four gzipped IDX files, which Debian's dataset-fashion-mnist package installs in
/usr/share/datasets/fashion-mnist.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

import pacsquared as p2
from pacsquared.torch import Ensemble

OBJECTIVES = {"plain": p2.FirstOrder(), "pac2t": p2.SecondOrder(), "pacm": p2.Mixture()}
BATCH = 128


def network():
    return nn.Sequential(
        nn.Conv2d(1, 8, 5, stride=2, padding=2),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, stride=2, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 7 * 7, 10),
    )


def load(folder, part):
    def read(name, header):
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    return read("images-idx3", 16).view(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def train(objective, images, labels, options):
    torch.manual_seed(options.seed)
    ensemble = Ensemble(network, options.members)
    optimiser = torch.optim.Adam(ensemble.parameters())
    batches = [b for _ in range(options.epochs) for b in torch.randperm(len(images)).split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=len(batches))
    for rows in batches:
        log_lik = Categorical(logits=ensemble(images[rows])).log_prob(labels[rows])
        optimiser.zero_grad()
        objective(log_lik).mean().backward()
        optimiser.step()
        schedule.step()
    return ensemble.eval()


@torch.no_grad()
def evaluate(ensemble, images, labels):
    """Return the members' log-likelihoods, and the mixture's accuracy."""
    members = Categorical(logits=torch.cat([ensemble(part) for part in images.split(BATCH)], dim=1))
    correct = members.probs.mean(dim=0).argmax(dim=-1) == labels
    return members.log_prob(labels), correct.float().mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--members", type=int, default=4)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--images", type=int, default=60_000, help="training images to use")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    images, labels = (array[: options.images] for array in load(options.folder, "train"))
    test = load(options.folder, "t10k")

    print("objective  test NLL  gain ± standard error  accuracy  one member's NLL")
    losses = {}
    for name, objective in OBJECTIVES.items():
        log_lik, accuracy = evaluate(train(objective, images, labels, options), *test)
        losses[name] = p2.Mixture()(log_lik)
        gain = losses["plain"] - losses[name]
        print(
            f"{name:9}  {losses[name].mean():8.4f}  "
            f"{gain.mean():+12.4f} ± {gain.std() / len(gain) ** 0.5:.4f}  "
            f"{accuracy:8.2%}  {-log_lik.mean():16.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
