"""Likelihoods, one to a file: the support, the scaling, the density and the family of each."""

from pacsquared._likelihoods.base import Numeric
from pacsquared._likelihoods.gamma import Gamma
from pacsquared._likelihoods.hurdle_gamma import HurdleGamma
from pacsquared._likelihoods.lognormal import LogNormal
from pacsquared._likelihoods.negative_binomial import NegativeBinomial
from pacsquared._likelihoods.normal import Normal
from pacsquared._likelihoods.poisson import Poisson
from pacsquared._likelihoods.student_t import StudentT
from pacsquared._likelihoods.zero_inflated import ZeroInflated

BY_NAME: dict[str, Numeric] = {
    "normal": Normal(),
    "student-t": StudentT(),
    "lognormal": LogNormal(),
    "gamma": Gamma(),
    "hurdle-gamma": HurdleGamma(),
    "poisson": Poisson(),
    "negative-binomial": NegativeBinomial(),
    "zero-inflated-poisson": ZeroInflated(Poisson()),
    "zero-inflated-negative-binomial": ZeroInflated(NegativeBinomial()),
}
