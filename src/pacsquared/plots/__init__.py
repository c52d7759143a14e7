"""Pictures of predictions. Each function draws on ``ax``, or on a new figure, and returns the axis.

Where one takes ``predicted``, a dict of distributions by name draws them side by side. Names and
labels are drawn as they are written, never as mathematics.
"""

from pacsquared.plots._bands import bands, fan
from pacsquared.plots._calibration import coverage, pit, reliability
from pacsquared.plots._explaining import dependence, importance
from pacsquared.plots._learning import learning_curves
from pacsquared.plots._survival import survival

__all__ = [
    "bands",
    "coverage",
    "dependence",
    "fan",
    "importance",
    "learning_curves",
    "pit",
    "reliability",
    "survival",
]
