"""`pacsquared update`: move a model's memory on with new outcomes."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.output import refuse_standard_output
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_json


def update(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    out: PathOrDash,
    json: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Move a model's memory on with new outcomes. Nothing is trained.

    Parameters
    ----------
    model
        A file written by fit with --time or --entity, or by update.
    data
        New rows, with the target. "-" is standard input.
    out
        The model file to write. It may be MODEL itself.
    json
        Print JSON.
    """
    from pacsquared._storage import check_writable, read_model

    refuse_standard_output(out, "new.p2")
    check_writable(out, inputs=[data])

    from pacsquared._reading.messages import counted
    from pacsquared._tables import updating
    from pacsquared._tables.saving import assemble, save_model

    fitted, extra = assemble(read_model(model), model)
    updated, rows = updating.update(fitted, reading.table(data), fitted.roles)
    save_model(updated, out, extra)
    if json:
        show_json({"rows": rows, "model": out})
    else:
        show(f"Took in {counted(rows, 'new row')}. It remembers {updated.memory}. Saved to {out}.")
