"""What running a model on made-up latents shows: bad indices, and the latents of single rows."""

import math
import warnings
from collections.abc import Collection
from copy import copy
from typing import cast

import jax
import numpy as np
from jax.experimental import checkify

from pacsquared._arrays import Array
from pacsquared.errors import DataWarning, InputError
from pacsquared.numpyro._compiling import jit
from pacsquared.numpyro._model import sites
from pacsquared.numpyro._model.integration import MOST_COMBINATIONS, RowLatents
from pacsquared.numpyro._model.ownership import Reach, find_reach, somewhere
from pacsquared.numpyro._model.program import Outline, Program, Values


class Survey:
    """One compiled run of a program, and what it shows.

    Attributes:
        bad_index: Describes an index that is out of bounds, which JAX would clamp in silence.
        weights: Each row's weight.
    """

    def __init__(self, program: Program, outline: Outline) -> None:
        self.latents, self.outline = program.latents, outline

        def terms(free: Values) -> tuple[jax.Array, jax.Array, Values]:
            trace = program.run(free=free)
            rows = outline.layout.rows(trace, outline.drawn)
            rest = {n: s for n, s in sites.samples(trace).items() if n not in rows.names}
            return (
                rows.totals(),
                rows.weights(),
                {n: sites.weighted_log_prob(rest[n]) for n in rest},
            )

        self._terms = jit(checkify.checkify(terms, errors=checkify.index_checks))
        self._reaches: dict[str, Reach | None] = {}
        origin = {
            name: np.zeros(latent.free_shape, float if latent.choices is None else int)
            for name, latent in self.latents.items()
        }
        try:
            error, (_, weights, _) = self._terms(origin)
        except ValueError:  # JAX cannot check inside some loops, such as a solver's under vmap.
            self._terms = jit(lambda free: (None, terms(free)))
            error, (_, weights, _) = self._terms(origin)
        self.bad_index: str | None = error and error.get()
        self.weights = np.asarray(weights, float)

    def totals(self) -> Array:
        """The rows' log-likelihoods, somewhere that the entries of every latent differ."""
        rng = np.random.default_rng(0)
        free = {name: somewhere(each, 0.1, rng) for name, each in self.latents.items()}
        return np.asarray(self._terms(free)[1][0])

    def reach(self, name: str) -> Reach | None:
        def probe(free: Values) -> tuple[Array, dict[str, Array]]:
            totals, _, rest = jax.device_get(self._terms(free)[1])
            return totals, rest

        if name not in self._reaches:
            self._reaches[name] = find_reach(probe, self.latents, name)
        return self._reaches[name]

    def acts_on_single_rows(self, name: str) -> bool:
        """Whether the latent is an array, each of whose entries acts on one row at most."""
        latent, rows = self.latents[name], len(self.weights)
        if not latent.shape or not 0 < latent.size <= rows or np.count_nonzero(self.weights) < 2:
            return False
        reach = self.reach(name)
        return reach is not None and bool((reach.owners >= 0).any())

    def row_latents(self) -> list[str]:
        """The latents that belong to single rows: all but those that the rows share."""
        named = self.outline.layout.row_latents
        for name in set(named or ()) - self.latents.keys():
            raise InputError(
                f"row_latents names {name!r}, but the latents are {list(self.latents)}"
            )
        found = []
        for name, latent in self.latents.items():
            if latent.choices is not None or name in (
                self.outline.plated if named is None else named
            ):
                found.append(name)
            elif named is None and self.acts_on_single_rows(name):
                found.append(name)
                warnings.warn(
                    f"each entry of {name!r} acts on one row, so it is integrated out and new rows "
                    f"draw theirs from its prior; confirm with row_latents=[{name!r}], or pass "
                    "row_latents=[] if new rows will share these entries",
                    DataWarning,
                    stacklevel=2,
                )
        return found

    def integrable(self, names: Collection[str]) -> RowLatents:
        """Return these latents ready to integrate, or say why one cannot be."""
        latents = {name: self.latents[name] for name in names}
        owners, entered, continuous = {}, dict[str, tuple[str, Array]](), 0
        for name, latent in latents.items():
            continuous += latent.choices is None
            if latent.choices == 0:
                obstacle = "its values cannot be listed"
            elif not latent.entrywise:
                obstacle = "its entries are not independent scalars"
            elif (reach := self.reach(name)) is None:
                obstacle = "its entries do not go one to a row"
            elif tangled := [n for n, x in reach.others.items() if x is None or n in self.latents]:
                obstacle = f"it also enters site {tangled[0]!r}"
            elif continuous > 1:
                obstacle = "the rows have another continuous latent"
            elif math.prod(each.choices or 1 for each in latents.values()) > MOST_COMBINATIONS:
                obstacle = f"a row has over {MOST_COMBINATIONS} combinations of discrete values"
            else:
                owners[name] = reach.owners
                entered |= {site: (name, cast(Array, x)) for site, x in reach.others.items()}
                continue
            shared = "" if latent.choices is not None else ", or fit it as shared: row_latents=[]"
            raise InputError(
                f"latent {name!r} cannot be integrated out row by row, as {obstacle}; sum it out "
                f"in the model{shared}"
            )
        return RowLatents(latents, owners, entered)


def refuse_negative_codes(program: Program, survey: Survey) -> None:
    """Refuse -1, which is pandas' code for an unseen level, where it would read the last group.

    An argument is such an index if a far lower code is out of bounds, and changes some row.
    """
    arguments = dict(enumerate(program.args)) | program.kwargs
    for place, codes in arguments.items():
        if getattr(getattr(codes, "dtype", None), "kind", "") != "i" or not codes.ndim:
            continue
        if not codes.size or np.min(codes) != -1:
            continue
        lower, other = (
            arguments | {place: np.where(codes < 0, -(2**30), np.asarray(codes, int))},
            copy(program),
        )
        other.args = tuple(lower[i] for i in range(len(program.args)))
        other.kwargs = {name: lower[name] for name in program.kwargs}
        try:
            probe = Survey(other, survey.outline)
            wraps = probe.bad_index and not np.allclose(probe.totals(), survey.totals())
        except IndexError:
            wraps = True
        except (TypeError, ValueError):  # The model checks this argument, so it is no index.
            wraps = False
        if wraps:
            raise InputError(
                f"argument {place!r} holds the code -1, which would read the last group; number "
                "groups from 0, and enlarge their plate to draw new ones from their prior"
            )
