"""What a user can say about a table fit. The estimators and the command line share it."""

import math
import operator
import os
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

from pacsquared._checks import check_choice, check_count, check_positive
from pacsquared.errors import InputError

ObjectiveName = Literal["auto", "first-order", "pac2", "pac2t", "pacm", "crps"]
LearnerName = Literal["network", "trees", "gaussian-process", "linear"]
LikelihoodName = Literal[
    "auto",
    "normal",
    "student-t",
    "lognormal",
    "gamma",
    "hurdle-gamma",
    "poisson",
    "negative-binomial",
    "zero-inflated-poisson",
    "zero-inflated-negative-binomial",
]
Outliers = Literal["auto", "keep", "drop"]
Task = Literal["regression", "classification"]

MAX_MEMBERS = 256
MAX_LAYERS = 16
MAX_WIDTH = 4096
MAX_CLASSES = 1000
MAX_PARAMETERS = 4_000_000  # In one network, so that all of them fit a model file.


@dataclass(frozen=True)
class Settings:
    """How a table is fitted.

    Attributes:
        objective: What the networks minimise: a name, or a ``Score``.
        likelihood: One member's distribution for a numeric target: a name, or a ``Numeric``.
        members: A network's heads.
        hidden: Widths of the networks' hidden layers; by default set from the row count.
        steps: Optimiser steps for each network; by default set from the row count.
        learning_rate: The peak learning rate.
        batch_size: Rows a step; by default set from the row count.
        time_budget: Seconds within which training should end.
        conformal: Whether to set rows aside for intervals and sets of guaranteed coverage.
            "per-class" guarantees it for each class.
        seed: Fixes every random choice.
        learners: "auto", or a tuple of names and ``TableLearner`` objects.
        bounds: The least and the greatest outcome, where None is open; "auto" to look for them;
            None for none; or a dictionary of those by target.
        outliers: What becomes of outcomes far beyond all others. "auto" keeps all but plain slips.
        adjustments: Names and ``Adjustment`` objects, to fit on held-out rows after the usual ones.
        ordered: Class labels from the lowest to the highest.
    """

    objective: Any = "auto"
    likelihood: Any = "auto"
    members: int = 4
    hidden: tuple[int, ...] | None = None
    steps: int | None = None
    learning_rate: float = 0.01
    batch_size: int | None = None
    time_budget: float | None = None
    conformal: bool | Literal["per-class"] = False
    seed: int = 0
    learners: Any = "auto"
    bounds: Any = "auto"
    outliers: Outliers = "auto"
    adjustments: tuple[Any, ...] = ()
    ordered: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        for learner in () if self.learners == "auto" else self.learners or [None]:
            if not hasattr(learner, "train") or isinstance(learner, type):
                check_choice("each of learners", learner, get_args(LearnerName))
        for bounds in self.bounds.values() if isinstance(self.bounds, dict) else [self.bounds]:
            if bounds not in ("auto", None):
                _check_bounds(bounds)
        check_choice("outliers", self.outliers, get_args(Outliers))
        check_count("members", self.members, most=MAX_MEMBERS)
        if not isinstance(self.hidden, tuple | None) or len(self.hidden or ()) > MAX_LAYERS:
            raise InputError(
                f"hidden must list up to {MAX_LAYERS} layer widths, not {self.hidden!r}"
            )
        for width in self.hidden or ():
            check_count("a hidden width", width, most=MAX_WIDTH)
        if self.steps is not None:
            check_count("steps", self.steps, most=2**31 - 1)
        check_positive("the learning rate", self.learning_rate)
        if self.batch_size is not None:
            check_count("the batch size", self.batch_size, most=2**20)
        if self.time_budget is not None:
            check_positive("the time budget", self.time_budget)
        if self.conformal not in (True, False, "per-class"):
            raise InputError(f'conformal is True, False or "per-class", not {self.conformal!r}')
        check_count("the seed", self.seed, least=0, most=2**32 - 1)

    def bounds_of(self, target: str) -> Any:
        return self.bounds.get(target, "auto") if isinstance(self.bounds, dict) else self.bounds

    def declared(self, target: str) -> tuple[float, float]:
        """The bounds that the user gave, with infinite ends where they gave none."""
        bounds = self.bounds_of(target)
        low, high = (None, None) if bounds in ("auto", None) else bounds
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)

    def check_size(self, inputs: int, outputs: int) -> None:
        widths = (inputs, *((256,) if self.hidden is None else self.hidden), self.members * outputs)
        if (count := sum(map(operator.mul, widths, widths[1:]))) > MAX_PARAMETERS:
            raise InputError(
                f"a network would have {count:,} parameters or more, and the limit is "
                f"{MAX_PARAMETERS:,}; use fewer members, narrower hidden layers or fewer columns"
            )


