"""One compact network that reproduces a blend, learned from the blend's own draws."""

from dataclasses import replace
from typing import Any

import numpy as np

from pacsquared._arrays import Array, block_rows, blocks, single_threaded
from pacsquared._checks import check_count
from pacsquared._core.distributions.members import pick
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.outcomes import Outcomes
from pacsquared._reading.messages import warn
from pacsquared._reading.table import Table
from pacsquared._tables.learners.executor import Executor
from pacsquared._tables.learners.learner import Fold, Problem
from pacsquared._tables.learners.member import Features
from pacsquared._tables.learners.network.recipe import Recipe, Style
from pacsquared._tables.learners.network.stopping import NETWORK
from pacsquared._tables.learners.network.training import train
from pacsquared._tables.memory.anchoring import padded_signs, relative_features
from pacsquared._tables.mixture import Blend
from pacsquared._tables.model import TableModel
from pacsquared._tables.scoring import Scorecard
from pacsquared._tables.targets import read_exposure
from pacsquared.errors import InputError
from pacsquared.objectives import CRPS, Mixture

_LEAST_ROWS, _MOST_ANCHORS = 20, 20_000
_MADE_UP_ROWS, _CHECKED_ROWS = 40_000, 4000
_NEIGHBOURS = 12
_DRAWS, _DRAWS_TO_A_STRATUM = 4, 8


def distill(model: TableModel, table: Table, hidden: tuple[int, ...], steps: int) -> TableModel:
    """Return a model of one network, which has learned the blend on rows like ``table``'s."""
    replace(model.settings, hidden=hidden, steps=steps).check_size(sum(model.encoder.sizes[:3]), 1)
    check_count("the number of rows to distil on", len(table), least=_LEAST_ROWS)
    if not hidden:
        raise InputError("a distilled network needs a hidden layer, such as (128, 128)")
    rng, response = np.random.default_rng(model.settings.seed), model.blend.response
    count = int(np.clip(10 * steps, _CHECKED_ROWS, _MADE_UP_ROWS))
    made_up = _similar_rows(model, table, count + _CHECKED_ROWS, rng)
    features, checked = made_up.take(slice(count)), made_up.take(slice(count, None))
    if model.memory is not None:
        features = relative_features(model.memory.target, features)
    parts = [
        _draws(model.blend, features.take(rows), rng) for rows in blocks(count, model.block_rows)
    ]
    y, ones, executor = np.concatenate(parts), np.ones(count), Executor()
    fold, embedded = Fold(ones, np.arange(0)), model.encoder.sizes[3]
    problem = Problem(features, y[:, 0], response, [fold], embedded, 0, executor, ones)
    problem = replace(problem, signs=padded_signs(model.encoder.dense_signs, features))
    scores = (Mixture(), CRPS())[: 1 + response.has_crps]
    recipe = Recipe(
        scores, (0.5, 1.0)[: len(scores)], Style(0.5, decay=0.01), 4, hidden, steps, 256, 0.01
    )
    with executor.running(progress=False), single_threaded():
        members = train(recipe, problem, y, 0, rng, None).members[-1:]
    blend = Blend(response, members, np.ones(1), np.zeros(1), trained_on=model.blend.trained_on)
    selection = model.selection
    if model.conformal:
        selection = replace(selection, coverage=None, guarantee=None)
        warn("the distilled model has no conformal guarantee; recalibrate it on new rows if needed")
    student = replace(model, blend=blend, adjustments=model.unguaranteed)
    lost = _lost(model.predict(checked), student.predict(checked), rng)
    selection = replace(selection, learners={NETWORK: 1.0}, contributions={}, distilled=lost)
    return replace(student, selection=selection)


def _similar_rows(
    model: TableModel, table: Table, count: int, rng: np.random.Generator
) -> Features:
    """Make up rows between neighbours, as the blend at its own training rows is no guide."""
    table = table.take(np.sort(rng.permutation(len(table))[:_MOST_ANCHORS]))
    columns, values = model.schema.columns, model.schema.parse(table)
    exposure = read_exposure(table, model.exposure)
    dense = model.encoder.encode(columns, values, exposure).dense
    squares, near = np.sum(dense**2, axis=1), []
    for rows in blocks(len(dense), block_rows(len(dense))):
        distances = squares - 2 * dense[rows] @ dense.T
        near.append(np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS])
    first = rng.integers(len(dense), size=count)
    second = np.vstack(near)[first, rng.integers(_NEIGHBOURS, size=count)]
    share, made_up = rng.random(count), []
    for column, own in zip(columns, values, strict=True):
        a, b, u = own[first], own[second], rng.random(count)
        swapped = np.where(u < share, b, a)
        if column.kind == "number" and len(np.unique(own)) > 2 * _NEIGHBOURS:
            between = a + (share + 0.6 * (u - 0.5)) * (b - a)
            between = np.clip(between, np.nanmin(own), np.nanmax(own))
            swapped = np.where(np.isnan(between) | (rng.random(count) < 0.5), swapped, between)
        made_up.append(swapped)
    features = model.encoder.encode(columns, made_up, exposure[first])
    if (memory := model.memory) is None:
        return features
    # They lie in the future, and what the memory says of them varies, as it will with updates.
    ahead = np.ceil(memory.clock.horizon * rng.random(count) ** 2) if memory.clock else None
    width, features = features.dense.shape[1], memory.recall(features, made_up, ahead)
    signs = features.dense[:, width:]
    signs[:] = np.clip(signs + rng.normal(0, 0.7, signs.shape), -2, 2)
    return features


def _draws(blend: Blend, features: Features, rng: np.random.Generator) -> Array:
    """Draw ``[rows, draws, outputs]`` in the members' units, one from each stratum."""
    predicted, response, rows = blend.predict(features), blend.response, features.rows
    if response.classifies:
        levels = (np.arange(4 * _DRAWS)[:, None] + rng.random(rows)) / (4 * _DRAWS)
        return pick(predicted.probabilities().T, levels).T[..., None].astype(np.int32)
    latent = predicted.replace(members=predicted.members.latent()[0])
    many = latent.sample(_DRAWS * _DRAWS_TO_A_STRATUM, rng, joint=False).reshape(
        -1, rows, response.baseline.shape[1]
    )
    strata = _DRAWS_TO_A_STRATUM * np.arange(_DRAWS)[:, None] + rng.integers(
        _DRAWS_TO_A_STRATUM, size=rows
    )
    draws = many[
        np.argsort(many[..., 0], axis=0)[strata, np.arange(rows)], np.arange(rows)
    ].swapaxes(0, 1)
    if response.likelihood != Normal():
        return np.asarray(response.likelihood.scaled(draws, response.scaling), np.float32)
    return np.asarray((draws - response.scaling.centre) / response.scaling.spread, np.float32)


def _lost(teacher: Any, student: Any, rng: np.random.Generator) -> dict[str, float]:
    """How much worse the student scores if outcomes follow the teacher."""
    y = teacher.sample(1, rng, joint=False).reshape(len(teacher), -1)
    pool = Scorecard(Outcomes.of(y), teacher).pool([teacher, student])
    before, after = map(pool.weighted, np.eye(2))
    lost = {"nll": after.log_loss() - before.log_loss()}
    return lost | ({"crps": after.crps() / before.crps() - 1} if before.crps() else {})
