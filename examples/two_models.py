"""Mix two coins: only the second-order bounds see that a mixture beats either of them."""

import matplotlib.pyplot as plt
import numpy as np

import pacsquared as p2

truth = [0.4, 0.6]  # The probabilities of tails and heads.
weights = np.linspace(0, 1, 201)
labels = ["cross-entropy", "tighter second-order bound", "second-order bound", "first-order bound"]

figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
for ax, (title, a, b) in zip(
    axes, [("Both wrong", 0.7, 0.45), ("One right", 0.6, 0.4)], strict=True
):
    log_lik = np.log([[1 - a, a], [1 - b, b]])
    curves = np.transpose(
        [p2.bounds.jensen(log_lik, [w, 1 - w], row_weights=truth) for w in weights]
    )
    for curve, style in zip(curves, ["-", "--", "-.", "-"], strict=True):
        ax.plot(weights, curve, style, marker="o", markevery=[curve.argmin()])
    ax.set(title=f"{title}: coins of {a} and {b}, data from 0.6", xlabel=f"weight of coin {a}")
axes[0].set_ylabel("nats a toss (dots mark minima)")
figure.legend(axes[0].lines, labels, loc="outside lower center", ncols=4)
figure.savefig("two_models.png", dpi=90)
