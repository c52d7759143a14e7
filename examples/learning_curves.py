"""Held-out loss against n, for a normal model of unknown mean that insists on sd 1."""

import matplotlib.pyplot as plt
import numpy as np
from jax.scipy.stats import norm

import pacsquared as p2

rng = np.random.default_rng(0)
model = p2.Model(init=lambda key: 0.0, log_likelihood=lambda mean, x: norm.logpdf(x, mean))
training = p2.Training(steps=2000, batch_size=4, learning_rate=0.02, checks=1)
sizes, repeats = [5, 15, 50, 150, 1000], 10


def held_out_loss(objective, train, test):
    posterior = p2.MeanField(draws=16)
    fitted = p2.fit(model, train, posterior=posterior, objective=objective, training=training)
    return -fitted.log_prob(test).mean()


figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for ax, (title, sd) in zip(axes, [("Wrong model", 2), ("Right model", 1)], strict=True):
    samples, test = rng.normal(1, sd, (repeats, max(sizes))), rng.normal(1, sd, 4000)
    for name, objective in (("Bayes", p2.FirstOrder()), ("second order", p2.SecondOrder())):
        losses = [[held_out_loss(objective, s[:n], test) for s in samples] for n in sizes]
        error = np.std(losses, axis=1, ddof=1) / np.sqrt(repeats)
        ax.errorbar(sizes, np.mean(losses, axis=1), error, marker="o", label=name)
    truth = -norm.logpdf(test, 1, sd).mean()
    ax.axhline(truth, color="0.5", linestyle=":", label="the true distribution")
    ax.set(title=f"{title}: data of sd {sd}", xlabel="training rows", xscale="log")
axes[0].set_ylabel("held-out loss, nats a row")
axes[1].legend()
figure.savefig("learning_curves.png", dpi=90)
