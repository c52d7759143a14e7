"""Handlers that run a fitted model on data other than it was trained on."""

import math
import zlib
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import handlers
from numpyro.primitives import Messenger

from pacsquared.errors import InputError
from pacsquared.numpyro._model import sites


class Restore(handlers.substitute):  # type: ignore[misc]
    """Substitute learned values, and refuse to fall back on initial ones.

    Where a plate has grown, the latents of its new elements are drawn from their prior.
    """

    def __init__(self, params: dict[str, Any], latents: dict[str, Any], key: jax.Array) -> None:
        super().__init__(data=jax.tree.map(jnp.asarray, params | latents))
        self.latents, self.key = latents, key

    def process_message(self, site: sites.Site) -> None:
        name = site.get("name", "")
        if site["type"] in ("param", "mutable") and name not in self.data:
            raise InputError(
                f"params lacks {name!r}; pass the whole result of SVI.run, with the guide it fitted"
            )
        super().process_message(site)
        if sites.is_latent(site) and name in self.latents:
            fitted = jnp.shape(self.latents[name])
            if math.prod(fitted) < math.prod(site["fn"].shape(site["kwargs"]["sample_shape"])):
                fresh = site["fn"].sample(named_key(self.key, name))
                site["value"] = fresh.at[tuple(map(slice, fitted))].set(self.latents[name])


def named_key(key: jax.Array, name: str) -> jax.Array:
    return jax.random.fold_in(key, zlib.crc32(name.encode()))


def grown_plates(
    name: str, fitted: tuple[int, ...], needed: tuple[int, ...], plates: dict[int, str]
) -> dict[str, int]:
    """Count the new elements of a latent's plates, given by axis. Refuse any other change."""
    if math.prod(fitted) == math.prod(needed):
        return {}
    added = np.subtract(needed, fitted) if len(fitted) == len(needed) else np.array([-1])
    if any(more < 0 or (more and axis not in plates) for axis, more in enumerate(added)):
        raise InputError(
            f"latent {name!r} was fitted with shape {fitted} but these data need {needed}; keep "
            "the training columns and groups, and add new groups at the end of a plate"
        )
    return {plates[axis]: int(more) for axis, more in enumerate(added) if more}


class CheckOutcomes(Messenger):  # type: ignore[misc]
    """Mask outcomes that are NaN, and count them in ``missing``. Refuse a fraction for a count."""

    def __init__(self, missing: dict[str, int]) -> None:
        super().__init__()
        self.missing = missing

    def process_message(self, site: sites.Site) -> None:
        if site["type"] != "sample" or not site["is_observed"]:
            return
        if isinstance(site["value"], jax.core.Tracer) or site.get("_control_flow_done"):
            return
        if (values := np.asarray(site["value"])).dtype.kind != "f":
            return
        for layer in sites.layers(site):  # What the model has masked may hold anything.
            if isinstance(layer, dist.MaskedDistribution) and layer._mask is not True:
                if isinstance(layer._mask, jax.core.Tracer):
                    return
                mask = np.reshape(layer._mask, np.shape(layer._mask) + (1,) * layer.event_dim)
                values = np.where(mask, values, 0)
        fractions = values[np.isfinite(values) & (values != np.floor(values))]
        with suppress(NotImplementedError):  # A support may not know whether it is discrete.
            if fractions.size and getattr(site["fn"].support, "is_discrete", False):
                raise InputError(
                    f"{site['name']!r} takes whole numbers, not {fractions[0]:g}; correct its "
                    "outcomes, or use a continuous likelihood"
                )
        gaps = np.isnan(values).any(axis=tuple(range(-site["fn"].event_dim, 0)))
        if gaps.any() and not sites.holds(site, dist.IntervalCensoredDistribution):
            self.missing[site["name"]] = int(gaps.sum())
            site["fn"], site["value"] = (
                site["fn"].mask(~gaps),
                np.where(np.isnan(values), 0, values),
            )


class GivenSteps(Messenger):  # type: ignore[misc]
    """Note as ``given`` how many steps of a ``scan``'s site have outcomes, unless all do."""

    def __init__(self) -> None:
        super().__init__()
        self.conditioned: dict[str, Any] = {}

    def process_message(self, site: sites.Site) -> None:
        if site["type"] == "control_flow":
            for kind, data in site["kwargs"].get("substitute_stack", ()):
                self.conditioned |= data if kind == "condition" and isinstance(data, dict) else {}
        elif site["type"] == "sample" and site.get("_control_flow_done"):
            given: Any = self.conditioned.get(site["name"], site["value"])
            if not site["is_observed"]:
                site["given"] = 0
            elif jnp.ndim(given) == jnp.ndim(site["value"]) and len(given) < len(site["value"]):
                site["given"] = len(given)


class EveryRow(Messenger):  # type: ignore[misc]
    """Make each subsampled plate run over all the rows in the model's arguments, in order."""

    def __init__(self, arguments: Any) -> None:
        super().__init__()
        shapes = [np.shape(leaf) for leaf in jax.tree.leaves(arguments)]
        self.lengths = {length for shape in shapes for length in shape}
        self.rows = max((shape[0] for shape in shapes if shape), default=None)
        self.unmatched: dict[str, int] = {}

    def process_message(self, site: sites.Site) -> None:
        if site["type"] == "plate" and site["value"] is None:
            size, batch = site["args"]
            if size not in self.lengths and batch == self.rows:
                size = batch  # The caller cuts the minibatches, and the plate only scales them.
            if self.lengths and size not in self.lengths:
                self.unmatched[site["name"]] = size
            site["args"], site["value"] = (size, size), jnp.arange(size)
        elif site["type"] == "sample" and site["is_observed"] and not sites.is_factor(site):
            # JAX clamps an index that is out of range, so the last row would silently repeat.
            for plate in sites.plate_dims(site).keys() & self.unmatched.keys():
                raise InputError(
                    f"plate {plate!r} subsamples {self.unmatched[plate]} rows, but no argument has "
                    "that many; take the plate's size from the data"
                )
