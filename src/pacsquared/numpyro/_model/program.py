"""A model bound to its arguments, and what it holds."""

import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpyro import handlers

from pacsquared._arrays import Array
from pacsquared.errors import DataWarning, InputError
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.latents import Latent, constrained, describe, plate_axes
from pacsquared.numpyro._model.new_data import CheckOutcomes, EveryRow, GivenSteps, Restore
from pacsquared.numpyro._model.rows import RowSites
from pacsquared.numpyro._model.sites import Trace

Arguments = tuple[Any, ...] | Mapping[str, Any]
Values = dict[str, Any]


def split_arguments(arguments: Arguments) -> tuple[tuple[Any, ...], Mapping[str, Any]]:
    if isinstance(arguments, Mapping):
        return (), arguments
    if isinstance(arguments, tuple):
        return arguments, {}
    raise InputError(
        f"give the model's arguments as a tuple or a dict, not a {type(arguments).__name__}; "
        "write a single one as (y,)"
    )


@dataclass(frozen=True)
class Outline:
    """The part of a trace that does not depend on the values.

    Attributes:
        layout: With the sites that are priors set aside.
        drawn: Outcomes that the arguments do not give.
        plated: The latents in the rows' plates.
        numbers: For each data site, the row of each of its values.
        blocks: For the first site of each set that shares its rows, the axes that they run over.
        numeric: The data sites that have intervals.
        plates: For every site, the plate on each axis that has one.
        future: For a data site in a ``scan`` that runs past its outcomes, the first such step.
        has_params: Whether the model holds a ``param`` or ``mutable`` site.
    """

    layout: RowSites
    drawn: list[str]
    plated: list[str]
    numbers: dict[str, Array]
    blocks: dict[str, list[int]]
    numeric: list[str]
    plates: dict[str, dict[int, str]]
    future: dict[str, int]
    has_params: bool


class Program:
    """A model on one set of arguments, with subsampling off.

    The arguments are constants, as in ``SVI.run``, so the model may handle them with NumPy.

    Attributes:
        index: The labels of the first series among the arguments, which become arrays.
    """

    def __init__(
        self, model: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        if not callable(model):
            raise InputError(
                f"expected a NumPyro model, which is a function, not a {type(model).__name__}; "
                "for PyMC and Bambi use pacsquared.pymc"
            )
        self.model, self._missing = model, dict[str, int]()
        series = filter(_is_series, (*args, *kwargs.values()))
        self.index = getattr(next(series, None), "index", None)
        self.args, self.kwargs = tuple(map(_own, args)), {n: _own(x) for n, x in kwargs.items()}
        try:
            self.latents: dict[str, Latent] = self.inspect(_latents)
        except AttributeError:  # The model itself asks a series for its values.
            self.args, self.kwargs = args, dict(kwargs)
            self.latents = self.inspect(_latents)
        for name, count in self._missing.items():
            message = f"{name!r} is missing in {count} of its rows, which are left out"
            warnings.warn(message, DataWarning, stacklevel=4)

    def run(
        self,
        params: Values | None = None,
        latents: Values | None = None,
        free: Values | None = None,
        key: jax.Array | None = None,
        draw: bool = False,
    ) -> Trace:
        """Trace the model, with latents given as values or in free coordinates.

        Any other latent is drawn if ``draw``, and else set somewhere in its support. Without
        ``params`` the model's own keep their initial values.
        """
        given, free = latents or {}, free or {}
        key = jax.random.key(0) if key is None else key

        def place(site: sites.Site) -> Any:
            if not sites.is_latent(site) or site["name"] in given:
                return None
            if site["name"] in free or not draw:
                return constrained(site, free.get(site["name"]))
            return None

        with (
            handlers.trace() as trace,
            CheckOutcomes(self._missing),
            GivenSteps(),
            handlers.seed(rng_seed=key),
            handlers.substitute(substitute_fn=place),
            handlers.substitute(data=given) if params is None else Restore(params, given, key),
            EveryRow((self.args, self.kwargs)),
        ):
            self.model(*self.args, **self.kwargs)
        return dict(trace)

    def inspect(self, read: Callable[[Trace], Any], params: Values | None = None) -> Any:
        """Return what ``read`` learns from an abstract trace, which costs no compiling."""
        found = []
        jax.eval_shape(lambda: found.append(read(self.run(params))))
        return found[0]

    def outline(self, layout: RowSites, drawn: Collection[str] = ()) -> Outline:
        def read(trace: Trace) -> Outline:
            settled = layout.without_priors(trace, lambda each: self.run(latents=each), drawn)
            rows = settled.rows(trace, drawn)
            return Outline(
                settled,
                list(drawn),
                rows.plated_latents(),
                rows.numbers(),
                {
                    name: sorted(len(sites.batch_shape(trace[name])) + axis for axis in axes)
                    for name, axes in (next(iter(block.axes.items())) for block in rows.blocks)
                },
                [name for name in rows.names if sites.has_intervals(trace[name])],
                {
                    name: plate_axes(site)
                    for name, site in trace.items()
                    if site["type"] in ("sample", "deterministic")
                },
                {name: trace[name]["given"] for name in rows.names if "given" in trace[name]},
                any(site["type"] in ("param", "mutable") for site in trace.values()),
            )

        outline: Outline = self.inspect(read)
        return outline


def _latents(trace: Trace) -> dict[str, Latent]:
    return {name: describe(site) for name, site in trace.items() if sites.is_latent(site)}


def _is_series(value: Any) -> bool:
    return hasattr(value, "to_numpy") and not hasattr(value, "columns")


def _own(value: Any) -> Any:
    """A copy, since a fit reads its arguments again when it is first summarised."""
    value = value.to_numpy() if _is_series(value) else value
    return value.copy() if type(value) is np.ndarray else value
