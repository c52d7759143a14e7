"""PyTorch: data held as tensors, no loader, fused Adam, and a particle's prior as weight decay."""

import math
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from benchmarks.speed import workload as w


class Learner(nn.Module):
    """Maps images to logits ``[members, rows, classes]``."""

    has_particles = True

    def reset(self) -> None:
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=w.INITIAL_MEANS)

    def log_likelihoods(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = self(x)
        flat = functional.cross_entropy(
            logits.flatten(0, 1), y.repeat(len(logits)), reduction="none"
        )
        return -flat.view(len(logits), -1)

    def loss(self, x: torch.Tensor, y: torch.Tensor, rows: int) -> torch.Tensor:
        logits = self(x)
        return functional.cross_entropy(
            logits.flatten(0, 1), y.repeat(len(logits)), reduction="sum"
        ) / len(y)


class Looped(Learner):
    """A list of ordinary modules."""

    def __init__(self, members: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.Sequential(nn.Linear(w.PIXELS, w.HIDDEN), nn.ReLU(), nn.Linear(w.HIDDEN, w.CLASSES))
            for _ in range(members)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.stack([member(x) for member in self.members])


class Vectorised(Learner):
    """Stacked parameters under ``torch.vmap``."""

    def __init__(self, members: int) -> None:
        super().__init__()
        self.stacked = nn.ParameterList(torch.empty(members, *s) for s in w.SHAPES.values())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.vmap(_logits, in_dims=(None, 0, 0, 0, 0))(x, *self.stacked)


class MeanField(Learner):
    """Bayes by backprop, with the KL in closed form."""

    has_particles = False

    def __init__(self, draws: int) -> None:
        super().__init__()
        self.draws = draws
        self.means = nn.ParameterList(torch.empty(shape) for shape in w.SHAPES.values())
        self.log_scales = nn.ParameterList(torch.empty(shape) for shape in w.SHAPES.values())

    def reset(self) -> None:
        super().reset()
        for log_scale in self.log_scales:
            nn.init.constant_(log_scale, math.log(w.INITIAL_SCALE))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        draws = self.draws if self.training else w.TEST_DRAWS
        w1, b1, w2, b2 = (
            mean + log_scale.exp() * torch.randn(draws, *mean.shape)
            for mean, log_scale in zip(self.means, self.log_scales, strict=True)
        )
        return _logits(x, w1, b1[:, None], w2, b2[:, None])

    def loss(self, x: torch.Tensor, y: torch.Tensor, rows: int) -> torch.Tensor:
        kl = sum(
            (0.5 * (mean.square() + (2 * log_scale).exp()) - log_scale).sum()
            for mean, log_scale in zip(self.means, self.log_scales, strict=True)
        )
        return super().loss(x, y, rows) / self.draws + kl / rows


def _logits(x: torch.Tensor, *params: torch.Tensor) -> torch.Tensor:
    w1, b1, w2, b2 = params
    return torch.relu(x @ w1 + b1) @ w2 + b2


def loop(work: w.Workload, learner: Learner, compiled: bool = False) -> w.Contender:
    (x, y), test = (
        (torch.from_numpy(x), torch.from_numpy(y).long()) for x, y in (work.train, work.test)
    )
    loss: Callable[..., torch.Tensor] = torch.compile(learner.loss) if compiled else learner.loss
    decay = learner.has_particles / work.rows

    def train(seed: int):
        torch.manual_seed(seed)
        learner.train().reset()
        adam = torch.optim.Adam(
            learner.parameters(), w.LEARNING_RATE, weight_decay=decay, fused=True
        )
        for _ in range(work.epochs):
            for rows in torch.randperm(work.rows).view(-1, w.BATCH):
                adam.zero_grad()
                loss(x.index_select(0, rows), y[rows], work.rows).backward()
                adam.step()
        return score

    @torch.no_grad()
    def score() -> float:
        log_lik = learner.eval().log_likelihoods(*test)
        return math.log(len(log_lik)) - float(log_lik.logsumexp(0).mean())

    return train
