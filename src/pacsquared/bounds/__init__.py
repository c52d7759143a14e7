"""The inequalities of the method as numbers, in NumPy float64.

Every function takes log-likelihoods of shape ``[members, rows]``, or a summary of them, and works
in nats a row.
"""

from pacsquared.bounds.gaps import JensenBounds, jensen
from pacsquared.bounds.kl import held_out, kl_inverse, pac_bayes_kl, tandem
from pacsquared.bounds.linear import (
    PACBayesBound,
    best_weights,
    hoeffding_psi,
    pac_bayes,
    simulated_psi,
)

__all__ = [
    "JensenBounds",
    "PACBayesBound",
    "best_weights",
    "held_out",
    "hoeffding_psi",
    "jensen",
    "kl_inverse",
    "pac_bayes",
    "pac_bayes_kl",
    "simulated_psi",
    "tandem",
]
