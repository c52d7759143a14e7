"""Second-order learning for PyMC and Bambi models, on the engine of ``pacsquared.numpyro``."""

from importlib.util import find_spec

if find_spec("pymc") is None or find_spec("numpyro") is None:
    raise ModuleNotFoundError(
        "pacsquared.pymc needs PyMC and NumPyro: pip install 'pacsquared[pymc]'", name="pymc"
    )

from pacsquared.pymc._fitting import compare, diagnose, fit
from pacsquared.pymc._predictor import Predictor

__all__ = ["Predictor", "compare", "diagnose", "fit"]
