"""Student's t noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacsquared._arrays import Array, namespace
from pacsquared._checks import check_positive
from pacsquared._core.families.student_t import StudentTFamily
from pacsquared._core.likelihoods import densities
from pacsquared._core.likelihoods.base import Numeric, bounded_exp


@dataclass(frozen=True)
class StudentT(Numeric, kind="student-t", public=True):
    """Heavy-tailed noise with a learned scale, and learned degrees of freedom above 2.

    Args:
        min_scale: The least scale that a member can have.
    """

    min_scale: float = 1e-4
    size = 3

    def __post_init__(self) -> None:
        check_positive("min_scale", self.min_scale)

    def log_prob(self, raw: Any, y: Any) -> Any:
        xp = namespace(raw)
        scale, df = self._shape(raw, xp)
        return densities.student_t((y - raw[0]) / scale, df) - xp.log(scale)

    def family(self, raw: Array) -> StudentTFamily:
        return StudentTFamily(raw[0], *self._shape(raw, np))

    def _shape(self, raw: Any, xp: Any) -> tuple[Any, Any]:
        return self.min_scale + bounded_exp(raw[1], xp), 2.1 + 4 * bounded_exp(raw[2], xp)
