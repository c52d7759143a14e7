"""Test log losses from Masegosa (2020) and the results/ files of github.com/PGM-Lab/PAC2BAYES.

Those files have no labels. They are read as listing PAC²_T before PAC².
"""

import math

_COLUMNS = (
    "map",
    "vi",
    "pac2-v",
    "pac2t-v",
    "one-net",
    "pac2-e3",
    "pac2t-e3",
    "pac2-e2",
    "pac2t-e2",
)
_FIGURES = {
    "linear": (13.63, 12.99, 9.71, 6.93),
    "sinusoid": (50.44, 50.20, 36.03, 24.55, None, 39.16, 15.88),
    "multimodal": (None, 18.82, 12.72, 8.55, None, 13.30, 4.00),
    "fashion-label": (0.412, 0.360, 0.361, 0.356, 0.424, 0.407, 0.348, 0.414, 0.371),
    "fashion-bernoulli": (104.7, 103.2, 100.7, 99.9, 107.3, 97.3, 90.9, 107.2, 97.1),
    "fashion-normal": (420e3, 414e3, 410e3, 397e3, 419e3, 377e3, 335e3, 419e3, 367e3),
    "cifar-label": (1.827, 1.931, 1.869, 1.916, 1.835, 1.807, 1.759),
    "cifar-bernoulli": (308.4, 296.5, 288.6, 279.0, 306.0, 276.5, 252.8),
    "cifar-normal": (649e3, 633e3, 608e3, 588e3, 646e3, 579e3, 488e3),
}


def published(task: str, column: str) -> float | None:
    """Return the published figure that a column is compared with.

    The toy ensembles' figures subtract ln 3 once too often from the log-likelihood, and that is
    undone here. A PAC²_T ensemble's figure is also the one for its stronger stand-in.
    """
    figures = dict(zip(_COLUMNS, _FIGURES.get(task, ()), strict=False))
    figure = figures.get(column.replace("strong", "pac2t"))
    if figure is not None and task in ("sinusoid", "multimodal") and column.endswith("-e3"):
        return figure - math.log(3)
    return figure
