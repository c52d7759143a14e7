import importlib
import pkgutil

import numpy as np
import pandas as pd
import pytest

import pacsquared


@pytest.fixture(scope="package", autouse=True)
def _all_imported():
    """So that order does not matter, while `test_a_new_process_opens_every_file...` fails."""
    for module in pkgutil.walk_packages(pacsquared.__path__, "pacsquared."):
        if module.name.startswith("pacsquared._") and not module.name.endswith("__"):
            importlib.import_module(module.name)


@pytest.fixture(scope="package")
def trial():
    """Rows on one of two lines, for which a linear model's diagnosis has every kind of lead."""
    rng = np.random.default_rng(0)
    dose, age = rng.normal(size=(2, 600))
    response = age + rng.choice([-2, 2], 600) * dose + rng.normal(0, 0.5, 600)
    return pd.DataFrame({"dose": dose, "age": age, "response": response})
