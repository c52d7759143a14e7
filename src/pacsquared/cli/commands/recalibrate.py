"""`pacsquared recalibrate`: update a model's calibration from recent outcomes."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.output import refuse_standard_output
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_json


def recalibrate(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    out: PathOrDash,
    json: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Update a model's level and spread from recent outcomes, with no new fit.

    Parameters
    ----------
    model
        A file written by fit.
    data
        Rows that the model has not seen, with the target, and with the columns of censoring if it
        was fitted with any. "-" is standard input.
    out
        The model file to write, such as updated.p2.
    json
        Print JSON.
    """
    from pacsquared._storage import check_writable, read_model

    refuse_standard_output(out, "new.p2")
    check_writable(out, inputs=[model, data])

    from pacsquared._tables import recalibration
    from pacsquared._tables.saving import assemble, save_model

    fitted, extra = assemble(read_model(model), model)
    updated = recalibration.recalibrate(fitted, reading.table(data), fitted.roles)
    save_model(updated.model, out, extra)
    figures = {name: value for name, value in vars(updated).items() if name != "model"}
    if json:
        show_json(figures | {"model": out})
    elif updated.nll_after == updated.nll_before:
        show(f"The {updated.rows:,} rows show no clear change of level or spread. Saved to {out}.")
    else:
        show(
            f"Recalibrated on {updated.rows:,} rows. Their log loss went from "
            f"{updated.nll_before:.4g} to {updated.nll_after:.4g}. Saved to {out}."
        )
