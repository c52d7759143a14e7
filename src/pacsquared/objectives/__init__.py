"""The scores that members learn under, written once for NumPy, JAX and torch arrays.

Each is a proper score of the members' mixture, or a bound on one, in the form::

    loss = the members' mean score - their diversity
"""

from pacsquared.objectives.crps import CRPS
from pacsquared.objectives.log_loss import FirstOrder, Mixture, Objective, SecondOrder
from pacsquared.objectives.score import Distances, Predictions, Score

__all__ = [
    "CRPS",
    "Distances",
    "FirstOrder",
    "Mixture",
    "Objective",
    "Predictions",
    "Score",
    "SecondOrder",
]
