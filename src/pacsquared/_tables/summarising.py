"""Learning the few numbers that stand for a column of texts or vectors.

They are its main directions, and ridge scores of the target and of what the other columns leave
unexplained. A training row's scores come from fits that left it out, or members would trust them
far too much.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from pacsquared._arrays import Array, single_threaded
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._core.validation.folds import deal, shuffled_units
from pacsquared._reading.schema import Schema
from pacsquared._reading.values.vectors import sizes
from pacsquared._reading.wide.summary import Summary, lengths, term_blocks, wide_cells
from pacsquared._tables.holding_out import copies
from pacsquared._tables.labelled import Labelled
from pacsquared._tables.parsed import Parsed
from pacsquared._tables.settings import Roles
from pacsquared._tables.subjects import find_subjects

# Of the rows that a summary learns from. A character makes about four terms.
_MOST_VALUES, _MOST_CHARACTERS = 30_000_000, 8_000_000
_MOST_TERMS = 2**16
_TEXT_DIRECTIONS, _VECTOR_DIRECTIONS, _ROWS_TO_A_DIRECTION = 16, 64, 50
_MOST_CLASSES, _MOST_FULL_PLACES = 32, 32
_PENALTIES = np.geomspace(32, 0.25, 8)  # Over a row's variance. A weaker one would memorise rows.


def summarised(
    rows: Labelled, schema: Schema, every: Parsed, picked: Array, order: Array, roles: Roles
) -> tuple[Schema, Parsed, list[Array]]:
    """Learn from the ``picked`` rows, whose times or groups are among ``order``.

    Returns:
        The schema with its summaries, all rows as members may learn from them, and those rows'
        values as a prediction reads them.
    """
    fair, read = list(every.values), list(every.values)
    for column in (column for column in schema.columns if column.is_wide):
        size = sizes(rows.table.cells(column.name)).pop() if column.kind == "vector" else 0
        cells = wide_cells(rows.table, column.name, size)
        some = np.random.default_rng(0).permutation(picked)
        most = _MOST_VALUES if size else _MOST_CHARACTERS
        some = np.sort(some[np.cumsum(lengths(cells)[some]) <= most])
        seen = replace(every, values=fair).take(some)
        with single_threaded():
            summary, x = _described(column.name, size, cells[some])
            if not len(summary.terms):
                continue
            folds = _folds(schema, seen, x, order[some], roles)
            aims = _aims(seen, rows.labels is not None, folds)
            slopes, scores = _scores(x, summary.loadings, aims, seen, folds)
        summary = replace(summary, loadings=np.hstack([slopes, summary.loadings], dtype=np.float32))
        schema, found = schema.with_summary(summary), summary(rows.table)
        read, fair = read + found, fair + [each.copy() for each in found]
        for each, own in zip(fair[-len(found) :], scores.T, strict=False):
            each[some] = own
    return schema, replace(every, values=fair), read


def _described(name: str, size: int, cells: Array) -> tuple[Summary, Any]:
    """Return the summary as far as it needs no target, and its weighted terms of these cells."""
    from sklearn.utils.extmath import randomized_svd

    blocks = list(term_blocks(cells, size))
    each = (pd.Series(np.abs(x.data)).groupby(x.indices).agg(["size", "max"]) for x in blocks)
    terms = pd.concat(each).groupby(level=0).agg({"size": "sum", "max": "max"})
    terms = terms[(terms["size"] >= FEWEST_ROWS) & (terms["max"] > 0)]
    terms = terms.nlargest(_MOST_TERMS, "size").sort_index()
    counts, peaks = terms["size"].to_numpy(), terms["max"].to_numpy()
    scales = 1 + np.log(len(cells) / counts)
    if size:  # Places in other units than most are brought down to them, by a power of two.
        scales = np.exp2(-np.ceil(np.log2(np.maximum(peaks, 2 * terms["max"].median()))))
    places, none = terms.index.to_numpy(np.int64), np.zeros((len(terms), 0))
    summary = Summary(name, size, places, scales.astype(np.float32), none)
    x = scipy.sparse.vstack([summary.weighted(blocks.pop(0)) for _ in list(blocks)], "csr")
    most = _VECTOR_DIRECTIONS if size else _TEXT_DIRECTIONS
    count = min(most, len(np.unique(_marks(x))) // _ROWS_TO_A_DIRECTION, len(terms))
    loadings = randomized_svd(x, count, n_iter=3, random_state=0)[2].T if count else none
    # The few full places of a sparse matrix are ordinary columns, and stay so.
    full = np.flatnonzero(2 * counts > len(cells))
    if size and len(full) <= _MOST_FULL_PLACES:
        loadings = np.hstack([loadings, np.arange(len(terms))[:, None] == full])
    return replace(summary, loadings=loadings), x


def _marks(x: Any) -> Array:
    """A number that only equal rows share."""
    return np.asarray(x @ np.random.default_rng(0).normal(size=x.shape[1]))


def _folds(schema: Schema, seen: Parsed, x: Any, order: Array, roles: Roles) -> list[Array]:
    """Keep together the rows of a stretch of time, of a group or a subject, and copies."""
    count = 10 if len(order) < 10_000 else 5
    if roles.time is not None:
        return np.array_split(np.argsort(order, kind="stable"), min(count, len(order)))
    if roles.group is None:
        found = find_subjects(schema.columns, seen.values)
        order = found[1] if found else copies([*seen.values, _marks(x)], seen.outcomes.y)
    return deal(shuffled_units(order, 0), count)


def _aims(seen: Parsed, classifies: bool, folds: list[Array]) -> list[Array]:
    """Return the sets of ``[rows, outputs]`` to predict, each under a penalty of its own."""
    from sklearn.ensemble import ExtraTreesRegressor

    y = _targets(seen.outcomes, seen.exposure, classifies)
    others, left = np.clip(np.transpose(seen.values), -1e30, 1e30), y.copy()
    trees = ExtraTreesRegressor(12, min_samples_leaf=FEWEST_ROWS, max_features=0.5, random_state=0)
    for held in folds:
        rest = np.random.default_rng(0).permutation(np.delete(np.arange(len(y)), held))[:10_000]
        trees.fit(others[rest], y[rest].squeeze(1) if y.shape[1] == 1 else y[rest])
        left[held] -= trees.predict(others[held]).reshape(len(held), -1)
    return [y, left] if left.var(axis=0).sum() < 0.9 * y.var(axis=0).sum() else [y]


def _targets(outcomes: Outcomes, exposure: Array, classifies: bool) -> Array:
    """Indicators of the commonest classes; or normal scores of numbers, and which were censored."""
    if classifies:
        counts = np.bincount(outcomes.y[:, 0])
        common = np.argsort(-counts)[: 1 if len(counts) == 2 else _MOST_CLASSES]
        return np.asarray(outcomes.y == common, float)
    ranks = pd.DataFrame(outcomes.y / exposure[:, None]).rank().to_numpy()
    y = scipy.special.ndtri((ranks - 0.5) / len(ranks))
    return np.asarray(y if outcomes.ends is None else np.column_stack([y, outcomes.exact]))


def _scores(
    x: Any, directions: Array, aims: list[Array], seen: Parsed, folds: list[Array]
) -> tuple[Array, Array]:
    """Return the folds' mean slopes, and each row's scores by the fold that left it out.

    Along the ``directions`` all folds have the mean slopes. Members see those directions, and could
    otherwise tell a row's outcome from how its score differs. Scores that predict nothing are gone.
    """
    from sklearn.linear_model import Ridge

    weights, centre = seen.outcomes.weights * seen.exposure, x.mean(axis=0)
    variance = max(float(x.data @ x.data / x.shape[0] - centre @ centre), 1e-12)

    def fitted(y: Array, held: Array, penalty: float) -> Array:
        rest = np.delete(np.arange(len(y)), held)
        ridge = Ridge(penalty * variance, solver="lsqr", tol=1e-3, max_iter=60, copy_X=False)
        counts = weights[rest] / weights[rest].mean() if np.ptp(weights) else None
        return np.atleast_2d(ridge.fit(x[rest], y[rest].astype(np.float32), counts).coef_).T

    def best_penalty(y: Array) -> float:
        """Weaker ones take longer to fit, so the search ends once they do clearly worse."""
        held, errors = np.concatenate(folds[::4]), list[float]()
        for penalty in _PENALTIES:
            errors.append((x[held] @ fitted(y, held, penalty) - y[held]).var(axis=0).sum())
            if errors[-1] > 1.01 * min(errors):
                break
        return float(_PENALTIES[np.argmin(errors)])

    slopes, scores, basis = [], [], np.linalg.qr(directions)[0]
    for y in aims:
        penalty, own, bare = best_penalty(y), np.empty(y.shape), np.empty(y.shape)
        each = [fitted(y, held, penalty) for held in folds]
        mean = np.mean(each, axis=0)
        for held, found in zip(folds, each, strict=True):
            apart = (found - mean) - basis @ (basis.T @ (found - mean))
            own[held] = x[held] @ (mean + apart) - centre @ apart
            bare[held] = x[held] @ found - centre @ found
        useful = np.sum(bare * (y - y.mean(axis=0)), axis=0) > 0
        slopes.append(mean[:, useful])
        scores.append(own[:, useful])
    return np.hstack(slopes), np.hstack(scores)
