"""The one call: decide what can be justified for a model, and state it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from pacsquared._analysis.certificates import gaussian
from pacsquared._analysis.certificates.forecasts import as_pair, check_family, forecast_of
from pacsquared._analysis.certificates.inequalities import Inequalities
from pacsquared._analysis.certificates.outcomes import Forecast, as_edges
from pacsquared._analysis.certificates.result import Certificate, CertifiedPredictor
from pacsquared._arrays import Array
from pacsquared._checks import check_choice, check_count
from pacsquared._core.likelihoods.bernoulli import Bernoulli
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.model import Model
from pacsquared._engine.training import Training
from pacsquared.bounds.arguments import as_shares, check_fraction
from pacsquared.bounds.simplex import divergence
from pacsquared.errors import InputError

_ORDERS = {"held-out": 0, "first-order": 1, "second-order": 2}

_INDEPENDENT = (
    "The rows are independent draws from the distribution that future rows will come from: "
    "no drift, no groups, no selection."
)
_ONE_ATTEMPT = (
    "The settings of this certificate were chosen without looking at these rows, and it is not "
    "the best of several attempts."
)
_UNSEEN = "These rows played no part in fitting, scaling, stopping or choosing {}."


def certify(
    model: Any,
    data: Any,
    y: Any = None,
    *,
    method: Literal["held-out", "first-order", "second-order"] = "held-out",
    confidence: float = 0.95,
    smoothing: float = 0.01,
    bins: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    training: Training | None = None,
    seed: int = 0,
) -> Certificate:
    """Bound a predictor's expected log loss on new rows, and for classes its error.

    Args:
        model: For the held-out bound: a model file, a ``FittedMixture`` that predicts
            distributions, a classifier with ``predict_proba``, a pipeline or search that ends in
            one, a function from features to probabilities or to a ``Distribution``, or a list
            of these.
            For a PAC-Bayes bound: such a list, whose weights are then learned;
            a ``Fitted`` Gaussian posterior; or a ``NetworkModel``, which is then fitted with a
            prior learned on half of the rows.
        data: The features, or the pair ``(x, y)``. For a table model, also a table or a file
            that holds the target too.
        y: The targets.
        method: The held-out bound, or the PAC-Bayes-kl bound of that order.
        confidence: The probability with which each bound holds.
        smoothing: The share of probability that the certified predictor spreads evenly over the
            outcomes. It is what limits the loss.
        bins: The edges between a numeric target's bins. A table model has a default.
        weights: Of a list of models, instead of equal or learned ones.
        training: How to train a ``NetworkModel``.
        seed: Fixes a Gaussian posterior's draws, and a ``NetworkModel``'s halves and training.

    Returns:
        The bounds, the predictor that they cover, and their assumptions.

    Raises:
        InputError: If the bound cannot be justified for this model or these rows.

    Example:
        >>> import numpy as np
        >>> import pacsquared as p2
        >>> y = np.random.default_rng(0).random(5000) < 0.1
        >>> certificate = p2.certify(lambda x: np.tile([0.9, 0.1], (len(x), 1)), np.zeros(5000), y)
        >>> round(certificate.bound, 2), round(certificate.error_bound, 2)
        (0.38, 0.11)
    """
    check_choice("method", method, _ORDERS)
    check_fraction("confidence", confidence)
    check_fraction("smoothing", smoothing)
    check_count("seed", seed, least=0, most=2**32 - 1)
    if y is None and isinstance(data, tuple) and len(data) == 2:
        data, y = data
    if data is None:
        raise InputError("the rows are missing; call certify(model, x, y)")
    if isinstance(model, Mapping):
        model = list(model.values())
    several = isinstance(model, list | tuple)
    if weights is not None and not several:
        raise InputError("weights are for a list of models; rows cannot be weighted")
    if training is not None and not isinstance(model, Model):
        raise InputError("training is for a NetworkModel that is not fitted yet; leave it out")
    request = _Request(method, confidence, smoothing, None if bins is None else as_edges(bins))
    if several:
        return request.ensemble(model, data, y, weights)
    if method == "held-out":
        forecast = forecast_of(model, data, y, request.edges)
        return request.issue(forecast, model, "the model", [_UNSEEN.format("the model")])
    if isinstance(model, Fitted):
        prior = _UNSEEN.format("the prior or the network") + " They may have trained the posterior."
        return request.posterior(model, *as_pair(data, y), seed, prior)
    if isinstance(model, Model):
        return request.learned(model, as_pair(data, y), training or Training(), seed)
    raise InputError(
        "PAC-Bayes needs a prior that never saw the rows, and this model has none; use "
        'method="held-out", or pass a list of models or a NetworkModel'
    )


@dataclass(frozen=True)
class _Request:
    method: str
    confidence: float
    smoothing: float
    edges: Array | None

    @property
    def order(self) -> int:
        return _ORDERS[self.method]

    def ensemble(self, models: Sequence[Any], data: Any, y: Any, weights: Any) -> Certificate:
        """Certify a mixture of fixed models, under an equal prior over them."""
        if not models:
            raise InputError("the list of models is empty; pass at least one")
        first = forecast_of(models[0], data, y, self.edges)
        members = [first, *(forecast_of(each, data, y, first.edges) for each in models[1:])]
        if not all(np.array_equal(each.classes, first.classes) for each in members):  # type: ignore[arg-type]
            raise InputError("the models differ in their classes; fit them on the same labels")
        likelihoods, rules = np.array([each.likelihoods for each in members]), self._rules(first)
        shares = as_shares("weights", weights, len(members))
        if self.order and weights is None:
            shares = rules.best_weights(likelihoods, self.order)
        functions = [each.predict for each in members]
        mixture = replace(
            first,
            predict=lambda x: np.tensordot(shares, [predict(x) for predict in functions], 1),
            probabilities=np.tensordot(shares, [each.probabilities for each in members], 1),
            remarks=tuple(dict.fromkeys(text for each in members for text in each.remarks)),
        )
        name = f"the weighted mixture of the {len(members)} models"
        if not self.order:
            unseen = _UNSEEN.format("the models or their weights")
            return self.issue(mixture, tuple(models), name, [unseen], shares)
        kl = divergence(shares, as_shares("prior", None, len(members)))
        found = rules.pac_bayes(likelihoods, shares, kl, self.order, whole_family=True)
        unseen = _UNSEEN.format("the models") + " They may have set the weights."
        return self.issue(mixture, tuple(models), name, [unseen], shares, found, kl)

    def posterior(self, fitted: Fitted, x: Any, y: Any, seed: int, prior: str) -> Certificate:
        """Certify the mixture of the very members that are drawn here.

        For a member, or a pair, drawn from ρ, exp(n·kl(L̂, L) - ln ρ/π) has mean at most 2√n over
        rows and draws. So has its average over all the members, or pairs. Markov's inequality and
        convexity then give Maurer's bound for their equal mixture, with the draws' mean of
        ln ρ/π for the KL. No allowance for Monte Carlo error is needed.
        """
        check_family(fitted.model)
        drawn = gaussian.redrawn(fitted, seed)
        mixture = forecast_of(drawn, x, y, self.edges)
        kl = max(float(gaussian.log_ratios(drawn).mean()), 0.0)
        likelihoods = gaussian.member_likelihoods(drawn, x, mixture)
        shares = as_shares("weights", None, drawn.draws)
        found = self._rules(mixture).pac_bayes(
            likelihoods, shares, kl, self.order, whole_family=False
        )
        name = f"the mixture of {drawn.draws} draws from the posterior (seed {seed})"
        draws = "The confidence also covers the drawing of the members, so the seed was not tuned."
        return self.issue(mixture, drawn, name, [prior, draws], None, found, kl)

    def learned(self, model: Any, data: Any, training: Training, seed: int) -> Certificate:
        """Learn a prior and a posterior on separate halves, and certify on the second."""
        check_family(model)
        if isinstance(model.likelihood, Categorical | Bernoulli) != (self.edges is None):
            raise InputError("pass bins=[edges] for a numeric target, and none for classes")
        fitted, (x, y) = gaussian.learn(
            model, data, self.order, self.confidence, self.smoothing, training, seed
        )
        prior = (
            "The prior was learned on the other half of the rows. The network, the training "
            "settings and any scaling of the features were fixed without this half."
        )
        return self.posterior(fitted, x, y, seed, prior)

    def issue(
        self,
        forecast: Forecast,
        model: Any,
        name: str,
        assumptions: Sequence[str],
        weights: Array | None = None,
        found: tuple[float, float] | None = None,
        kl: float | None = None,
    ) -> Certificate:
        """Write a certificate from the bounds that were found, or else the held-out ones."""
        rules, labels = self._rules(forecast), forecast.classes is not None
        wrong = forecast.probabilities.argmax(axis=1) != forecast.truth
        loss, error = found or rules.held_out(forecast.likelihoods, wrong)
        outcome = "the true class" if labels else "the bin that the target falls in"
        known = [f"Every future label is one of the {rules.outcomes} classes."] if labels else []
        predictor = CertifiedPredictor(
            model, weights, forecast.classes, forecast.edges, self.smoothing, name, forecast.predict
        )
        return Certificate(
            bound=loss,
            error_bound=error if labels else None,
            confidence=self.confidence,
            loss=f"minus the natural logarithm of the probability of {outcome}",
            predictor=predictor,
            empirical_loss=float(rules.losses(forecast.likelihoods).mean()),
            empirical_error=float(wrong.mean()) if labels else None,
            guessing=math.log(rules.outcomes),
            rows=len(wrong),
            method=self.method,
            kl=kl,
            assumptions=(_INDEPENDENT, *assumptions, _ONE_ATTEMPT, *known, *forecast.remarks),
        )

    def _rules(self, forecast: Forecast) -> Inequalities:
        if not len(forecast.truth):
            raise InputError("there are no rows to certify on; pass some")
        return Inequalities(forecast.probabilities.shape[1], self.smoothing, self.confidence)
