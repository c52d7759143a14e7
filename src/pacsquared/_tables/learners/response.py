"""The name by which the certificates still know a target."""

from pacsquared._core.targets.base import Target as Response

__all__ = ["Response"]
