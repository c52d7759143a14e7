"""Second-order learning for NumPyro models: a loss for ``SVI``, a guide, and held-out scores."""

from importlib.util import find_spec

if find_spec("numpyro") is None:
    raise ModuleNotFoundError(
        "pacsquared.numpyro needs NumPyro: pip install 'pacsquared[numpyro]'", name="numpyro"
    )

from pacsquared.numpyro._comparison import Candidate, Comparison, compare
from pacsquared.numpyro._diagnosis import diagnose
from pacsquared.numpyro._guide import AutoEnsemble
from pacsquared.numpyro._loss import PACLoss
from pacsquared.numpyro._predictor import Predictor, Scores

__all__ = [
    "AutoEnsemble",
    "Candidate",
    "Comparison",
    "PACLoss",
    "Predictor",
    "Scores",
    "compare",
    "diagnose",
]
