import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="package")
def trial():
    """Rows on one of two lines, for which a linear model's diagnosis has every kind of lead."""
    rng = np.random.default_rng(0)
    dose, age = rng.normal(size=(2, 600))
    response = age + rng.choice([-2, 2], 600) * dose + rng.normal(0, 0.5, 600)
    return pd.DataFrame({"dose": dose, "age": age, "response": response})
