"""Who is timed, and which times are compared."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from numpyro.infer import Trace_ELBO, TraceMeanField_ELBO

import pacsquared as p2
from benchmarks.speed import floor, ours, with_numpyro, with_torch
from benchmarks.speed import workload as w
from pacsquared.numpyro import PACLoss

Maker = Callable[[w.Workload], w.Contender]

_FIRST, _SECOND = p2.FirstOrder(), p2.SecondOrder()


def _ours(model: p2.Model, posterior: p2.Ensemble | p2.MeanField, objective: p2.Objective) -> Maker:
    return partial(ours.fit, model=model, posterior=posterior, objective=objective)


def _torch(
    learner: Callable[[int], with_torch.Learner], size: int, compiled: bool = False
) -> Maker:
    return lambda work: with_torch.loop(work, learner(size), compiled)


def _ensembles(size: int) -> dict[str, Maker]:
    return {
        f"{size} members": _ours(ours.BUILT_IN, p2.Ensemble(size), _FIRST),
        f"{size} members, second order": _ours(ours.BUILT_IN, p2.Ensemble(size), _SECOND),
        f"{size} members, PyTorch loop": _torch(with_torch.Looped, size),
        f"{size} members, PyTorch vmap": _torch(with_torch.Vectorised, size),
        f"{size} members, products alone": partial(floor.products, members=size),
    }


CONTENDERS: dict[str, Maker] = {
    "2 draws": _ours(ours.BUILT_IN, ours.mean_field(2), _FIRST),
    "2 draws, second order": _ours(ours.BUILT_IN, ours.mean_field(2), _SECOND),
    "16 draws, second order": _ours(ours.BUILT_IN, ours.mean_field(16), _SECOND),
    "2 draws, own Model": _ours(ours.OWN, ours.mean_field(2), _FIRST),
    "2 draws, Trace_ELBO": partial(with_numpyro.svi, loss=Trace_ELBO(2)),
    "2 draws, TraceMeanField_ELBO": partial(with_numpyro.svi, loss=TraceMeanField_ELBO(2)),
    "2 draws, PACLoss": partial(with_numpyro.svi, loss=PACLoss(_SECOND, num_particles=2)),
    "2 draws, PyTorch": _torch(with_torch.MeanField, 2),
    "2 draws, torch.compile": _torch(with_torch.MeanField, 2, compiled=True),
    "2 draws, products alone": partial(floor.products, members=2),
    **_ensembles(3),
    **_ensembles(16),
}


class Ratio(NamedTuple):
    """The time of ``slower`` over that of ``faster``."""

    slower: str
    faster: str


RATIOS = [
    *(
        Ratio(f"2 draws, {peer}", mine)
        for mine in ("2 draws", "2 draws, own Model")
        for peer in ("Trace_ELBO", "TraceMeanField_ELBO", "PyTorch", "torch.compile")
    ),
    *(
        Ratio(f"{size} members, PyTorch {way}", f"{size} members")
        for size in (3, 16)
        for way in ("loop", "vmap")
    ),
    *(Ratio(f"{name}, second order", name) for name in ("2 draws", "3 members", "16 members")),
    Ratio("16 draws, second order", "2 draws, second order"),
    Ratio("2 draws, PACLoss", "2 draws, Trace_ELBO"),
    *(Ratio(name, f"{name}, products alone") for name in ("2 draws", "3 members", "16 members")),
    Ratio("2 draws, own Model", "2 draws, products alone"),
]
