import functools

import numpy as np
import pandas as pd
import pytest

from pacsquared.sklearn import PAC2Classifier, PAC2Regressor

RATINGS = ["poor", "fair", "good"]


def features(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "region": rng.choice(["north", "south", "east", "west"], rows),
            "urban": rng.random(rows) < 0.5,
        }
    )


@pytest.fixture(scope="session")
def rows():
    return features


@pytest.fixture(scope="session")
def training():
    """The features, and a target of each kind."""
    x, rng = features(200, 0), np.random.default_rng(1)
    latent = (2 * x["size"] + rng.normal(size=200)).to_numpy()
    return x, {
        "number": 20 + latent,
        "zeros": np.maximum(latent - 2, 0),
        "count": rng.poisson(np.exp(0.9 * x["size"])),
        "censored": np.minimum(20 + latent, 22),
        "ordered": np.array(RATINGS)[np.digitize(latent, [-1, 1])],
        "class": latent > 1,
    }


@pytest.fixture(scope="session")
def fitted(training):
    x, targets = training

    @functools.cache
    def fit(kind, **settings):
        y = pd.Series(targets[kind], name="y")
        if kind in ("ordered", "class"):
            order = RATINGS if kind == "ordered" else None
            return PAC2Classifier(learners="trees", ordered=order, **settings).fit(x, y)
        event = y < 22 if kind == "censored" else None
        return PAC2Regressor(learners="gaussian-process", **settings).fit(x, y, event=event)

    return fit
