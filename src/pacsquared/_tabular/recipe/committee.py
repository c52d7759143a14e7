"""The networks that a table model predicts with."""

from dataclasses import dataclass

import jax
import numpy as np

from pacsquared._arrays import Array, Tree
from pacsquared._engine.fitted import BLOCK_ROWS, raw_outputs
from pacsquared._engine.supervised import NetworkModel
from pacsquared._engine.trees import blocks, count_rows

_BLOCK_MEMBERS = 4


@dataclass(frozen=True)
class Committee:
    """Members of one network, from any fold, objective or stopping point.

    Attributes:
        members: Their parameters, stacked on a first axis.
        weights: Their weights in the mixture.
        widening: The logarithm of the factor on each one's scale, or of its temperature.
    """

    members: Tree
    weights: Array
    widening: Array


def run_members(model: NetworkModel, members: Tree, x: Tree) -> Array:
    """Return raw parameters ``[size, members, rows, outputs]``.

    Members go in blocks as rows do, so one compilation serves any number of both.
    """
    shape = (model.likelihood.size, count_rows(members), count_rows(x), model.outputs)
    raw = np.empty(shape, np.float32)
    teams = [(jax.device_put(team), size) for team, size in blocks(members, _BLOCK_MEMBERS)]
    for i, (block, rows) in enumerate(blocks(x, BLOCK_ROWS)):
        block = jax.device_put(block)
        outputs = [(raw_outputs(model, team, block), size) for team, size in teams]
        joined = np.concatenate([np.asarray(out)[:, :size] for out, size in outputs], axis=1)
        raw[:, :, i * BLOCK_ROWS : i * BLOCK_ROWS + rows] = joined[..., :rows].swapaxes(2, 3)
    return raw


def constant_member(like: Tree, raw: Array) -> Tree:
    """Return one member, shaped like the given ones, whose outputs are always ``raw``."""
    member = jax.tree.map(lambda leaf: np.zeros_like(leaf[:1]), like)
    member["network"]["layers"][-1]["bias"][0] = raw.ravel()
    return member
