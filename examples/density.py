"""A density without features: one bump of unknown position, for data that have two."""

import jax
import matplotlib.pyplot as plt
import numpy as np
from jax.scipy.stats import norm

import pacsquared as p2

rng = np.random.default_rng(0)
train, test = rng.normal(rng.choice([-2.0, 2.0], (2, 2000), p=[0.375, 0.625]))
model = p2.Model(
    init=lambda key: jax.random.normal(key),
    log_likelihood=lambda position, x: norm.logpdf(x, position),
    prior=p2.Prior(scale=5.0),
)
fits = {
    "Bayes": (p2.MeanField(), p2.FirstOrder()),
    "second order": (p2.Ensemble(8), p2.SecondOrder()),
    "mixture loss": (p2.Ensemble(8), p2.Mixture()),
}

figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
ax.hist(train, bins=50, density=True, color="0.85")
grid = np.linspace(-6, 6, 300)
for name, (posterior, objective) in fits.items():
    fitted = p2.fit(model, train, posterior=posterior, objective=objective)
    label = f"{name}: {-fitted.log_prob(test).mean():.2f}"
    ax.plot(grid, np.exp(fitted.log_prob(grid)), label=label)
ax.set(xlabel="x", ylabel="predictive density")
ax.legend(title="test loss")
figure.savefig("density.png", dpi=90)
