"""scikit-learn estimators that predict whole distributions, and scorers for them."""

from pacsquared.sklearn._classifier import PAC2Classifier
from pacsquared.sklearn._regressor import PAC2Regressor
from pacsquared.sklearn._scorers import crps_scorer, log_scorer, predict_distribution

__all__ = ["PAC2Classifier", "PAC2Regressor", "crps_scorer", "log_scorer", "predict_distribution"]

# Pickles then name them as users do.
PAC2Classifier.__module__ = PAC2Regressor.__module__ = __name__
