"""Calibrating a table model's intervals and sets, over all rows or within groups and classes."""

import warnings
from dataclasses import replace

import numpy as np

from pacsquared._arrays import Array
from pacsquared._core.adjustments.conformal import Conformal, conformity
from pacsquared._core.distributions.calibration import covered
from pacsquared._core.distributions.conformal import Conformity, rows_needed
from pacsquared._core.outcomes import Outcomes
from pacsquared._core.privacy import FEWEST_ROWS
from pacsquared._reading.messages import counted, listing, quote, warn
from pacsquared._tables.learners.member import Features
from pacsquared._tables.model import TableModel
from pacsquared.errors import DataWarning

_LEVEL = 0.9  # Of the account and of the notice. The guarantee holds at every level.


def conformalised(
    model: TableModel, features: Features, outcomes: Outcomes, labels: Array | None = None
) -> TableModel:
    """Calibrate on rows that played no other part.

    A row whose class is not among the training ``labels`` stands for the new rows of classes that
    the model has never heard of, which no set of known classes holds.
    """
    model, y = replace(model, adjustments=model.unguaranteed), outcomes.y
    scores = np.concatenate([conformity(d, y[rows]) for rows, d in model.predict_blocks(features)])
    if labels is not None and not model.blend.response.ordered:
        scores *= np.isin(y[:, 0], labels)
    per_class = model.settings.conformal == "per-class"
    found = Conformal(scores)
    if per_class or features.groups is not None:
        cells = np.zeros(len(y), np.int64) if features.groups is None else features.groups
        cells = cells * len(model.classes) + y[:, 0] if per_class else cells
        _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
        stored = counts[which] >= FEWEST_ROWS
        ordered = Conformity.of(scores[stored], cells[stored])
        found = Conformal(ordered.scores, ordered.cells, per_class)
        _announce_small(model, cells, per_class)
    model = replace(model, adjustments=(*model.adjustments, found))
    return _with_account(model, features, y)


def _announce_small(model: TableModel, cells: Array, per_class: bool) -> None:
    classes = len(model.classes) if per_class else 1
    asked = (np.unique(cells // classes)[:, None] * classes + np.arange(classes)).ravel()
    counts = np.bincount(np.searchsorted(asked, cells), minlength=len(asked))
    if not len(small := np.flatnonzero(counts < rows_needed(_LEVEL))):
        return

    def name(k: int) -> str:
        group, label = divmod(asked[k], classes)
        parts = [f"class {quote(model.classes[label])}"] if per_class else []
        parts += [model.grouping.name(group, model.schema.columns)] if model.grouping else []
        return f"{' where '.join(parts)} ({counted(counts[k], 'row')})"

    result = "sets hold those classes" if per_class else "sets hold every class"
    warn(
        f"a guarantee of {_LEVEL:.0%} needs {rows_needed(_LEVEL)} calibration rows, and too few "
        f"were of {listing([name(k) for k in small[:3]], len(small))}; there the "
        f"{result if model.classes else 'intervals are unbounded'}. Merge small groups, or add rows"
    )


def _with_account(model: TableModel, features: Features, y: Array) -> TableModel:
    held, sizes = list[Array](), list[Array]()
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for rows, predicted in model.predict_blocks(features):
            held.append(covered(predicted, y[rows], _LEVEL))
            sizes += [predicted.sets(_LEVEL).sum(axis=1)] if model.classes else []
    coverage = float(np.concatenate(held).mean())
    scope = "each class" if model.settings.conformal == "per-class" else "all rows"
    if model.grouping:
        names = " and ".join(quote(model.schema.columns[j].name) for j in model.grouping.places)
        scope = f"{'each class in ' * (scope != 'all rows')}each group of {names}"
    elif scope == "all rows":
        scope += f" together, not for each {'class or ' * bool(model.classes)}group"
    words = (
        f"for {scope}; {_LEVEL:.0%} {'sets' if sizes else 'intervals'} held {coverage:.0%} of "
        f"{counted(len(y), 'calibration row')}"
    )
    words += f", with {np.concatenate(sizes).mean():.2f} classes on average" if sizes else ""
    return replace(model, selection=replace(model.selection, coverage=coverage, guarantee=words))
