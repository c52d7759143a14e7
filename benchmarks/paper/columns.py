"""The ways of learning that the tables compare."""

from dataclasses import dataclass, replace

import pacsquared as p2
from benchmarks.paper.tasks import TOYS, WELL_SPECIFIED, Task


@dataclass(frozen=True)
class Column:
    """An objective, on ``members`` particles or on a Gaussian with ``draws`` a step.

    Attributes:
        baseline: The first-order column with the same kind of posterior.
        local: Whether a Gaussian may draw activations, instead of weights as in the paper.
        warm: Whether to start from the baseline's fit.
    """

    title: str
    objective: p2.Objective
    baseline: str
    members: int = 0
    draws: int = 0
    learned_noise: bool = False
    local: bool = False
    warm: bool = False

    def applies(self, task: str) -> bool:
        if self.warm:
            return task in WELL_SPECIFIED
        if task not in TOYS:
            return not self.learned_noise
        # On toys these would repeat VI and MAP: all rows share a draw, and all units are tanh.
        return not self.local and self is not COLUMNS["one-net"]

    def score(self, task: Task, seed: int) -> float:
        """Fit, and return the test log loss in nats a row."""
        return float(-replace(self.fit(task, seed), draws=task.draws).log_prob(task.test).mean())

    def fit(self, task: Task, seed: int) -> p2.Fitted:
        variational = bool(self.draws) or self is COLUMNS["map"]
        model: p2.Model = task.model(variational=variational, learned_noise=self.learned_noise)
        if self.draws and not self.local:
            model = p2.Model(model.init, model.log_likelihood)
        return p2.fit(
            model,
            task.train,
            posterior=task.gaussian(self.draws) if self.draws else p2.Ensemble(self.members),
            objective=self.objective,
            training=task.training,
            key=seed,
            start=COLUMNS[self.baseline].fit(task, seed) if self.warm else None,
        )


def _ensembles(size: int, stand_in: float) -> dict[str, Column]:
    """``stand_in`` is how much too large the authors' h is where members agree."""
    objectives = {
        "plain": ("plain ensemble", p2.FirstOrder()),
        "pac2": ("PAC² ensemble", p2.SecondOrder(tight=False)),
        "pac2t": ("PAC²_T ensemble", p2.SecondOrder()),
        "strong": (f"PAC²_T ensemble, strength {stand_in:g},", p2.SecondOrder(strength=stand_in)),
        "pacm": ("PAC^m ensemble", p2.Mixture()),
    }
    return {
        f"{name}-e{size}": Column(f"{title} of {size}", objective, f"plain-e{size}", members=size)
        for name, (title, objective) in objectives.items()
    }


# The paper's unbiased estimate of the variance from two draws is strength 2 here.
COLUMNS = {
    "map": Column("MAP", p2.FirstOrder(), "map", members=1),
    "vi": Column("VI", p2.FirstOrder(), "vi", draws=1),
    "vi-local": Column("VI, drawing activations", p2.FirstOrder(), "vi", draws=2, local=True),
    "pac2-v": Column("PAC² variational", p2.SecondOrder(tight=False, strength=2), "vi", draws=2),
    "pac2t-v": Column("PAC²_T variational", p2.SecondOrder(strength=2), "vi", draws=2),
    "pacm-v": Column("PAC^m variational, 8 draws", p2.Mixture(), "vi", draws=8),
    "one-net": Column("one tanh network", p2.FirstOrder(), "one-net", members=1),
    **_ensembles(2, 2.5),
    **_ensembles(3, 4),
    "noise": Column("VI with a learned noise scale", p2.FirstOrder(), "vi", 0, 1, True),
}
COLUMNS |= {
    f"{name}-warm": replace(column, title=f"{column.title}, from first order", warm=True)
    for name, column in COLUMNS.items()
    if name in ("pac2t-v", "pacm-v", "pacm-e2", "pacm-e3")
}