def _check_bounds(bounds: Any) -> None:
    if not (
        isinstance(bounds, tuple)
        and len(bounds) == 2
        and all(end is None or (isinstance(end, Real) and end == end) for end in bounds)
    ):
        raise InputError(
            f'bounds must be a pair such as (0, 100) or (0, None), "auto" or None, not {bounds!r}'
        )
    if None not in bounds and bounds[0] >= bounds[1]:
        raise InputError(f"the lower bound must be below the upper one, unlike in {bounds!r}")


@dataclass(frozen=True)
class Execution:
    """How a fit is carried out. None of it changes the model, or is saved with it.

    Attributes:
        progress: Whether to show a progress bar; None for one if the fit is long and watched.
        checkpoint: A folder in which training is saved as it goes, and resumed from.
        devices: How many of this host's devices split each batch, or "all" for every host's.
        n_jobs: How many tasks run at once, as in joblib. By default one for each core.
    """

    progress: bool | None = False
    checkpoint: str | Path | None = None
    devices: int | Literal["all"] | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.checkpoint, str | os.PathLike | None) or self.checkpoint == "":
            raise InputError(f"checkpoint must be the path of a folder, not {self.checkpoint!r}")
        if self.devices not in (None, "all"):
            check_count('devices, unless "all",', self.devices)
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs must be a number of jobs, or -1 for all, not {self.n_jobs!r}")


@dataclass(frozen=True)
class Roles:
    """The part that each column plays. Any column not named is a feature.

    Attributes:
        targets: The columns to predict.
        task: The kind of prediction; by default told from the targets.
        weight: The rows' relative weights.
        exposure: The time or size that a count or an amount covers; needed at prediction too.
        group: Rows that share a value are held out together. Not a feature.
        time: Orders rows. The latest are held out; unless it is dropped, the model has a memory.
        drop: Columns to ignore.
        categorical: Columns to read as categories, whatever they look like.
        keep: Columns to use as they are, although they look like identifiers or hold a -999.
        event: Whether the target was seen. Where it was not, it is only known to be larger.
        upper: The upper end of an interval in which the outcome lies; the target is the lower.
        conformal_by: Features, within each of whose groups a conformal fit guarantees coverage.
        text: The columns of free text; by default those that look so.
        entity: Whose each row is. The model remembers each one's level, or its series.
        base: Another model's predictions, which are to be the means; needed at prediction too.
        increasing, decreasing: Features with which predictions may only rise, or only fall.
    """

    targets: tuple[str, ...]
    task: Task | None = None
    weight: str | None = None
    exposure: str | None = None
    group: str | None = None
    time: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    event: str | None = None
    upper: str | None = None
    conformal_by: tuple[str, ...] = ()
    text: tuple[str, ...] | None = None
    entity: str | None = None
    base: str | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()

    @property
    def signs(self) -> dict[str, int]:
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)

    @property
    def censored(self) -> bool:
        return self.event is not None or self.upper is not None

    def __post_init__(self) -> None:
        if not self.targets:
            raise InputError("name at least one target column")
        if self.task is not None:
            check_choice("task", self.task, get_args(Task))
        if self.group is not None and self.time is not None:
            raise InputError("rows are held out by group or by time, not both; name one of them")
        if self.event is not None and self.upper is not None:
            raise InputError("give censoring by an event or by an upper end, not both")
        if self.censored and (len(self.targets) > 1 or self.task == "classification"):
            raise InputError("censoring needs one numeric target")
