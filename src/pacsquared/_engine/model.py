"""A model: parameters, a prior over them, and a log-likelihood for each row."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax

from pacsquared._arrays import Tree
from pacsquared._engine.priors import Prior, as_prior
from pacsquared._engine.trees import count_rows
from pacsquared._engine.usercode import check_function, one_array, wrapped_once
from pacsquared.errors import InputError
from pacsquared.objectives import Distances

__all__ = ["Model", "Prior", "check_model"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """Any JAX model, with or without features.

    Its functions are compiled when they are first used, with the values that they then read.
    After changing a global or an attribute that they read, build a new ``Model``.

    Args:
        init: Maps a random key to a tree of parameters. An ensemble's members that come out
            equal are jittered, so that they can part.
        log_likelihood: Maps parameters and a batch of data to one value a row.
        prior: A ``Prior``, by default N(0, 1) on every parameter; or any function from the
            parameters to their log prior density, for which a Gaussian's KL is estimated by
            draws.
        mean: Maps parameters and a batch to each row's expected outcome, as ``[rows]`` or
            ``[rows, outputs]``. Only the objective "auto" needs it.

    Example:
        >>> import jax
        >>> import pacsquared as p2
        >>> model = p2.Model(
        ...     init=lambda key: jax.random.normal(key),
        ...     log_likelihood=lambda mean, x: jax.scipy.stats.norm.logpdf(x, mean),
        ...     prior=lambda mean: jax.scipy.stats.laplace.logpdf(mean),
        ... )
    """

    init: Callable[[jax.Array], Tree] = field(metadata={"static": True})
    log_likelihood: Callable[[Tree, Any], jax.Array] = field(metadata={"static": True})
    prior: Any = field(default_factory=Prior)
    mean: Callable[[Tree, Any], jax.Array] | None = field(
        default=None, kw_only=True, repr=False, metadata={"static": True}
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "init", wrapped_once(self.init))
        object.__setattr__(self, "log_likelihood", wrapped_once(self.log_likelihood))
        object.__setattr__(self, "mean", wrapped_once(self.mean))
        object.__setattr__(self, "prior", as_prior(self.prior))

    @property
    def starts_apart(self) -> bool:
        """Whether ``init`` is known to give other values for another key."""
        return False

    def member_log_likelihoods(self, members: Tree, batch: Tree) -> jax.Array:
        """Score a batch under several sets of parameters.

        Args:
            members: Parameters stacked on a first axis.
            batch: Rows of data.

        Returns:
            Log-likelihoods of shape ``[members, rows]``.
        """

        def score(params: Tree) -> jax.Array:
            return one_array("log_likelihood", self.log_likelihood(params, batch))

        if len(jax.tree.leaves(members)[0]) == 1:  # A batch of one would still be transposed.
            log_lik = score(jax.tree.map(lambda leaf: leaf[0], members))[None]
        else:
            log_lik = jax.vmap(score)(members)
        rows = count_rows(batch)
        if log_lik.shape[1:] != (rows,):
            raise InputError(
                f"log_likelihood must return one value a row, shape ({rows},), but returned "
                f"{log_lik.shape[1:]}; sum over a row's outputs only, and look for an (n, 1) "
                "array that meets an (n,) one"
            )
        return log_lik

    def member_means(self, members: Tree, batch: Tree) -> jax.Array:
        """Give each row's expected outcome under several sets of parameters.

        Args:
            members: Parameters stacked on a first axis.
            batch: Rows of data.

        Returns:
            ``[members, outputs, rows]``; NaN for classes, whose mean is the whole prediction.
        """
        if (mean := self.mean) is None:
            raise InputError(
                'the objective "auto" keeps the model\'s mean, which it does not give; pass mean= '
                "to Model, or name an objective such as Mixture()"
            )
        means = jax.vmap(lambda params: one_array("mean", mean(params, batch)))(members)
        if means.shape[1:2] != (count_rows(batch),):
            raise InputError(f"mean must have the rows on its first axis, not {means.shape[1:]}")
        return means.reshape(*means.shape[:2], -1).mT

    def distances(self, members: Tree, batch: Tree, key: jax.Array) -> Distances:
        """Measure what the CRPS needs. Only a model that knows its outcomes can.

        Args:
            members: Parameters stacked on a first axis.
            batch: Rows of data.
            key: For a model that estimates them by draws.

        Returns:
            How far the members' draws lie from the outcomes and from one another.
        """
        raise InputError(
            "CRPS cannot be computed from a log-likelihood; use a NetworkModel, or a Simulator "
            "that draws the outcomes"
        )

    def check(self, data: Tree, rows: Any = slice(None)) -> None:
        """Refuse data that the model cannot score. A subclass may know of some.

        Args:
            data: A tree of arrays.
            rows: Indexes the rows that count.
        """


def check_model(model: Any) -> None:
    """Refuse what is no model, or has parts of the wrong kind."""
    if not isinstance(model, Model):
        raise InputError(
            f"expected something like pacsquared.Model(init, log_likelihood), not {model!r:.80}"
        )
    check_function("init", model.init, "key")
    check_function("log_likelihood", model.log_likelihood, "params", "batch")
    if not (hasattr(model.prior, "log_prob") and hasattr(model.prior, "check")):
        raise InputError(
            "prior must be a Prior(scale, mean), or a function from the parameters to their "
            f"summed log density, not {model.prior!r:.80}"
        )
    model.prior.check()
