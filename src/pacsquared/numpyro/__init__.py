"""Second-order learning for NumPyro models: one call to fit or compare, and a loss for ``SVI``."""

from importlib.util import find_spec

if find_spec("numpyro") is None:
    raise ModuleNotFoundError(
        "pacsquared.numpyro needs NumPyro: pip install 'pacsquared[numpyro]'", name="numpyro"
    )

from pacsquared.numpyro._compare import compare
from pacsquared.numpyro._comparison import Accuracy, Candidate, Comparison
from pacsquared.numpyro._diagnosis import diagnose
from pacsquared.numpyro._fit import fit
from pacsquared.numpyro._guide import AutoEnsemble
from pacsquared.numpyro._loss import PACLoss
from pacsquared.numpyro._prediction import Scores
from pacsquared.numpyro._predictor import Predictor

__all__ = [
    "Accuracy",
    "AutoEnsemble",
    "Candidate",
    "Comparison",
    "PACLoss",
    "Predictor",
    "Scores",
    "compare",
    "diagnose",
    "fit",
]
