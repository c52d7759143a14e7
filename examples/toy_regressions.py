"""Three regressions whose model is wrong: it insists on one mode, with noise of sd 1."""

import matplotlib.pyplot as plt
import numpy as np

import pacsquared as p2

rng = np.random.default_rng(0)


def wave(x):
    return 7 * np.sin(0.75 * x) + x / 2


def branches(x):
    return rng.choice([-1, 1], len(x)) * wave(x)


# Each task's data, number of rows, network, and posteriors for Bayes and for the other two.
line, network = p2.Linear(1), p2.MLP(1, (20,), "tanh")
full, factored, particles = p2.FullRank(draws=16), p2.MeanField(draws=16), p2.Ensemble(4)
tasks = {
    "linear": (lambda x: rng.normal(1 + x, 5), 100, line, full, full),
    "sinusoid": (lambda x: rng.normal(1 + wave(x), 10), 4000, network, factored, factored),
    "multimodal": (lambda x: rng.normal(branches(x)), 4000, network, factored, particles),
}
objectives = {
    "Bayes": p2.FirstOrder(),
    "second order": p2.SecondOrder(),
    "mixture loss": p2.Mixture(),
}
training = p2.Training(steps=5000, batch_size=128, learning_rate=0.03)
grid, unseen = np.linspace(-10.5, 10.5, 200), np.linspace(-10.5, 10.5, 5000)

figure, axes = plt.subplots(
    3, 3, figsize=(10, 7.5), sharex=True, sharey="row", layout="constrained"
)
for row, (task, (draw, rows, net, bayes, spread)) in zip(axes, tasks.items(), strict=True):
    x = np.linspace(-10.5, 10.5, rows)
    y, test = draw(x), (unseen[:, None], draw(unseen))
    model = p2.NetworkModel(net, p2.Normal(scale=1.0))
    for ax, (name, objective) in zip(row, objectives.items(), strict=True):
        posterior, data = bayes if name == "Bayes" else spread, (x[:, None], y)
        fitted = p2.fit(model, data, posterior=posterior, objective=objective, training=training)
        band = fitted.predict(grid[:, None]).interval(0.9)
        members = net.apply(fitted.members["network"], grid[:, None])[:12, 0]
        ax.plot(x[:: 1 + rows // 800], y[:: 1 + rows // 800], ".", color="0.35", markersize=2)
        ax.fill_between(grid, *band, alpha=0.3, linewidth=0, label="90% interval")
        ax.plot(grid, members.T, color="C1", linewidth=0.7)[0].set_label("members")
        ax.set_title(f"{name}: test loss {-fitted.log_prob(test).mean():.1f}")
    row[0].set_ylabel(task, fontsize="large")
axes[0, 0].legend()
figure.savefig("toy_regressions.png", dpi=90)
