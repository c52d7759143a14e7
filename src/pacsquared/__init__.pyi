# The public names. The package imports each on first use, so that importing it loads no JAX.

from . import bounds as bounds
from . import plots as plots
from .certificates.issue import certify as certify
from .certificates.result import Certificate as Certificate
from .combining.result import Combination as Combination
from .combining.weigh import combine as combine
from .core.batches import Stream as Stream
from .core.fit import fit as fit
from .core.fitted import Fitted as Fitted
from .core.history import History as History
from .core.learner import Learner as Learner
from .core.likelihoods import Bernoulli as Bernoulli
from .core.likelihoods import Categorical as Categorical
from .core.likelihoods import Gamma as Gamma
from .core.likelihoods import LogNormal as LogNormal
from .core.likelihoods import NegativeBinomial as NegativeBinomial
from .core.likelihoods import Normal as Normal
from .core.likelihoods import Poisson as Poisson
from .core.likelihoods import StudentT as StudentT
from .core.likelihoods import ZeroInflated as ZeroInflated
from .core.model import Model as Model
from .core.model import Prior as Prior
from .core.networks import MLP as MLP
from .core.networks import Linear as Linear
from .core.posteriors import Ensemble as Ensemble
from .core.posteriors import FullRank as FullRank
from .core.posteriors import LowRank as LowRank
from .core.posteriors import MeanField as MeanField
from .core.posteriors import Point as Point
from .core.supervised import NetworkModel as NetworkModel
from .core.training import Training as Training
from .diagnosis.entry import diagnose as diagnose
from .diagnosis.result import Diagnosis as Diagnosis
from .errors import DataWarning as DataWarning
from .errors import DivergenceError as DivergenceError
from .errors import InputError as InputError
from .objectives import FirstOrder as FirstOrder
from .objectives import Mixture as Mixture
from .objectives import Objective as Objective
from .objectives import SecondOrder as SecondOrder
from .predictive.classes import ClassDistribution as ClassDistribution
from .predictive.distribution import Distribution as Distribution

__version__: str
