"""Which row each entry of a latent belongs to, found by moving entries and watching the rows.

Plates do not tell: a missing covariate lies outside the rows' plate, and a model need have none.
The entries are numbered, and for each bit those with it set and those without are moved in turn.
A row that depends on one entry then spells that entry's number.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from pacsquared._arrays import Array
from pacsquared.numpyro._model.latents import Latent

# Small values keep a log link finite, and large ones outweigh the rounding of large outcomes.
_SPREADS = (1e-4, 1.0, 1e3)

Probe = Callable[[dict[str, Array]], tuple[Array, dict[str, Array]]]
"""From free coordinates to the rows' log-likelihoods, and every other site's log density."""


@dataclass(frozen=True)
class Reach:
    """What a latent acts on, when no row shares an entry or has several.

    Attributes:
        owners: For each row, its entry of the flattened latent, or -1.
        others: Likewise for each other site whose density it changes, such as that of a covariate
            which it fills in; or None, if that site's entries do not go one to one.
    """

    owners: Array
    others: dict[str, Array | None]


def find_reach(probe: Probe, latents: Mapping[str, Latent], name: str) -> Reach | None:
    """Return the latent's reach, or None if its entries do not go one to a row."""
    rng, latent = np.random.default_rng(0), latents[name]
    numbers = np.arange(latent.size).reshape(latent.free_shape)
    bits = max(1, (latent.size - 1).bit_length())
    moved: dict[str | None, Array] = {}  # By site, with None for the rows.
    for spread in _SPREADS:
        base = {other: somewhere(each, spread, rng) for other, each in latents.items()}
        rows, rest = probe(base)
        shifted: Array
        if latent.choices:
            shifted = (base[name] + rng.integers(1, max(2, latent.choices))) % latent.choices
        else:
            shifted = base[name] + (1 + spread * latent.real) * rng.uniform(0.5, 1, numbers.shape)
        for bit, side in np.ndindex(bits, 2):
            entries = np.where((numbers >> bit) & 1 == side, shifted, base[name])
            new_rows, new_rest = probe(base | {name: entries})
            for site, old, new in [
                (None, rows, new_rows),
                *((n, rest[n], new_rest[n]) for n in rest),
            ]:
                record = moved.setdefault(site, np.zeros((bits, 2, old.size), bool))
                record[bit, side] |= _changed(old, new).ravel()
            if moved[None][bit].all(axis=0).any():
                return None
        if (owners := _spelled(moved[None])) is None:
            return None
    others = {site: _spelled(x) for site, x in moved.items() if site and site != name and x.any()}
    return Reach(cast(Array, owners), others)


def _spelled(moved: Array) -> Array | None:
    touched = moved.any(axis=(0, 1))
    owners = np.where(touched, (1 << np.arange(len(moved))) @ moved[:, 1], -1)
    single = not moved.all(axis=1).any() and len(np.unique(owners[touched])) == touched.sum()
    return owners if single else None


def somewhere(latent: Latent, spread: float, rng: np.random.Generator) -> Array:
    if latent.choices is not None:
        return np.asarray(rng.integers(max(1, latent.choices), size=latent.shape))
    return np.asarray(rng.normal(0, spread if latent.real else min(spread, 1), latent.free_shape))


def _changed(before: Array, after: Array) -> Array:
    return np.asarray((before < after) | (before > after))
