"""Whether rows are those that a model was fitted on, and refusing them where that matters."""

from typing import NamedTuple

from pacsquared._arrays import Array
from pacsquared._reading.messages import warn
from pacsquared._tables.fingerprints import Sketch
from pacsquared.errors import InputError

_FALSE_REFUSALS = 1e-4
_NOTABLE_SHARE = 0.01


class SeenRowsError(InputError):
    """The certifying rows include the model's training rows."""


class Overlap(NamedTuple):
    """The share of some rows that equal training rows, and whether chance cannot explain it."""

    share: float
    copied: bool


def overlap(sketches: tuple[Sketch, ...], digests: Array) -> Overlap:
    shares, chances = zip(*(each.overlap(digests) for each in sketches), strict=True)
    return Overlap(max(shares), min(chances) * len(chances) < _FALSE_REFUSALS)


def check_unseen(sketches: tuple[Sketch, ...], digests: Array, source: str) -> tuple[str, ...]:
    return refuse_copies(overlap(sketches, digests), source)


def refuse_copies(seen: Overlap, source: str) -> tuple[str, ...]:
    """Refuse rows that were copied from training. Return a remark if some might have been."""
    if seen.copied:
        amount = f"about {seen.share:.0%}" if seen.share >= _NOTABLE_SHARE else "some"
        raise SeenRowsError(
            f"{source} holds training rows: {amount} of its rows were used to fit the "
            "model, so they certify nothing; pass rows that the model has never seen"
        )
    if seen.share < _NOTABLE_SHARE:
        return ()
    remark = (
        f"About {seen.share:.0%} of the rows seem to equal training rows. They must be new "
        "observations that happen to have the same values, not copies."
    )
    warn(f"{source}: {remark[0].lower()}{remark[1:]}")
    return (remark,)
