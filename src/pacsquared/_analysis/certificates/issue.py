"""From models' forecasts to a certificate, by each kind of bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pacsquared._analysis.certificates import gaussian
from pacsquared._analysis.certificates.forecasts import Forecast, check_family, forecast
from pacsquared._analysis.certificates.inequalities import Inequalities
from pacsquared._analysis.certificates.result import Certificate, CertifiedPredictor
from pacsquared._analysis.predictors import as_predictor
from pacsquared._arrays import Array
from pacsquared._core.likelihoods.bernoulli import Bernoulli
from pacsquared._core.likelihoods.categorical import Categorical
from pacsquared._engine.fitted import Fitted
from pacsquared._engine.training import Training
from pacsquared.bounds.arguments import as_shares
from pacsquared.bounds.simplex import divergence
from pacsquared.errors import InputError

ORDERS = {"held-out": 0, "first-order": 1, "second-order": 2}

_INDEPENDENT = (
    "The rows are independent draws from the distribution that future rows will come from: "
    "no drift, no groups, no selection."
)
_ONE_ATTEMPT = (
    "The settings of this certificate were chosen without looking at these rows, and it is not "
    "the best of several attempts."
)
UNSEEN = "These rows played no part in fitting, scaling, stopping or choosing {}."


@dataclass(frozen=True)
class Request:
    method: str
    confidence: float
    smoothing: float
    edges: Array | None

    @property
    def order(self) -> int:
        return ORDERS[self.method]

    def ensemble(self, models: Any, members: Sequence[Forecast], weights: Any) -> Certificate:
        """Certify a mixture of fixed models, under an equal prior over them."""
        first = members[0]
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
            unseen = UNSEEN.format("the models or their weights")
            return self.issue(mixture, models, name, [unseen], shares)
        kl = divergence(shares, as_shares("prior", None, len(members)))
        found = rules.pac_bayes(likelihoods, shares, kl, self.order, whole_family=True)
        unseen = UNSEEN.format("the models") + " They may have set the weights."
        return self.issue(mixture, models, name, [unseen], shares, found, kl)

    def posterior(self, fitted: Fitted, x: Any, y: Any, seed: int, prior: str) -> Certificate:
        """Certify the mixture of the very members that are drawn here.

        For a member, or a pair, drawn from ρ, exp(n·kl(L̂, L) - ln ρ/π) has mean at most 2√n over
        rows and draws. So has its average over all the members, or pairs. Markov's inequality and
        convexity then give Maurer's bound for their equal mixture, with the draws' mean of
        ln ρ/π for the KL. No allowance for Monte Carlo error is needed.
        """
        check_family(fitted.model)
        drawn = gaussian.redrawn(fitted, seed)
        mixture = forecast(as_predictor(drawn).predict_blocks, x, y, self.edges)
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
