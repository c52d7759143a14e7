# The public names. The package imports each on first use, so that importing it loads no JAX.

from . import bounds as bounds
from . import plots as plots
from ._analysis.certificates.issue import certify as certify
from ._analysis.certificates.result import Certificate as Certificate
from ._analysis.combining.result import Combination as Combination
from ._analysis.combining.weigh import combine as combine
from ._analysis.diagnosis.entry import diagnose as diagnose
from ._analysis.diagnosis.result import Diagnosis as Diagnosis
from ._engine.batches import Stream as Stream
from ._engine.fit import fit as fit
from ._engine.fitted import Fitted as Fitted
from ._engine.history import History as History
from ._engine.learner import Learner as Learner
from ._engine.likelihoods import Bernoulli as Bernoulli
from ._engine.likelihoods import Categorical as Categorical
from ._engine.likelihoods import Gamma as Gamma
from ._engine.likelihoods import LogNormal as LogNormal
from ._engine.likelihoods import NegativeBinomial as NegativeBinomial
from ._engine.likelihoods import Normal as Normal
from ._engine.likelihoods import Poisson as Poisson
from ._engine.likelihoods import StudentT as StudentT
from ._engine.likelihoods import ZeroInflated as ZeroInflated
from ._engine.model import Model as Model
from ._engine.model import Prior as Prior
from ._engine.networks import MLP as MLP
from ._engine.networks import Linear as Linear
from ._engine.posteriors import Ensemble as Ensemble
from ._engine.posteriors import FullRank as FullRank
from ._engine.posteriors import LowRank as LowRank
from ._engine.posteriors import MeanField as MeanField
from ._engine.posteriors import Point as Point
from ._engine.supervised import NetworkModel as NetworkModel
from ._engine.training import Training as Training
from ._predictive.classes import ClassDistribution as ClassDistribution
from ._predictive.distribution import Distribution as Distribution
from .errors import DataWarning as DataWarning
from .errors import DivergenceError as DivergenceError
from .errors import InputError as InputError
from .objectives import FirstOrder as FirstOrder
from .objectives import Mixture as Mixture
from .objectives import Objective as Objective
from .objectives import SecondOrder as SecondOrder

__version__: str
