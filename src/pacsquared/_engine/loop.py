"""The loop around the compiled chunks: checks, stopping, the time budget and checkpoints."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np

from pacsquared._arrays import Tree
from pacsquared._engine.batches import MAX_CHUNK, ArraySource, ReadSource, StreamSource
from pacsquared._engine.checkpoint import Checkpoint, identify
from pacsquared._engine.compiled import Job, initial_state, run_chunk
from pacsquared._engine.console import StoppedError
from pacsquared._engine.devices import Placement
from pacsquared._engine.history import Progress
from pacsquared._engine.training import Training, count_steps, learning_rates
from pacsquared.errors import DivergenceError

_UNSHARED = "the hosts see different checkpoints; keep them where every host can read them"


@dataclass
class Loop:
    """One run of training.

    Attributes:
        stopping_points: The shares of the run at which checks fall, rising to 1.
        score: Gives a posterior state's held-out loss.
        advance: Told of each share of the run as it is done.
        stop: Set from elsewhere to abandon the run after its current chunk.
        start: The posterior state to start from, instead of a random one.
        prepare: Alters the state that the run starts from.
        namers: Each gives a digest by which a checkpoint may know this run. The first is written.
    """

    job: Job
    source: ArraySource | ReadSource | StreamSource
    training: Training
    placement: Placement
    key: np.ndarray
    stopping_points: Sequence[float]
    score: Callable[[Tree], float] | None = None
    advance: Callable[[float], None] = lambda share: None
    stop: threading.Event = field(default_factory=threading.Event)
    start: Tree = None
    prepare: Callable[[Tree], Tree] = lambda state: state
    namers: Sequence[Callable[..., str]] = (identify,)

    def run(self, keep_all: bool = False) -> Progress:
        """Train to the end, keeping the best state or that of every check."""
        pace = _Pace(count_steps(self.training, self.source.rows), self.training.time_budget)
        progress, save = self._begin()
        state = self.placement.place(progress.state)
        shown, sums, since = 0.0, np.zeros(2), 0
        while progress.step < pace.total and not self._out_of_patience(progress):
            check = min(
                s for m in self.stopping_points if (s := math.ceil(m * pace.total)) > progress.step
            )
            count = min(check - progress.step, self.source.max_steps, pace.stride)
            rates = learning_rates(self.training, progress.step + np.arange(MAX_CHUNK), pace.total)
            chunk = self.source.chunk(progress.step, count)
            state, terms, sound = run_chunk(
                self.job, self.placement.mesh, state, chunk, rates, self.key, progress.step, count
            )
            if not sound:
                raise _divergence(progress.step, count, self.training, self.job)
            progress.step += count
            sums += count * np.array([terms.fit, terms.diversity], float)
            since += count
            wish = 0 if self.stop.is_set() else pace.affordable(progress.step, count)
            pace.total = self.placement.least(wish)
            if progress.step in (check, pace.total):
                progress.state = jax.device_get(state)
                self._check(progress, [*(sums / since), float(terms.penalty)], keep_all)
                sums, since = np.zeros(2), 0
                if progress.step == check:  # An unplanned check would alter a resumed fit.
                    save(progress)
            if not pace.total:
                raise StoppedError
            self.advance(progress.step / pace.total - shown)
            shown = progress.step / pace.total
        self.advance(1 - shown)
        if not self.placement.least(not self.stop.is_set()):
            raise StoppedError
        return progress

    def _begin(self) -> tuple[Progress, Callable[[Progress], None]]:
        state = jax.device_get(initial_state(self.job, self.key))
        posterior = self.prepare(state.posterior if self.start is None else self.start)
        progress = Progress(state._replace(posterior=posterior))
        hosts, path = self.placement, self.training.checkpoint
        if path is None and not hosts.shared:
            return progress, lambda progress: None
        data = self.source.fingerprint(), self.score is not None
        fit = self.job, self.training, (self.key, self.start), progress.state, data
        identities = [namer(*fit) for namer in self.namers]
        hosts.require_same(f"{identities[0]} {path is None} {self.training.time_budget is None}")
        if path is None:
            return progress, lambda progress: None
        checkpoint = Checkpoint(Path(path), identities)
        with hosts.together():
            if hosts.leads:
                checkpoint.check_writable()
            saved = checkpoint.load(progress.state)
        hosts.require_same(str(saved and saved.step), _UNSHARED)
        return saved or progress, checkpoint.save if hosts.leads else lambda progress: None

    def _check(self, progress: Progress, terms: list[float], keep_all: bool) -> None:
        posterior = progress.state.posterior
        held_out = math.nan if self.score is None else self.score(posterior)
        progress.checks.append([progress.step, *terms, held_out])
        if keep_all:
            progress.kept.append(posterior)
        elif progress.checks_since_best() == 0:
            progress.kept = [posterior]

    def _out_of_patience(self, progress: Progress) -> bool:
        patience = self.training.patience
        if patience is None:
            return False
        return not self.placement.least(progress.checks_since_best() < patience)


class _Pace:
    """The length of a run, shortened when the time budget would not cover it."""

    def __init__(self, planned: int, budget: float | None) -> None:
        self.total = self._planned = planned
        self.stride = MAX_CHUNK if budget is None else 1
        self._last = time.monotonic()
        self._deadline = None if budget is None else self._last + budget

    def affordable(self, step: int, count: int) -> int:
        """Note that ``count`` steps just ended, and return the total that fits."""
        if self._deadline is None:
            return self._planned
        now = time.monotonic()
        each, self._last = (now - self._last) / count, now
        compiling, self.stride = self.stride == 1, min(4 * self.stride, 64)
        if compiling:
            return self._planned
        return min(self._planned, step + max(0, int((self._deadline - now) / max(each, 1e-9))))


def _divergence(step: int, count: int, training: Training, job: Job) -> DivergenceError:
    remedies = [f"lower the learning rate (now {training.learning_rate:g})", *job.remedies()]
    if step == 0:
        remedies.append("look for NaN or infinite values in the data or the log-likelihood")
    return DivergenceError(
        f"training diverged between steps {step + 1} and {step + count}: {', or '.join(remedies)}"
    )
