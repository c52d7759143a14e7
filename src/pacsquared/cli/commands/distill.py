"""`pacsquared distill`: replace a model's blend by one compact network."""

from pacsquared.cli.dash import PathOrDash
from pacsquared.cli.lists import widths
from pacsquared.cli.output import refuse_standard_output
from pacsquared.cli.reading import DETECT, Reading
from pacsquared.cli.terminal import show, show_json


def distill(
    model: PathOrDash,
    data: PathOrDash,
    /,
    *,
    out: PathOrDash,
    hidden: str = "128,128",
    steps: int = 4000,
    json: bool = False,
    reading: Reading = DETECT,
) -> None:
    """Make a small, fast model that reproduces another, and holds no training rows.

    Parameters
    ----------
    model
        A file written by fit.
    data
        Rows like those that it will predict, such as the training table. It needs no target.
    out
        The model file to write, such as small.p2.
    hidden
        Widths of the network's hidden layers.
    steps
        Optimiser steps.
    json
        Print how much score was lost as JSON.
    """
    from pacsquared._storage import check_writable, read_model
    from pacsquared._tables.saving import assemble, save_model

    refuse_standard_output(out, "small.p2")
    check_writable(out, inputs=[model, data])
    layers, (fitted, extra) = widths(hidden), assemble(read_model(model), model)
    table = reading.table(data)

    # JAX loads only now, so that a slip in a flag or a name is reported at once.
    from pacsquared._tables import distilling

    small = distilling.distill(fitted, table, layers, steps)
    save_model(small, out, extra)
    if json:
        show_json({"lost": small.selection.distilled, "model": out})
    else:
        show(f"{small.selection.lines()['distilled']} Saved to {out}.")
