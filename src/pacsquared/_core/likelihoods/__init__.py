"""Likelihoods, one to a file: the support, the scaling, the density and the family of each."""

from pacsquared._core.likelihoods.base import Numeric
from pacsquared._core.likelihoods.gamma import Gamma
from pacsquared._core.likelihoods.hurdle_gamma import HurdleGamma
from pacsquared._core.likelihoods.lognormal import LogNormal
from pacsquared._core.likelihoods.negative_binomial import NegativeBinomial
from pacsquared._core.likelihoods.normal import Normal
from pacsquared._core.likelihoods.poisson import Poisson
from pacsquared._core.likelihoods.student_t import StudentT
from pacsquared._core.likelihoods.zero_inflated import ZeroInflated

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
