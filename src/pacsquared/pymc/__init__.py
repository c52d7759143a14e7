"""Second-order learning for PyMC and Bambi models, on the engine of ``pacsquared.numpyro``."""

from importlib.util import find_spec

for _package in ("pymc", "numpyro"):
    if find_spec(_package) is None:
        raise ModuleNotFoundError(
            f"pacsquared.pymc needs {_package}: pip install 'pacsquared[pymc]'", name=_package
        )

from pacsquared.pymc._fitting import compare, diagnose, fit
from pacsquared.pymc._predictor import Predictor

__all__ = ["Predictor", "compare", "diagnose", "fit"]
