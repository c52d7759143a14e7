"""The kinds of run that a table fit blends."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pacsquared._arrays import Tree
from pacsquared._tabular.settings import Settings
from pacsquared.objectives import FirstOrder, Mixture, Objective, SecondOrder

_AUTO = (
    ("first-order", True),
    ("first-order", False),
    ("pac2t", False),
    ("pacm", True),
    ("pacm", False),
)


@dataclass(frozen=True)
class Variant:
    """An objective, and how hard its members are regularised.

    Noisy or smooth tables need a narrow prior and slow waves, and finely detailed ones the
    opposite, so both are tried.
    """

    name: str
    objective: Objective
    smooth: bool
    prior_scale: float

    @property
    def label(self) -> str:
        return self.name + ", smooth" * self.smooth

    @property
    def weight_decay(self) -> float:
        return 0.15 if self.smooth else 0.06

    def prepare(self, state: Tree, located: int) -> Tree:
        """Start smooth members with slow waves, and PAC^m members at different levels.

        Members that start in order take one mode each everywhere, rather than swapping modes
        from row to row. The first ``located`` outputs are locations, and the next their scales.
        """
        network = state.get("mean", state)["network"]
        if self.smooth and "frequency" in network:
            network["frequency"] = network["frequency"] / 8
        bias = network["layers"][-1]["bias"]
        if self.name == "pacm" and bias.ndim == 2:
            levels = special.ndtri((np.arange(len(bias)) + 0.5) / len(bias))
            start = np.zeros_like(bias)
            start[:, :located], start[:, located : 2 * located] = levels[:, None], -0.5
            network["layers"][-1]["bias"] = bias + start
        return state


def choose_variants(settings: Settings, plenty: bool) -> list[Variant]:
    # One member has no diversity, so that every objective is first order.
    alone = settings.posterior == "point" or settings.members == 1
    asked = "first-order" if alone else settings.objective
    chosen = _AUTO if asked == "auto" else ((asked, True), (asked, False))
    narrow = 1.0 if plenty else 0.2
    return [
        Variant(name, _objective(name, safe=smooth or plenty), smooth, narrow if smooth else 3.0)
        for name, smooth in chosen
    ]


def _objective(name: str, safe: bool) -> Objective:
    # PAC^m below strength 1 pulls every member toward every row. That stops it overfitting, but
    # blurs separate modes, so where overfitting is no danger only a trace is kept.
    return {
        "first-order": FirstOrder(),
        "pac2": SecondOrder(tight=False),
        "pac2t": SecondOrder(),
        "pacm": Mixture(strength=0.995 if safe else 0.9),
    }[name]
