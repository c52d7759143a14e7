"""Format 2, of version 0.2, whose records were named after private classes."""

import sys
import types
from typing import Any

import numpy as np

from pacsquared._storage.codec import Record, decode, encode

_KINDS = {
    "Alignment": "alignment", "Bernoulli": "bernoulli", "Boosted": "boosted",
    "Categorical": "categorical", "Constant": "constant", "Copula": "copula",
    "CumulativeLogits": "cumulative-logits", "Encoder": "encoder", "Forest": "forest",
    "Gamma": "gamma", "GatedMember": "gated-network", "HurdleGamma": "hurdle-gamma",
    "Kernel": "kernel", "Levels": "levels", "Link": "link", "LogNormal": "lognormal",
    "NegativeBinomial": "negative-binomial", "NetworkMember": "network", "Normal": "normal",
    "Numbers": "numbers", "Poisson": "poisson", "Process": "process", "Profile": "profile",
    "Readout": "readout", "Scaling": "scaling", "Scored": "scored", "Selection": "account",
    "StudentT": "student-t", "Support": "support", "Thresholded": "thresholded",
    "ZeroInflated": "zero-inflated", "Blend": "blend",
}  # fmt: skip
_FIELDS = {
    "Blend": {"response": "target", "shift": "offset"},
    "Process": {"rows": "points"},
    "Selection": {"weights": "objectives", "gain": None, "standard_error": None},
    "Thresholded": {"response": "target"},
}
_BY_LOG_MEAN = ("gamma", "hurdle-gamma", "poisson", "negative-binomial", "zero-inflated")
_LIKELIHOOD_MODULES = (
    "bernoulli categorical gamma lognormal negative_binomial normal poisson student_t zero_inflated"
)


def migrate(contents: Any) -> Any:
    """Turn the contents of a format-2 file into those of format 3. Only a table's changed."""
    header, old = contents
    if header.get("kind") != "table":
        return contents
    parts = decode(_retagged(header["parts"]), old, _record)
    return table(header, parts)


def table(header: dict[str, Any], parts: dict[str, Any]) -> Any:
    """Return the format-3 contents of a table model whose parts are already records."""
    settings = {name: value for name, value in parts["settings"].items() if name != "posterior"}
    scores, roles = parts["calibration"], parts.get("roles")
    fields = {
        name: parts.get(name)
        for name in ("encoder", "blend", "task_reason", "held_out_by", "profile", "marginal")
    }
    fields |= {
        "columns": header["schema"],
        "targets": header["targets"],
        "exposure": header["exposure"],
        "settings": settings,
        "roles": roles,
        "adjustments": () if scores is None else (Record("conformal", {"scores": scores}),),
        "account": parts["selection"],
        "sketches": (_sketch(parts["fingerprints"]),),
    }
    arrays: dict[str, Any] = {}
    model = encode(Record("table", fields), arrays)
    return {"kind": "table", "model": model, "extra": header["extra"]}, arrays


def _sketch(kept: Any) -> Record:
    """Files held the lowest digests of their rows: 4,096, and later 32,768 with their counts."""
    values, counts = kept.T if kept.ndim == 2 else (kept, np.ones(len(kept), int))
    size, whole = 8 * -(-len(values) // 4), len(values) < (2**15 if kept.ndim == 2 else 4096)
    fields = {
        "bits": np.packbits(np.bincount(values % size, minlength=size) > 0),
        "rows": int(counts.sum()),
        "repeats": float(counts[counts > 1].sum() / counts.sum()),
        "checksum": int(values.astype(np.uint64) @ counts.astype(np.uint64) % 2**20),
        "upto": 2**32 if whole else int(values[-1]),
    }
    return Record("sketch", fields)


def register_old_modules() -> None:
    """Let pickle find the likelihoods that an estimator's arguments were, where they then were."""
    for name in _LIKELIHOOD_MODULES.split():
        module = types.ModuleType(f"pacsquared._likelihoods.{name}")
        vars(module)["__getattr__"] = _public
        sys.modules.setdefault(module.__name__, module)


def _public(name: str) -> Any:
    if name not in _KINDS:
        raise AttributeError(name)
    return getattr(sys.modules["pacsquared"], name)


def _retagged(data: Any) -> Any:
    """Format 2 marked a record with "class"."""
    if isinstance(data, list):
        return list(map(_retagged, data))
    if not isinstance(data, dict):
        return data
    if "dict" not in data:
        return {key: _retagged(value) for key, value in data.items()}
    entries = {"dict": {name: _retagged(value) for name, value in data["dict"].items()}}
    return entries | ({"kind": data["class"]} if "class" in data else {})


def record(name: str, /, **attributes: Any) -> Record:
    return _record(name, attributes)


def _record(name: str, attributes: dict[str, Any]) -> Record:
    if "." in name:  # A user's own class.
        return Record(name, attributes)
    if name == "Response":
        return _target(**attributes)
    if name == "Encoder":  # A time that counted only by its cycles.
        muted = np.arange(len(attributes["spread"])) == attributes.pop("muted", -1)
        attributes["spread"] = np.where(muted, np.inf, attributes["spread"])
    renamed: Any = _FIELDS.get(name, {})
    fields = {new: v for old, v in attributes.items() if (new := renamed.get(old, old))}
    return Record(_KINDS[name], fields)


def _target(
    likelihood: Record,
    scaling: Record,
    baseline: Any,
    link: Record | None = None,
    ordered: bool = False,
    exponential: bool = False,
    **support: Record,
) -> Record:
    outputs = np.zeros(baseline.shape[1])
    limits = {"overall": 0.0, "least": -np.inf, "most": np.inf, "ceiling": np.inf} | scaling.fields
    scaling = Record("scaling", {name: value + outputs for name, value in limits.items()})
    fields = {"likelihood": likelihood, "scaling": scaling, "baseline": baseline}
    if likelihood.kind == "categorical":
        return Record("classes", fields | {"ordered": ordered})
    if link is not None:
        each = {"links": (link,) * len(outputs), "exponential": (exponential,) * len(outputs)}
        return Record("latent", fields | support | each)
    # A user's likelihood is known to take an exposure by having had no lower limit.
    by_log_mean = likelihood.kind in _BY_LOG_MEAN or (
        np.isinf(limits["least"]).all() and np.isfinite(limits["most"]).all()
    )
    return Record("amount" if by_log_mean else "located", fields | support)
