"""Model files, and writes that cannot lose what was there before."""

from pacsquared._storage.atomic import atomic_write, check_not_input, check_writable
from pacsquared._storage.container import FORMAT_VERSION, read_model, starts_model, write_model

__all__ = [
    "FORMAT_VERSION",
    "atomic_write",
    "check_not_input",
    "check_writable",
    "read_model",
    "starts_model",
    "write_model",
]
