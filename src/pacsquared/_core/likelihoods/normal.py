"""Normal noise."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._checks import check_choice, check_positive
from pacsquared._core.families.normal import NormalFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Numeric, bounded_exp


@dataclass(frozen=True)
class Normal(Numeric, kind="normal", public=True):
    """Normal noise.

    Attributes:
        scale: The standard deviation; or "learned", for one that depends on the row; or
            "shared", for a learned one that does not.
        min_scale: A floor under a learned scale.
    """

    scale: float | Literal["learned", "shared"] = "learned"
    min_scale: float = 1e-4

    def __post_init__(self) -> None:
        if isinstance(self.scale, str):
            check_choice("a scale that is not a number", self.scale, ("learned", "shared"))
        else:
            check_positive("scale", self.scale)
        check_positive("min_scale", self.min_scale)

    @property
    def size(self) -> int:
        return 2 if isinstance(self.scale, str) else 1

    @property
    def shared(self) -> int:
        return int(self.scale == "shared")

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        scale = self._scale(raw, xp)
        return -0.5 * xp.square((y - raw[0]) / scale) - xp.log(scale) - densities.HALF_LOG_TWO_PI

    def log_between(self, raw: Any, low: Any, high: Any) -> Any:
        """Score, in JAX, outcomes that are only known to lie between two ends."""
        from jax.scipy.special import log_ndtr

        xp = namespace(raw)
        a, b = ((end - raw[0]) / self._scale(raw, xp) for end in (low, high))
        inner = xp.clip(xp.minimum(b, -a), -30, 6)
        outer = xp.clip(xp.minimum(a, -b), -40, inner - 1e-3)
        near, far = log_ndtr(xp.stack([inner, outer]))
        return near + xp.log(-xp.expm1(xp.minimum(far - near, -1e-6)))

    def family(self, raw: Array) -> NormalFamily:
        return NormalFamily(raw[0], np.broadcast_to(self._scale(raw, np), raw[0].shape))

    def _scale(self, raw: Any, xp: Any) -> Any:
        return (
            self.min_scale + bounded_exp(raw[1], xp) if isinstance(self.scale, str) else self.scale
        )
