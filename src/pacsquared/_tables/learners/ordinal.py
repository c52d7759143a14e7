"""Ordered classes as stretches of one latent number, which any learner of numbers can fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pacsquared._arrays import Array
from pacsquared._core.distributions.members import log_average
from pacsquared._core.families.normal import OPEN, expected_between
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.scaling import Scaling
from pacsquared._core.targets.base import Target, finished
from pacsquared._core.targets.heads import Heads
from pacsquared._core.targets.latent import Latent
from pacsquared._tables.learners.learner import Candidate, Problem
from pacsquared._tables.learners.member import Features, Member

_RAREST = -14.0


@dataclass(frozen=True, eq=False)
class Thresholded(Member, kind="thresholded"):
    """A member that predicts the latent number, and the edges of the classes on it."""

    member: Member
    response: Target
    edges: Array

    attributes = {"target": "response"}  # noqa: RUF012

    def predict(self, features: Features) -> Array:
        return _log_probs(
            self.response.settled(self.member.predict(features)), self.response, self.edges
        )


def latent_problem(problem: Problem) -> Problem:
    """The edges are such that the latent number is standard normal when features are ignored."""
    edges = _edges(problem)
    points = expected_between(edges[:-1], edges[1:])
    scaling = Scaling(*np.array([[0.0], [1.0], [0.0], [np.log(0.03)], [0.0], [-8], [8], [1.5]]))
    response, labels = Latent(Normal(), scaling, np.zeros((2, 1))), problem.y.astype(int)
    ends = np.stack([edges[labels], edges[labels + 1]], axis=-1).astype(np.float32)
    y = points[labels].astype(np.float32)
    return replace(problem, y=y, response=response, ends=ends, spilled=None)


def thresholded(problem: Problem, latent: Problem, candidate: Candidate) -> Candidate:
    """Turn a candidate for the latent number into one for the classes."""
    edges = _edges(problem)
    wrapped = {m: Thresholded(m, latent.response, edges) for own in candidate.members for m in own}
    return replace(
        candidate,
        members=[[wrapped[member] for member in own] for own in candidate.members],
        held_out=[
            Heads.of(_log_probs(heads, latent.response, edges)) for heads in candidate.held_out
        ],
        curves={f"{label}, ordinal": curve for label, curve in candidate.curves.items()},
    )


def _edges(problem: Problem) -> Array:
    below = np.cumsum(np.exp(problem.response.baseline[:-1, 0]))
    return np.concatenate([[-OPEN], special.ndtri(below), [OPEN]])


def _log_probs(heads: Heads, response: Target, edges: Array) -> Array:
    family = Normal().family(finished(Normal(), response.scaling, heads.raw, 0.0))
    each = [
        log_average(heads.shares, family.log_between(*edges[k : k + 2]))
        for k in range(len(edges) - 1)
    ]
    return np.asarray(special.log_softmax(np.maximum(each, _RAREST), axis=0))
