"""Putting a fit's parts together as a model, and adding what needs the whole of it."""

from dataclasses import replace
from datetime import UTC, datetime

import pacsquared
from pacsquared._tables.adjusting import Adjusted
from pacsquared._tables.blend import HeldOut, assembled
from pacsquared._tables.guarantee import conformalised
from pacsquared._tables.marginal import marginal_quantiles
from pacsquared._tables.memory.learning import with_sharing
from pacsquared._tables.mixture import Blend
from pacsquared._tables.model import TableModel
from pacsquared._tables.monotone import described
from pacsquared._tables.posing import Posed
from pacsquared._tables.rows import Rows
from pacsquared._tables.selection import account, audited
from pacsquared._tables.settings import Roles, Settings
from pacsquared._tables.streaming import Trained
from pacsquared._tables.updating import followed

_MOST_AUDITED = 6000


def assemble_model(
    rows: Rows,
    posed: Posed,
    trained: Trained,
    blended: tuple[Blend, HeldOut],
    adjusted: Adjusted,
    roles: Roles,
    settings: Settings,
) -> TableModel:
    coded, memory, (mixture, learned) = posed.coded, posed.memory, blended
    if memory is not None and coded.course is not None:
        memory = with_sharing(coded.course.retuned(memory, posed.stated, coded.outcomes), learned)
    selection = replace(
        account(trained.candidates, adjusted.held, adjusted.predicted),
        likelihood=posed.likelihood,
        findings=posed.findings,
        memory=None if memory is None else str(memory),
        base=adjusted.base,
        monotone=described(roles, rows.labelled.targets),
        sampled=trained.sampled,
        fitted_on=datetime.now(UTC).date().isoformat(),
        fitted_by=pacsquared.__version__,
    )
    model = TableModel(
        *(rows.schema, rows.labelled.targets, rows.exposure, coded.encoder, settings, mixture),
        selection=selection,
        task_reason=rows.labelled.task_reason,
        sketches=(rows.sketch, *trained.sketches),
        held_out_by=coded.held_out_by,
        adjustments=adjusted.adjustments,
        roles=roles,
        profile=coded.profile,
        marginal=None if posed.stated.classifies else marginal_quantiles(rows.seen.outcomes),
        memory=memory,
    )
    if len(audit := coded.audit[:: 1 + len(coded.audit) // _MOST_AUDITED]):
        first = assembled(posed.problem, trained.candidates, [0], learned.pooling)
        predicted = replace(model, blend=first).predict(posed.features.take(audit))
        model = replace(model, selection=audited(selection, predicted, coded.outcomes.take(audit)))
    if any(rows.rare.tails):
        model = replace(model, adjustments=(*model.adjustments, rows.rare))
    model = model.with_mean_prediction(posed.features, coded.outcomes.weights)
    return _guaranteed(model, rows) if settings.conformal else model


def _guaranteed(model: TableModel, rows: Rows) -> TableModel:
    model, aside = replace(model, grouping=rows.grouping), rows.calibration
    labels = rows.seen.outcomes.y[:, 0] if model.classes else None
    if model.memory is None or model.memory.clock is None:
        features = model.encode(aside.values, aside.exposure)
    else:  # They are the latest rows.
        model, features = followed(model, aside)
    return conformalised(model, features, aside.outcomes, labels)
